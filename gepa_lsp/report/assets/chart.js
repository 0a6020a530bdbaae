// The best validation score against metric calls.

/** Round values, about `wanted` steps apart, that enclose `low` and `high`. */
function ticks(low, high, wanted) {
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  return Array.from({ length: last - first + 1 }, (_, position) => (first + position) * step);
}

function chart(width) {
  const box = { left: 36, right: width - 14, top: 18, bottom: 176 };
  const means = run.candidates.map(({ mean }) => mean);
  const low = Math.min(...means, run.scale.high - 0.1);
  const levels = ticks(low, Math.max(...means, low + 0.1), 4);
  const end = Math.max(run.metricCalls, run.budget ?? 0, 10);
  const x = (calls) => box.left + ((box.right - box.left) * calls) / end;
  const y = (mean) => box.bottom - ((box.bottom - box.top) * (mean - levels[0])) / (levels.at(-1) - levels[0]);
  const text = (at, baseline, anchor, content) => svg("text", { x: at, y: baseline, "text-anchor": anchor }, content);

  const records = run.candidates.filter(({ index, mean }) => means.slice(0, index).every((earlier) => mean > earlier));
  const steps = records.map(({ calls, mean }, position) =>
    position ? `H${x(calls)}V${y(mean)}` : `M${x(calls)} ${y(mean)}`,
  );
  const point = (candidate) => {
    const { index, calls, mean } = candidate;
    const chosen = index === selectedIndex();
    return svg(
      "g",
      { class: "point", onclick: () => select(index), ondblclick: () => openDiff(index) },
      svg("title", {}, `${capital(named(index))}: ${score(mean)} after ${count(calls)} scored replies`),
      svg("circle", { class: chosen ? "halo chosen" : "halo", cx: x(calls), cy: y(mean), r: 8 }),
      node(candidate, x(calls), y(mean)),
      (chosen || index === 0) && text(x(calls), y(mean) - 11, "middle", index ? `${index}` : "original"),
    );
  };
  const story = records.map(({ calls, mean }) => `${score(mean)} at ${count(calls)}`).join(", ");
  return svg(
    "svg",
    { width, height: 198, role: "img", "aria-label": `Best score by replies scored: ${story}` },
    levels.map((level) => [
      svg("path", { class: "grid", d: `M${box.left} ${y(level)}H${box.right}` }),
      text(box.left - 8, y(level) + 4, "end", score(level)),
    ]),
    ticks(0, end, Math.min(width / 80, 10)).map(
      (calls) => calls <= end && text(x(calls), box.bottom + 19, "middle", count(calls)),
    ),
    svg("path", { class: "best", d: `${steps.join("")}H${x(run.metricCalls)}` }),
    run.candidates.map(point),
  );
}

function showProgress() {
  const spent = count(run.metricCalls) + (run.budget === null ? "" : ` of the budget's ${count(run.budget)}`);
  const plot = html("div", { class: "plot" });
  fill(
    byId("progress"),
    heading("Best score", note(`on the validation rows, over ${spent} scored replies`)),
    plot,
    nodeLegend([span("swatch line-key"), "best so far"]),
  );
  const draw = () => fill(plot, chart(plot.clientWidth));
  onWidth(plot, draw);
  watch(["candidate"], draw);
}

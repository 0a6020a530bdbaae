// The heading, the verdict and the cost.

const STATUS = {
  running: "Running",
  done: "Finished",
  cancelled: "Cancelled",
  failed: "Failed",
  refused: "Refused",
  interrupted: "Interrupted",
};

function showHeading() {
  document.title = `${run.title} · gepa-lsp report`;
  const started =
    run.started && new Date(run.started * 1000).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  fill(
    byId("heading"),
    html("div", { class: "line" }, html("h1", {}, run.title), span(`tag status ${run.status}`, STATUS[run.status])),
    note([`Run ${run.id}`, started].filter(Boolean).join(" · ")),
  );
}

function headline() {
  if (run.verdict?.outdated) return ["error", "!", "Outdated"];
  const found = {
    better: ["good", "▲", "Better on held-out examples"],
    worse: ["bad", "▼", "Worse on held-out examples"],
    inconclusive: ["error", "≈", "Inconclusive on held-out examples"],
    unconfirmed: ["error", "?", "Higher on validation, not confirmed"],
  }[run.verdict?.finding];
  if (found) return found;
  if (run.best > 0) return ["note", "=", "No gain"];
  const soFar = run.status === "done" ? "" : " yet";
  if (run.best === 0) return ["note", "=", soFar ? "Nothing has beaten the seed yet" : "Nothing beat the seed"];
  return ["note", "–", run.kind === "optimize" ? `No score${soFar}` : `${capital(run.kind)} run`];
}

function figure(id, label, value, ...below) {
  return html(
    "div",
    { id, class: "figure" },
    html("dt", {}, label),
    html("dd", { class: "value" }, value),
    html("dd", { class: "note" }, below),
  );
}

const change = (before, after) => [span("before", `${score(before)} → `), score(after)];

/** The interval against zero: a gain is shown only if the bar stays clear of the line. */
function interval({ before, after, low, high }) {
  const [from, to] = [Math.min(low, 0), Math.max(high, 0)];
  const x = (value) => 6 + (84 * (value - from)) / (to - from || 1);
  return svg(
    "svg",
    { class: "interval", width: 96, height: 24, "aria-hidden": true },
    svg("path", { class: "zero", d: `M${x(0)} 10v14` }),
    svg("text", { x: x(0), y: 7, "text-anchor": "middle" }, "0"),
    svg("path", { class: "range", d: `M${x(low)} 17H${x(high)}` }),
    svg("circle", { class: "node frontier", cx: x(after - before), cy: 17, r: 3 }),
  );
}

function figures() {
  const { heldOut, candidates } = run;
  const [seed, best] = [candidates[0], candidates[run.best]];
  const calls = [count(run.metricCalls), run.budget !== null && span("before", ` of ${count(run.budget)}`)];
  return html(
    "dl",
    { class: "figures" },
    heldOut && [
      figure("test-score", "Held-out test", change(heldOut.before, heldOut.after), plural(heldOut.rows, "example")),
      figure(
        "gain",
        "Gain",
        [signed(heldOut.after - heldOut.before), interval(heldOut)],
        `95% interval ${signed(heldOut.low)} to ${signed(heldOut.high)}`,
      ),
    ],
    seed &&
      figure(
        "val-score",
        "Validation",
        best === seed ? score(seed.mean) : change(seed.mean, best.mean),
        plural(seed.scores.length, "example"),
        best !== seed && ", used to choose",
      ),
    figure(
      "calls",
      "Metric calls",
      calls,
      run.heldOutCalls > 0 && `and ${count(run.heldOutCalls)} for the held-out test`,
    ),
  );
}

function showVerdict() {
  const [tone, sign, title] = headline();
  const { summary, caveats = [], next_step: nextStep } = run.verdict ?? {};
  fill(
    byId("verdict"),
    run.message &&
      html(
        "div",
        { id: "status", class: `callout ${run.status}` },
        html("p", {}, run.message),
        run.fraction !== null && html("progress", { value: run.fraction, "aria-label": "Progress" }),
      ),
    html("h2", { class: "headline" }, html("span", { class: `sign ${tone}`, "aria-hidden": true }, sign), title),
    summary && html("p", { class: "sentence" }, summary),
    caveats.map((caveat) => html("p", { class: "callout caveat" }, span("error", "⚑ "), caveat)),
    figures(),
    Boolean(nextStep) && html("p", { id: "next-step" }, span("label", "Next step"), nextStep),
    run.stop && html("p", { id: "stop" }, span("label", "Why it stopped"), run.stop),
  );
}

function showCost() {
  const cells = (tag, values) => values.map((value) => html(tag, {}, value));
  const row = ({ role, models, calls, cached, promptTokens, completionTokens, cost }) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, capital(role), note(models.join(", "))),
      cells("td", [
        [count(calls), cached > 0 && note(`+${count(cached)} cached`)],
        count(promptTokens),
        count(completionTokens),
        cost,
      ]),
    );
  const total = (key) => run.usage.reduce((sum, usage) => sum + usage[key], 0);
  const totals = Object.fromEntries(
    ["calls", "cached", "promptTokens", "completionTokens"].map((key) => [key, total(key)]),
  );
  fill(
    byId("cost"),
    heading("Cost"),
    run.usage.length === 0
      ? note("No model has replied.")
      : html(
          "table",
          {},
          html("thead", {}, html("tr", {}, cells("th", ["Role", "Calls", "Tokens in", "Out", "Cost"]))),
          html("tbody", {}, run.usage.map(row)),
          html("tfoot", {}, row({ role: "total", models: [], ...totals, cost: run.cost })),
        ),
  );
}

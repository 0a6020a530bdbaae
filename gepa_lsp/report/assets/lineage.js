// Who came from whom, drawn like a commit graph: a row for each candidate, oldest first.

const LINEAGE_ROW = 26;

/** A lane for each candidate. Its line runs down that lane from its first parent's row, so those rows must be free. */
function lanes() {
  const lastRow = [];
  const assigned = [];
  const toBest = ancestry(run.best, (parents) => parents.slice(0, 1));
  for (const { index, parents } of run.candidates) {
    // The first lane is kept for the line that leads to the best candidate.
    const free = (lane) => lane > 0 && (lastRow[lane] ?? -1) <= parents[0];
    let lane = toBest.has(index) ? 0 : assigned[parents[0]];
    if (!toBest.has(index) && !free(lane)) for (lane = 1; !free(lane);) lane++;
    assigned.push(lane);
    lastRow[lane] = index;
  }
  return assigned;
}

function ancestry(index, follow = (parents) => parents) {
  const found = new Set([index]);
  for (const member of found) for (const parent of follow(run.candidates[member].parents)) found.add(parent);
  return found;
}

function graph(lane) {
  const last = Math.max(...lane);
  const gap = Math.min(14, 140 / last);
  const x = (index) => 12 + lane[index] * gap;
  const y = (index) => (index + 0.5) * LINEAGE_ROW;
  const line = ancestry(selectedIndex());
  const edge = (index, parent, position) => {
    const [from, to, half] = [`M${x(parent)} ${y(parent)}`, `${x(index)} ${y(index)}`, LINEAGE_ROW / 2];
    // A second parent's line keeps between lanes and between rows, so that it crosses no other candidate.
    const beside = x(parent) + (x(index) < x(parent) ? -gap : gap) / 2;
    const d = position
      ? `${from}L${beside} ${y(parent) + half}V${y(index) - half}H${x(index) + (beside < x(index) ? -gap : gap) / 2}L${to}`
      : `${from}Q${x(index)} ${y(parent)} ${x(index)} ${y(parent) + half}L${to}`;
    return svg("path", { class: `edge ${position ? "second" : ""} ${line.has(index) ? "chosen" : ""}`, d });
  };
  const chosenLast = run.candidates.toSorted((a, b) => line.has(a.index) - line.has(b.index));
  return svg(
    "svg",
    { width: 30 + last * gap, height: lane.length * LINEAGE_ROW, "aria-hidden": true },
    chosenLast.map(({ index, parents }) => parents.map((parent, position) => edge(index, parent, position))),
    run.candidates.map((candidate) => node(candidate, x(candidate.index), y(candidate.index))),
  );
}

function lineageRow({ index, parents, mean, copied, frontier, tokens }) {
  const origin = parents.length
    ? `from ${parents.map((parent) => parent || "the original").join(" + ")}`
    : "the original";
  return html(
    "li",
    { id: `lineage-${index}`, role: "option", onclick: () => select(index), ondblclick: () => openDiff(index) },
    span("index", `${index}`),
    span("note origin", origin),
    frontier && span("unseen", STILL_USEFUL),
    copied.length > 0 && html("span", { class: "error", title: "Copies training text", role: "img" }, "⚑"),
    index === run.best && span("tag", "best"),
    run.shortening && span("note", `~${count(tokens)} tokens`),
    span("number", score(mean)),
  );
}

function showLineage() {
  const lane = lanes();
  const rows = run.candidates.map(lineageRow);
  const onkeydown = (event) => {
    const at = selectedIndex();
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: rows.length }[event.key];
    if (event.key === "Enter") openDiff(at);
    if (to === undefined) return;
    event.preventDefault();
    select(clamp(to, 0, rows.length - 1));
  };
  const list = html(
    "ul",
    { id: "candidates", role: "listbox", tabindex: 0, "aria-label": "Candidates", onkeydown },
    rows,
  );
  const picture = html("div", { class: "graph" });
  const scroller = html("div", { id: "lineage-scroller", class: "scroller" }, list, picture);
  const flagged = run.candidates.some(({ copied }) => copied.length);
  fill(
    byId("lineage"),
    heading("Candidates", note("each rewrite with a validation score")),
    scroller,
    nodeLegend(flagged && [span("error", "⚑"), "copies training text"]),
  );
  watch(["candidate"], () => {
    const drawn = graph(lane);
    fill(picture, drawn);
    list.style.setProperty("--graph", `${drawn.getAttribute("width")}px`);
    list.setAttribute("aria-activedescendant", rows[selectedIndex()].id);
    rows.forEach((row, index) => row.setAttribute("aria-selected", index === selectedIndex()));
    const top = selectedIndex() * LINEAGE_ROW;
    scroller.scrollTop = clamp(scroller.scrollTop, top + 2 * LINEAGE_ROW - scroller.clientHeight, top - LINEAGE_ROW);
  });
}

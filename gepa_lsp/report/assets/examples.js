// Every row, with the two outputs of the comparison on show.

const PAGE_SIZE = 20;
const SPLITS = { val: "Validation", test: "Test", train: "Training" };
const FILTERS = {
  all: ["All", () => true],
  fixed: ["Fixed", ({ turn }) => turn === "fixed"],
  broken: ["Broken", ({ turn }) => turn === "broken"],
  failing: ["Failing", ({ after }) => after && !after.passed],
  errors: ["Errors", ({ before, after }) => before?.error || after?.error],
};

const scoredSplits = Object.keys(SPLITS).filter((split) => Object.keys(run.examples[split]).length);
const shownSplit = () => view.split ?? scoredSplits[0];

/** A row under two prompts. `names` has no first if there is nothing to compare with. */
function pairOf(split, row, index, against) {
  const pair = { example: run.examples[split][row], row, after: outcome(split, index, row) };
  if (index === 0) {
    const before = unpacked(run.earlier?.outcomes[`${split}-${row}`]);
    return { ...pair, before, names: [before && `At ${run.earlier.ref}`, title(0)], turn: before && "broken" };
  }
  const { fixes, breaks } = run.candidates[index].comparisons.find((it) => it.against === against).moves[split];
  const turn = fixes.includes(row) ? "fixed" : breaks.includes(row) && "broken";
  return { ...pair, before: outcome(split, against, row), names: [title(against), title(index)], turn };
}

const pairs = (split) =>
  Object.keys(run.examples[split]).map((row) => pairOf(split, Number(row), selectedIndex(), comparison().against));

function matchesQuery({ example, before, after }) {
  const results = [before, after].flatMap((result) => [result?.output, result?.feedback, result?.error]);
  const texts = [example.where, example.expected, ...example.inputs.map(([, text]) => text), ...results];
  return texts.some((text) => text?.toLowerCase().includes(view.query.toLowerCase()));
}

function exampleRow(id, { example, before, after, names, turn }) {
  return html(
    "div",
    { id, class: "example" },
    exampleCell(id, example),
    names[0] && outcomeCell(`${id}-before`, names[0], before, null, after),
    outcomeCell(`${id}-after`, names[1], after, turn && span(`tag ${turn}`, turn), before),
  );
}

function pager(page, total) {
  const turn = (id, label, to) => {
    const disabled = to < 0 || to * PAGE_SIZE >= total;
    const onclick = () => {
      if (disabled) return;
      update({ page: to });
      if (byId("examples").getBoundingClientRect().top < 0) byId("examples").scrollIntoView();
    };
    return html("button", { id, "aria-disabled": disabled, onclick }, label);
  };
  const range = `${count(page * PAGE_SIZE + 1)}–${count(Math.min(total, (page + 1) * PAGE_SIZE))} of ${count(total)}`;
  return [
    span("note", range),
    total > PAGE_SIZE &&
      html("div", { class: "choice" }, turn("previous", "Previous", page - 1), turn("next", "Next", page + 1)),
  ];
}

/** Brings one validation row into view, as `candidate` answered it. */
function showExample(candidate, row) {
  byId("query").value = "";
  update({ candidate, against: 0, split: "val", filter: "all", query: "", page: Math.floor(row / PAGE_SIZE) });
  reveal(`val-${row}`);
}

function showExamples() {
  const oninput = ({ target }) => update({ query: target.value, page: 0 });
  const search = html("input", {
    id: "query",
    type: "search",
    placeholder: "Search",
    "aria-label": "Search the rows",
    value: view.query,
    oninput,
  });
  const [top, filters, pages, list] = ["", "controls", "controls pages", "rows"].map((kind) =>
    html("div", { class: kind }),
  );
  fill(byId("examples"), top, html("div", { class: "toolbar" }, filters, search), html("div", {}, list, pages));
  watch(["candidate", "against", "split", "filter", "query", "page"], () => {
    const found = pairs(shownSplit()).filter(matchesQuery);
    const options = Object.entries(FILTERS).flatMap(([filter, [label, test]]) => {
      const total = found.filter(test).length;
      return total || filter === view.filter || filter === "all"
        ? [[filter, [label, span("note", ` ${count(total)}`)]]]
        : [];
    });
    const shown = found.filter(FILTERS[view.filter][1]);
    const page = clamp(view.page, 0, Math.ceil(shown.length / PAGE_SIZE) - 1);
    const splits = scoredSplits.map((split) => [split, SPLITS[split]]);
    fill(
      top,
      heading(
        "Every row",
        comparedNote(),
        html("div", { class: "controls" }, choice("split", "Set", shownSplit(), splits, { page: 0 })),
      ),
    );
    fill(filters, choice("filter", "Show", view.filter, options, { page: 0 }));
    fill(pages, shown.length > 0 && pager(page, shown.length));
    fill(
      list,
      shown.length
        ? shown.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE).map((it) => exampleRow(`${shownSplit()}-${it.row}`, it))
        : note("No row matches."),
    );
  });
}

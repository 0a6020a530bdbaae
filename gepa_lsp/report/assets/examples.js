// Every example, with the seed's output beside the selected candidate's.

const PAGE_SIZE = 20;
const SPLITS = { val: "Validation", test: "Test", train: "Training" };
const FILTERS = {
  all: ["All", () => true],
  improved: ["Improved", ({ before, after }) => !before?.error && after?.score > before?.score],
  regressed: ["Regressed", ({ before, after }) => !before?.error && after?.score < before?.score],
  failing: ["Failing", ({ after }) => after && !after.passed],
  errors: ["Errors", ({ before, after }) => before?.error || after?.error],
};

const scoredSplits = Object.keys(SPLITS).filter((split) => Object.keys(run.examples[split]).length);
const shownSplit = () => view.split ?? scoredSplits[0];

function pairs(split) {
  return Object.entries(run.examples[split]).map(([row, example]) => ({
    example,
    row,
    before: outcome(split, 0, row),
    after: outcome(split, selectedIndex(), row),
  }));
}

function matchesQuery({ example, before, after }) {
  const results = [before, after].flatMap((result) => [result?.output, result?.feedback, result?.error]);
  const texts = [example.where, example.expected, ...example.inputs.map(([, text]) => text), ...results];
  return texts.some((text) => text?.toLowerCase().includes(view.query.toLowerCase()));
}

function exampleRow(pair) {
  const { example, row, before, after } = pair;
  const id = `${shownSplit()}-${row}`;
  const turn = ["improved", "regressed"].find((filter) => FILTERS[filter][1](pair));
  return html(
    "div",
    { id, class: "example" },
    exampleCell(id, example),
    outcomeCell(`${id}-before`, "The seed", before),
    selectedIndex() > 0 &&
      outcomeCell(`${id}-after`, capital(named(selectedIndex())), after, turn && span(`tag ${turn}`, turn)),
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
  update({ candidate, against: null, split: "val", filter: "all", query: "", page: Math.floor(row / PAGE_SIZE) });
  reveal(`val-${row}`);
}

function showExamples() {
  const oninput = ({ target }) => update({ query: target.value, page: 0 });
  const search = html("input", {
    id: "query",
    type: "search",
    placeholder: "Search",
    "aria-label": "Search the examples",
    value: view.query,
    oninput,
  });
  const [title, filters, pages, list] = ["", "controls", "controls pages", "rows"].map((kind) =>
    html("div", { class: kind }),
  );
  fill(byId("examples"), title, html("div", { class: "toolbar" }, filters, search), html("div", {}, list, pages));
  watch(["candidate", "split", "filter", "query", "page"], () => {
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
      title,
      heading(
        "Examples",
        note(selectedIndex() ? `before and after ${named(selectedIndex())}` : "as the seed answered them"),
        html("div", { class: "controls" }, choice("split", "Split", shownSplit(), splits, { page: 0 })),
      ),
    );
    fill(filters, choice("filter", "Show", view.filter, options, { page: 0 }));
    fill(pages, shown.length > 0 && pager(page, shown.length));
    fill(
      list,
      shown.length
        ? shown.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE).map(exampleRow)
        : note("No example matches."),
    );
  });
}

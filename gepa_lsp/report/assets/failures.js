// What kind of thing the two sides of the comparison get wrong.

const FAILURE_SETS = { val: "Validation", test: "Test", train: "Training" };
const FAILURES_SHOWN = 12;

/** A row for each entry that any side has. `keyOf` gives the cells that name an entry. */
function failureTable(id, title, headers, sides, list, keyOf, cell, order) {
  const rows = new Map();
  sides.forEach(({ found }, side) => {
    for (const entry of found[list]) {
      const key = JSON.stringify(keyOf(entry));
      if (!rows.has(key)) rows.set(key, { names: keyOf(entry), entries: sides.map(() => null) });
      rows.get(key).entries[side] = entry;
    }
  });
  if (rows.size === 0) return null;
  const line = ({ names, entries }) =>
    html(
      "tr",
      {},
      names.map((name) => html("th", { scope: "row" }, name)),
      entries.map((entry) => html("td", {}, cell(entry))),
    );
  const head = [...headers.map((name) => html("th", {}, name)), ...sides.map(({ name }) => html("td", {}, name))];
  const table = (lines) =>
    html(
      "table",
      {},
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          head.map((it) => it.cloneNode(true)),
        ),
      ),
      html("tbody", {}, lines.map(line)),
    );
  const sorted = [...rows.values()].sort((a, b) => order(a.entries) - order(b.entries));
  const more = sorted.splice(FAILURES_SHOWN);
  return html(
    "div",
    { id },
    html("h3", {}, title),
    table(sorted),
    more.length > 0 && disclosure(`${id}-more`, `${count(more.length)} more`, () => table(more)),
  );
}

function groupTable(list, title, header, sides) {
  const cell = (entry) => (entry ? [score(entry.score), span("note", ` on ${plural(entry.rows, "row")}`)] : "–");
  const lowestFirst = (entries) => entries.at(-1)?.score ?? Infinity;
  return failureTable(`by-${list}`, title, [header], sides, list, ({ name }) => [name], cell, lowestFirst);
}

function confusionTable(sides) {
  const cell = (entry) => (entry ? count(entry.rows) : span("note", "0"));
  const commonest = (entries) =>
    -Math.max(...entries.map((entry) => entry?.rows ?? 0)) - (entries.at(-1)?.rows ?? 0) / 1e6;
  const pair = ({ expected, given }) => [expected, given];
  return failureTable(
    "confusions",
    "Commonest mix-ups",
    ["Expected", "Reply"],
    sides,
    "confusions",
    pair,
    cell,
    commonest,
  );
}

function showFailures() {
  const saysSomething = (found) => found && found.labels.length + found.fields.length + found.groups.length > 0;
  watch(["candidate", "against", "failuresOn"], () => {
    const indexes = [...new Set([comparison().against, selectedIndex()])];
    const sets = Object.entries(FAILURE_SETS).filter(([set]) =>
      indexes.every((it) => saysSomething(run.failures[set][it])),
    );
    if (sets.length === 0) return fill(byId("failures"));
    const [set, setName] = sets.find(([name]) => name === view.failuresOn) ?? sets[0];
    const sides = indexes.map((index) => ({ name: title(index), found: run.failures[set][index] }));
    const { by } = sides[0].found;
    fill(
      byId("failures"),
      heading(
        "Where it fails",
        comparedNote(),
        sets.length > 1
          ? html("div", { class: "controls" }, choice("failuresOn", "Set", set, sets))
          : note(`on the ${setName.toLowerCase()} rows`),
      ),
      html(
        "div",
        { class: "tables" },
        groupTable("labels", "Share answered right, by label", "Label", sides),
        confusionTable(sides),
        groupTable("fields", "Score by field", "Field", sides),
        groupTable("groups", `Score by ${by}`, by, sides),
      ),
    );
  });
}

// The selected candidate: what it changed, and why.

function comparisonFacts(candidate, { against, improved, regressed, lengthChange }) {
  const fact = (label, value) => html("div", {}, html("dt", {}, label), html("dd", {}, value));
  const difference = (text) => candidate.index > 0 && span("note", ` ${text}`);
  const gain = candidate.mean - run.candidates[against].mean;
  return html(
    "dl",
    { class: "facts" },
    fact("Validation", [score(candidate.mean), difference(signed(gain))]),
    candidate.index > 0 && [fact("Examples improved", count(improved)), fact("Regressed", count(regressed))],
    fact("Tokens", `~${count(candidate.tokens)}`),
    fact("Characters", [count(candidate.length), difference(signed(lengthChange, count))]),
    candidate.objectives.map(([name, value]) => fact(name, score(value))),
  );
}

function copiedText({ row, words }) {
  return html(
    "div",
    { class: "callout copied" },
    html("p", {}, span("error", "⚑ "), "Copies text from the training example at ", place(run.examples.train[row])),
    passage(`copied-${row}`, words, "output"),
  );
}

function quotedRows(rows) {
  const places = rows.flatMap((row, position) => [position ? ", " : "", place(run.examples.train[row])]);
  return html("p", { class: "note quoted" }, "Quotes these training rows as examples: ", places);
}

function mergedFrom(parents) {
  const [first, second] = parents.map((parent) =>
    html("button", { class: "link", onclick: () => select(parent) }, named(parent)),
  );
  return html(
    "p",
    { class: "note merged" },
    "A merge has no feedback of its own. See what led to ",
    first,
    " and ",
    second,
    ".",
  );
}

function showCandidate() {
  watch(["candidate", "against"], () => {
    const candidate = run.candidates[selectedIndex()];
    const { index, parents, comparisons } = candidate;
    const comparison = comparisons.find(({ against }) => against === view.against) ?? comparisons[0];
    const show = index === 0 || view.against === "text" ? "text" : "changes";
    const options = comparisons.map(({ against }) => [against, against ? `vs parent ${against}` : "vs seed"]);
    const origin = `${parents.length > 1 ? "Merged" : "Rewritten"} from ${parents.map(named).join(" and ")}`;
    fill(
      byId("candidate"),
      heading(
        capital(named(index)),
        index === run.best && hasRewrites && span("tag", "best"),
        note(index ? `${origin} in iteration ${candidate.iteration}` : "The prompt as it was when the run began"),
        editor &&
          index > 0 &&
          html("button", { id: "open-diff", class: "primary", onclick: () => openDiff(index) }, "Open inline diff"),
      ),
      html(
        "div",
        { class: "toolbar" },
        comparisonFacts(candidate, comparison),
        index > 0 &&
          choice("against", "Compare with", show === "text" ? "text" : comparison.against, [
            ...options,
            ["text", "Text"],
          ]),
      ),
      candidate.quoted.length > 0 && quotedRows(candidate.quoted),
      candidate.copied.map(copiedText),
      diffs("component", comparison.components, show),
      show === "changes" && legend(html("ins", {}, "added"), html("del", {}, "removed")),
      lessons(`lesson-${index}`, candidate),
      parents.length > 1 && mergedFrom(parents),
    );
  });
}

// The selected candidate: what it changed, and why.

function comparisonFacts(candidate, { against, improved, regressed, lengthChange }) {
  const fact = (label, value) => html("div", {}, html("dt", {}, label), html("dd", {}, value));
  const difference = (text) => candidate.index > 0 && span("note", ` ${text}`);
  const gain = candidate.mean - run.candidates[against].mean;
  return html(
    "dl",
    { class: "facts" },
    fact("Validation score", [score(candidate.mean), difference(signed(gain))]),
    candidate.index > 0 && [fact("Rows fixed", count(improved)), fact("Rows broken", count(regressed))],
    fact("Tokens", `~${count(candidate.tokens)}`),
    fact("Characters", [count(candidate.length), difference(signed(lengthChange, count))]),
    candidate.objectives.map(([name, value]) => fact(name, score(value))),
  );
}

function copiedText({ row, words }) {
  return html(
    "div",
    { class: "callout copied" },
    html("p", {}, span("error", "⚑ "), "Copies text from the training row at ", place(run.examples.train[row])),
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
    "It combines two candidates. See what led to ",
    first,
    " and ",
    second,
    ".",
  );
}

/** The edits that lead to a candidate, if the search made several before it scored the result. */
function edits({ index, parents, steps }) {
  const edit = (step, position) => {
    const id = `edit-${index}-${position}`;
    const from = position ? `edit ${position}` : named(parents[0]);
    const summary = [span("reason", `Edit ${position + 1}`), span("detail", `made from ${from}`)];
    return disclosure(id, summary, () => [diffs(id, step.components), lessons(id, step)]);
  };
  return [
    html("h3", {}, `From ${named(parents[0])} to ${named(index)} in ${plural(steps.length, "edit")}`),
    note("Each was tried on a sample of training rows. Only the last was scored on the validation rows."),
    html("div", { id: "edits", class: "rows attempts" }, steps.map(edit)),
  ];
}

function showCandidate() {
  watch(["candidate", "against", "show"], () => {
    const candidate = run.candidates[selectedIndex()];
    const { index, parents } = candidate;
    const { against, components } = comparison();
    const show = index === 0 ? "text" : view.show;
    const origin = `${parents.length > 1 ? "combines" : "made from"} ${parents.map(named).join(" and ")}`;
    const flagged = candidate.copied.length > 0;
    fill(
      byId("candidate"),
      heading(
        title(index),
        index === run.best && hasRewrites && span("tag", "best"),
        note(index ? origin : "the prompt as it was when the run began"),
        flagged && span("note error", "⚑ copies training text, listed below"),
        editor &&
          index > 0 &&
          html("button", { id: "open-diff", class: "primary", onclick: () => openDiff(index) }, "Open inline diff"),
      ),
      index > 0 && html("p", { class: "note compared" }, `Compared with ${named(against)}, on the validation rows`),
      html(
        "div",
        { class: "toolbar" },
        comparisonFacts(candidate, comparison()),
        index > 0 &&
          choice("show", "Show", show, [
            ["changes", "Changes"],
            ["text", "Whole text"],
          ]),
      ),
      diffs(`component-${index}-${against}`, components, show),
      show === "changes" && legend(html("ins", {}, "added"), html("del", {}, "removed")),
      candidate.quoted.length > 0 && quotedRows(candidate.quoted),
      candidate.copied.map(copiedText),
      candidate.steps.length > 0 && edits(candidate),
      lessons(`lesson-${index}`, { lessons: candidate.lessons, source: parents[0] }),
      parents.length > 1 && mergedFrom(parents),
    );
  });
}

/** An evaluation's prompt. */
function showPrompt() {
  const part = ({ name, pieces }, position) =>
    html(
      "div",
      { class: "component" },
      span("label", name),
      passage(`prompt-${position}`, pieces.map(([, text]) => text).join(""), "output reply"),
    );
  fill(byId("candidate"), heading("The instructions that were scored"), run.prompt.map(part));
}

// Users' long texts, opened at the part that matters.

// In characters: how much of a long text shows, and how much stands around a difference.
const PASSAGE = 320;
const CONTEXT = 120;

/** `brief` and `whole` give the content before and after the reader asks for more. */
function expandable(id, kind, brief, whole) {
  const block = html("div", { class: `passage ${kind}` });
  const onclick = () => {
    remember({ open: { ...view.open, [id]: !view.open[id] } });
    draw();
    byId(id).focus();
  };
  const draw = () => {
    const toggle = html("button", { id, class: "link", onclick }, view.open[id] ? "Less" : "More");
    return fill(block, view.open[id] ? whole() : brief(), " ", toggle);
  };
  return draw();
}

const firstLines = (text, lines, most) =>
  [...text.slice(0, 2 * most)].slice(0, most).join("").split("\n", lines).join("\n");
const lastLines = (text, lines, most) =>
  [...text.slice(-2 * most)].slice(-most).join("").split("\n").slice(-lines).join("\n");
const isShort = (text) => text.length - firstLines(text, 6, PASSAGE).length < 40;

/** A long text shows its start, and the rest on request. */
function passage(id, text, kind = "") {
  if (isShort(text)) return html("div", { class: `passage ${kind}` }, text || span("note", "(empty)"));
  const brief = () => `${firstLines(text, 6, PASSAGE).trimEnd()}…`;
  return expandable(id, kind, brief, () => text);
}

/** An output in three parts: before, at and after its difference from the rival's. Null if they are the same. */
function aroundDifference(result, rival) {
  const [mine, its] = [[...result.output], [...rival.output]];
  // Either may have lost its start, so places are counted from the start of the whole output.
  const shift = result.skipped - rival.skipped;
  let [from, to, end] = [Math.max(0, -shift), mine.length, its.length];
  while (from < to && mine[from] === its[from + shift]) from++;
  if (from >= to && to + shift === end) return null;
  while (to > from && end > from + shift && mine[to - 1] === its[end - 1]) [to, end] = [to - 1, end - 1];
  const inWord = (at) => /\w\w/.test(`${mine[at - 1] ?? ""}${mine[at] ?? ""}`);
  for (let most = 20; most && inWord(from); most--) from--;
  for (let most = 20; most && inWord(to); most--) to++;
  return [mine.slice(0, from), mine.slice(from, to), mine.slice(to)].map((part) => part.join(""));
}

/** A long output opens where it first differs from the one beside it. */
function output(id, result, rival) {
  const lost = result.skipped ? `[${count(result.skipped)} earlier characters are as the original's] …` : "";
  const long = rival && (lost || rival.skipped || !isShort(result.output) || !isShort(rival.output));
  const parts = long && aroundDifference(result, rival);
  if (!parts) return passage(id, lost + result.output, "output");
  const [before, changed, after] = parts;
  const whole = () => [lost, before, changed && html("mark", {}, changed), after];
  const [lead, middle] = [lastLines(before, 2, CONTEXT / 2), firstLines(changed, 5, PASSAGE - CONTEXT)];
  const tail = middle === changed ? firstLines(after, 2, CONTEXT / 2) : "";
  const [cutStart, cutEnd] = [lost || lead !== before, middle !== changed || tail !== after];
  if (!cutStart && !cutEnd) return html("div", { class: "passage output" }, whole());
  const brief = () => [cutStart && "…", lead, middle && html("mark", {}, middle), tail, cutEnd && "…"];
  return expandable(id, "output", brief, whole);
}

/** What the reflection model answered. */
const replies = (id, texts) => texts.map((text, position) => passage(`${id}-reply-${position}`, text, "output reply"));

/** Text that a diff leaves alone. Only what stands next to a change shows, until the reader asks for the rest. */
function unchanged(id, text, first, last) {
  const [head, tail] = [first ? "" : firstLines(text, 3, CONTEXT), last ? "" : lastLines(text, 3, CONTEXT)];
  const hidden = text.slice(head.length, Math.max(head.length, text.length - tail.length));
  if (view.open[id] || (hidden.length < 2 * CONTEXT && hidden.split("\n").length < 8)) return text;
  const onclick = () => {
    remember({ open: { ...view.open, [id]: true } });
    const shown = html("span", { tabindex: -1 }, hidden);
    fold.replaceWith(shown);
    shown.focus({ preventScroll: true });
  };
  const fold = html("button", { id, class: "fold", onclick }, `Show ${plural(hidden.length, "unchanged character")}`);
  return [head, fold, tail];
}

/** Each component's word diff. `show` is "text" for the new text alone. */
function diffs(id, components, show = "changes") {
  return components.map(({ name, pieces }) => {
    const label = span("label", name);
    const text = () =>
      html(
        "pre",
        {},
        pieces.map(([kind, part]) => kind !== "removed" && part),
      );
    if (show === "text") return html("div", { class: "component" }, label, text());
    if (pieces.every(([kind]) => kind === "same"))
      return disclosure(`${id}-${name}`, [label, span("note", "unchanged")], text);
    const piece = ([kind, part], at) =>
      kind === "same"
        ? unchanged(`${id}-${name}-${at}`, part, at === 0, at === pieces.length - 1)
        : html(kind === "added" ? "ins" : "del", {}, part);
    return html("div", { class: "component" }, label, html("pre", {}, pieces.map(piece)));
  });
}

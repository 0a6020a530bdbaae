// The pieces that the sections are built from. Text only ever becomes a text node.

const byId = (id) => document.getElementById(id);

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The page's policy refuses style attributes.
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
// Rounded as Python does it, to agree with the editor and the command line. Only eighths are exact ties.
const toEven = new Intl.NumberFormat("en", {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  roundingMode: "halfEven",
});
const score = (value) => (Number.isInteger(value * 8) ? toEven.format(value) : value.toFixed(2)).replace("-", "−");
const signed = (value, format = score) => (value > 0 ? "+" : value < 0 ? "−" : "±") + format(Math.abs(value));
const named = (index) => (index === 0 ? "the original" : `candidate ${index}`);
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const title = (index) => (run.kind === "optimize" ? capital(named(index)) : "This prompt");
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

const span = (kind, ...children) => html("span", { class: kind }, children);
const note = (...children) => html("p", { class: "note" }, children);
/** One of our own sentences, in which backticks stand around the name of a setting. */
const prose = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? html("code", {}, part) : part));
const heading = (text, ...rest) => html("div", { class: "heading" }, html("h2", {}, text), rest);
const comparedNote = () =>
  selectedIndex() > 0 &&
  html("p", { class: "note compared" }, `${title(selectedIndex())} compared with ${named(comparison().against)}`);
const legend = (...entries) =>
  html(
    "p",
    { class: "legend" },
    entries.filter(Boolean).map((entry) => span("", entry)),
  );

/** A row of buttons that sets `view[key]`. Options are `[value, label]`. */
function choice(key, label, current, options, also = {}) {
  const button = ([value, text]) => {
    const onclick = () => update({ [key]: value, ...also });
    return html("button", { id: `${key}-${value}`, "aria-pressed": value === current, onclick }, text);
  };
  return html("div", { class: "choice", role: "group", "aria-label": label }, options.map(button));
}

/** Its content is built when it is first opened. */
function disclosure(id, summary, content) {
  const details = html("details", {}, html("summary", { id }, summary));
  const load = () => details.open && details.children.length === 1 && details.append(html("div", {}, content()));
  details.open = Boolean(view.open[id]);
  load();
  details.addEventListener("toggle", () => {
    load();
    remember({ open: { ...view.open, [id]: details.open } });
  });
  return details;
}

/** An example's place in its file, which in the editor opens it. */
function place(example) {
  if (!editor) return span("where", example.where);
  return html(
    "button",
    { class: "where link", title: "Open this row", onclick: () => openExample(example) },
    example.where,
  );
}

function exampleCell(id, example) {
  const several = example.inputs.length > 1;
  const field = (label, text, key) =>
    html("div", { class: "field" }, label && span("label", label), passage(`${id}-${key}`, text));
  return html(
    "div",
    { class: "input" },
    place(example),
    example.inputs.map(([name, text], position) => field(several && name, text, position)),
    example.expected !== null && field("Expected", example.expected, "expected"),
  );
}

function mark(result) {
  if (result.error) return span("mark error", "! error");
  return span(`mark ${result.passed ? "good" : "bad"}`, `${result.passed ? "✓" : "✗"} ${score(result.score)}`);
}

/** `rival` is the result beside it, so that a long output can open where the two differ. */
function outcomeCell(id, label, result, tag, rival) {
  return html(
    "div",
    { class: "outcome" },
    html("div", { class: "line" }, span("label", label), result ? mark(result) : span("note", "not run"), tag),
    result && output(`${id}-output`, result, rival),
    (result?.error || result?.feedback) && passage(`${id}-feedback`, result.error || result.feedback, "note"),
  );
}

/** The training rows that the reflection model was shown. */
function lessons(id, { lessons: shown, source }) {
  const lesson = ({ row, feedback }, position) => {
    const key = `${id}-${position}`;
    // The feedback may be about another rewrite, whose output is not in the page.
    const result = outcome("train", source, row);
    const answer =
      result && feedback.includes(result.feedback)
        ? outcomeCell(key, capital(named(source)), { ...result, feedback })
        : html("div", { class: "outcome" }, span("label", "Feedback"), passage(`${key}-feedback`, feedback));
    return html("div", { class: "example" }, exampleCell(key, run.examples.train[row]), answer);
  };
  if (shown.length === 0) return null;
  const rows = shown.map(lesson);
  const more = rows.length > 4 ? rows.splice(3) : [];
  return [
    html("h3", {}, "The feedback that led to it"),
    html("div", { class: "lessons" }, rows),
    more.length > 0 && disclosure(`${id}-more`, `${more.length} more rows`, () => more),
  ];
}

const STILL_USEFUL = "best on some rows";

/** A candidate's shape wherever it is drawn: filled on the frontier, a diamond if merged. */
function node({ parents, frontier }, x, y) {
  const attributes = { class: frontier ? "node frontier" : "node" };
  if (parents.length > 1) return svg("path", { ...attributes, d: `M${x} ${y - 5.5}l5.5 5.5-5.5 5.5-5.5-5.5z` });
  return svg("circle", { ...attributes, cx: x, cy: y, r: 4 });
}

const glyph = (candidate) =>
  svg("svg", { class: "glyph", viewBox: "0 0 14 14", "aria-hidden": true }, node(candidate, 7, 7));

function nodeLegend(...more) {
  const merges = run.candidates.some(({ parents }) => parents.length > 1);
  return legend(
    !run.shortening && [glyph({ parents: [], frontier: true }), STILL_USEFUL],
    !run.shortening && [glyph({ parents: [] }), "matched or beaten by another"],
    merges && [glyph({ parents: [0, 0] }), "combines two"],
    ...more,
  );
}

function reveal(id) {
  byId(id).scrollIntoView();
  byId(id).tabIndex = -1;
  byId(id).focus({ preventScroll: true });
}

/** Calls `draw` now, and again when the element's width changes. */
function onWidth(element, draw) {
  let width = element.clientWidth;
  new ResizeObserver(() => {
    if (width === element.clientWidth) return;
    width = element.clientWidth;
    draw();
  }).observe(element);
  draw();
}

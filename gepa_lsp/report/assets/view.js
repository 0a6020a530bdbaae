// The run's data, and what the reader has chosen to look at.

const run = JSON.parse(document.getElementById("data").textContent);
const editor = globalThis.acquireVsCodeApi?.();

// A live panel loads the page again at each step of the run, so every choice is kept here.
const saved = editor?.getState();
const view = {
  run: run.id,
  // Until the reader picks a candidate, the page follows the best, and compares it with the seed.
  candidate: null,
  against: 0,
  split: null,
  failuresOn: null,
  filter: "all",
  query: "",
  page: 0,
  order: "hardest",
  zoom: false,
  open: {},
  scroll: {},
  focus: "",
  ...(saved?.run === run.id ? saved : {}),
};

const watchers = [];

/** Calls `draw` now, and again when one of `keys` changes. */
function watch(keys, draw) {
  watchers.push({ keys, draw });
  draw();
}

function update(changes) {
  const focused = document.activeElement.id;
  remember(changes);
  for (const { keys, draw } of watchers) if (keys.some((key) => key in changes)) draw();
  document.getElementById(focused)?.focus({ preventScroll: true });
}

function remember(changes) {
  Object.assign(view, changes);
  editor?.setState(view);
}

const selectedIndex = () => view.candidate ?? run.best ?? 0;
const select = (candidate) => update({ candidate, against: null, page: 0 });
const hasRewrites = run.candidates.length > 1;

/** One metric call, or null if the run has not made it. */
function outcome(split, candidate, row) {
  const found = run.outcomes[split][candidate]?.[row];
  if (!found) return null;
  const [score, ...texts] = found;
  const [output, feedback, error] = texts.map((index) => run.texts[index]);
  return { score, output, feedback, error, passed: !error && score >= run.threshold };
}

function openDiff(candidate) {
  if (candidate > 0) editor?.postMessage({ type: "candidate", run: run.id, candidate });
}

function openExample({ file, line }) {
  editor.postMessage({ type: "example", file, line });
}

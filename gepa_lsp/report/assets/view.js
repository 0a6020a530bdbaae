// The run's data, and what the reader has chosen to look at.

const run = JSON.parse(document.getElementById("data").textContent);
const editor = globalThis.acquireVsCodeApi?.();

// A live panel loads the page again at each step of the run, so every choice is kept here.
const saved = editor?.getState();
const view = {
  run: run.id,
  // Until the reader picks a candidate, the page follows the best.
  candidate: null,
  // The candidate that every section compares it with.
  against: 0,
  show: "changes",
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
const select = (candidate) => update({ candidate, against: 0, page: 0 });
const hasRewrites = run.candidates.length > 1;

/** The one comparison on show. A parent that was chosen for an earlier best candidate gives way to the original. */
function comparison() {
  const comparisons = run.candidates[selectedIndex()]?.comparisons ?? [{ against: 0 }];
  return comparisons.find(({ against }) => against === view.against) ?? comparisons[0];
}

function unpacked(found) {
  if (!found) return null;
  const [score, passed, skipped, ...texts] = found;
  const [output, feedback, error] = texts.map((index) => run.texts[index]);
  return { score, passed: Boolean(passed), skipped, output, feedback, error };
}

/** One scored reply, or null if the run has none. */
const outcome = (split, candidate, row) => unpacked(run.outcomes[split][candidate]?.[row]);

function openDiff(candidate) {
  if (candidate > 0) editor?.postMessage({ type: "candidate", run: run.id, candidate });
}

function openExample({ file, line }) {
  editor.postMessage({ type: "example", file, line });
}

// Draws the sections that this run has something for, then returns to where the reader was.

function showNavigation() {
  const sections = {
    verdict: "Decision",
    candidate: "Prompt",
    failures: "Where it fails",
    examples: "Rows",
    board: "History",
    cost: "Cost",
    rejected: "Dropped",
  };
  const links = Object.entries(sections).map(
    ([id, label]) => byId(id).hasChildNodes() && html("button", { id: `to-${id}`, onclick: () => reveal(id) }, label),
  );
  const option = (index) => html("option", { value: index }, `${title(index)} · ${score(run.candidates[index].mean)}`);
  const menu = (id, label, choose, options) =>
    html("select", { id, "aria-label": label, onchange: ({ target }) => choose(Number(target.value)) }, options);
  const picker = menu("picker", "Selected candidate", select, run.ranked.map(option));
  const rival = menu("against", "Compared with", (against) => update({ against, page: 0 }), []);
  fill(byId("navigation"), links, hasRewrites && html("div", { class: "pickers" }, picker, span("note", "vs"), rival));
  if (!hasRewrites) return;
  watch(["candidate", "against"], () => {
    const { comparisons } = run.candidates[selectedIndex()];
    fill(
      rival,
      comparisons.map(({ against }) => html("option", { value: against }, named(against))),
    );
    picker.value = selectedIndex();
    Object.assign(rival, { value: comparison().against, disabled: selectedIndex() === 0 });
  });
}

function keepPlace() {
  const scrollers = { page: document.documentElement };
  for (const scroller of document.querySelectorAll(".scroller")) scrollers[scroller.id] = scroller;
  for (const [id, position] of Object.entries(view.scroll)) scrollers[id]?.scrollTo(...position);
  const onScroll = ({ target }) => {
    const id = target.id ?? "page";
    if (id in scrollers)
      remember({ scroll: { ...view.scroll, [id]: [scrollers[id].scrollLeft, scrollers[id].scrollTop] } });
  };
  document.addEventListener("scroll", onScroll, { capture: true });

  // Taking the focus while it is elsewhere would interrupt someone who is typing in the editor.
  const refocus = () => {
    const element = document.activeElement === document.body && byId(view.focus);
    if (!element) return;
    element.focus({ preventScroll: true });
    element.setSelectionRange?.(element.value.length, element.value.length);
  };
  if (document.hasFocus()) refocus();
  addEventListener("focus", refocus, { once: true });
  document.addEventListener("focusin", ({ target }) => remember({ focus: target.id }));
}

showHeading();
showDecision();
if (run.trouble) showTrouble();
showCost();
if (run.candidates.length) showCandidate();
if (run.prompt.length) showPrompt();
if (run.rejected.length) showRejected();
if (hasRewrites) {
  showProgress();
  showLineage();
  showBoard();
}
showFailures();
if (scoredSplits.length) showExamples();
showNavigation();
keepPlace();

// Draws the sections that this run has something for, then returns to where the reader was.

function showNavigation() {
  const sections = {
    verdict: "Verdict",
    lineage: "Candidates",
    failures: "Where it fails",
    board: "Board",
    examples: "Examples",
    rejected: "Rejected",
  };
  const links = Object.entries(sections).map(
    ([id, label]) => byId(id).hasChildNodes() && html("button", { id: `to-${id}`, onclick: () => reveal(id) }, label),
  );
  const option = (index) =>
    html("option", { value: index }, `${capital(named(index))} · ${score(run.candidates[index].mean)}`);
  const onchange = ({ target }) => select(Number(target.value));
  const picker = html("select", { id: "picker", "aria-label": "Selected candidate", onchange }, run.ranked.map(option));
  fill(byId("navigation"), links, hasRewrites && picker);
  watch(["candidate"], () => (picker.value = selectedIndex()));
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
showVerdict();
showCost();
if (run.candidates.length) {
  showProgress();
  showCandidate();
  showRejected();
}
if (hasRewrites) {
  showLineage();
  showBoard();
}
showFailures();
if (scoredSplits.length) showExamples();
showNavigation();
keepPlace();

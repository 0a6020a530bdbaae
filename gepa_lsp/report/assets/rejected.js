// The proposals that did not join the pool.

const REASONS = {
  gate: "No better",
  merge: "Merge no better",
  guard: "Broke a rule",
  duplicate: "Duplicate",
  unusable: "Unusable reply",
  unvalidated: "Not validated",
};

function rejection(proposal, position) {
  const { iteration, parents, reason, detail, components } = proposal;
  const id = `rejected-${position}`;
  const summary = [
    span("reason", REASONS[reason]),
    span("detail", detail),
    span("note", `iteration ${iteration}, from ${parents.map((parent) => parent || "the seed").join(" + ")}`),
  ];
  return disclosure(id, summary, () => [
    components.length ? diffs(id, components) : note("The reply held no text to show."),
    lessons(id, proposal),
  ]);
}

function showRejected() {
  const tally = Object.entries(REASONS).flatMap(([reason, label]) => {
    const total = run.rejected.filter((proposal) => proposal.reason === reason).length;
    return total ? [`${label}: ${count(total)}`] : [];
  });
  const all = run.rejected.map(rejection);
  fill(
    byId("rejected"),
    heading("Rejected proposals", note(tally.join(" · ") || "none")),
    html("div", { class: "rows" }, all),
  );
}

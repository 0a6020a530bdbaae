// The rewrites that led to no candidate.

const DROPPED_SHOWN = 8;

function rejection(proposal, position) {
  const { iteration, origin, label, detail, components } = proposal;
  const id = `rejected-${position}`;
  const summary = [span("reason", label), span("detail", detail), span("note", `step ${iteration}, from ${origin}`)];
  return disclosure(id, summary, () => [
    diffs(id, components),
    proposal.replies.length > 0 && [
      html("h3", {}, "What the model replied in this step"),
      replies(id, proposal.replies),
    ],
    components.length + proposal.replies.length === 0 && note("The reply held no text to show."),
    lessons(id, proposal),
  ]);
}

function showRejected() {
  const tally = [...Map.groupBy(run.rejected, ({ label }) => label)].map(([label, its]) => `${label}: ${its.length}`);
  const lines = run.rejected.map(rejection);
  const more = lines.splice(DROPPED_SHOWN);
  const list = (its) => html("div", { class: "rows attempts" }, its);
  fill(
    byId("rejected"),
    heading("Dropped rewrites", note(tally.join(" · "))),
    list(lines),
    more.length > 0 && disclosure("rejected-more", plural(more.length, "more rewrite"), () => list(more)),
  );
}

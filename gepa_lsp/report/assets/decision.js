// The top of the page: ship or not, why, what it cost and what it breaks.

const SIGNS = { good: "✓", bad: "✗", doubt: "?", neutral: "=" };
const CHECKS = {
  passed: ["good", "✓ Passed"],
  failed: ["bad", "✗ Failed"],
  error: ["bad", "! Error"],
  skipped: ["note", "– Skipped"],
};
const TROUBLE_SHOWN = 3;
const STATUS = {
  running: "Running",
  done: "Finished",
  cancelled: "Cancelled",
  failed: "Failed",
  refused: "Refused",
  interrupted: "Interrupted",
};

function showHeading() {
  document.title = `${run.title} · gepa-lsp report`;
  const started =
    run.started && new Date(run.started * 1000).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  fill(
    byId("heading"),
    html("div", { class: "line" }, html("h1", {}, run.title), span(`tag status ${run.status}`, STATUS[run.status])),
    note([`Run ${run.id}`, started].filter(Boolean).join(" · ")),
  );
}

/** The interval against zero: a gain is shown only if the bar stays clear of the line. */
function interval([low, gain, high]) {
  const [from, to] = [Math.min(low, 0), Math.max(high, 0)];
  const x = (value) => 6 + (60 * (value - from)) / (to - from || 1);
  return svg(
    "svg",
    { class: "interval", width: 72, height: 24, "aria-hidden": true },
    svg("path", { class: "zero", d: `M${x(0)} 10v14` }),
    svg("text", { x: x(0), y: 7, "text-anchor": "middle" }, "0"),
    svg("path", { class: "range", d: `M${x(low)} 17H${x(high)}` }),
    svg("circle", { class: "node frontier", cx: x(gain), cy: 17, r: 3 }),
  );
}

function figure({ id, label, value, note: below, before, interval: range }) {
  return html(
    "div",
    { id, class: "figure" },
    html("dt", {}, label),
    html("dd", { class: "value" }, before && span("before", `${before} → `), value, range && interval(range)),
    html("dd", { class: "note" }, below),
  );
}

function check({ name, status, message }) {
  const [tone, word] = CHECKS[status];
  return html(
    "li",
    { class: `check ${status}` },
    span(`mark ${tone}`, word),
    html("p", {}, `${name}: `, prose(message)),
  );
}

function showDecision() {
  const { tone, headline, why, caveats, next_step: nextStep, command } = run.decision;
  const labelled = (id, label, ...content) =>
    html("div", { id, class: "labelled" }, span("label", label), html("div", {}, content));
  const meaning = ([term, text]) => span("", html("b", {}, capital(term)), ": ", prose(text), ". ");
  fill(
    byId("verdict"),
    html(
      "h2",
      { class: "headline" },
      html("span", { class: `sign ${tone}`, "aria-hidden": true }, SIGNS[tone]),
      headline,
    ),
    run.message &&
      html(
        "div",
        { id: "status", class: `callout ${run.status}` },
        html("p", {}, prose(run.message)),
        run.fraction !== null && html("progress", { value: run.fraction, "aria-label": "Progress" }),
      ),
    why && html("p", { class: "sentence" }, prose(why)),
    caveats.map((caveat) => html("p", { class: "callout caveat" }, span("error", "⚑ "), prose(caveat))),
    html("dl", { class: "figures" }, run.figures.map(figure)),
    run.checks.length > 0 && html("ul", { id: "checks" }, run.checks.map(check)),
    nextStep &&
      labelled(
        "next-step",
        "Next step",
        prose(nextStep),
        !editor && command && html("code", { id: "command" }, command),
      ),
    run.stop && labelled("stop", "Why it stopped", prose(run.stop)),
    run.lastReplies.length > 0 &&
      labelled("last-replies", "Its last reply, which was rejected", replies("last", run.lastReplies)),
    run.meanings.length > 0 && html("p", { id: "meanings", class: "note" }, run.meanings.map(meaning)),
  );
}

/** Always of the best candidate and the original, whichever the reader compares further down. */
function showTrouble() {
  const { title, sentence, rows } = run.trouble;
  const line = ([split, row]) => exampleRow(`trouble-${split}-${row}`, pairOf(split, row, run.best ?? 0, 0));
  const more = rows.slice(TROUBLE_SHOWN);
  fill(
    byId("trouble"),
    heading(title, html("p", {}, sentence)),
    html("div", { class: "rows" }, rows.slice(0, TROUBLE_SHOWN).map(line)),
    more.length > 0 && disclosure("trouble-more", plural(more.length, "more row"), () => more.map(line)),
  );
}

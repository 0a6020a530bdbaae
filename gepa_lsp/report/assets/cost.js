// The calls, tokens and money of each model.

const ROLES = { task: "Running the prompt", reflection: "Writing rewrites", judge: "Judging replies", total: "Total" };

function showCost() {
  const cells = (tag, values) => values.map((value) => html(tag, {}, value));
  const row = ({ role, models, calls, cached, promptTokens, completionTokens, cost }) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, ROLES[role], note(models.join(", "))),
      cells("td", [
        [count(calls), cached > 0 && note(`+${count(cached)} cached`)],
        count(promptTokens),
        count(completionTokens),
        cost,
      ]),
    );
  const total = (key) => run.usage.reduce((sum, usage) => sum + usage[key], 0);
  const totals = Object.fromEntries(
    ["calls", "cached", "promptTokens", "completionTokens"].map((key) => [key, total(key)]),
  );
  fill(
    byId("cost"),
    heading("Cost"),
    run.usage.length === 0
      ? note("No model has replied.")
      : html(
          "table",
          {},
          html("thead", {}, html("tr", {}, cells("th", ["Spent on", "Calls", "Tokens in", "Tokens out", "Cost"]))),
          html("tbody", {}, run.usage.map(row)),
          html("tfoot", {}, row({ role: "total", models: [], ...totals, cost: run.cost })),
        ),
  );
}

/** The message that ends a run, with a button for each sensible next step. */

import { promptButton, showLog, tell } from "./messages";
import type { Status } from "./protocol";

export function announce({ uri, run, kind, status, message, candidates }: Status): void {
  const problems = "workbench.actions.view.problems";
  const review = kind === "optimize" && candidates > 0 ? [promptButton("Review", "gepa.review", uri)] : [];
  const resume = kind === "optimize" && run !== null ? [promptButton("Resume", "gepa.resume", uri)] : [];
  const results = {
    optimize: promptButton("Show report", "gepa.showReport", uri),
    evaluate: { title: "Show scores", command: problems },
    draft: { title: "OK" },
  };
  switch (status) {
    case "done":
      tell("Information", message, ...review, results[kind]);
      break;
    case "cancelled":
      tell("Information", message, ...review, ...resume);
      break;
    case "failed":
      tell("Error", message, ...resume, ...review, showLog);
      break;
    case "refused":
      tell("Error", message, { title: "Show problems", command: problems });
  }
}

/** The message that ends a run, with a button for each sensible next step. */

import { Range, Uri } from "vscode";
import { type Button, promptButton, showLog, tell } from "./messages";
import type { Status } from "./protocol";
import { fileName } from "./text";

export function announce({ uri, run, kind, status, message, candidates, steps, cause, rows }: Status): void {
  const thisRun = run === null ? [] : [{ run }];
  const search = kind === "optimize";
  const review = search && candidates > 0 ? [promptButton("Review", "gepa.review", uri, ...thisRun)] : [];
  const resume = search && run !== null ? [promptButton("Resume", "gepa.resume", uri, ...thisRun)] : [];
  const report = promptButton("Show report", "gepa.showReport", uri, ...thisRun);
  const results = {
    optimize: [report],
    evaluate: [{ title: "Show scores", command: "workbench.actions.view.problems" }, report],
    draft: [promptButton("Evaluate prompt", "gepa.evaluate", uri)],
  };
  const open = cause ? [openButton(cause.uri, cause.line)] : [];
  switch (status) {
    case "done":
      // The Testing view shows the rows that it has asked for.
      if (!rows) tell("Information", message, ...review, ...results[kind]);
      break;
    case "cancelled":
      tell("Information", message, ...review, ...resume);
      break;
    case "failed":
      tell("Error", message, ...steps, ...resume, ...review, ...(steps.length > 0 ? [] : [...open, showLog]));
      break;
    case "refused":
      if (steps.length > 0) tell("Warning", message, ...steps);
      else tell("Error", message, ...open, { title: "Show problems", command: "workbench.actions.view.problems" });
  }
}

function openButton(file: string, line: number): Button {
  const selection = new Range(line - 1, 0, line - 1, 0);
  return { title: `Open ${fileName(file)}`, command: "vscode.open", arguments: [Uri.parse(file), { selection }] };
}

/** The message that ends a run, with a button for each sensible next step. */

import { MessageType } from "vscode-languageclient/node";
import { type Button, showLog, tell } from "./messages";
import type { Status } from "./protocol";

export function announce(status: Status): void {
  const about = (title: string, command: string): Button => ({ title, command, arguments: [status.uri] });
  const optimized = status.kind === "optimize";
  const review = optimized && status.candidates > 0 ? [about("Review", "gepa.review")] : [];
  const resume = optimized ? [about("Resume", "gepa.resume")] : [];
  const problems = { title: "Show problems", command: "workbench.actions.view.problems" };
  switch (status.status) {
    case "done": {
      const scores = status.kind === "evaluate" ? [{ ...problems, title: "Show scores" }] : [];
      tell(
        MessageType.Info,
        status.message,
        ...review,
        ...scores,
        ...(optimized ? [about("Show report", "gepa.showReport")] : []),
      );
      break;
    }
    case "cancelled":
      tell(MessageType.Info, status.message, ...review, ...resume);
      break;
    case "failed":
      tell(MessageType.Error, status.message, ...resume, ...review, showLog);
      break;
    case "refused":
      tell(MessageType.Error, status.message, problems);
  }
}

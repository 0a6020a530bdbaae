/** The line of buttons and figures above a candidate's diff. */

import { CodeLens, type CodeLensProvider, type Command, type Event, Range, type TextDocument } from "vscode";
import type { Candidate } from "../protocol";
import { count, fileName, score, inert } from "../text";
import type { Review } from "./review";

/** VS Code scrolls to the first change. Below about this line, that takes the top of the file out of sight. */
const FIRST_SCREEN = 20;

export class ReviewLenses implements CodeLensProvider {
  readonly onDidChangeCodeLenses: Event<void>;

  constructor(private readonly review: Review) {
    this.onDidChangeCodeLenses = review.onChange;
  }

  provideCodeLenses(document: TextDocument): CodeLens[] {
    const { session } = this.review;
    const diff = session?.diffs.find(({ proposed }) => proposed.toString() === document.uri.toString());
    if (!session || !diff) return [];
    const { offer, shown, diffs, scored, question } = session;
    const buttons: Command[] = [
      {
        title: diffs.length > 1 ? `$(check)\u00a0Accept in ${diffs.length} files` : "$(check)\u00a0Accept",
        command: "gepa.review.accept",
      },
      { title: "$(close)\u00a0Reject", command: "gepa.review.reject" },
    ];
    if (session.withheld) buttons.shift();
    if (question) {
      const title = "$(warning)\u00a0Overwrites your edit";
      buttons.push({ title, tooltip: question, command: "gepa.candidates.focus" });
      if (!session.unanswered) buttons.push({ title: "Keep my edit", command: "gepa.review.keepMine" });
    }
    if (offer.candidates.length > 1) {
      buttons.push(
        { title: "Previous", command: "gepa.review.previous" },
        { title: `${offer.candidates.indexOf(shown) + 1} of ${offer.candidates.length}`, command: "" },
        { title: "Next", command: "gepa.review.next" },
      );
    }
    if (session.withheld) {
      buttons.push({ title: `$(warning)\u00a0${session.withheld}`, command: "gepa.candidates.focus" });
    } else if (!scored) {
      const tooltip = "This text has an edit of yours in it, so no run has scored it.";
      buttons.push({
        title: "$(beaker)\u00a0Unscored: accept and score",
        tooltip,
        command: "gepa.review.acceptAndEvaluate",
      });
      if (session.edited.length > 0) buttons.push({ title: "Drop my changes", command: "gepa.review.startOver" });
    } else {
      buttons.push(
        { title: comparison(shown), tooltip: shown.title, command: "gepa.candidates.focus" },
        { title: `Fixes ${shown.fixes.length}, breaks ${shown.breaks.length}`, command: "gepa.candidates.focus" },
      );
    }
    if (!question && shown.warnings.length > 0) {
      buttons.push({
        title: `$(warning)\u00a0${count(shown.warnings.length, "warning")}`,
        tooltip: shown.warnings.join("\n"),
        command: "gepa.candidates.focus",
      });
    }
    for (const other of diffs.filter((each) => each !== diff)) {
      buttons.push({
        title: `Also changes ${inert(fileName(other.real))}`,
        command: "gepa.review.reveal",
        arguments: [other],
      });
    }
    const line = anchor(diff.base, document.getText());
    return buttons.map((button) => new CodeLens(new Range(line, 0, line, 0), button));
  }
}

function comparison({ score: own, currentScore, better }: Candidate): string {
  if (currentScore === null) return `Scores ${score(own)}; the current text is unscored`;
  return `Scores ${score(own)} against ${score(currentScore)} now${better ? "" : ", no better"}`;
}

function anchor(current: string, offered: string): number {
  const before = current.split("\n");
  const firstChange = offered.split("\n").findIndex((line, index) => line !== before[index]);
  return firstChange < FIRST_SCREEN ? 0 : firstChange - 1;
}

/** The line of buttons and figures above a candidate's diff. */

import { CodeLens, type CodeLensProvider, type Command, type Event, Range, type TextDocument, workspace } from "vscode";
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

  async provideCodeLenses(document: TextDocument): Promise<CodeLens[]> {
    const { session, edited } = this.review;
    const diff = session?.diffs.find(({ proposed }) => proposed.toString() === document.uri.toString());
    if (!session || !diff) return [];
    const { offer, shown, diffs } = session;
    const buttons: Command[] = [
      {
        title: diffs.length > 1 ? `$(check)\u00a0Accept in ${diffs.length} files` : "$(check)\u00a0Accept",
        command: "gepa.review.accept",
      },
      { title: "$(close)\u00a0Reject", command: "gepa.review.reject" },
    ];
    if (offer.candidates.length > 1) {
      buttons.push(
        { title: "Previous", command: "gepa.review.previous" },
        { title: `${offer.candidates.indexOf(shown) + 1} of ${offer.candidates.length}`, command: "" },
        { title: "Next", command: "gepa.review.next" },
      );
    }
    if (edited) {
      const tooltip = "No run has scored this text. Accept it, then run Evaluate prompt.";
      buttons.push({
        title: `$(edit)\u00a0Unscored: you changed this candidate`,
        tooltip,
        command: "gepa.candidates.focus",
      });
    } else {
      buttons.push(
        { title: comparison(shown), tooltip: shown.title, command: "gepa.candidates.focus" },
        { title: `Fixes ${shown.fixes.length}, breaks ${shown.breaks.length}`, command: "gepa.candidates.focus" },
      );
    }
    if (shown.warnings.length > 0) {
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
    const line = anchor((await workspace.openTextDocument(diff.real)).getText(), diff.offered);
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

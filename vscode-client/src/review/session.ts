/** One open candidate. The server merges; this keeps what the user has changed, and asks again whenever they type. */

import { languages, Uri, workspace } from "vscode";
import { SYNCED } from "../prompts";
import { type Candidate, type Candidates, diffRequest, type Proposal } from "../protocol";
import type { Server } from "../server";
import { fileName } from "../text";
import { Diff } from "./diff";
import type { CandidateFiles } from "./files";

const MOST_ATTEMPTS = 50;

interface Conflict {
  question: string;
  /** The user's words that the candidate replaces. Empty where they have deleted some. */
  words: string[];
}

export class Session {
  diffs: Diff[] = [];
  /** The right sides as the user last left them. Empty if they have changed nothing there. */
  edited: Proposal[] = [];
  scored = true;
  /** Why the candidate cannot go into the files as they are now. */
  withheld: string | null = null;
  /** A conflict that was open when the user typed on the right. The server no longer sees it, so it is kept here. */
  unanswered: Conflict | null = null;
  private conflict: Conflict | null = null;

  constructor(
    private readonly server: Server,
    private readonly files: CandidateFiles,
    readonly prompt: Uri,
    public offer: Candidates,
    public shown: Candidate,
  ) {}

  /** What to ask before Accept, since it would overwrite words that the user has typed. */
  get question(): string | null {
    return (this.conflict ?? this.unanswered)?.question ?? null;
  }

  /** Makes the right sides what Accept would write now. `keep` settles the conflicts for the user's own words. */
  async sync(keep?: "mine"): Promise<void> {
    for (const diff of this.diffs) await diff.revive();
    for (let attempts = 1; !(await this.attempt(keep)); attempts++) {
      if (attempts < MOST_ATTEMPTS) continue;
      this.withheld = "The diff could not be brought up to date. Open the review again.";
      return;
    }
    if (keep) this.edited = this.diffs.map((diff) => diff.settle());
  }

  async startOver(): Promise<void> {
    for (const diff of this.diffs) diff.settle();
    [this.edited, this.unanswered] = [[], null];
    await this.sync();
  }

  /** Takes note of what the user has typed or reverted on the right. */
  noteChanges(): void {
    if (!this.diffs.some((diff) => diff.touched)) return;
    this.edited = this.diffs.map((diff) => diff.settle());
    const open = this.conflict ?? this.unanswered;
    const isBack = (words: string) => words !== "" && this.edited.some(({ text }) => text.includes(words));
    this.unanswered = open?.words.every(isBack) ? null : open;
  }

  /** False if the user typed on the right meanwhile, or if a file had to be opened first. */
  private async attempt(keep?: "mine"): Promise<boolean> {
    this.noteChanges();
    const { prompt, offer, shown, edited } = this;
    const asked = { uri: prompt.toString(), run: offer.run, candidate: shown.candidate, files: edited, keep };
    const found = await this.server.request(diffRequest, asked);
    this.withheld = found ? found.withheld : "The prompt is gone.";
    if (!found || found.withheld) return true;
    const proposals = new Map(found.files.map((file) => [Uri.parse(file.uri).toString(), file]));
    const unseen = workspace.textDocuments.find(
      (document) => proposals.has(document.uri.toString()) && document.isDirty && !languages.match(SYNCED, document),
    );
    if (unseen) {
      this.withheld = `Save ${fileName(unseen.uri)} first: the server reads a file of that kind only from the disk.`;
      return true;
    }
    for (const [uri, file] of proposals) {
      if (this.diffs.some(({ real }) => real.toString() === uri)) continue;
      // The server read a closed file from the disk, and VS Code may read its line ends otherwise.
      const wasOpen = workspace.textDocuments.some((document) => document.uri.toString() === uri);
      await workspace.openTextDocument(Uri.parse(uri));
      if (!wasOpen) return false;
      this.diffs.push(await Diff.open(this.files, file));
    }
    if (this.diffs.some((diff) => diff.touched)) return false;
    for (const diff of this.diffs) {
      const now = (await workspace.openTextDocument(diff.real)).getText();
      const unchanged = { uri: diff.real.toString(), base: now, text: now };
      if (!(await diff.write(proposals.get(unchanged.uri) ?? unchanged))) return false;
    }
    this.scored = found.scored;
    this.conflict = found.question ? { question: found.question, words: found.conflicts } : null;
    return true;
  }
}

/** The review of one prompt's candidates: which one is open, and what Accept, Reject, next and previous do. */

import {
  commands,
  Disposable,
  EventEmitter,
  type LogOutputChannel,
  type Tab,
  TabInputTextDiff,
  Uri,
  type ViewColumn,
  window,
  workspace,
} from "vscode";
import { promptButton, tell } from "../messages";
import { isPrompt } from "../prompts";
import { type Candidate, type CandidateId, type Candidates, candidatesRequest, type Proposal } from "../protocol";
import { refresher } from "../refresher";
import type { Server } from "../server";
import { candidateName, fileName, fileOf } from "../text";
import type { Diff } from "./diff";
import type { Drafts } from "./drafts";
import { CandidateFiles, SCHEME } from "./files";
import { Session } from "./session";

const REFRESH_PAUSE_MS = 200;
const KEEP = "Keep my edit";
const OVERWRITE = "Overwrite it";

export class Review implements Disposable {
  session?: Session;
  private steps = Promise.resolve();
  private readonly files = new CandidateFiles();
  private readonly changes = new EventEmitter<void>();
  private readonly subscriptions: Disposable;
  readonly onChange = this.changes.event;

  constructor(
    private readonly server: Server,
    private readonly drafts: Drafts,
    log: LogOutputChannel,
  ) {
    const refresh = refresher(
      REFRESH_PAUSE_MS,
      () => this.inTurn(() => this.refresh()),
      (error) => log.warn(`The review was not refreshed: ${String(error)}`),
    );
    this.subscriptions = Disposable.from(
      workspace.registerFileSystemProvider(SCHEME, this.files, { isCaseSensitive: true }),
      server.onStatus(refresh),
      workspace.onDidChangeTextDocument(({ document }) => {
        // Saves every change on the right, or closing the diff would ask to.
        if (document.uri.scheme === SCHEME && document.isDirty) void document.save();
        const sides = this.session?.diffs.flatMap(({ real, proposed }) => [real, proposed]) ?? [];
        if (isPrompt(document) || sides.some((uri) => uri.toString() === document.uri.toString())) refresh();
      }),
      window.tabGroups.onDidChangeTabs(({ closed }) => {
        if (closed.some(proposedIn)) void this.inTurn(() => this.endIfClosed());
      }),
    );
    // Diffs that VS Code restored from the last window have lost their right side.
    void this.inTurn(() => this.replace(undefined));
  }

  open(prompt: Uri, wanted?: Partial<CandidateId>, column?: ViewColumn): Promise<void> {
    return this.inTurn(async () => {
      const params = { uri: prompt.toString(), run: wanted?.run, texts: false as const };
      const offer = await this.server.request(candidatesRequest, params);
      const shown = offer?.candidates.find(({ candidate }) => candidate === (wanted?.candidate ?? candidate));
      if (!offer || !shown) explainAbsence(prompt, offer, wanted?.candidate);
      else if (offer.applied === null || wanted?.candidate !== undefined) await this.show(prompt, offer, shown, column);
      else {
        const others = { run: offer.run, candidate: shown.candidate };
        const message = `${fileName(prompt)} already has the best of this run, candidate ${offer.applied}.`;
        tell("Information", message, promptButton("Review the others", "gepa.review", prompt, others));
      }
    });
  }

  step(by: 1 | -1): Promise<void> {
    return this.inTurn(async () => {
      if (!this.session) return;
      const { prompt, offer, shown } = this.session;
      const next = offer.candidates.at((offer.candidates.indexOf(shown) + by) % offer.candidates.length);
      if (next) await this.show(prompt, offer, next);
    });
  }

  /** Writes exactly the right sides. The server refuses if a file is no longer the one that they were made for. */
  accept({ evaluate = false } = {}): Promise<void> {
    return this.inTurn(async () => {
      const { session } = this;
      if (!session) return;
      await session.sync();
      this.changes.fire();
      if (session.withheld) {
        tell("Warning", session.withheld);
        return;
      }
      const { prompt, offer, shown, diffs } = session;
      const files = diffs.map((diff) => diff.proposal);
      if (!(await this.mayOverwrite(session))) return;
      const details = { run: offer.run, candidate: shown.candidate, files };
      if (!(await this.server.execute("gepa.apply", prompt.toString(), details))) return;
      await this.leave(diffs.find((diff) => diff.real.path === prompt.path)?.real ?? diffs[0]?.real ?? fileOf(prompt));
      this.drafts.set(keyOf(prompt, offer, shown), { edited: [], unanswered: null });
      if (evaluate) void commands.executeCommand("gepa.evaluate", prompt.toString());
      followUp(session, files, evaluate);
    });
  }

  keepMine(): Promise<void> {
    return this.inTurn(async () => {
      await this.session?.sync("mine");
      this.changes.fire();
    });
  }

  startOver(): Promise<void> {
    return this.inTurn(async () => {
      await this.session?.startOver();
      this.changes.fire();
    });
  }

  reject(): Promise<void> {
    return this.inTurn(async () => this.session && this.leave(fileOf(this.session.prompt)));
  }

  async reveal({ real, proposed }: Diff, viewColumn = reviewColumn()): Promise<void> {
    const title = `${fileName(real)} ↔ ${candidateName(this.session?.shown.candidate ?? 0)}`;
    await commands.executeCommand("vscode.diff", real, proposed, title, { preview: false, viewColumn });
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  /** Each step opens and closes editors, so a second click waits for the first. */
  private inTurn(step: () => Promise<void>): Promise<void> {
    const done = this.steps.then(step);
    this.steps = done.catch(() => undefined);
    return done;
  }

  /** Keeping the user's words changes the diff, so that is shown before anything is written. */
  private async mayOverwrite(session: Session): Promise<boolean> {
    if (!session.question) return true;
    const answers = session.unanswered ? [OVERWRITE] : [KEEP, OVERWRITE];
    const detail = session.unanswered ? "To keep your words, cancel and revert that block of the diff." : undefined;
    const answer = await window.showWarningMessage(session.question, { modal: true, detail }, ...answers);
    if (answer === KEEP) void this.keepMine();
    return answer === OVERWRITE;
  }

  private async show(prompt: Uri, offer: Candidates, shown: Candidate, column?: ViewColumn): Promise<void> {
    const [last, key] = [this.session, keyOf(prompt, offer, shown)];
    if (last?.diffs[0] && keyOf(last.prompt, last.offer, last.shown) === key) return this.reveal(last.diffs[0]);
    const session = Object.assign(new Session(this.server, this.files, prompt, offer, shown), this.drafts.get(key));
    await session.sync();
    if (session.diffs.length > 0) return this.replace(session, column);
    tell("Warning", session.withheld ?? `${candidateName(shown.candidate)} changes nothing in ${fileName(prompt)}.`);
  }

  /** The new diffs open before the old ones close, so that the editor group stays. */
  private async replace(session: Session | undefined, column?: ViewColumn): Promise<void> {
    const previous = this.session;
    if (previous) this.remember(previous);
    const tabs = reviewTabs();
    const viewColumn = reviewColumn() ?? column;
    this.session = session;
    await commands.executeCommand("setContext", "gepa.reviewing", session !== undefined);
    for (const diff of [...(session?.diffs ?? [])].reverse()) await this.reveal(diff, viewColumn);
    this.changes.fire();
    const old = new Set(tabs.map((tab) => proposedIn(tab)?.toString()));
    await window.tabGroups.close(
      reviewTabs().filter((tab) => old.has(proposedIn(tab)?.toString())),
      true,
    );
    for (const { proposed } of previous?.diffs ?? []) this.files.delete(proposed);
  }

  private remember(session: Session): void {
    session.noteChanges();
    this.drafts.set(keyOf(session.prompt, session.offer, session.shown), session);
  }

  private async leave(file: Uri): Promise<void> {
    await window.showTextDocument(file, { viewColumn: reviewColumn(), preview: false });
    await this.replace(undefined);
  }

  private async endIfClosed(): Promise<void> {
    if (this.session && reviewTabs().length === 0) await this.replace(undefined);
  }

  /** Follows the run and both sides of the diff. */
  private async refresh(): Promise<void> {
    const { session } = this;
    if (!session) return;
    const state = () =>
      JSON.stringify([session.offer, session.scored, session.question, session.withheld, session.edited.length]);
    const [before, known] = [state(), session.diffs.length];
    this.remember(session);
    if (this.server.state !== "running") return;
    await session.sync();
    for (const diff of session.diffs.slice(known)) await this.reveal(diff);
    const params = { uri: session.prompt.toString(), run: session.offer.run, texts: false as const };
    const offer = await this.server.request(candidatesRequest, params);
    const shown = offer?.candidates.find(({ candidate }) => candidate === session.shown.candidate);
    if (offer && shown) [session.offer, session.shown] = [offer, shown];
    if (state() !== before) this.changes.fire();
  }
}

function keyOf(prompt: Uri, { run }: Candidates, { candidate }: Candidate): string {
  return `${prompt.toString()} ${run} ${candidate}`;
}

/** After Accept: what has not been scored, and what has not been saved. */
function followUp({ prompt, scored }: Session, files: Proposal[], isBeingScored: boolean): void {
  const changed = files.filter(({ base, text }) => base !== text).map(({ uri }) => fileName(uri));
  const save = { title: "Save all", command: "workbench.action.files.saveFiles" };
  if (changed.length > 1) tell("Information", `Changed ${changed.join(" and ")}. They are not saved yet.`, save);
  if (!scored && !isBeingScored) {
    const message = `${fileName(prompt)} now has an edit of yours and the candidate's, and no run has scored that text.`;
    tell("Information", message, promptButton("Score it", "gepa.evaluate", prompt));
  }
}

function proposedIn({ input }: Tab): Uri | undefined {
  // On the left after Swap Sides.
  return input instanceof TabInputTextDiff
    ? [input.modified, input.original].find((uri) => uri.scheme === SCHEME)
    : undefined;
}

function reviewTabs(): Tab[] {
  return window.tabGroups.all.flatMap((group) => group.tabs).filter(proposedIn);
}

function reviewColumn(): ViewColumn | undefined {
  return reviewTabs()[0]?.group.viewColumn;
}

function explainAbsence(prompt: Uri, offer: Candidates | null, wanted?: number): void {
  const name = fileName(prompt);
  if (offer?.withheld) {
    tell("Warning", offer.withheld);
  } else if (offer && wanted !== undefined) {
    tell("Information", `${name} already says what that candidate does.`);
  } else {
    tell(
      "Information",
      `${name} has no candidates to review.`,
      promptButton("Optimize prompt", "gepa.optimize", prompt),
    );
  }
}

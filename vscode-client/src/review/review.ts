/** The review of one prompt's candidates: which one is open, and what Accept, Reject, next and previous do. */

import {
  commands,
  Disposable,
  EventEmitter,
  type LogOutputChannel,
  type Tab,
  TabInputTextDiff,
  type TextDocument,
  Uri,
  type ViewColumn,
  window,
  workspace,
} from "vscode";
import { promptButton, tell } from "../messages";
import { isPrompt } from "../prompts";
import { type Candidate, type CandidateId, type Candidates, candidatesRequest } from "../protocol";
import { refresher } from "../refresher";
import type { Server } from "../server";
import { candidateName, fileName, fileOf } from "../text";
import { CandidateFiles, SCHEME } from "./files";

const REFRESH_PAUSE_MS = 500;

/** One file of the candidate. `offered` is the text that was scored, before any revert. */
export interface Diff {
  real: Uri;
  proposed: Uri;
  offered: string;
}

export interface Session {
  prompt: Uri;
  offer: Candidates;
  shown: Candidate;
  diffs: Diff[];
}

export class Review implements Disposable {
  session?: Session;
  private opened = 0;
  private steps = Promise.resolve();
  private readonly files = new CandidateFiles();
  private readonly changes = new EventEmitter<void>();
  private readonly subscriptions: Disposable;
  readonly onChange = this.changes.event;

  constructor(
    private readonly server: Server,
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
        if (document.uri.scheme === SCHEME) void this.keep(document);
        else if (
          isPrompt(document) ||
          this.session?.diffs.some(({ real }) => real.toString() === document.uri.toString())
        )
          refresh();
      }),
      window.tabGroups.onDidChangeTabs(({ closed }) => {
        if (closed.some(proposedIn)) void this.inTurn(() => this.endIfClosed());
      }),
    );
    // Diffs that VS Code restored from the last window have lost their right side.
    void this.inTurn(() => this.replace(undefined));
  }

  /** True once the user has reverted a hunk or typed on the right: that text was never scored. */
  get edited(): boolean {
    return this.session?.diffs.some((diff) => this.textOf(diff) !== diff.offered) ?? false;
  }

  open(prompt: Uri, wanted?: CandidateId, column?: ViewColumn): Promise<void> {
    return this.inTurn(async () => {
      const offer = await this.server.request(candidatesRequest, { uri: prompt.toString() });
      const shown = wanted
        ? offer?.candidates.find((each) => offer.run === wanted.run && each.candidate === wanted.candidate)
        : offer?.candidates[0];
      if (offer && shown) await this.show(prompt, offer, shown, column);
      else explainAbsence(prompt, offer, wanted);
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

  /** The server applies components to the live buffer. Copying the right side would undo what was typed meanwhile. */
  accept(): Promise<void> {
    return this.inTurn(async () => {
      if (!this.session) return;
      const { prompt, offer, shown, diffs } = this.session;
      const files = this.edited
        ? diffs.map((diff) => ({ uri: diff.real.toString(), text: this.textOf(diff) }))
        : undefined;
      if (
        await this.server.execute("gepa.apply", prompt.toString(), {
          run: offer.run,
          candidate: shown.candidate,
          files,
        })
      ) {
        await this.leave(
          diffs.find((diff) => diff.real.path === prompt.path)?.real ?? diffs[0]?.real ?? fileOf(prompt),
        );
      }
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

  private async show(prompt: Uri, offer: Candidates, shown: Candidate, column?: ViewColumn): Promise<void> {
    const { session } = this;
    const again =
      session?.offer.run === offer.run &&
      session.shown.candidate === shown.candidate &&
      session.prompt.toString() === prompt.toString();
    if (again && session.diffs[0]) return this.reveal(session.diffs[0]);
    const diffs: Diff[] = [];
    for (const { uri, text } of shown.files) {
      const real = Uri.parse(uri);
      if ((await workspace.openTextDocument(real)).getText() === text) continue;
      const proposed = Uri.from({ scheme: SCHEME, path: `/${fileName(real)}.${SCHEME}`, query: String(++this.opened) });
      this.files.replace(proposed, text);
      diffs.push({ real, proposed, offered: text });
    }
    if (diffs.length > 0) await this.replace({ prompt, offer, shown, diffs }, column);
    else
      tell(
        "Warning",
        [`${candidateName(shown.candidate)} changes nothing in ${fileName(prompt)}.`, ...shown.warnings].join(" "),
      );
  }

  /** The new diffs open before the old ones close, so that the editor group stays. */
  private async replace(session: Session | undefined, column?: ViewColumn): Promise<void> {
    const previous = this.session;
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

  private async leave(file: Uri): Promise<void> {
    await window.showTextDocument(file, { viewColumn: reviewColumn(), preview: false });
    await this.replace(undefined);
  }

  private async endIfClosed(): Promise<void> {
    if (this.session && reviewTabs().length === 0) await this.replace(undefined);
  }

  /** Follows the run and the real file, so that the diff never shows the user's typing as a deletion. */
  private async refresh(): Promise<void> {
    const { session } = this;
    if (!session || this.server.state !== "running") return;
    const offer = await this.server.request(candidatesRequest, { uri: session.prompt.toString() });
    const shown = offer?.candidates.find(
      (each) => offer.run === session.offer.run && each.candidate === session.shown.candidate,
    );
    if (!offer || !shown) {
      const warning = offer?.withheld ?? "This diff is out of date: the file has changed, or a newer run has begun.";
      const stale = { ...session.shown, warnings: [warning] };
      this.session = { ...session, offer: { ...session.offer, candidates: [stale] }, shown: stale };
      this.changes.fire();
      return;
    }
    if (JSON.stringify(offer) === JSON.stringify(session.offer)) return;
    for (const diff of session.diffs) {
      const text = shown.files.find(({ uri }) => Uri.parse(uri).toString() === diff.real.toString())?.text;
      if (text !== undefined && text !== diff.offered && this.textOf(diff) === diff.offered) {
        this.files.replace(diff.proposed, text);
        diff.offered = text;
      }
    }
    this.session = { ...session, offer, shown };
    this.changes.fire();
  }

  /** Saves every change on the right, or closing the diff would ask to. */
  private async keep(document: TextDocument): Promise<void> {
    if (document.isDirty) await document.save();
    this.changes.fire();
  }

  private textOf({ proposed }: Diff): string {
    const unsaved = workspace.textDocuments.find(
      (document) => document.isDirty && document.uri.toString() === proposed.toString(),
    );
    return unsaved?.getText() ?? this.files.text(proposed);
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

function explainAbsence(prompt: Uri, offer: Candidates | null, wanted?: CandidateId): void {
  const name = fileName(prompt);
  if (offer?.withheld) {
    tell("Warning", offer.withheld);
  } else if (wanted && offer?.run === wanted.run) {
    tell("Information", `That candidate is what ${name} says now, or it no longer fits the file.`);
  } else if (wanted && offer) {
    tell(
      "Information",
      `That candidate belongs to an earlier run of ${name}.`,
      promptButton("Review the last run", "gepa.review", prompt),
    );
  } else {
    tell(
      "Information",
      `${name} has no candidates to review.`,
      promptButton("Optimize prompt", "gepa.optimize", prompt),
    );
  }
}

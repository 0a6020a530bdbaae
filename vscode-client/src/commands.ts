/** Every command of the extension: the server's, completed with the prompt they are for, and its own. */

import { commands, Disposable, type LogOutputChannel, Uri, window, workspace } from "vscode";
import type { Keys } from "./keys";
import { tell } from "./messages";
import { isDataset, pickPrompt, type Prompts } from "./prompts";
import type { CandidateId } from "./protocol";
import type { ReportPanel } from "./report";
import type { Diff } from "./review/diff";
import type { Review } from "./review/review";
import { type Server, Unavailable } from "./server";

const RUNS = ["gepa.optimize", "gepa.shorten", "gepa.evaluate", "gepa.resume", "gepa.draft"];

interface Parts {
  server: Server;
  prompts: Prompts;
  review: Review;
  report: ReportPanel;
  keys: Keys;
  log: LogOutputChannel;
}

export function registerCommands({ server, prompts, review, report, keys, log }: Parts): Disposable {
  const registered = new Map<string, Disposable>();

  function register(id: string, handler: (...args: never[]) => unknown): void {
    const guarded = async (...args: never[]) => {
      try {
        await handler(...args);
      } catch (error) {
        if (!(error instanceof Unavailable)) throw error;
      }
    };
    if (!registered.has(id)) registered.set(id, commands.registerCommand(id, guarded));
  }

  function onPrompt(id: string, handler: (prompt: Uri, options?: never) => unknown): void {
    register(id, async (argument?: unknown, options?: never) => {
      const prompt = await prompts.resolve(argument);
      // After its Uri, a menu passes details of the editor group, which are no options of ours.
      if (prompt) await handler(prompt, typeof argument === "string" ? options : undefined);
    });
  }

  function send(id: string, prompt: Uri, options?: unknown): Promise<unknown> {
    return server.execute(id, prompt.toString(), ...(options === undefined ? [] : [options]));
  }

  async function cancel(argument?: unknown): Promise<void> {
    const live = server.live.map(({ uri }) => Uri.parse(uri));
    if (typeof argument !== "string" && live.length === 0) {
      tell("Information", "No run is in progress.");
      return;
    }
    const inFront = live.find((uri) => uri.toString() === prompts.current?.toString());
    const prompt =
      typeof argument === "string"
        ? Uri.parse(argument)
        : (inFront ?? (await pickPrompt(live, "Choose the run to cancel")));
    if (prompt) await send("gepa.cancel", prompt);
  }

  async function start(id: string, prompt: Uri, options?: unknown): Promise<void> {
    if (workspace.isTrusted) await send(id, prompt, options);
    else askForTrust();
  }

  for (const id of RUNS) onPrompt(id, (prompt, options) => start(id, prompt, options));
  onPrompt("gepa.evaluateFresh", (prompt) => start("gepa.evaluate", prompt, { fresh: true }));
  onPrompt("gepa.optimizeFresh", (prompt) => start("gepa.optimize", prompt, { fresh: true }));
  onPrompt("gepa.setUp", (prompt, step?: object) => send("gepa.setUp", prompt, step));
  onPrompt("gepa.pickModel", (prompt) => send("gepa.setUp", prompt, { step: "model" }));
  onPrompt("gepa.enterKey", (prompt) => send("gepa.setUp", prompt, { step: "key" }));
  register("gepa.forgetKey", async () => {
    if (await keys.forget()) server.restartWhenIdle();
  });
  register("gepa.installServer", () => server.install());
  onPrompt("gepa.init", (prompt) => send("gepa.init", prompt));
  onPrompt("gepa.preview", (prompt, row?: unknown) => send("gepa.preview", prompt, row ?? rowAtCursor()));
  onPrompt("gepa.disagree", async (prompt, given?: object) => {
    const row = given ?? rowAtCursor();
    if (!row) {
      tell("Information", "Put the cursor on a row of the dataset first.");
      return;
    }
    const note = await window.showInputBox({
      title: "Disagree with this score",
      prompt: "What should this row have scored, and why?",
      ignoreFocusOut: true,
    });
    if (note?.trim()) await send("gepa.disagree", prompt, { ...row, note });
  });
  onPrompt("gepa.review", (prompt, candidate?: Partial<CandidateId>) => review.open(prompt, candidate));
  onPrompt("gepa.showReport", (prompt, which?: { run: string }) => report.open(prompt, which?.run));
  register("gepa.cancel", cancel);
  register("gepa.showLog", () => log.show());
  register("gepa.restart", () => server.restart());
  register("gepa.review.accept", () => review.accept());
  register("gepa.review.acceptAndEvaluate", () => review.accept({ evaluate: true }));
  register("gepa.review.keepMine", () => review.keepMine());
  register("gepa.review.startOver", () => review.startOver());
  register("gepa.review.reject", () => review.reject());
  register("gepa.review.report", () => review.session && report.open(review.session.prompt, review.session.offer.run));
  register("gepa.review.next", () => review.step(1));
  register("gepa.review.previous", () => review.step(-1));
  register("gepa.review.reveal", (diff: Diff) => review.reveal(diff));

  // The server's other commands come only from its own actions, with their arguments complete.
  const watch = server.onState(() => {
    for (const id of server.commands) register(id, (...args: unknown[]) => server.execute(id, ...args));
  });
  return new Disposable(() => {
    Disposable.from(watch, ...registered.values()).dispose();
  });
}

export function askForTrust(): void {
  const message =
    "Runs are off in Restricted Mode, because they call models and may run the project's code. Trust the workspace to start one.";
  tell("Warning", message, { title: "Manage Workspace Trust", command: "workbench.trust.manage" });
}

function rowAtCursor(): { file: string; line: number } | undefined {
  const editor = window.activeTextEditor;
  if (!editor || !isDataset(editor.document)) return undefined;
  return { file: editor.document.uri.toString(), line: editor.selection.active.line + 1 };
}

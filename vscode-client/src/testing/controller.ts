/** Each prompt's rows as tests: prompt, then set, then row. */

import {
  type CancellationToken,
  Disposable,
  type LogOutputChannel,
  Range,
  type TestController,
  type TestItem,
  type TestRun,
  TestRunProfileKind,
  TestRunRequest,
  tests,
  Uri,
  window,
  workspace,
} from "vscode";
import { askForTrust } from "../commands";
import { tell } from "../messages";
import { promptFiles, type Prompts } from "../prompts";
import { type ExampleSet, examplesRequest, type Status } from "../protocol";
import { refresher } from "../refresher";
import { type Server, Unavailable } from "../server";
import { count, fileName, fileOf, inert } from "../text";
import { record } from "./messages";

const REFRESH_PAUSE_MS = 1000;
const MOST_PROMPTS = 200;
const HELD_OUT = "test";

export class ExampleTests implements Disposable {
  private controller?: TestController;
  /** For each prompt whose rows are listed, the places and the results that were last shown. */
  private readonly listed = new Map<TestItem, { rows: string; results: string }>();
  private readonly running = new Set<TestItem>();
  private readonly watches: Disposable;

  constructor(
    private readonly server: Server,
    prompts: Prompts,
    log: LogOutputChannel,
  ) {
    const refresh = refresher(
      REFRESH_PAUSE_MS,
      () => this.refresh(),
      (error) => log.warn(`The examples were not listed: ${String(error)}`),
    );
    this.watches = Disposable.from(
      prompts.onChange((prompt) => this.add(prompt)),
      server.onState(refresh),
      server.onDiagnostics(refresh),
      server.onStatus(({ running }) => running || refresh()),
      workspace.onDidSaveTextDocument(refresh),
      workspace.onDidChangeTextDocument(
        ({ document }) => document.uri.scheme === "file" && this.holds(document.uri) && refresh(),
      ),
    );
    if (prompts.current) this.add(prompts.current);
  }

  dispose(): void {
    this.watches.dispose();
    this.controller?.dispose();
  }

  /** The view appears with the first prompt, so that a project without any does not get it. */
  private add(prompt: Uri): void {
    const controller = (this.controller ??= this.create());
    if (controller.items.get(prompt.toString())) return;
    const item = controller.createTestItem(prompt.toString(), inert(fileName(prompt)), fileOf(prompt));
    item.description = inert(workspace.asRelativePath(Uri.joinPath(prompt, "..")).replace(/^\/.*/, ""));
    item.canResolveChildren = true;
    controller.items.add(item);
  }

  private create(): TestController {
    const controller = tests.createTestController("gepa", "Prompt examples");
    controller.resolveHandler = async (item) => {
      if (!item) for (const prompt of await promptFiles(MOST_PROMPTS)) this.add(prompt);
      else if (!this.listed.has(item)) this.listed.set(item, { rows: "", results: "" });
      if (item && this.server.state !== "stopped") await this.list(item).catch(unlessUnavailable);
    };
    controller.createRunProfile("Score", TestRunProfileKind.Run, (request, token) =>
      this.run(controller, request, token).catch(unlessUnavailable),
    );
    return controller;
  }

  private holds(file: Uri): boolean {
    return [...this.listed.values()].some(({ rows }) => rows.includes(file.path));
  }

  private async refresh(): Promise<void> {
    for (const prompt of this.listed.keys()) {
      if (this.server.state === "running" && !this.running.has(prompt)) await this.list(prompt);
    }
  }

  /** Brings a prompt's rows up to date. They show the scores that hold for its text, or else are marked as outdated. */
  private async list(prompt: TestItem, { shown = false } = {}): Promise<void> {
    const { controller } = this;
    const found = await this.server.request(examplesRequest, { uri: prompt.id });
    if (!controller) return;
    if (!found) {
      controller.items.delete(prompt.id);
      this.listed.delete(prompt);
      return;
    }
    const last = this.listed.get(prompt);
    const all = found.sets.flatMap((set) => set.rows);
    const rows = JSON.stringify([
      found.sets.map((set) => set.size),
      all.map((row) => [row.id, Uri.parse(row.uri).path, row.line]),
    ]);
    const isLive = this.server.runs.get(prompt.id)?.running;
    // A held-out row that showed as failed would be run again with the other failures.
    const open = found.sets.filter((set) => set.id !== HELD_OUT);
    const scored = open.flatMap((set) => set.rows).filter((row) => row.result);
    const results = isLive ? (last?.results ?? "") : JSON.stringify(scored.map((row) => [row.id, row.result]));
    this.listed.set(prompt, { rows, results });
    if (rows !== last?.rows) prompt.children.replace(found.sets.map((set) => setItem(controller, set)));
    if (isLive || shown || results === last?.results) return;
    if (scored.length === 0) {
      controller.invalidateTestResults(prompt);
      return;
    }
    const request = new TestRunRequest([prompt], undefined, undefined, false, true);
    const run = controller.createTestRun(request, `Scores of ${prompt.label}`, false);
    show(run, prompt, open);
    run.end();
  }

  private async run(controller: TestController, request: TestRunRequest, token: CancellationToken): Promise<void> {
    if (!workspace.isTrusted) {
      askForTrust();
      return;
    }
    const chosen = request.include ?? [...controller.items].map(([, item]) => item);
    const plan = new Map<TestItem, TestItem[]>();
    for (const item of chosen) {
      const prompt = item.parent?.parent ?? item.parent ?? item;
      if (prompt.children.size === 0) await this.list(prompt);
      const items = wanted(item, request.exclude ?? []);
      if (items.length > 0) plan.set(prompt, [...(plan.get(prompt) ?? []), ...items]);
    }
    // Run All Tests is also how people start a project's other tests, and those cost nothing.
    if (!request.include && plan.size > 0) {
      const question = `Score the examples of ${count(plan.size, "prompt")}? Replies that are not in the cache are paid for.`;
      if (!(await window.showWarningMessage(question, { modal: true }, "Score"))) return;
    }
    const run = controller.createTestRun(request);
    try {
      for (const [prompt, items] of plan) {
        if (!token.isCancellationRequested && !run.token.isCancellationRequested) await this.score(run, prompt, items);
      }
    } finally {
      run.end();
    }
  }

  private async score(run: TestRun, prompt: TestItem, items: TestItem[]): Promise<void> {
    if (this.server.runs.get(prompt.id)?.running) {
      tell("Information", `${prompt.label} already has a run. Wait for it to end, or cancel it.`);
      return;
    }
    for (const item of items) for (const row of item.children.size > 0 ? children(item) : [item]) run.started(row);
    const cancel = run.token.onCancellationRequested(() => this.server.execute("gepa.cancel", prompt.id));
    this.running.add(prompt);
    try {
      const ended = await this.evaluate(prompt.id, items);
      if (ended) run.appendOutput(`${ended.message}\r\n\r\n`);
      if (!ended?.run || ended.status === "refused") return;
      const found = await this.server.request(examplesRequest, { uri: prompt.id, run: ended.run });
      show(run, prompt, found?.sets ?? []);
      await this.list(prompt, { shown: true });
    } finally {
      this.running.delete(prompt);
      cancel.dispose();
    }
  }

  /** The run's last status, or nothing if it did not start or the server has gone. */
  private async evaluate(uri: string, items: TestItem[]): Promise<Status | undefined> {
    const before = this.server.runs.get(uri);
    await this.server.execute("gepa.evaluate", uri, { rows: items.map((item) => item.id) });
    return new Promise((resolve) => {
      const check = () => {
        const status = this.server.runs.get(uri);
        if (status?.running) return;
        watch.dispose();
        resolve(status === before ? undefined : status);
      };
      const watch = Disposable.from(this.server.onStatus(check), this.server.onState(check));
      check();
    });
  }
}

function setItem(controller: TestController, { id, name, size, rows }: ExampleSet): TestItem {
  const item = controller.createTestItem(
    id,
    name.replace(/^./, (letter) => letter.toUpperCase()),
  );
  const listed = rows.length < size ? `the first ${rows.length} of ${size} rows` : count(size, "row");
  item.description = id === HELD_OUT ? `${listed}, held out: run only when you choose them` : listed;
  item.sortText = String(["val", "train", HELD_OUT].indexOf(id));
  for (const [index, { id: key, uri, line, input }] of rows.entries()) {
    const row = controller.createTestItem(key, input || "(no input)", Uri.parse(uri));
    row.range = new Range(line - 1, 0, line - 1, 0);
    row.sortText = String(index).padStart(6, "0");
    item.children.add(row);
  }
  return item;
}

function children(item: TestItem): TestItem[] {
  return [...item.children].map(([, child]) => child);
}

/** The sets and rows that `item` stands for. Each look at the test set weakens it, so a prompt does not include it. */
function wanted(item: TestItem, excluded: readonly TestItem[]): TestItem[] {
  if (excluded.includes(item)) return [];
  if (item.parent && !excluded.some(({ parent }) => parent === item)) return [item];
  return children(item).flatMap((child) => (child.id === HELD_OUT ? [] : wanted(child, excluded)));
}

function show(run: TestRun, prompt: TestItem, sets: ExampleSet[]): void {
  for (const set of sets) {
    for (const { id, result } of set.rows) {
      const item = prompt.children.get(set.id)?.children.get(id);
      if (item && result) record(run, item, result);
    }
  }
}

function unlessUnavailable(error: unknown): void {
  if (!(error instanceof Unavailable)) throw error;
}

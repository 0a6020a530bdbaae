/** The side bar's list of the current prompt's runs, and what can be done with each. */

import {
  commands,
  Disposable,
  EventEmitter,
  type LogOutputChannel,
  ThemeColor,
  ThemeIcon,
  TreeItem,
  TreeItemCollapsibleState,
  type Uri,
  window,
} from "vscode";
import { tell } from "./messages";
import type { Prompts } from "./prompts";
import { type Run, runsRequest } from "./protocol";
import { refresher } from "./refresher";
import type { Server } from "./server";
import { count, fileName } from "./text";

const PAGE = 20;
const REFRESH_PAUSE_MS = 1000;
const KINDS = { optimize: "Optimize", shorten: "Shorten", evaluate: "Evaluate", draft: "Draft" };
const FINDINGS: Record<string, [word: string, icon: ThemeIcon]> = {
  better: ["better", new ThemeIcon("pass", new ThemeColor("testing.iconPassed"))],
  worse: ["worse", new ThemeIcon("error", new ThemeColor("testing.iconFailed"))],
  inconclusive: ["inconclusive", new ThemeIcon("question")],
  unconfirmed: ["unconfirmed gain", new ThemeIcon("question")],
  no_gain: ["no gain", new ThemeIcon("circle-slash")],
};

class RunNode extends TreeItem {
  constructor(
    readonly prompt: Uri,
    readonly run: Run,
    open: boolean,
  ) {
    super(title(run), open ? TreeItemCollapsibleState.Expanded : TreeItemCollapsibleState.Collapsed);
    this.id = run.run;
    this.description = when(run);
    this.tooltip = `${run.summary}\n\nRun ${run.run}`;
    this.iconPath = icon(run);
    const scored = run.kind !== undefined && run.kind !== "draft";
    const can = { review: run.candidates, resume: run.resumable, report: scored, cancel: run.status === "running" };
    this.contextValue = Object.entries(can)
      .flatMap(([name, value]) => (value ? [name] : []))
      .join(" ");
  }

  get details(): TreeItem[] {
    const { result, summary, model, cost, candidates } = this.run;
    const line = (label: string, symbol: string, command?: string): TreeItem =>
      Object.assign(new TreeItem(label), {
        tooltip: label,
        iconPath: new ThemeIcon(symbol),
        command: command ? { title: label, command, arguments: [this] } : undefined,
      });
    const reports = this.contextValue?.includes("report") ? "gepa.runs.report" : undefined;
    return [
      line(result === undefined || result === "" ? summary : result, "graph-line", reports),
      ...(model === undefined ? [] : [line(model, "hubot"), line(`Cost: ${cost ?? ""}`, "credit-card")]),
      ...(candidates ? [line(`Review ${count(candidates, "candidate")}`, "git-compare", "gepa.runs.review")] : []),
    ];
  }
}

export function runsView(server: Server, prompts: Prompts, log: LogOutputChannel): Disposable {
  const changes = new EventEmitter<void>();
  let nodes: RunNode[] = [];
  let more = false;
  let limit = PAGE;
  let shown = "";
  const older = new TreeItem("Show older runs");
  older.command = { title: "Show older runs", command: "gepa.runs.more" };
  const view = window.createTreeView<TreeItem>("gepa.runs", {
    treeDataProvider: {
      onDidChangeTreeData: changes.event,
      getTreeItem: (item) => item,
      getChildren: (item) => (item instanceof RunNode ? item.details : [...nodes, ...(more ? [older] : [])]),
    },
  });

  async function reload(): Promise<void> {
    const prompt = prompts.current;
    if (!view.visible || !prompt || server.state !== "running") return;
    const found = await server.request(runsRequest, { uri: prompt.toString(), limit });
    const [live, newest] = [server.runs.get(prompt.toString()), found?.runs[0]];
    // A run that waits for an answer has no worker yet, which on the disk looks like one that has died.
    if (live?.running && live.run === null && newest?.status === "cut short") {
      Object.assign(newest, { status: "running", result: live.message, summary: live.message });
    }
    const state = JSON.stringify([prompt.toString(), found]);
    if (state === shown || prompt !== prompts.current) return;
    shown = state;
    nodes = (found?.runs ?? []).map((run, index) => new RunNode(prompt, run, index < 3));
    more = found?.more ?? false;
    view.description = fileName(prompt);
    changes.fire();
  }

  async function compare({ prompt, run }: RunNode): Promise<void> {
    const others = nodes
      .filter((node) => node.run.run !== run.run && node.contextValue?.includes("report"))
      .map(({ run: other }) => ({ label: title(other), description: when(other), detail: other.model, other }));
    if (others.length === 0) {
      tell("Information", "There is no other run to compare it with.");
      return;
    }
    const chosen = await window.showQuickPick(others, { title: `Compare “${title(run)}” with` });
    if (chosen) await server.execute("gepa.compare", prompt.toString(), { run: run.run, against: chosen.other.run });
  }

  const refresh = refresher(REFRESH_PAUSE_MS, reload, (error) =>
    log.warn(`The runs were not listed: ${String(error)}`),
  );
  const forward = (id: string, command: string, key = "run") =>
    commands.registerCommand(`gepa.runs.${id}`, ({ prompt, run }: RunNode) =>
      commands.executeCommand(command, prompt.toString(), { [key]: run.run }),
    );
  return Disposable.from(
    view,
    view.onDidChangeVisibility(refresh),
    server.onStatus(refresh),
    server.onState(refresh),
    // The server publishes a prompt's diagnostics when its rows change, and when the command line has run it.
    server.onDiagnostics(refresh),
    prompts.onChange(() => {
      // Until the new list arrives, a click would act on the last prompt's run.
      [nodes, more, shown, limit] = [[], false, "", PAGE];
      changes.fire();
      refresh();
    }),
    forward("review", "gepa.review"),
    forward("report", "gepa.showReport"),
    forward("resume", "gepa.resume"),
    forward("cancel", "gepa.cancel"),
    forward("startFrom", "gepa.optimize", "from"),
    commands.registerCommand("gepa.runs.compare", compare),
    commands.registerCommand("gepa.runs.more", () => {
      limit += PAGE;
      refresh();
    }),
  );
}

function title({ kind, status, finding, result }: Run): string {
  const outcome = status !== "done" ? status : kind === "evaluate" ? result : FINDINGS[finding ?? ""]?.[0];
  return [kind ? KINDS[kind] : "Run", outcome].filter(Boolean).join(": ");
}

function when({ started }: Run): string {
  const parts = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" } as const;
  return started ? new Date(started * 1000).toLocaleString(undefined, parts) : "";
}

function icon({ kind, status, finding }: Run): ThemeIcon {
  if (status === "running") return new ThemeIcon("loading~spin");
  if (status !== "done") return new ThemeIcon(status === "cancelled" ? "debug-pause" : "warning");
  return FINDINGS[finding ?? ""]?.[1] ?? new ThemeIcon(kind === "draft" ? "list-unordered" : "beaker");
}

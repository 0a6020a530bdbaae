/** The status bar item: the server's health, the live run or the last result. A click lists the commands. */

import { commands, Disposable, StatusBarAlignment, ThemeColor, window } from "vscode";
import { press, promptButton } from "./messages";
import type { Prompts } from "./prompts";
import type { Status } from "./protocol";
import type { Server } from "./server";
import { count, fileName, score, inert } from "./text";

export interface MenuEntry {
  command: string;
  title: string;
  icon: string;
}

const DOING = { optimize: "optimizing", evaluate: "evaluating", draft: "drafting" };

export function statusBar(server: Server, prompts: Prompts, entries: MenuEntry[]): Disposable {
  const item = window.createStatusBarItem("status", StatusBarAlignment.Left);
  item.name = "GEPA";
  item.command = "gepa.showMenu";

  function update(): void {
    const last = prompts.current && server.runs.get(prompts.current.toString());
    const [text, tooltip] = describe(server, last);
    const needsUser = server.state === "stopped" || server.live.some(({ question }) => question);
    item.text = text;
    item.tooltip = inert(tooltip);
    item.backgroundColor = needsUser ? new ThemeColor("statusBarItem.warningBackground") : undefined;
    if (prompts.current) item.show();
    void commands.executeCommand("setContext", "gepa.running", last?.running ?? false);
  }

  async function showMenu(): Promise<void> {
    const waiting = server.live.find(({ question }) => question);
    if (waiting?.question) {
      const decline = promptButton("Don't run", "gepa.cancel", waiting.uri);
      return press(await window.showWarningMessage(waiting.question, { modal: true }, ...waiting.steps, decline));
    }
    const first = server.state === "stopped" ? ["gepa.installServer", "gepa.restart", "gepa.showLog"] : ["gepa.cancel"];
    const items = entries
      .filter(({ command }) => !/^gepa\.\w+\./.test(command) && (command !== "gepa.cancel" || server.live.length > 0))
      .sort((a, b) => Number(first.includes(b.command)) - Number(first.includes(a.command)))
      .map(({ command, title, icon }) => ({ command, label: `${icon} ${title}` }));
    const chosen = await window.showQuickPick(items, {
      title: prompts.current ? `GEPA: ${fileName(prompts.current)}` : "GEPA",
    });
    if (chosen) await commands.executeCommand(chosen.command);
  }

  update();
  return Disposable.from(
    item,
    server.onState(update),
    server.onStatus(update),
    prompts.onChange(update),
    commands.registerCommand("gepa.showMenu", showMenu),
  );
}

function describe(server: Server, last: Status | undefined): [text: string, tooltip: string] {
  if (server.state === "starting") return ["$(loading~spin) GEPA", "The server is starting"];
  if (server.state === "stopped") return ["$(warning) GEPA: no server", "The server is not running. The log says why."];
  if (server.live.some(({ question }) => question))
    return ["$(question) GEPA: waiting for your answer", "Click to see the question again"];
  const [run, ...others] = server.live;
  if (run) {
    const doing = others.length > 0 ? count(server.live.length, "run") : DOING[run.kind] + best(run);
    return [
      `$(loading~spin) GEPA: ${doing}`,
      server.live.map(({ uri, message }) => `${fileName(uri)}: ${message}`).join("\n"),
    ];
  }
  if (last?.status === "failed") return ["$(error) GEPA: failed", last.message];
  if (last?.status === "refused") return ["$(warning) GEPA: not started", last.message];
  if (last?.kind === "optimize" && last.candidates > 0) {
    return [`$(sparkle) GEPA: ${count(last.candidates, "candidate")}${best(last)}`, last.message];
  }
  return ["$(sparkle) GEPA", last?.message ?? "Optimize or evaluate this prompt"];
}

function best(run: Status): string {
  return run.kind === "optimize" && run.best !== null ? `, best ${score(run.best)}` : "";
}

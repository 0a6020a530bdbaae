/** Wires the parts together. They only present what the server computes. */

import { type ExtensionContext, languages, window, workspace } from "vscode";
import { announce } from "./closing";
import { registerCommands } from "./commands";
import { OwnEnvironment } from "./install";
import { Keys } from "./keys";
import { CONFIG_FILES, isPrompt, Prompts } from "./prompts";
import { ReportPanel } from "./report";
import { Drafts } from "./review/drafts";
import { SCHEME } from "./review/files";
import { ReviewLenses } from "./review/lenses";
import { Review } from "./review/review";
import { candidateTree } from "./review/tree";
import { runsView } from "./runs";
import { Server } from "./server";
import { type MenuEntry, statusBar } from "./statusBar";
import { ExampleTests } from "./testing/controller";

let running: Server | undefined;

export function activate(context: ExtensionContext): void {
  const manifest = context.extension.packageJSON as { contributes: { commands: MenuEntry[] } };
  const log = window.createOutputChannel("GEPA", { log: true });
  const keys = new Keys(context.secrets);
  const server = new Server(log, keys, new OwnEnvironment(context, log));
  const prompts = new Prompts(server);
  const review = new Review(server, new Drafts(context.workspaceState), log);
  const report = new ReportPanel(server, review, log);
  context.subscriptions.push(
    prompts,
    review,
    candidateTree(review),
    runsView(server, prompts, log),
    new ExampleTests(server, prompts, log),
    report,
    registerCommands({ server, prompts, review, report, keys, log }),
    statusBar(server, prompts, manifest.contributes.commands),
    languages.registerCodeLensProvider({ scheme: SCHEME }, new ReviewLenses(review)),
    server.onStatus(announce),
    workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("gepa.serverPath")) server.restartWhenIdle();
    }),
  );
  running = server;
  void server.restart({ quietly: true });
  void isWanted().then((wanted) => (wanted ? server.explainAbsence() : undefined));
  context.subscriptions.push(workspace.onDidOpenTextDocument((opened) => isPrompt(opened) && server.explainAbsence()));
}

/** Any Python or TypeScript file starts the extension, and a missing server is no news in a project with no prompts. */
async function isWanted(): Promise<boolean> {
  return workspace.textDocuments.some(isPrompt) || (await workspace.findFiles(CONFIG_FILES, undefined, 1)).length > 0;
}

export function deactivate(): Promise<void> | undefined {
  return running?.stop();
}

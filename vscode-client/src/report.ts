/**
 * The run's report, in a panel that follows the run.
 * The server renders the page, with a Content Security Policy that allows its own script and style and nothing else.
 */

import { type Disposable, type LogOutputChannel, Range, Uri, ViewColumn, type WebviewPanel, window } from "vscode";
import { promptButton, tell } from "./messages";
import { type CandidateId, type Report, reportRequest } from "./protocol";
import { refresher } from "./refresher";
import type { Review } from "./review/review";
import type { Server } from "./server";
import { fileName } from "./text";

const REFRESH_PAUSE_MS = 2000;

type Click = ({ type: "candidate" } & CandidateId) | { type: "example"; file: string; line: number };

export class ReportPanel implements Disposable {
  private panel?: WebviewPanel;
  private showing?: { prompt: Uri; report: Report; run?: string };
  private readonly refresh: () => void;
  private readonly watch: Disposable;

  constructor(
    private readonly server: Server,
    private readonly review: Review,
    private readonly log: LogOutputChannel,
  ) {
    this.refresh = refresher(
      REFRESH_PAUSE_MS,
      () => this.reload(),
      (error) => log.warn(`The report was not refreshed: ${String(error)}`),
    );
    this.watch = server.onStatus(this.refresh);
  }

  /** Without a `run` the panel follows the latest. */
  async open(prompt: Uri, run?: string): Promise<void> {
    const report = await this.server.request(reportRequest, { uri: prompt.toString(), run });
    if (!report) {
      tell(
        "Information",
        `${fileName(prompt)} has no run to report on.`,
        promptButton("Optimize prompt", "gepa.optimize", prompt),
      );
      return;
    }
    this.panel ??= this.create();
    this.display(this.panel, prompt, report, run);
    this.panel.reveal();
  }

  dispose(): void {
    this.watch.dispose();
    this.panel?.dispose();
  }

  private create(): WebviewPanel {
    const options = { enableScripts: true, enableForms: false, enableFindWidget: true, localResourceRoots: [] };
    const panel = window.createWebviewPanel("gepa.report", "Report", ViewColumn.Beside, options);
    panel.onDidChangeViewState(this.refresh);
    panel.onDidDispose(() => (this.panel = this.showing = undefined));
    panel.webview.onDidReceiveMessage((click: Click) => {
      this.follow(click).catch((error: unknown) =>
        tell("Error", error instanceof Error ? error.message : String(error)),
      );
    });
    return panel;
  }

  private async reload(): Promise<void> {
    const { panel, showing } = this;
    if (!panel?.visible || !showing || this.server.state !== "running") return;
    const report = await this.server.request(reportRequest, { uri: showing.prompt.toString(), run: showing.run });
    if (report && this.showing === showing) this.display(panel, showing.prompt, report, showing.run);
  }

  private display(panel: WebviewPanel, prompt: Uri, report: Report, run?: string): void {
    panel.title = `Report: ${fileName(prompt)}`;
    if (report.html !== this.showing?.report.html) panel.webview.html = report.html;
    this.showing = { prompt, report, run };
  }

  private async follow(click: Click): Promise<void> {
    if (!this.showing) return;
    const viewColumn = this.panel?.viewColumn === ViewColumn.One ? ViewColumn.Two : ViewColumn.One;
    if (click.type === "candidate") {
      await this.review.open(this.showing.prompt, click, viewColumn);
    } else {
      const file = Uri.joinPath(Uri.parse(this.showing.report.root), click.file);
      await window.showTextDocument(file, { viewColumn, selection: new Range(click.line - 1, 0, click.line - 1, 0) });
    }
  }
}

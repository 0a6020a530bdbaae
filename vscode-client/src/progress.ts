/** The server's progress as a notification. The library's default hides Cancel behind a click on the status bar. */

import { type Progress, ProgressLocation, window } from "vscode";
import type { ProgressToken, WorkDoneProgressBegin, WorkDoneProgressReport } from "vscode-languageclient/node";
import { inTurn } from "./toasts";

type Report = WorkDoneProgressBegin | WorkDoneProgressReport;

interface Bar {
  progress: Progress<{ message?: string; increment?: number }>;
  percentage: number;
  close: () => void;
}

export class ProgressBars {
  private readonly bars = new Map<ProgressToken, Bar>();
  /** The last report of each piece of work that has not ended, whether or not its bar is open yet. */
  private readonly latest = new Map<ProgressToken, Report>();

  begin(token: ProgressToken, params: WorkDoneProgressBegin, cancel: () => void): void {
    const options = {
      location: ProgressLocation.Notification,
      title: params.title,
      cancellable: params.cancellable,
    };
    this.latest.set(token, params);
    void inTurn(() => {
      const report = this.latest.get(token);
      if (!report) return;
      void window.withProgress(options, (progress, cancellation) => {
        cancellation.onCancellationRequested(cancel);
        return new Promise<void>((close) => {
          this.bars.set(token, { progress, percentage: 0, close });
          this.report(token, report);
        });
      });
    });
  }

  report(token: ProgressToken, report: Report): void {
    if (this.latest.has(token)) this.latest.set(token, report);
    const { message, percentage } = report;
    const bar = this.bars.get(token);
    if (!bar) return;
    const increment = Math.max(0, (percentage ?? 0) - bar.percentage);
    bar.percentage += increment;
    // With no increment the bar keeps moving, which suits a run that is still loading its model.
    bar.progress.report({ message, increment: increment || undefined });
  }

  end(token: ProgressToken): void {
    this.bars.get(token)?.close();
    this.bars.delete(token);
    this.latest.delete(token);
  }

  endAll(): void {
    for (const token of this.latest.keys()) this.end(token);
  }
}

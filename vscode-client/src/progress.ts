/** The server's progress as a notification. The library's default hides Cancel behind a click on the status bar. */

import { type Progress, ProgressLocation, window } from "vscode";
import type { ProgressToken, WorkDoneProgressBegin, WorkDoneProgressReport } from "vscode-languageclient/node";

interface Bar {
  progress: Progress<{ message?: string; increment?: number }>;
  percentage: number;
  close: () => void;
}

export class ProgressBars {
  private readonly bars = new Map<ProgressToken, Bar>();

  begin(token: ProgressToken, params: WorkDoneProgressBegin, cancel: () => void): void {
    const options = {
      location: ProgressLocation.Notification,
      title: params.title,
      cancellable: params.cancellable,
    };
    void window.withProgress(options, (progress, cancellation) => {
      cancellation.onCancellationRequested(cancel);
      return new Promise<void>((close) => {
        this.bars.set(token, { progress, percentage: 0, close });
        this.report(token, params);
      });
    });
  }

  report(token: ProgressToken, { message, percentage }: WorkDoneProgressBegin | WorkDoneProgressReport): void {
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
  }

  endAll(): void {
    for (const token of this.bars.keys()) this.end(token);
  }
}

/** Notifications whose buttons run commands. */

import { commands, type Uri, window } from "vscode";
import { inert } from "./text";

export type Level = "Information" | "Warning" | "Error";

export interface Button {
  title: string;
  command?: string;
  arguments?: unknown[];
}

export const showLog: Button = { title: "Show log", command: "gepa.showLog" };

export function promptButton(title: string, command: string, prompt: Uri | string): Button {
  return { title, command, arguments: [prompt.toString()] };
}

/** Returns at once: a notification may stay unanswered for good. */
export function tell(level: Level, text: string, ...buttons: Button[]): void {
  void window[`show${level}Message`](inert(text), ...buttons).then(
    (chosen) => chosen?.command && commands.executeCommand(chosen.command, ...(chosen.arguments ?? [])),
  );
}

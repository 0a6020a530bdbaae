/** Notifications whose buttons run commands. */

import { commands, env, type MessageItem, type Uri, window } from "vscode";
import { inert } from "./text";
import { inTurn } from "./toasts";

export type Level = "Information" | "Warning" | "Error";

export interface Button {
  title: string;
  command?: string;
  arguments?: unknown[];
}

export const showLog: Button = { title: "Show log", command: "gepa.showLog" };

/** A remote window lists a machine's settings only on its Remote tab. */
export const openSetting: Button = {
  title: "Open setting",
  command: env.remoteName ? "workbench.action.openRemoteSettings" : "workbench.action.openSettings",
  arguments: [{ query: "gepa.serverPath" }],
};

export function promptButton(title: string, command: string, prompt: Uri | string, ...details: object[]): Button {
  return { title, command, arguments: [prompt.toString(), ...details] };
}

/** Returns at once: a notification may stay unanswered for good. */
export function tell(level: Level, text: string, ...buttons: Button[]): void {
  void ask(level, text, ...buttons).then(press);
}

export function ask<T extends MessageItem>(level: Level, text: string, ...answers: T[]): Promise<T | undefined> {
  return inTurn(() => window[`show${level}Message`](inert(text), ...answers));
}

export async function press(button: Button | undefined): Promise<void> {
  if (button?.command) await commands.executeCommand(button.command, ...(button.arguments ?? []));
}

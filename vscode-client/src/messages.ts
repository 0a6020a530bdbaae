/** Notifications whose buttons run commands. */

import { commands, window } from "vscode";
import { MessageType } from "vscode-languageclient/node";
import { withoutLinks } from "./text";

export interface Button {
  title: string;
  command: string;
  arguments?: unknown[];
}

export const showLog: Button = { title: "Show log", command: "gepa.showLog" };

/** Resolves with the button that the user chose, if any. */
export function ask<T extends { title: string }>(
  type: MessageType,
  text: string,
  buttons: T[],
): Thenable<T | undefined> {
  const message = withoutLinks(text);
  switch (type) {
    case MessageType.Error:
      return window.showErrorMessage(message, ...buttons);
    case MessageType.Warning:
      return window.showWarningMessage(message, ...buttons);
    default:
      return window.showInformationMessage(message, ...buttons);
  }
}

/** Returns at once: a notification may stay unanswered for good. */
export function tell(type: MessageType, text: string, ...buttons: Button[]): void {
  void ask(type, text, buttons).then(
    (chosen) => chosen && commands.executeCommand(chosen.command, ...(chosen.arguments ?? [])),
  );
}

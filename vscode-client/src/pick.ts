/** One question of the set-up. */

import { window, workspace } from "vscode";
import type { Choice } from "./protocol";

export async function pick(question: string, choices: Choice[]): Promise<string | null> {
  const chosen = await window.showQuickPick(choices, { title: question, ignoreFocusOut: true });
  if (chosen?.asks === "file") {
    const defaultUri = workspace.workspaceFolders?.[0]?.uri;
    return (await window.showOpenDialog({ title: question, defaultUri }))?.[0]?.toString() ?? null;
  }
  if (chosen?.asks === "text") {
    return (await window.showInputBox({ title: question, prompt: chosen.detail, ignoreFocusOut: true })) ?? null;
  }
  return chosen?.value ?? null;
}

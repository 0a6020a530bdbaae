/** Text for VS Code's widgets. Model output and dataset values reach them, and must stay text. */

import * as path from "node:path";
import { Uri } from "vscode";

/** A notification turns `[label](command:...)` into a link that runs the command. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}

/** Lenses, menus and the status bar draw `$(name)` as an icon. */
export function withoutIcons(text: string): string {
  return text.replaceAll("$(", "$\u200b(");
}

export function fileName(uri: Uri | string): string {
  return path.posix.basename(typeof uri === "string" ? Uri.parse(uri).path : uri.path);
}

export function score(value: number): string {
  return value.toFixed(2);
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${Math.abs(number) === 1 ? "" : "s"}`;
}

export function candidateName(index: number): string {
  return index === 0 ? "Original" : `Candidate ${index}`;
}

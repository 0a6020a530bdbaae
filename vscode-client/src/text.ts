/** Text for VS Code's widgets. */

import * as path from "node:path";
import { Uri } from "vscode";

/**
 * A notification runs `[label](command:...)` on a click, and other widgets draw `$(name)` as an icon.
 * The server breaks up both in its own text; this is for file names and settings.
 */
export function inert(text: string): string {
  return text.replace(/(?<=[\]$])\(/g, " (");
}

/** For a string in a source file, FILE:NAME. */
export function fileName(uri: Uri | string): string {
  const { path: file, fragment } = typeof uri === "string" ? Uri.parse(uri) : uri;
  return path.posix.basename(file) + (fragment && `:${fragment}`);
}

export function fileOf(prompt: Uri): Uri {
  return prompt.with({ fragment: "" });
}

/** As the server prints it: Python rounds a tie such as 0.625 to the even digit, and toFixed rounds it up. */
export function score(value: number): string {
  const tie = Math.abs(value * 8) % 2 === 1;
  return (tie ? Math.round(value * 50) / 50 : value).toFixed(2);
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${Math.abs(number) === 1 ? "" : "s"}`;
}

export function candidateName(index: number): string {
  return index === 0 ? "Original" : `Candidate ${index}`;
}

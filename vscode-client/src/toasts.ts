/**
 * VS Code shows three new notifications in 0.8 seconds, and puts any more only behind the bell.
 * A quick run has four: its progress, its models, its cost and its result. So ours take turns.
 */

import { setTimeout as sleep } from "node:timers/promises";
import { commands } from "vscode";

const INTERVAL_MS = 850;
const turns = Array.from({ length: 3 }, (): Promise<unknown> => Promise.resolve());

/** Calls `show` once the window will show the notification that it raises. Calls keep their order. */
export function inTurn<T>(show: () => T | Thenable<T>): Promise<T> {
  const turn = Promise.resolve(turns.shift());
  const result = turn.then(show);
  turns.push(turn.then(rest));
  return result;
}

/** A busy window counts a notification late. It has done so by the time it answers a command sent after it. */
async function rest(): Promise<void> {
  await Promise.allSettled([commands.executeCommand("noop")]);
  await sleep(INTERVAL_MS);
}

/** Runs a refresh that is asked for many times a second: one at a time, with a pause, and always after the last request. */

import { setTimeout } from "node:timers/promises";

export function refresher(pauseMs: number, refresh: () => Promise<void>, failed: (error: unknown) => void): () => void {
  let wanted = false;
  let busy = false;

  async function drain(): Promise<void> {
    busy = true;
    while (wanted) {
      wanted = false;
      const started = Date.now();
      await refresh().catch(failed);
      // The report of a large run is slow to make, and must leave the server time for typing.
      await setTimeout(Math.max(pauseMs, 3 * (Date.now() - started)));
    }
    busy = false;
  }

  return () => {
    wanted = true;
    if (!busy) void drain();
  };
}

/** What the user has changed in candidates' diffs. It outlasts the diff, and the window. */

import type { Memento } from "vscode";
import type { Session } from "./session";

const STORE = "gepa.drafts";
const MOST_KEPT = 20;

type Draft = Pick<Session, "edited" | "unanswered">;

export class Drafts {
  constructor(private readonly state: Memento) {}

  get(key: string): Draft | undefined {
    return this.all.find(([other]) => other === key)?.[1];
  }

  set(key: string, { edited, unanswered }: Draft): void {
    const others = this.all.filter(([other]) => other !== key);
    if (edited.length > 0) void this.state.update(STORE, [...others, [key, { edited, unanswered }]].slice(-MOST_KEPT));
    else if (others.length < this.all.length) void this.state.update(STORE, others);
  }

  private get all(): [key: string, draft: Draft][] {
    return this.state.get(STORE, []);
  }
}

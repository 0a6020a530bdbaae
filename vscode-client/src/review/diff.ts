/** One file of a review: the real file on the left, and on the right what Accept would make of it. */

import { Range, type TextDocument, Uri, workspace, WorkspaceEdit } from "vscode";
import type { Proposal } from "../protocol";
import { fileName } from "../text";
import { type CandidateFiles, SCHEME } from "./files";

let opened = 0;

export class Diff {
  private constructor(
    readonly real: Uri,
    private right: TextDocument,
    /** The real file's text that the right side was made for, and what was put there. */
    public base: string,
    private written: string,
  ) {}

  static async open(files: CandidateFiles, { uri, base, text }: Proposal): Promise<Diff> {
    const real = Uri.parse(uri);
    const proposed = Uri.from({ scheme: SCHEME, path: `/${fileName(real)}.${SCHEME}`, query: String(++opened) });
    files.writeFile(proposed, Buffer.from(text));
    const right = await workspace.openTextDocument(proposed);
    return new Diff(real, right, base, right.getText());
  }

  get proposed(): Uri {
    return this.right.uri;
  }

  get proposal(): Proposal {
    return { uri: this.real.toString(), base: this.base, text: this.right.getText() };
  }

  /** Whether the user has typed or reverted on the right since it was last written. */
  get touched(): boolean {
    return this.right.getText() !== this.written;
  }

  /** VS Code lets go of a document some time after its tab has closed. */
  async revive(): Promise<void> {
    if (this.right.isClosed) this.right = await workspace.openTextDocument(this.proposed);
  }

  /** Takes the right side as it stands for written. */
  settle(): Proposal {
    this.written = this.right.getText();
    return this.proposal;
  }

  /** False if the user is typing there. Only the part that differs is replaced, so the cursor stays. */
  async write({ base, text }: Proposal): Promise<boolean> {
    if (this.touched) return false;
    const old = this.written;
    if (text !== old) {
      const [before, after] = [lines(old), lines(text)];
      const most = Math.min(before.length, after.length) - 1;
      let head = 0;
      let tail = 0;
      while (head < most && before[head] === after[head]) head++;
      while (head + tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
      const size = (some: string[]) => some.join("").length;
      const [start, kept] = [size(before.slice(0, head)), size(before.slice(before.length - tail))];
      const range = new Range(this.right.positionAt(start), this.right.positionAt(old.length - kept));
      const edit = new WorkspaceEdit();
      edit.replace(this.proposed, range, text.slice(start, text.length - kept));
      if (!(await workspace.applyEdit(edit))) return false;
    }
    // VS Code gives a document one kind of line end.
    this.written = text.replace(/\r\n?|\n/g, this.right.getText().includes("\r\n") ? "\r\n" : "\n");
    this.base = base;
    return true;
  }
}

function lines(text: string): string[] {
  return text.split(/(?<=\n)/);
}

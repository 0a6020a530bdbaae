/** Which prompt a command is meant for. */

import { commands, type Disposable, languages, type TextDocument, Uri, window, workspace } from "vscode";
import { tell } from "./messages";
import { promptsRequest } from "./protocol";
import type { Server } from "./server";
import { fileName, inert } from "./text";

export const PROMPT_FILES = "**/*.{prompt,prompt.yml,prompt.yaml,prompt.md,prompty}";
export const DATASET_FILES = "**/*.{jsonl,ndjson,json,csv,tsv,yaml,yml}";
/** Prompts or datasets only where a config or a command names them, which the server knows. */
export const OTHER_FILES = "**/*.{py,js,mjs,cjs,jsx,ts,mts,cts,tsx,md,markdown,mdc,txt}";
export const CONFIG_FILES = "**/{gepa.toml,*.gepa.toml}";

/** A prompt, or a partial of one. */
export function isPrompt(document: TextDocument): boolean {
  return languages.match({ scheme: "file", pattern: PROMPT_FILES }, document) > 0;
}

function isOther(document: TextDocument): boolean {
  return languages.match({ scheme: "file", pattern: OTHER_FILES }, document) > 0 && !isPrompt(document);
}

function isPartial(uri: Uri): boolean {
  return /^_.*\.prompt$/.test(fileName(uri));
}

export function isDataset(document: TextDocument): boolean {
  return languages.match({ scheme: "file", pattern: DATASET_FILES }, document) > 0 && !isPrompt(document);
}

export async function pickPrompt(uris: Uri[], placeHolder: string): Promise<Uri | undefined> {
  if (uris.length < 2) return uris[0];
  const items = uris.map((uri) => ({
    uri,
    label: inert(fileName(uri)),
    description: inert(workspace.asRelativePath(uri)),
  }));
  items.sort((a, b) => a.description.localeCompare(b.description));
  return (await window.showQuickPick(items, { placeHolder, matchOnDescription: true }))?.uri;
}

export class Prompts implements Disposable {
  /** The prompt that was last in front or last used, so that commands also work from a dataset, a diff or the report. */
  current?: Uri;
  private readonly watch = window.onDidChangeActiveTextEditor(() => this.follow());

  constructor(private readonly server: Server) {
    this.follow();
  }

  /** The server passes a prompt as a string; a menu passes the Uri of whatever its editor shows. */
  async resolve(argument: unknown): Promise<Uri | undefined> {
    const editor = window.activeTextEditor;
    if (typeof argument === "string") return (this.current = Uri.parse(argument));
    if (editor && isOther(editor.document)) {
      const found = await this.server.request(promptsRequest, {
        uri: editor.document.uri.toString(),
        position: { line: editor.selection.active.line, character: editor.selection.active.character },
      });
      const uris = (found ?? []).map((uri) => Uri.parse(uri));
      if (uris.length > 0) return (this.current = await pickPrompt(uris, "Choose a prompt"));
    } else if (argument instanceof Uri && argument.scheme === "file") this.current = argument;
    return (this.current ??= await this.choose());
  }

  dispose(): void {
    this.watch.dispose();
  }

  private follow(): void {
    const document = window.activeTextEditor?.document;
    const onPrompt = document !== undefined && isPrompt(document) && !isPartial(document.uri);
    if (onPrompt) this.current = document.uri;
    void commands.executeCommand("setContext", "gepa.onPrompt", onPrompt);
  }

  private async choose(): Promise<Uri | undefined> {
    const found = await workspace.findFiles(PROMPT_FILES, "**/{.gepa,.venv,node_modules}/**");
    const whole = found.filter((uri) => !isPartial(uri));
    if (whole.length === 0)
      tell("Information", "There is no prompt here. Open a .prompt file, or put the cursor in a string of your code.");
    return pickPrompt(whole, "Choose a prompt");
  }
}

/** Which prompt a command is meant for. */

import { commands, type Disposable, EventEmitter, languages, type TextDocument, Uri, window, workspace } from "vscode";
import { tell } from "./messages";
import { promptsRequest } from "./protocol";
import type { Server } from "./server";
import { fileName, inert } from "./text";

export const PROMPT_FILES = "**/*.{prompt,prompt.yml,prompt.yaml,prompt.md,prompty}";
export const DATASET_FILES = "**/*.{jsonl,ndjson,json,csv,tsv,yaml,yml}";
/** Prompts or datasets only where a config or a command names them, which the server knows. */
export const OTHER_FILES = "**/*.{py,js,mjs,cjs,jsx,ts,mts,cts,tsx,md,markdown,mdc,txt}";
/** A config's `source` may be a template with any name. These are the usual ones. */
const TEMPLATE_FILES = "**/*.{j2,jinja,jinja2,hbs,tmpl}";
export const CONFIG_FILES = "**/{gepa.toml,*.gepa.toml}";
/** What the server sees unsaved. By name, not by language: another extension may own the language of any of these. */
export const SYNCED = [PROMPT_FILES, CONFIG_FILES, DATASET_FILES, OTHER_FILES, TEMPLATE_FILES].map((pattern) => ({
  scheme: "file",
  pattern,
}));

/** A prompt, or a partial of one. */
export function isPrompt(document: TextDocument): boolean {
  return languages.match({ scheme: "file", pattern: PROMPT_FILES }, document) > 0;
}

function isOther(document: TextDocument): boolean {
  const kinds = [OTHER_FILES, TEMPLATE_FILES].map((pattern) => ({ scheme: "file", pattern }));
  return languages.match(kinds, document) > 0 && !isPrompt(document);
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

function isConfig(document: TextDocument): boolean {
  return languages.match({ scheme: "file", pattern: CONFIG_FILES }, document) > 0;
}

export async function promptFiles(limit?: number): Promise<Uri[]> {
  const found = await workspace.findFiles(PROMPT_FILES, "**/{.gepa,.venv,node_modules}/**", limit);
  return found.filter((uri) => !isPartial(uri));
}

export class Prompts implements Disposable {
  /** The prompt that was last in front or last used, so that commands also work from a diff or the report. */
  current?: Uri;
  private readonly changes = new EventEmitter<Uri>();
  readonly onChange = this.changes.event;
  private readonly watch = window.onDidChangeActiveTextEditor(() => this.follow());

  constructor(private readonly server: Server) {
    this.follow();
  }

  /** The server passes a prompt as a string; a menu passes the Uri of whatever its editor shows. */
  async resolve(argument: unknown): Promise<Uri | undefined> {
    const editor = window.activeTextEditor;
    if (typeof argument === "string") return this.use(Uri.parse(argument));
    const isProjectFile = editor && (isDataset(editor.document) || isConfig(editor.document));
    if (editor && (isProjectFile || isOther(editor.document))) {
      const { line, character } = editor.selection.active;
      const place = { uri: editor.document.uri.toString(), position: { line, character } };
      const uris = ((await this.server.request(promptsRequest, place)) ?? []).map((uri) => Uri.parse(uri));
      if (isProjectFile && uris.some((uri) => uri.toString() === this.current?.toString())) return this.current;
      if (uris.length > 0) return this.use(await pickPrompt(uris, "Choose a prompt"));
      // The last prompt may be another project's, so it is not taken for granted.
      if (isProjectFile) return this.use(await this.choose());
    } else if (argument instanceof Uri && argument.scheme === "file") this.use(argument);
    return this.current ?? this.use(await this.choose());
  }

  dispose(): void {
    this.watch.dispose();
  }

  private use(prompt: Uri | undefined): Uri | undefined {
    if (prompt && prompt.toString() !== this.current?.toString()) {
      this.current = prompt;
      void commands.executeCommand("setContext", "gepa.hasPrompt", true);
      this.changes.fire(prompt);
    }
    return prompt;
  }

  private follow(): void {
    const document = window.activeTextEditor?.document;
    const onPrompt = document !== undefined && isPrompt(document) && !isPartial(document.uri);
    if (onPrompt) this.use(document.uri);
    void commands.executeCommand("setContext", "gepa.onPrompt", onPrompt);
  }

  private async choose(): Promise<Uri | undefined> {
    const known = [...(await promptFiles()), ...(this.current ? [this.current] : [])];
    if (known.length === 0)
      tell("Information", "There is no prompt here. Open a .prompt file, or put the cursor in a string of your code.");
    return pickPrompt([...new Map(known.map((uri) => [uri.toString(), uri])).values()], "Choose a prompt");
  }
}

/** Finding the server. */

import { execFile } from "node:child_process";
import { constants } from "node:fs";
import { access, stat } from "node:fs/promises";
import { homedir } from "node:os";
import * as path from "node:path";
import { type LogOutputChannel, workspace } from "vscode";

const WINDOWS = process.platform === "win32";
const EXECUTABLE = WINDOWS ? "gepa-lsp.exe" : "gepa-lsp";
const HAS_SERVER = "import importlib.util as it; assert it.find_spec('gepa_lsp')";
const PROBE_MS = 30_000;
const PYTHON = /^python[\d.]*(\.exe)?$/i;
// -P keeps the workspace off the import path.
const AS_MODULE = ["-P", "-m", "gepa_lsp"];

interface Place {
  source: string;
  file: string;
}

/** What to put before `serve`. */
export interface Launch {
  command: string;
  args: string[];
}

export class NotFound extends Error {}

export function serverSetting(): string {
  return workspace.getConfiguration("gepa").get("serverPath", "").trim();
}

/** The first place that holds the server: its script, or a Python that has it. Each place tried goes to the log. */
export async function locateServer(
  python: string | undefined,
  own: string | undefined,
  log: LogOutputChannel,
): Promise<Launch> {
  const setting = serverSetting();
  const installed = own ? [{ source: "the extension's own environment", file: own }] : [];
  // A setting that is wrong is reported. Falling back would run another server than the one asked for.
  for (const { source, file } of setting ? configured(setting) : [...installed, ...usualPlaces(python)]) {
    const isPython = PYTHON.test(path.basename(file));
    const found = (await isExecutable(file)) && (!isPython || (await succeeds(file, ["-P", "-c", HAS_SERVER])));
    log.info(`${found ? "Found the server at" : "No server at"} ${file} (${source})`);
    if (found) return { command: file, args: isPython ? AS_MODULE : [] };
  }
  if (setting) {
    const fault = PYTHON.test(path.basename(setting)) ? "no Python that has gepa-lsp" : "not an executable file";
    throw new NotFound(`The setting gepa.serverPath names ${setting}, which is ${fault}. Correct or clear it.`);
  }
  const where = workspace.isTrusted
    ? "in the selected Python environment, in .venv or on PATH"
    : "on PATH, and Restricted Mode rules out the workspace's own environment";
  throw new NotFound(
    `The gepa-lsp server was not found ${where}. The extension can install it into an environment of its own.`,
  );
}

/** The interpreters that an environment could be made with, likeliest first. */
export function pythonsOnPath(): string[] {
  const names = WINDOWS ? ["py.exe", "python.exe"] : ["python3", "python", "python3.13", "python3.12", "python3.11"];
  return names.flatMap((name) => searchPath().map((folder) => path.join(folder, name)));
}

export function succeeds(file: string, args: string[]): Promise<boolean> {
  return new Promise((resolve) => execFile(file, args, { timeout: PROBE_MS }, (error) => resolve(!error)));
}

function configured(setting: string): Place[] {
  const source = "gepa.serverPath";
  const file = setting.replace(/^~(?=[/\\])/, homedir).replace(/^\$\{workspaceFolder\}/, ".");
  if (path.isAbsolute(file)) return [{ source, file }];
  const folders = file === path.basename(file) ? searchPath() : trustedFolders();
  return folders.map((folder) => ({ source, file: path.join(folder, file) }));
}

function usualPlaces(python: string | undefined): Place[] {
  const inside = (source: string, folders: string[]) =>
    folders.map((folder) => ({ source, file: path.join(folder, EXECUTABLE) }));
  const beside = python ? [path.dirname(python)] : [];
  // On Windows only a virtual environment keeps python.exe among its scripts.
  const scripts = WINDOWS ? beside.map((folder) => path.join(folder, "Scripts")) : [];
  return [
    ...inside("the selected Python environment", [...beside, ...scripts]),
    ...(python ? [{ source: "the selected Python environment", file: python }] : []),
    ...inside(
      ".venv",
      trustedFolders().map((folder) => path.join(folder, ".venv", WINDOWS ? "Scripts" : "bin")),
    ),
    ...inside("PATH", searchPath()),
  ];
}

function trustedFolders(): string[] {
  return workspace.isTrusted ? (workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath) : [];
}

/** A relative entry would be resolved against the workspace, trusted or not. */
function searchPath(): string[] {
  return [...new Set(process.env.PATH?.split(path.delimiter))].filter((folder) => path.isAbsolute(folder));
}

async function isExecutable(file: string): Promise<boolean> {
  try {
    await access(file, constants.X_OK);
    return (await stat(file)).isFile();
  } catch {
    return false;
  }
}

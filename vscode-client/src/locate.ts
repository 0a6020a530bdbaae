/** Finding the gepa-lsp executable. */

import { constants } from "node:fs";
import { access, stat } from "node:fs/promises";
import { homedir } from "node:os";
import * as path from "node:path";
import { type LogOutputChannel, workspace } from "vscode";

const WINDOWS = process.platform === "win32";
const EXECUTABLE = WINDOWS ? "gepa-lsp.exe" : "gepa-lsp";
const INSTALL = 'Install it with "pip install ." in a clone of gepa-lsp, or from its wheel';

interface Place {
  source: string;
  file: string;
}

export class NotFound extends Error {}

/** The first place that holds the server. Each place tried goes to the log. */
export async function locateServer(python: string | undefined, log: LogOutputChannel): Promise<string> {
  const setting = workspace.getConfiguration("gepa").get("serverPath", "").trim();
  // A setting that is wrong is reported. Falling back would run another server than the one asked for.
  for (const { source, file } of setting ? configured(setting) : usualPlaces(python)) {
    const found = await isExecutable(file);
    log.info(`${found ? "Found the server at" : "No server at"} ${file} (${source})`);
    if (found) return file;
  }
  if (setting) {
    throw new NotFound(
      `The setting gepa.serverPath names ${setting}, which is not an executable file. Correct or clear it.`,
    );
  }
  throw new NotFound(
    workspace.isTrusted
      ? `The gepa-lsp server was not found in the selected Python environment, in .venv or on PATH. ${INSTALL}. If it is installed elsewhere, set gepa.serverPath.`
      : `The gepa-lsp server was not found on PATH, and Restricted Mode rules out the workspace's own environment. ${INSTALL}. If it is in .venv, trust the workspace.`,
  );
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

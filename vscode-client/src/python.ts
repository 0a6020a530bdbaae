/** The interpreter that is selected in Microsoft's Python extension, when that is installed. */

import { type Event, extensions, type Uri, workspace } from "vscode";

interface Environments {
  getActiveEnvironmentPath(): { path: string };
  resolveEnvironment(path: { path: string }): Promise<{ executable: { uri?: Uri } } | undefined>;
  onDidChangeActiveEnvironmentPath: Event<unknown>;
}

/** Nothing in Restricted Mode, where the selection may be a program that came with the workspace. */
export async function pythonEnvironments(): Promise<Environments | undefined> {
  const extension = extensions.getExtension<{ environments?: Environments } | undefined>("ms-python.python");
  return workspace.isTrusted ? (await extension?.activate())?.environments : undefined;
}

export async function interpreter(environments: Environments): Promise<string | undefined> {
  const selected = await environments.resolveEnvironment(environments.getActiveEnvironmentPath());
  return selected?.executable.uri?.fsPath;
}

/** A Python environment of the extension's own, for the server's wheel that the extension carries. */

import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import * as path from "node:path";
import { createInterface } from "node:readline";
import { type ExtensionContext, type LogOutputChannel, ProgressLocation, Uri, window } from "vscode";
import { pythonsOnPath, succeeds } from "./locate";
import { showLog, tell } from "./messages";
import { inert } from "./text";
import { inTurn } from "./toasts";

const IS_RECENT = "import sys; assert sys.version_info >= (3, 11)";
const AGAIN = { title: "Try again", command: "gepa.installServer" };

export class OwnEnvironment {
  private readonly folder: string;
  private readonly interpreter: string;
  /** Holds the digest of the wheel once all is installed, so that neither a half nor an old install is run. */
  private readonly stamp: string;
  private installing?: Promise<boolean>;

  constructor(
    private readonly context: ExtensionContext,
    private readonly log: LogOutputChannel,
  ) {
    this.folder = path.join(context.globalStorageUri.fsPath, "server");
    this.interpreter = path.join(this.folder, process.platform === "win32" ? "Scripts/python.exe" : "bin/python");
    this.stamp = path.join(this.folder, "installed");
  }

  /** Whether some version of the extension has installed its server. */
  get wasInstalled(): boolean {
    return existsSync(this.stamp);
  }

  /** Its interpreter, if it has this extension's server. */
  async python(): Promise<string | undefined> {
    const isCurrent = this.wasInstalled && (await readFile(this.stamp, "utf8")) === (await this.wheel()).digest;
    return isCurrent ? this.interpreter : undefined;
  }

  /** Whether it worked. If not, the user has been told why. `selected` is tried before the interpreters on PATH. */
  install(selected: string | undefined): Promise<boolean> {
    return (this.installing ??= inTurn(() => this.withProgress(selected)).finally(() => (this.installing = undefined)));
  }

  private async withProgress(selected: string | undefined): Promise<boolean> {
    const options = { location: ProgressLocation.Notification, title: "Installing the server", cancellable: true };
    return window.withProgress(options, async (progress, token) => {
      const cancel = new AbortController();
      token.onCancellationRequested(() => cancel.abort());
      try {
        if (await this.python()) return true;
        const base = await recentPython([...(selected ? [selected] : []), ...pythonsOnPath()]);
        if (base) await this.build(base, cancel.signal, (message) => progress.report({ message }));
        else {
          const get = {
            title: "Get Python",
            command: "vscode.open",
            arguments: [Uri.parse("https://www.python.org/")],
          };
          tell("Error", "The server needs Python 3.11 or newer, and none was found on PATH.", get, AGAIN);
        }
        return base !== undefined;
      } catch (error) {
        const cause = error instanceof Error ? error.message : String(error);
        if (!cancel.signal.aborted) tell("Error", `The server could not be installed. ${cause}`, AGAIN, showLog);
        return false;
      }
    });
  }

  private async build(base: string, signal: AbortSignal, report: (message: string) => void): Promise<void> {
    const { file, digest } = await this.wheel();
    await rm(this.stamp, { force: true });
    report("making an environment");
    await this.run(base, ["-m", "venv", "--clear", this.folder], signal, () => undefined);
    await this.run(this.interpreter, ["-m", "pip", "install", "--disable-pip-version-check", file], signal, (line) => {
      const name = /^Collecting ([\w.-]+)/.exec(line)?.[1];
      if (name) report(`fetching ${name}`);
      else if (line.startsWith("Installing")) report("unpacking, which takes a minute or two");
    });
    await writeFile(this.stamp, digest);
  }

  private run(python: string, args: string[], signal: AbortSignal, onLine: (line: string) => void): Promise<void> {
    this.log.info([python, ...args].join(" "));
    // -P keeps the workspace off the import path.
    const child = spawn(python, ["-P", ...args], { signal, stdio: ["ignore", "pipe", "pipe"] });
    let last = "";
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        this.log.info(line);
        onLine(line);
        if (line.trim()) last = line;
      });
    }
    return new Promise((resolve, reject) => {
      child.on("error", reject);
      child.on("close", (code) => (code === 0 ? resolve() : reject(new Error(inert(last.slice(0, 300))))));
    });
  }

  private async wheel(): Promise<{ file: string; digest: string }> {
    const folder = this.context.asAbsolutePath("dist");
    const file = path.join(folder, (await readdir(folder)).find((name) => name.endsWith(".whl")) ?? "");
    return {
      file,
      digest: createHash("sha256")
        .update(await readFile(file))
        .digest("hex"),
    };
  }
}

async function recentPython(files: string[]): Promise<string | undefined> {
  for (const file of files.filter((each) => existsSync(each))) {
    if (await succeeds(file, ["-I", "-c", IS_RECENT])) return file;
  }
  return undefined;
}

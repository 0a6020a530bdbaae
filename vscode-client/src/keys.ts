/** Providers' keys, kept in VS Code's secret storage. The server holds them in memory, and writes them nowhere. */

import { type SecretStorage, window } from "vscode";
import { tell } from "./messages";

const SECRET = "gepa.keys";

export class Keys {
  /** By the variable that each stands for. */
  held: Record<string, string> = {};

  constructor(private readonly secrets: SecretStorage) {}

  async load(): Promise<void> {
    this.held = JSON.parse((await this.secrets.get(SECRET)) ?? "{}") as Record<string, string>;
  }

  async ask(variable: string, receiver: string): Promise<string | null> {
    const typed = await window.showInputBox({
      title: `Enter the key for ${receiver}`,
      prompt: `It is kept in VS Code's secret storage, and runs use it as ${variable}.`,
      password: true,
      ignoreFocusOut: true,
      validateInput: (text) =>
        /^[!-~]*$/.test(text.trim()) ? undefined : "A key has no spaces or accents. Copy it again.",
    });
    const key = typed?.trim();
    if (!key) return null;
    await this.load();
    await this.store({ ...this.held, [variable]: key });
    return key;
  }

  /** Whether one was deleted. */
  async forget(): Promise<boolean> {
    await this.load();
    const names = Object.keys(this.held);
    if (names.length === 0) tell("Information", "No key is stored.");
    const name = names.length > 0 && (await window.showQuickPick(names, { title: "Forget which key?" }));
    if (name) await this.store(Object.fromEntries(Object.entries(this.held).filter(([other]) => other !== name)));
    return Boolean(name);
  }

  /** For JSON, as a trace of the protocol has it. */
  hiddenIn(text: string): string {
    return Object.values(this.held).reduce((rest, key) => rest.replaceAll(JSON.stringify(key), '"[hidden]"'), text);
  }

  private async store(keys: Record<string, string>): Promise<void> {
    await this.secrets.store(SECRET, JSON.stringify((this.held = keys)));
  }
}

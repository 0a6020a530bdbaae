/** The life of the language server, and the state of its runs. */

import { type Disposable, EventEmitter, type LogOutputChannel, Uri, workspace } from "vscode";
import { ExecuteCommandRequest, type RequestType, State } from "vscode-languageclient/node";
import { Client } from "./client";
import type { OwnEnvironment } from "./install";
import type { Keys } from "./keys";
import { locateServer, NotFound, serverSetting } from "./locate";
import { openSetting, showLog, tell } from "./messages";
import { type Status, statusNotification } from "./protocol";
import { interpreter, pythonEnvironments } from "./python";

const STOP_TIMEOUT_MS = 10_000;

/** The server is not running, and the user has been told why. */
export class Unavailable extends Error {}

export class Server {
  /** The latest status of each prompt's run, by the prompt's URI. */
  readonly runs = new Map<string, Status>();
  private client?: Client;
  private started = Promise.resolve();
  private starting = 0;
  private outdated = false;
  private unexplained?: { error: unknown };
  private pythonWatch?: Disposable;
  private readonly statusEmitter = new EventEmitter<Status>();
  private readonly stateEmitter = new EventEmitter<void>();
  readonly onStatus = this.statusEmitter.event;
  readonly onState = this.stateEmitter.event;
  private readonly diagnosticsEmitter = new EventEmitter<void>();
  readonly onDiagnostics = this.diagnosticsEmitter.event;

  constructor(
    private readonly log: LogOutputChannel,
    private readonly keys: Keys,
    private readonly own: OwnEnvironment,
  ) {}

  get state(): "starting" | "running" | "stopped" {
    if (this.starting || this.client?.state === State.Starting) return "starting";
    return this.client?.state === State.Running ? "running" : "stopped";
  }

  get live(): Status[] {
    return [...this.runs.values()].filter((run) => run.running);
  }

  get commands(): string[] {
    return this.client?.initializeResult?.capabilities.executeCommandProvider?.commands ?? [];
  }

  /** Restarts are queued, because the client cannot be stopped while it starts. */
  restart({ quietly = false } = {}): Promise<void> {
    this.outdated = false;
    this.starting += 1;
    this.stateEmitter.fire();
    this.started = this.started.then(async () => {
      await this.stop();
      this.unexplained = undefined;
      await this.start().catch((error: unknown) => {
        this.log.error(String(error instanceof NotFound ? error.message : error));
        if (quietly) this.unexplained = { error };
        else this.explain(error);
      });
      this.starting -= 1;
      this.stateEmitter.fire();
    });
    return this.started;
  }

  async install(): Promise<void> {
    const python = await this.selectedPython().catch(() => undefined);
    if (!(await this.own.install(python))) return;
    if (serverSetting()) {
      tell("Warning", "The server is installed, but gepa.serverPath names another. Clear it to use ours.", openSetting);
    } else if (this.live.length > 0) {
      this.restartWhenIdle();
    } else {
      await this.restart();
      if (this.state === "running")
        tell("Information", "The server is installed.", { title: "Optimize prompt", command: "gepa.optimize" });
    }
  }

  /** Says, once, why a quiet start failed. */
  async explainAbsence(): Promise<void> {
    await this.started;
    if (this.unexplained) this.explain(this.unexplained.error);
    this.unexplained = undefined;
  }

  /** A changed setting must not end a run that the user is paying for. */
  restartWhenIdle(): void {
    this.outdated = true;
    if (this.live.length === 0) void this.restart({ quietly: this.unexplained !== undefined });
  }

  async request<P, R>(type: RequestType<P, R, void>, params: P): Promise<R> {
    return (await this.connected()).sendRequest<R>(type.method, params);
  }

  async execute(command: string, ...args: unknown[]): Promise<unknown> {
    return (await this.connected()).sendRequest(ExecuteCommandRequest.type, { command, arguments: args });
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    if (client?.isRunning()) {
      await client
        .dispose(STOP_TIMEOUT_MS)
        .catch((error: unknown) => this.log.warn(`The server did not stop cleanly: ${String(error)}`));
    }
  }

  /** Looks again when there is no server, since the user may have installed one meanwhile. */
  private async connected(): Promise<Client> {
    await (this.state === "stopped" ? this.restart() : this.started);
    if (!this.client || this.state === "stopped") throw new Unavailable();
    return this.client;
  }

  private async start(): Promise<void> {
    const python = await this.selectedPython().catch((error: unknown) => {
      this.log.warn(`The Python extension gave no interpreter: ${String(error)}`);
      return undefined;
    });
    if (!workspace.isTrusted) this.log.info("Restricted Mode: the workspace's settings and environments are ignored");
    await this.keys.load();
    const own = await this.own.python();
    const launch = await locateServer(python, own, this.log).catch((error: unknown) => {
      const isBehind = error instanceof NotFound && !own && this.own.wasInstalled && !serverSetting();
      throw isBehind ? new NotFound("This version of the extension has a new server. Install it to go on.") : error;
    });
    const client = new Client(launch, python, this.keys, this.log, () => this.diagnosticsEmitter.fire());
    client.onNotification(statusNotification, (status) =>
      this.update({ ...status, uri: Uri.parse(status.uri).toString() }),
    );
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Stopped) this.runs.clear();
      this.stateEmitter.fire();
    });
    this.client = client;
    await client.start();
    this.log.info(`gepa-lsp ${client.initializeResult?.serverInfo?.version ?? ""} is running`);
    if (!this.commands.includes("gepa.setUp")) {
      await this.stop();
      throw new NotFound(`The server at ${launch.command} is older than this extension. Upgrade it, or install ours.`);
    }
  }

  private async selectedPython(): Promise<string | undefined> {
    const environments = await pythonEnvironments();
    this.pythonWatch ??= environments?.onDidChangeActiveEnvironmentPath(() => this.restartWhenIdle());
    return environments && interpreter(environments);
  }

  private update(status: Status): void {
    this.runs.set(status.uri, status);
    this.statusEmitter.fire(status);
    if (this.outdated) this.restartWhenIdle();
  }

  private explain(error: unknown): void {
    const message =
      error instanceof NotFound ? error.message : "The gepa-lsp server did not start. The log has its output.";
    const first = serverSetting()
      ? { title: "Try again", command: "gepa.restart" }
      : { title: "Install", command: "gepa.installServer" };
    tell("Error", message, first, openSetting, showLog);
  }
}

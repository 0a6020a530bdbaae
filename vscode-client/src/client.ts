/** The language client: which files the server sees, and how its messages and progress are shown. */

import { type LogOutputChannel, workspace } from "vscode";
import {
  ExecuteCommandRequest,
  type InitializeParams,
  LanguageClient,
  MessageType,
  RevealOutputChannelOn,
  ShowMessageNotification,
  ShowMessageRequest,
  State,
  WorkDoneProgressCancelNotification,
} from "vscode-languageclient/node";
import type { Keys } from "./keys";
import type { Launch } from "./locate";
import { ask, type Level, tell } from "./messages";
import { pick } from "./pick";
import { ProgressBars } from "./progress";
import { SYNCED } from "./prompts";
import { keyRequest, pickRequest } from "./protocol";

const LEVELS = new Map<MessageType, Level>([
  [MessageType.Error, "Error"],
  [MessageType.Warning, "Warning"],
]);

export class Client extends LanguageClient {
  constructor(
    { command, args }: Launch,
    python: string | undefined,
    keys: Keys,
    log: LogOutputChannel,
    published: () => void,
  ) {
    const bars = new ProgressBars();
    const trace = { value: (text: string) => log.trace(keys.hiddenIn(text)) };
    super(
      "gepa",
      "GEPA",
      { command, args: [...args, "serve"] },
      {
        documentSelector: SYNCED,
        initializationOptions: () => ({ python, trusted: workspace.isTrusted, keys: keys.held }),
        outputChannel: log,
        traceOutputChannel: Object.create(log, { trace }) as LogOutputChannel,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        middleware: {
          handleDiagnostics: (uri, diagnostics, next) => {
            next(uri, diagnostics);
            published();
          },
          handleWorkDoneProgress: (token, params, next) => {
            if (params.kind === "begin") {
              bars.begin(
                token,
                params,
                () => void this.sendNotification(WorkDoneProgressCancelNotification.type, { token }),
              );
            } else if (params.kind === "report") {
              bars.report(token, params);
            } else {
              bars.end(token);
              next(token, params);
            }
          },
        },
      },
    );
    this.onDidChangeState(({ newState }) => {
      if (newState === State.Stopped) bars.endAll();
    });
    this.onRequest(pickRequest, ({ question, choices }) => pick(question, choices));
    this.onRequest(keyRequest, ({ variable, receiver }) => keys.ask(variable, receiver));
    this.onRequest(
      ShowMessageRequest.type,
      async ({ type, message, actions = [] }) =>
        (await ask(LEVELS.get(type) ?? "Information", message, ...actions)) ?? null,
    );
    // VS Code cuts a notification off at one line unless it has a button, which would hide a run's estimated cost.
    this.onNotification(ShowMessageNotification.type, ({ type, message }) => {
      log.info(message);
      tell(LEVELS.get(type) ?? "Information", message, { title: "OK" });
    });
  }

  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { gepaDiffView: true, gepaSetUp: true };
  }

  /** commands.ts registers the server's commands, so that they can say what is wrong when no server runs. */
  override registerFeature(feature: Parameters<LanguageClient["registerFeature"]>[0]): void {
    if (!("registrationType" in feature) || feature.registrationType.method !== ExecuteCommandRequest.method) {
      super.registerFeature(feature);
    }
  }
}

/** What the server adds to LSP for this client. docs/lsp.md describes each field. */

import { NotificationType, type Position, RequestType } from "vscode-languageclient/node";
import type { Button } from "./messages";

export interface CandidateId {
  run: string;
  candidate: number;
}

export interface Row {
  uri: string;
  line: number;
  input: string;
}

export interface Proposal {
  uri: string;
  base: string;
  text: string;
}

export interface Proposals {
  files: Proposal[];
  question: string | null;
  conflicts: string[];
  scored: boolean;
  withheld: string | null;
}

export interface Run {
  run: string;
  status: string;
  summary: string;
  kind?: "optimize" | "shorten" | "evaluate" | "draft";
  started?: number | null;
  finding?: string | null;
  result?: string;
  model?: string;
  cost?: string;
  candidates?: number;
  resumable?: boolean;
}

export interface Result {
  status: "passed" | "failed" | "error";
  score: number;
  input: string;
  output: string;
  expected: string | null;
  feedback: string;
}

export interface ExampleSet {
  id: string;
  name: string;
  size: number;
  rows: (Row & { id: string; result?: Result })[];
}

export interface Choice {
  value: string;
  label: string;
  description: string;
  detail: string;
  asks: "file" | "text" | null;
}

export interface Candidate {
  candidate: number;
  title: string;
  score: number;
  currentScore: number | null;
  better: boolean;
  parents: number[];
  lengthChange: number;
  tokens: number;
  warnings: string[];
  fixes: Row[];
  breaks: Row[];
}

export interface Candidates {
  run: string;
  verdict: string;
  applied: number | null;
  withheld: string | null;
  candidates: Candidate[];
}

export interface Report {
  run: string;
  root: string;
  html: string;
}

export interface Status {
  uri: string;
  run: string | null;
  kind: "optimize" | "evaluate" | "draft";
  running: boolean;
  message: string;
  best: number | null;
  candidates: number;
  better: boolean;
  question: string | null;
  steps: Required<Button>[];
  cause: { uri: string; line: number } | null;
  rows: boolean;
  status?: "done" | "cancelled" | "failed" | "refused";
}

export const promptsRequest = new RequestType<{ uri: string; position?: Position }, string[] | null, void>(
  "gepa/prompts",
);
type About<T = object> = { uri: string; run?: string } & T;

export const candidatesRequest = new RequestType<About<{ texts: false }>, Candidates | null, void>("gepa/candidates");
export const diffRequest = new RequestType<
  About<{ candidate: number; files: Proposal[]; keep?: "mine" }>,
  Proposals | null,
  void
>("gepa/diff");
export const runsRequest = new RequestType<About<{ limit: number }>, { runs: Run[]; more: boolean } | null, void>(
  "gepa/runs",
);
export const examplesRequest = new RequestType<About, { sets: ExampleSet[] } | null, void>("gepa/examples");
export const reportRequest = new RequestType<About, Report | null, void>("gepa/report");
export const pickRequest = new RequestType<{ question: string; choices: Choice[] }, string | null, void>("gepa/pick");
export const keyRequest = new RequestType<{ variable: string; receiver: string }, string | null, void>("gepa/key");
export const statusNotification = new NotificationType<Status>("gepa/status");

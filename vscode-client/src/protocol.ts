/** What the server adds to LSP for this client. docs/lsp.md describes each field. */

import { NotificationType, type Position, RequestType } from "vscode-languageclient/node";

export interface CandidateId {
  run: string;
  candidate: number;
}

export interface Row {
  uri: string;
  line: number;
  input: string;
}

export interface FileText {
  uri: string;
  text: string;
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
  files: FileText[];
}

export interface Candidates {
  run: string;
  verdict: string;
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
  status?: "done" | "cancelled" | "failed" | "refused";
}

export const promptsRequest = new RequestType<{ uri: string; position: Position }, string[] | null, void>(
  "gepa/prompts",
);
export const candidatesRequest = new RequestType<{ uri: string }, Candidates | null, void>("gepa/candidates");
export const reportRequest = new RequestType<{ uri: string }, Report | null, void>("gepa/report");
export const statusNotification = new NotificationType<Status>("gepa/status");

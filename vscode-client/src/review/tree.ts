/** The list beside the diff: the verdict, each candidate, and the examples that the open one fixes and breaks. */

import {
  type Command,
  commands,
  Disposable,
  Range,
  ThemeColor,
  ThemeIcon,
  TreeItem,
  TreeItemCollapsibleState,
  Uri,
  window,
} from "vscode";
import type { Candidate, Candidates, Row } from "../protocol";
import { candidateName, count, fileName, score } from "../text";
import type { Review } from "./review";
import type { Session } from "./session";

const VIEW = "gepa.candidates";

class Node extends TreeItem {
  constructor(
    id: string,
    label: string,
    details: Partial<TreeItem>,
    readonly children: Node[] = [],
  ) {
    super(label, children.length > 0 ? TreeItemCollapsibleState.Expanded : TreeItemCollapsibleState.None);
    Object.assign(this, { id, ...details });
  }
}

export function candidateTree(review: Review): Disposable {
  const roots = ({ session }: Review) =>
    session?.offer.candidates.map((candidate) => candidateNode(session, candidate));
  const view = window.createTreeView<Node>(VIEW, {
    treeDataProvider: {
      onDidChangeTreeData: review.onChange,
      getTreeItem: (node) => node,
      getChildren: (node) => node?.children ?? roots(review),
    },
  });
  let reviewing = false;
  const watch = review.onChange(() => {
    const { session } = review;
    view.message = session && heading(session.offer);
    view.description = session && fileName(session.prompt);
    if (session && !reviewing) void commands.executeCommand(`${VIEW}.focus`, { preserveFocus: true });
    reviewing = session !== undefined;
  });
  return Disposable.from(view, watch);
}

function heading({ applied, verdict }: Candidates): string {
  if (applied !== null)
    return `The prompt already has the best of this run, candidate ${applied}. These are the others.`;
  return `On the best of this run:\n${verdict}`;
}

function candidateNode({ prompt, offer, shown, scored, question }: Session, candidate: Candidate): Node {
  const open = candidate === shown;
  // VS Code remembers by id whether a node is expanded.
  const id = `${offer.run}/${candidate.candidate}${open ? "/open" : ""}`;
  const unscored = open && !scored;
  const length = `~${count(candidate.tokens, "token")}`;
  const merged = candidate.parents.length > 1 ? [`merges ${candidate.parents.join(" and ")}`] : [];
  const facts = [score(candidate.score), ...(candidate.better ? [] : ["no better"]), length, ...merged];
  const command: Command = {
    title: "Review",
    command: "gepa.review",
    arguments: [prompt.toString(), { run: offer.run, candidate: candidate.candidate }],
  };
  const warnings = [
    ...(open && question ? [question] : []),
    // The open diff knows better whether that still holds.
    ...candidate.warnings.filter((warning) => !warning.startsWith("Overwrites")),
  ].map(
    (warning, index) =>
      new Node(`${id}/warning/${index}`, warning, { iconPath: icon("warning", "list.warningForeground") }),
  );
  const examples = [
    rowsNode(`${id}/breaks`, "Breaks", candidate.breaks, icon("error", "testing.iconFailed")),
    rowsNode(`${id}/fixes`, "Fixes", candidate.fixes, icon("pass", "testing.iconPassed")),
  ];
  return new Node(
    id,
    candidateName(candidate.candidate),
    {
      description: unscored ? `unscored; ${score(candidate.score)} without your edit` : facts.join(", "),
      tooltip: candidate.title,
      iconPath: new ThemeIcon(open ? "eye" : "git-compare"),
      command,
    },
    open ? [...warnings, ...(unscored ? [] : examples)] : [],
  );
}

function rowsNode(id: string, verb: string, rows: Row[], iconPath: ThemeIcon): Node {
  const children = rows.map(({ uri, line, input }, index) => {
    const selection = new Range(line - 1, 0, line - 1, 0);
    const command = { title: "Open the row", command: "vscode.open", arguments: [Uri.parse(uri), { selection }] };
    const place = `${fileName(uri)}:${line}`;
    return new Node(`${id}/${index}`, input, { description: place, tooltip: `${place}\n${input}`, command });
  });
  return new Node(
    id,
    `${verb} ${count(rows.length, "example")}`,
    { iconPath: rows.length > 0 ? iconPath : new ThemeIcon("dash") },
    children,
  );
}

function icon(name: string, colour: string): ThemeIcon {
  return new ThemeIcon(name, new ThemeColor(colour));
}

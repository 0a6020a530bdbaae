/** The list beside the diff: the verdict, each candidate, and the examples that the open one fixes and breaks. */

import {
  type Command,
  Disposable,
  Range,
  ThemeColor,
  ThemeIcon,
  TreeItem,
  TreeItemCollapsibleState,
  Uri,
  window,
} from "vscode";
import type { Candidate, Row } from "../protocol";
import { candidateName, count, fileName, score } from "../text";
import type { Review, Session } from "./review";

class Node extends TreeItem {
  parent?: Node;

  constructor(
    id: string,
    label: string,
    details: Partial<TreeItem>,
    readonly children: Node[] = [],
  ) {
    super(label, children.length > 0 ? TreeItemCollapsibleState.Expanded : TreeItemCollapsibleState.None);
    Object.assign(this, { id, ...details });
    for (const child of children) child.parent = this;
  }
}

export class CandidateTree implements Disposable {
  private roots: Node[] = [];
  private shown?: Node;
  private readonly view;
  private readonly watch: Disposable;

  constructor(private readonly review: Review) {
    this.watch = review.onChange(() => this.rebuild());
    this.view = window.createTreeView<Node>("gepa.candidates", {
      treeDataProvider: {
        onDidChangeTreeData: review.onChange,
        getTreeItem: (node) => node,
        getParent: (node) => node.parent,
        getChildren: (node) => node?.children ?? this.roots,
      },
    });
  }

  async reveal(focus: boolean): Promise<void> {
    if (this.shown) await this.view.reveal(this.shown, { focus, expand: true });
  }

  dispose(): void {
    Disposable.from(this.watch, this.view).dispose();
  }

  private rebuild(): void {
    const { session, edited } = this.review;
    const before = this.shown?.id;
    this.roots = session?.offer.candidates.map((candidate) => candidateNode(session, candidate, edited)) ?? [];
    this.shown = session && this.roots[session.offer.candidates.indexOf(session.shown)];
    this.view.message = session?.offer.verdict;
    this.view.description = session && fileName(session.prompt);
    // A later change can overtake the reveal; that one reveals its own candidate.
    if (this.shown?.id !== before) this.reveal(false).catch(() => undefined);
  }
}

function candidateNode({ prompt, offer, shown }: Session, candidate: Candidate, edited: boolean): Node {
  const open = candidate === shown;
  const id = `${offer.run}/${candidate.candidate}${open ? "/open" : ""}`;
  const unscored = open && edited;
  const length = `${candidate.lengthChange > 0 ? "+" : ""}${count(candidate.lengthChange, "character")}`;
  const merged = candidate.parents.length > 1 ? [`merges ${candidate.parents.join(" and ")}`] : [];
  const facts = [score(candidate.score), ...(candidate.better ? [] : ["no better"]), length, ...merged];
  const command: Command = {
    title: "Review",
    command: "gepa.review",
    arguments: [prompt.toString(), { run: offer.run, candidate: candidate.candidate }],
  };
  const warnings = candidate.warnings.map(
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
    { description: unscored ? "edited, unscored" : facts.join(", "), tooltip: candidate.title, command },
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
  return new Node(id, `${verb} ${count(rows.length, "example")}`, { iconPath }, children);
}

function icon(name: string, colour: string): ThemeIcon {
  return new ThemeIcon(name, new ThemeColor(colour));
}

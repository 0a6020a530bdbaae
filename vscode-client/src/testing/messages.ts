/** A row's result, as the Testing view shows it. */

import { Location, MarkdownString, type TestItem, TestMessage, type TestRun } from "vscode";
import type { Result } from "../protocol";
import { score } from "../text";

export function record(run: TestRun, item: TestItem, result: Result): void {
  const location = item.uri && item.range && new Location(item.uri, item.range);
  const heading = result.status === "error" ? "Not scored" : `Score ${score(result.score)}`;
  const parts = sections(result).map(([name, text]) => `${name}: ${text}`);
  run.appendOutput(`${[heading, ...parts].join("\n").replaceAll("\n", "\r\n")}\r\n\r\n`, undefined, item);
  if (result.status === "passed") {
    run.passed(item);
    return;
  }
  const sideBySide = Object.assign(new TestMessage(table(heading, result)), { location });
  const diff = result.expected === null ? [] : [TestMessage.diff("As a diff", result.expected, result.output)];
  // A click on the row opens its last message.
  const messages = [...diff, sideBySide];
  if (result.status === "error") run.errored(item, messages);
  else run.failed(item, messages);
}

function sections({ input, output, expected, feedback, status }: Result): [name: string, text: string][] {
  const reference: [string, string][] = expected === null ? [] : [["Reference", expected]];
  return [["Input", input], ["Output", output], ...reference, [status === "error" ? "Error" : "Feedback", feedback]];
}

function table(heading: string, result: Result): MarkdownString {
  const columns = sections(result);
  const names = columns.map(([name]) => `<th align="left">${name}&emsp;</th>`).join("");
  const texts = columns.map(([, text]) => `<td valign="top">${asText(text)}&emsp;</td>`).join("");
  const markdown = new MarkdownString(`**${heading}**\n\n<table><tr>${names}</tr><tr>${texts}</tr></table>`);
  markdown.supportHtml = true;
  return markdown;
}

/** On one line and with no punctuation of its own, nothing in it can be read as HTML or as Markdown. */
function asText(text: string): string {
  return text.replace(/[!-/:-@[-`{-~]/g, (sign) => `&#${sign.charCodeAt(0)};`).replace(/\r?\n/g, "<br>");
}

"""Evaluations as JUnit XML: a suite for each prompt, and a case for each gate and each row."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gepa_lsp.cli.exits import Exit
from gepa_lsp.cli.results import Evaluated
from gepa_lsp.cli.terminal import place
from gepa_lsp.meaning.gates import Mark
from gepa_lsp.text.plain import as_text, excerpt, printable

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
# What XML forbids and `printable` lets through.
_NONCHARACTERS = re.compile("[\ufffe\uffff]")


def junit_xml(results: Sequence[Evaluated]) -> str:
    root = Element("testsuites", name="gepa-lsp")
    root.extend([_suite(result) for result in results])
    _count(root)
    indent(root)
    text = _NONCHARACTERS.sub("\ufffd", printable(tostring(root, encoding="unicode")))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'


def _suite(result: Evaluated) -> Element:
    suite = Element("testsuite", name=result.name)
    if result.rows:
        SubElement(SubElement(suite, "properties"), "property", name="score", value=str(result.score))
    for gate in result.gates:
        _case(suite, gate.name, gate.status, gate.message, gate.message)
    # Few prompts pass every row, and a report must not turn red where the gates are green.
    tolerated = bool(result.gates) and result.code == Exit.DONE
    for row in result.rows:
        outcome = row.result.outcome
        summary = outcome.error or f"Scored {outcome.score:.2f}. {outcome.feedback}"
        details = f"{summary}\nInput: {as_text(dict(row.example.inputs))}\nOutput: {outcome.output}"
        _case(
            suite,
            place(row.example),
            "skipped" if tolerated and row.status == "failed" else row.status,
            summary,
            details,
        )
    _count(suite)
    return suite


def _case(suite: Element, name: str, status: Mark, summary: str, details: str) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    if status != "passed":
        SubElement(case, _TAGS[status], message=excerpt(summary, 300)).text = details


def _count(element: Element) -> None:
    for attribute, tag in _COUNTS.items():
        element.set(attribute, str(sum(1 for _ in element.iter(tag))))

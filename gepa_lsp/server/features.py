"""Answers to requests: the editor layer's plain data, as LSP types."""

from pathlib import Path
from typing import Any

from lsprotocol import types as lsp

from gepa_lsp.editor import actions, language
from gepa_lsp.editor.hover import prompt_hover, row_hover
from gepa_lsp.editor.items import Action, Command
from gepa_lsp.editor.markup import inert
from gepa_lsp.editor.offers import Misfit, Offer, offers
from gepa_lsp.editor.unnamed import likely_prompts
from gepa_lsp.editor.view import View
from gepa_lsp.meaning.choice import to_show
from gepa_lsp.meaning.rows import tokens
from gepa_lsp.project.layers import is_config
from gepa_lsp.project.snapshot import Example
from gepa_lsp.server.analysis import Snapshot
from gepa_lsp.server.client import Abilities
from gepa_lsp.server.discovery import may_hold_prompts
from gepa_lsp.text.address import file_of
from gepa_lsp.text.plain import as_text, excerpt, printable

_KINDS = {
    "column": lsp.CompletionItemKind.Variable,
    "key": lsp.CompletionItemKind.Property,
    "value": lsp.CompletionItemKind.EnumMember,
}


class Features:
    """For the file at `path`. Its methods block, so they run on a thread."""

    def __init__(self, snapshot: Snapshot, abilities: Abilities, path: Path) -> None:
        self._documents, self._abilities, self._path = snapshot.documents, abilities, file_of(path)
        self._problems, self._within = snapshot.problems, snapshot.within(self._path)
        self._own = next((view for view in self._within if view.project.path == path), None)
        # The prompts of a program see the same rows and problems, so one of them speaks for all.
        readers = [*reversed(snapshot.reading(self._path)), *filter(None, [self._own])]
        self._views = list({view.project.lead: view for view in readers}.values())

    @property
    def _text(self) -> str:
        return self._documents.lines(self._path).text

    def code_actions(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        problems = [*self._problems, *(problem for view in self._views for problem in view.project.problems)]
        lines = range(params.range.start.line + 1, params.range.end.line + 2)
        here = actions.fixes(problems, self._path, lines)
        for view, example in self._examples(lines.start):
            here += actions.row_actions(view, example, self._text)
        if own := self._at(params.range.start):
            found = actions.prompt_actions(own, here, self._abilities.diff_view)
        else:
            found = [*here, *(actions.invitation(it) for it in self._unnamed(params.range.start))]
        only = params.context.only
        return [
            self._action(action)
            for action in found
            if not only or any(f"{action.kind}.".startswith(f"{getattr(kind, 'value', kind)}.") for kind in only)
        ]

    def code_lenses(self, _: lsp.CodeLensParams) -> list[lsp.CodeLens]:
        return [
            lsp.CodeLens(lsp.Range(top, top), self._command(command))
            for view in self._within
            for top in [lsp.Position(view.project.prompt.line - 1, 0)]
            for command in actions.lenses(view, self._abilities.diff_view)
        ]

    def prompts(self, params: Any) -> list[str]:
        """Those that a command in this place may be for: the one at the position, else all that use the file."""
        given = getattr(params, "position", None)
        position = lsp.Position(given.line, given.character) if given else None
        own = position and self._at(position)
        at_hand = [own.project.path] if own else [*self._unnamed(position)] if position else []
        found = at_hand or [view.project.path for view in self._within or self._views]
        if not found and may_hold_prompts(self._path):
            found = [*likely_prompts(self._path, self._text)]
        return [*map(self._documents.uri, found)]

    def hover(self, params: lsp.HoverParams) -> lsp.Hover | None:
        if is_config(self._path):
            text = language.config_hover(self._text, self._documents.offset(self._path, params.position))
        else:
            rows = (row_hover(view, example) for view, example in self._examples(params.position.line + 1))
            own = self._at(params.position)
            text = "\n\n---\n\n".join(filter(None, rows)) or (prompt_hover(own) if own else None)
        kind = lsp.MarkupKind.Markdown if self._abilities.markdown else lsp.MarkupKind.PlainText
        return lsp.Hover(lsp.MarkupContent(kind, text)) if text else None

    def completion(self, params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
        offset = self._documents.offset(self._path, params.position)
        if is_config(self._path):
            found = language.config_completions(self._text, offset)
        else:
            found = language.column_completions(self._own, self._text, offset) if self._own else []
        return [
            lsp.CompletionItem(
                label=inert(item.label),
                kind=_KINDS[item.kind],
                detail=inert(item.detail) or None,
                text_edit=self._documents.text_edit(self._path, item.edit),
            )
            for item in found
        ]

    def definition(self, params: lsp.DefinitionParams) -> list[lsp.Location]:
        if not is_config(self._path):
            return []
        offset = self._documents.offset(self._path, params.position)
        places = (place for view in self._views for place in language.definitions(view, self._text, offset))
        return [
            self._documents.location(place)
            for place in dict.fromkeys(places)
            if self._documents.files.stamp(place.file) is not None
        ]

    def candidates(self, _: object) -> dict[str, Any] | None:
        if self._own is None or (record := self._own.search) is None or (verdict := self._own.verdict) is None:
            return None
        found = list(offers(self._own))
        return {
            "run": record.run.id,
            "verdict": printable(verdict.text),
            "candidates": [self._offer(offer) for offer in found if isinstance(offer, Offer)],
            "withheld": next((inert(misfit.message) for misfit in found if isinstance(misfit, Misfit)), None),
        }

    def report(self, _: object) -> dict[str, str] | None:
        from gepa_lsp.report.page import render

        if self._own is None or (record := to_show(self._own.searches)) is None:
            return None
        html = render(record, self._own.project)
        return {"run": record.run.id, "root": self._documents.uri(record.run.root), "html": html}

    def _at(self, position: lsp.Position) -> View | None:
        """A string's lines count from their start, where its name and its lenses are."""
        for view in self._within if not self._own else ():
            prompt, lines = view.project.prompt, self._documents.lines(self._path)
            if prompt.extent.end and prompt.line <= position.line + 1 <= lines.number(prompt.extent.end):
                return view
        return self._own

    def _unnamed(self, position: lsp.Position) -> list[Path]:
        """The text at this place, if it looks like a prompt."""
        if not may_hold_prompts(self._path):
            return []
        return [*likely_prompts(self._path, self._text, self._documents.lines(self._path).span(position.line + 1))]

    def _examples(self, line: int) -> list[tuple[View, Example]]:
        lines = self._documents.lines(self._path)
        span = lines.span(line)
        found = ((view, view.example_at(self._path, line)) for view in self._views if span.end > span.start)
        return [(view, example) for view, example in found if example]

    def _action(self, action: Action) -> lsp.CodeAction:
        edit = self._documents.workspace_edit(action.edits, self._abilities.versioned_edits) if action.edits else None
        command = self._command(action.command) if action.command else None
        return lsp.CodeAction(title=inert(action.title), kind=action.kind, edit=edit, command=command)

    def _command(self, command: Command) -> lsp.Command:
        arguments: list[object] = [self._documents.uri(command.prompt)]
        if details := command.details:
            arguments.append(
                {key: self._documents.uri(it) if isinstance(it, Path) else it for key, it in details.items()}
            )
        return lsp.Command(title=inert(command.title), command=command.name, arguments=arguments)

    def _offer(self, offer: Offer) -> dict[str, Any]:
        review, uri = offer.review, self._documents.uri

        def rows(numbers: tuple[int, ...]) -> list[dict[str, object]]:
            return [
                {
                    "uri": uri(it.file),
                    "line": it.line,
                    "input": inert(excerpt(" · ".join(map(as_text, it.inputs.values())), 120)),
                }
                for it in offer.examples(numbers)
            ]

        return {
            "candidate": offer.candidate.index,
            "title": inert(offer.title),
            "score": offer.candidate.mean,
            "currentScore": offer.baseline.candidate.mean if offer.baseline.current else None,
            "better": offer.better,
            "parents": offer.candidate.parents,
            "lengthChange": review.length_change,
            "tokens": tokens(offer.candidate.texts),
            "warnings": [inert(warning) for warning in offer.warnings],
            "fixes": rows(review.fixes),
            "breaks": rows(review.breaks),
            "files": [{"uri": uri(path), "text": change.source} for path, change in offer.changes.items()],
        }

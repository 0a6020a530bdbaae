"""Answers to requests: the editor layer's plain data, as LSP types."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp

from gepa_lsp.editor import actions, commands, language
from gepa_lsp.editor.hover import prompt_hover, row_hover
from gepa_lsp.editor.items import Action
from gepa_lsp.editor.markup import inert
from gepa_lsp.editor.unnamed import likely_prompts
from gepa_lsp.editor.view import View
from gepa_lsp.project.layers import is_config
from gepa_lsp.project.snapshot import Example
from gepa_lsp.prompts.rewrite import RewriteError
from gepa_lsp.server.analysis import Snapshot
from gepa_lsp.server.call import Call, Details, command_of
from gepa_lsp.server.client import Abilities
from gepa_lsp.server.discovery import may_hold_prompts
from gepa_lsp.text.address import file_of
from gepa_lsp.text.problems import BadInput

# For a client that cannot ask for an edit later. The other candidates are applied by a command.
_EDITS_SENT = 3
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
            found = actions.prompt_actions(own, here, self._abilities)
        else:
            found = [*here, *(actions.invitation(it) for it in self._unnamed(params.range.start))]
        only = params.context.only
        kinds = tuple(f"{getattr(kind, 'value', kind)}." for kind in only or ()) or ""
        return [*self._actions((action for action in found if f"{action.kind}.".startswith(kinds)), own)]

    def code_lenses(self, _: lsp.CodeLensParams) -> list[lsp.CodeLens]:
        return [
            lsp.CodeLens(lsp.Range(top, top), command_of(command, self._documents))
            for view in self._within
            for top in [lsp.Position(view.project.prompt.line - 1, 0)]
            for command in actions.lenses(view, self._abilities)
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

    def resolve(self, action: lsp.CodeAction) -> lsp.CodeAction:
        """Give a candidate's action its edit, for the buffers as they are now."""
        if self._own and isinstance(action.data, dict):
            call = Call(self._own, self._documents, Details.model_validate(action.data))
            command = lsp.Command(action.title, commands.APPLY, arguments=[action.data["uri"], action.data])
            action.edit = self._candidate_edit(call)
            action.command = None if action.edit else command
        return action

    def _candidate_edit(self, call: Call) -> lsp.WorkspaceEdit | None:
        """None where the command has something to ask or to explain."""
        with suppress(RewriteError, BadInput):
            if not (offer := call.offer()).conflicts or call.details.keep:
                edits = {path: change.edits for path, change in offer.changes.items()}
                return self._documents.workspace_edit(edits, self._abilities.versioned_edits) if edits else None
        return None

    def _actions(self, found: Iterable[Action], view: View | None) -> Iterator[lsp.CodeAction]:
        abilities, spliced = self._abilities, 0
        for action in found:
            edit = self._documents.workspace_edit(action.edits, abilities.versioned_edits) if action.edits else None
            command = command_of(action.command, self._documents) if action.command else None
            data = None
            if action.applies and view and abilities.lazy_edits:
                data = {"uri": self._documents.uri(action.applies.prompt), **(action.applies.details or {})}
            elif action.applies and view:
                if (spliced := spliced + 1) <= _EDITS_SENT or not abilities.applies_edits:
                    details = Details.model_validate(action.applies.details)
                    edit = self._candidate_edit(Call(view, self._documents, details))
                command = None if edit else command_of(action.applies, self._documents)
            yield lsp.CodeAction(title=inert(action.title), kind=action.kind, edit=edit, command=command, data=data)

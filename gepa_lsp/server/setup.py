"""From a bare prompt to a project that can run: `gepa.init` writes what it can guess, and `gepa.setUp` asks."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from gepa_lsp.editor import commands, steps
from gepa_lsp.editor.choices import NO_FILE, column_choices, column_question, dataset_choices, model_choices, models_for
from gepa_lsp.editor.diagnostics import located
from gepa_lsp.editor.items import Choice, FileEdits
from gepa_lsp.models.base import Role
from gepa_lsp.models.catalog import provider_of
from gepa_lsp.models.recommended import RECOMMENDED, SMALL, Recommended
from gepa_lsp.project.columns import Needs
from gepa_lsp.project.config_edits import with_key
from gepa_lsp.project.discovery import named_in
from gepa_lsp.project.files import shown
from gepa_lsp.project.layers import SERVER_KEYS
from gepa_lsp.project.readiness import Kind
from gepa_lsp.project.scaffold import config_to_edit, datasets_near, fits, read_rows, scaffold
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.parse import is_prompt_file
from gepa_lsp.server.analysis import folder_of
from gepa_lsp.server.call import Call, Desk
from gepa_lsp.server.documents import path_of
from gepa_lsp.text.address import file_of
from gepa_lsp.text.diff import hunk_edits
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.plain import counted, joined
from gepa_lsp.text.problems import BadInput

_VERBS = {commands.OPTIMIZE: "Optimize", commands.EVALUATE: "Evaluate"}
# Offered at the end only if the set-up has interrupted them.
_ON_REQUEST = {
    commands.SHORTEN: ("Shorten prompt", ""),
    commands.RESUME: ("Resume the run", "Keeps its paid calls, and the models and rows that it began with"),
    commands.DRAFT: ("Draft examples", "A model proposes rows, for you to review"),
}
_Dataset = Path | Literal["new"] | None
_Settings = Mapping[tuple[str, ...], str | None]


class _Dismissed(Exception):
    """The user has closed a question. What they answered before it stays."""


class Setup:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._client = desk, desk.client

    async def init(self, call: Call) -> None:
        if not (files := await self._scaffold(call)):
            raise call.refusal("This prompt already has its config and its dataset.")
        has_rows = any((await self._desk.again(call)).view.project.splits.values())
        advice = "Check it; then" if has_rows else "Fill in a few rows, or use Draft examples; then"
        self._client.tell(f"{_created(files, call)} {advice} Evaluate prompt.")
        await self._client.show(call.documents.uri(next(iter(files))))

    async def adopt(self, command: str, call: Call) -> bool:
        """Create what a string or a text lacks. Whether to go on, since the user has not yet seen its config."""
        address = call.view.project.path
        if command not in _VERBS or self._is_named(call) or not (made := await self._scaffold(call)):
            return True
        project = (await self._desk.again(call)).view.project
        problems = project.blockers("optimize" if command == commands.OPTIMIZE else "evaluate")
        if problems and self._client.abilities.guided:
            # The refusal has the buttons, and their last step asks before anything runs.
            return True
        question = f"{_created(made, call)} {_VERBS[command]} {address.name} with {_models(project)}?"
        if not problems and await self._client.ask(question, _VERBS[command], "Open the config"):
            return True
        advice = located(problems, address.parent) if problems else f"Check it, then choose {_VERBS[command]} prompt."
        self._client.tell(f"{_created(made, call)} {advice}")
        await self._client.show(call.documents.uri(next(iter(made))))
        return False

    async def guide(self, call: Call) -> str | None:
        """Take the step that the call names, and every other that is missing. Returns the command to go on with."""
        first, then = call.details.step, call.details.then
        kind: Kind = "draft" if then == commands.DRAFT else "evaluate"
        todo = {"config": self._config, "data": self._data, "columns": self._columns, "model": self._model}
        taken: set[str] = set()
        step: steps.Step | None = first if first != "key" else None
        step = step or ("config" if not self._is_named(call) else steps.next_step(call.view.project, kind))
        try:
            # Someone who has just asked for an empty dataset is not asked for another.
            while step and step not in taken and not (step == "data" and "config" in taken):
                await todo[step](call)
                taken.add(step)
                call = await self._desk.again(call)
                step = steps.next_step(call.view.project, kind)
            await self._keys(call, again=first == "key")
            return then if first == "key" and not taken else await self._last_question(call, then)
        except _Dismissed:
            return None

    async def _config(self, call: Call) -> None:
        project = call.view.project
        if project.config_files and self._is_named(call):
            return
        dataset: _Dataset = None if project.prompt.rows else await self._dataset(call, is_new=True) or "new"
        models = None if project.model("task").model else await self._which_models(project)
        await self._scaffold(await self._desk.again(call), dataset=dataset, models=models)

    async def _data(self, call: Call) -> None:
        project = call.view.project
        if path := await self._dataset(call, is_new=False):
            key = (empty.split if (empty := steps.empty_dataset(project)) else None) or "path"
            await self._set(call, {("data", key): shown(path, config_to_edit(project).parent)})

    async def _dataset(self, call: Call, *, is_new: bool) -> Path | None:
        """None for a file that does not exist yet."""
        project, files = call.view.project, call.documents.files
        tables = await asyncio.to_thread(datasets_near, project, files)
        if is_new and len(tables) == 1 and fits(project, *next(iter(tables.items()))):
            return next(iter(tables))
        question = f"Which file has examples for {project.path.name}?"
        answer = await self._pick(question, [*dataset_choices(project, tables, is_new=is_new)])
        return None if answer == NO_FILE else path_of(answer)

    async def _columns(self, call: Call) -> None:
        project, answers = call.view.project, dict[str, str]()
        for dataset in project.datasets:
            rows = await asyncio.to_thread(read_rows, project, dataset.path, call.documents.files)
            for name in steps.unmapped(project, dataset):
                if rows and name not in answers:
                    question = column_question(project, name, dataset.path.name)
                    answers[name] = await self._pick(question, column_choices(project, rows, name, [*answers.values()]))
        reference = answers.pop(Needs(project).expected, None)
        # A prompt's own `columns` stand in place of all the shared ones.
        columns = {**project.settings.data.columns, **answers} if answers else {}
        settings: dict[tuple[str, ...], str] = {("data", "columns", name): it for name, it in columns.items()}
        await self._set(call, settings | ({("data", "expected"): reference} if reference else {}))

    async def _model(self, call: Call) -> None:
        project = call.view.project
        models, settings = await self._which_models(project), dict[tuple[str, ...], str | None]()
        # Taking a key out of the prompt's own config would leave the shared one in force.
        is_shared = any(path != config_to_edit(project) for path in project.config_files)
        chosen: dict[Role, str] = {"task": models.task, "reflection": models.reflection}
        for role, model in chosen.items():
            settings[role, "model"] = model
            table = getattr(project.settings, role)
            if provider_of(model) != provider_of(project.model(role).model or model):
                # They belong to the other provider.
                settings |= {(role, key): "" if is_shared else None for key in SERVER_KEYS if getattr(table, key)}
        if (models in SMALL) != (project.settings.reflection.style == "rules"):
            settings["reflection", "style"] = "rules" if models in SMALL else "rewrite" if is_shared else None
        await self._set(call, settings)

    async def _which_models(self, project: Project) -> Recommended:
        question = f"Which model will {project.path.name} run on?"
        return models_for((await self._pick(question, model_choices(self._client.keys.variables(project)))).strip())

    async def _keys(self, call: Call, *, again: bool) -> None:
        """Ask for those that are surely missing or, `again`, for all."""
        project, asked = call.view.project, set[str]()
        for choice in project.models().values():
            names, present = steps.key_variables(choice), self._client.keys.variables(project)
            is_sure = bool(choice.api_key_env) or provider_of(choice.model) in RECOMMENDED
            if names and asked.isdisjoint(names) and (again or (is_sure and present.isdisjoint(names))):
                asked.update(names)
                if not (key := await self._client.ask_key(names[0], choice.api_base or choice.model)):
                    raise _Dismissed
                self._client.keys.enter(project, names[0], key)
        if again and not asked:
            raise call.refusal("None of this prompt's models takes a key. An `api_base` needs `api_key_env` for one.")

    async def _last_question(self, call: Call, then: str | None) -> str | None:
        project, is_picked = call.view.project, call.details.rows is not None
        rows = "the rows that you picked" if is_picked else counted(len(project.splits["val"]), "row")
        offered = {
            commands.EVALUATE: ("Evaluate prompt", f"Score it on {rows}"),
            commands.OPTIMIZE: ("Optimize prompt", "Search for a better prompt, within the config's budget"),
            **{name: it for name, it in _ON_REQUEST.items() if name == then},
        }
        if is_empty := not any(project.splits.values()):
            offered = {commands.DRAFT: _ON_REQUEST[commands.DRAFT]}
        choices = [Choice(name, *offered[name]) for name in sorted(offered, key=lambda name: name != then)]
        file = project.datasets[0].path if is_empty and project.datasets else config_to_edit(project)
        choices.append(Choice("open", f"Open {file.name}"))
        answer = await self._pick(f"{project.path.name} is set up with {_models(project)}. What next?", choices)
        if answer in offered:
            return answer
        await self._client.show(call.documents.uri(file))
        return None

    async def _pick(self, question: str, choices: list[Choice]) -> str:
        if not (answer := await self._client.pick(question, choices)):
            raise _Dismissed
        return answer

    async def _set(self, call: Call, settings: _Settings) -> None:
        """In the buffer if the config is open, since that is what runs, and otherwise on the disk."""
        call = await self._desk.again(call)
        path = config_to_edit(call.view.project)

        def changed(text: str) -> str:
            for key, value in settings.items():
                text = with_key(path, text, key, value)
            return text

        def edits(call: Call) -> FileEdits:
            return {path: hunk_edits(text := call.documents.lines(path).text, changed(text))}

        if path not in call.documents.buffers:
            saved = decode(call.documents.files.read(path) or b"")
            path.write_bytes(saved.encode(changed(saved.text)))
        elif not await self._desk.edit("Set up the prompt", call, edits):
            raise call.refusal(f"The editor did not accept the edit to {path.name}.")
        self._desk.workspace.refresh()

    def _is_named(self, call: Call) -> bool:
        address, folders = call.view.project.path, self._desk.workspace.folders
        return is_prompt_file(address) or address in named_in(
            file_of(address), call.documents.files, folder_of(address, folders)
        )

    async def _scaffold(
        self, call: Call, dataset: _Dataset = None, models: Recommended | None = None
    ) -> dict[Path, str]:
        """The files that it has created. Raises BadInput."""
        prompt = call.view.project.prompt
        if not is_prompt_file(prompt.address) and (errors := [it for it in prompt.problems if it.severity == "error"]):
            raise BadInput(errors)
        workspace, keys = folder_of(prompt.path, self._desk.workspace.folders), self._client.keys.stored
        files = await asyncio.to_thread(scaffold, prompt, call.documents.files, workspace, dataset, models, keys)
        self._desk.create(files)
        return files


def _models(project: Project) -> str:
    return joined([*dict.fromkeys(it.model for it in project.models().values() if it.model)])


def _created(files: Mapping[Path, str], call: Call) -> str:
    return f"Created {' and '.join(shown(path, call.view.project.path.parent) for path in files)}."

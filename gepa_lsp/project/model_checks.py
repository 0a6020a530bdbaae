"""What a provider is known to refuse, and models that are going away. Found without a call."""

import heapq
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import chain
from pathlib import Path

from gepa_lsp.engine.task import Split
from gepa_lsp.models.base import LOCAL_PREFIX, Role
from gepa_lsp.models.catalog import replacement as successor_of
from gepa_lsp.models.providers import OLLAMA_CONTEXT, tokens_in
from gepa_lsp.project.layers import replacement, toml_string
from gepa_lsp.project.reader import Reader
from gepa_lsp.project.readiness import REFUSED_BY_ROLE
from gepa_lsp.project.roles import ModelChoice
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.prompts.model import Prompt, RenderedMessage
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.problems import BadInput, Problem, Severity
from gepa_lsp.text.spans import Span

# Only so many of the largest rows are rendered, so that a keystroke stays quick.
_LARGEST = 20


def model_problems(project: Project, reader: Reader) -> Iterator[Problem]:
    for (role, _), choice in project.models().items():
        if choice.model:
            yield from _retirement(project, role, choice)
            yield from _settings(project, role, choice)
    for name, prompt in project.prompts.items() if not project.command else ():
        # Until its schema is supplied, it only seems to be in JSON mode.
        if not prompt.settings.unresolved_schema and (refusal := refused(project, name, prompt)):
            choice = project.model("task", name)
            yield Problem(prompt.path, prompt.line, refusal, _severity(choice), code=REFUSED_BY_ROLE["task"])
    if not project.settings.program and not any(problem.severity == "error" for problem in project.problems):
        yield from _long_rows(project, reader)


def refused(project: Project, name: str, prompt: Prompt) -> str | None:
    """Why the task model would refuse what this version of the prompt called `name` sends, going by the first row."""
    choice, first = project.model("task", name), next(chain(*project.splits.values()), None)
    # Without a row it may lack the user message that a row would give it.
    values = {"input": "input", **{it: it for it in prompt.variables}, **(first.row if first else {})}
    with suppress(BadInput):
        if choice.model and (messages := prompt.render(values)) and (why := choice.traits.refused_messages(messages)):
            return f"{choice.model} {why}"
    return None


def _severity(choice: ModelChoice) -> Severity:
    return "error" if choice.traits.is_surely_the_providers else "warning"


def _retirement(project: Project, role: Role, choice: ModelChoice) -> Iterator[Problem]:
    traits, today = choice.traits, date.today()
    listed = traits.listed
    if not (listed and listed.retires and listed.retiring(today)) or traits.provider not in (
        listed.provider,
        "openrouter",
    ):
        return
    gone = listed.retired(today)
    successor = None if choice.spec.base_model else successor_of(choice.model, today)
    message = (
        f"{choice.model} {'was' if gone else 'will be'} retired on {listed.retires}, "
        f"{'so calls to it are likely to fail' if gone else 'and a prompt tuned for it may not suit the next model'}. "
        + (f"Its successor is {successor}." if successor else "Choose a newer model.")
    )
    if source := next((it.source for it in project.prompts.values() if it.path == choice.file), None):
        line, name = Lines(source).span(choice.line), choice.model.rpartition("/")[2]
        start = source.find(name, line.start, line.end)
        span = Span(start, start + len(name)) if start >= 0 else None
        fixes = (replacement(span, successor.rpartition("/")[2]),) if span and successor else ()
        yield Problem(choice.file, choice.line, message, "warning", span, fixes, "retired")
    elif getattr(project.settings, role).model:
        instead = [toml_string(successor)] if successor else []
        yield project.layers.problem((role, "model"), message, "warning", code="retired", instead=instead)


def _settings(project: Project, role: Role, choice: ModelChoice) -> Iterator[Problem]:
    if "tools" in choice.params and choice.model.startswith(LOCAL_PREFIX):
        message = f"{choice.model} cannot be sent tools. Serve it with llama.cpp or Ollama, or name a hosted model."
        yield Problem(choice.file, choice.line, message, code=REFUSED_BY_ROLE[role])
    for name, why in choice.traits.refused_settings():
        problem = Problem(*_place(project, role, choice, name), f"{choice.model} {why}", _severity(choice))
        yield replace(problem, code=REFUSED_BY_ROLE[role])
    if (
        choice.spec.base_model
        and choice.traits.listed is None
        and "base_model" in getattr(project.settings, role).params
    ):
        message = "This `base_model` is not in LiteLLM's list of models, so it tells nothing. Check its spelling."
        yield Problem(*project.locate(role, "params"), message, "warning")
    for name, how in choice.traits.altered_settings():
        yield Problem(*_place(project, role, choice, name), f"{choice.model} {how}", "warning")


def _place(project: Project, role: Role, choice: ModelChoice, name: str) -> tuple[Path, int]:
    """Where a setting was made: in the role's table, else in the front matter, under any spelling."""
    table = getattr(project.settings, role)
    if name in table.model_fields_set or name in table.params:
        return project.locate(role, name if name in table.model_fields_set else "params")
    if name == "response_format" and project.settings.prompt.output_schema:
        return project.locate("prompt", "output_schema")
    spelling = {"response_format": r"\w*(schema|format)|outputs", "max_tokens": r"max\w*tokens"}.get(name, name)
    for prompt_name, prompt in project.prompts.items() if role == "task" else ():
        found = re.search(rf"(?i)\b({spelling.replace('_', '_?')})\w*[\"']? *:", prompt.source)
        if found and prompt.address == prompt.path and project.model(role, prompt_name) == choice:
            return prompt.path, Lines(prompt.source).number(found.start())
    return choice.file, choice.line


def _long_rows(project: Project, reader: Reader) -> Iterator[Problem]:
    choice = project.model("task")
    context, remedy = choice.traits.context, "Shorten it, or choose a model with a longer context."
    if choice.traits.provider == "ollama":
        remedy = "Raise that with `params = { num_ctx = ... }` in [task]."
    if not (limit := context or (OLLAMA_CONTEXT if choice.traits.provider == "ollama" else None)):
        return
    prompt, splits = next(iter(project.prompts.values())), project.splits
    largest = reader.remember(("largest", project.lead), tuple(splits.values()), lambda: _largest(splits))
    # A template may repeat a value, so a row is rendered well before it reaches the limit.
    for size, example in largest:
        if (
            2 * (size + tokens_in(prompt.own_source)) > limit
            and (size := tokens_in(_request(project, example))) > limit
        ):
            reads = f"{choice.model} reads {limit:,}" if context else f"Ollama may read only {limit:,} by default"
            message = f"The request for {example.where} has about {size:,.0f} tokens, and {reads}. {remedy}"
            yield Problem(example.file, example.line, message, "warning", code="too-long")


def _largest(splits: Mapping[Split, Sequence[Example]]) -> list[tuple[float, Example]]:
    sized = ((tokens_in(example.inputs), example) for example in chain(*splits.values()))
    return heapq.nlargest(_LARGEST, sized, key=lambda it: it[0])


def _request(project: Project, example: Example) -> list[RenderedMessage]:
    try:
        return project.messages(example)
    except BadInput:
        return []

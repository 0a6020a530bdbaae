"""Config keys that are each valid, but do not fit one another, the prompts or the data."""

import re
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import replace

from gepa_lsp.engine.guards import holds
from gepa_lsp.engine.options import OptionError, check_template
from gepa_lsp.models.recommended import USUAL
from gepa_lsp.project.layers import toml_string
from gepa_lsp.project.names import listed, nearest, quoted
from gepa_lsp.project.readiness import NO_TASK_MODEL, SEARCH_OPTION, small_budget
from gepa_lsp.project.snapshot import Project
from gepa_lsp.text.problems import Problem

_MOST_ITEMS = 100


def cross_checks(project: Project, broken: Set[str | int]) -> Iterator[Problem]:
    """`broken` tables have errors already."""
    yield from _scorers(project)
    if not broken:
        yield from _essentials(project)
    if project.config is None:
        return
    if "program" not in broken and not any(
        problem.stops_a_run for it in project.prompts.values() for problem in it.problems
    ):
        yield from _components(project)
    yield from _search(project)
    if "optimize" not in broken:
        # The default cap is no mistake of the user's, who may only want to evaluate.
        chosen = "max_metric_calls" in project.settings.optimize.model_fields_set
        yield from (it if chosen else replace(it, severity="warning") for it in small_budget(project))


def _essentials(project: Project) -> Iterator[Problem]:
    if not project.datasets:
        if project.config is None:
            message = (
                "No config applies to this prompt. To score it, create one with your editor's quick fix, "
                f"or with: gepa-lsp init {project.path.name}"
            )
            yield Problem(*project.top, message, "info", code="no-config", blocks_run=True)
            return
        message = (
            'There is no dataset. Add `val = "val.jsonl"`, or `path = "all.csv"` for one file to split, to [data].'
        )
        yield replace(project.layers.problem(("data",), message, "warning", code="no-data"), blocks_run=True)
    for name, prompt in project.prompts.items() if not project.command else ():
        if not project.model("task", name).model and not any(it.severity == "error" for it in prompt.problems):
            message = (
                f"No model is named for {quoted(prompt.address.name)}. "
                f'Add `model = "{USUAL.task}"` or another to [task] in the config, or name one in the prompt.'
            )
            yield replace(project.layers.problem(("task",), message, "warning", code=NO_TASK_MODEL), blocks_run=True)


def _scorers(project: Project) -> Iterator[Problem]:
    scorers, layers = project.settings.scorer, project.layers
    names = Counter(scorer.name for scorer in scorers)
    for index, scorer in enumerate(scorers[:_MOST_ITEMS]):
        if scorer.name and names[scorer.name] > 1:
            yield layers.problem(("scorer", index, "name"), f"Two scorers are named {quoted(scorer.name)}. Rename one.")
        yield from (layers.problem(("scorer", index, key), message) for key, message in scorer.faults())
    toolless = not project.settings.program and not any("tools" in it.params for it in project.models().values())
    for index, scorer in enumerate(scorers if toolless and not project.prompt.settings.tool_names else ()):
        if scorer.type == "tool_call":
            message = "The prompt has no tools to call. Name a JSON file with them as `tools` in [prompt]."
            yield layers.problem(("scorer", index, "type"), message)
    if scorers and not any(scorer.weight for scorer in scorers):
        yield layers.problem(("scorer", 0, "weight"), "Every `weight` is 0, so there is no score. Raise one.")


def _components(project: Project) -> Iterator[Problem]:
    optimize, layers, seed = project.settings.optimize, project.layers, project.seed
    prefixed = project.prefixed
    known = [f"{name}/{it}" if prefixed else it for name, prompt in project.prompts.items() for it in prompt.texts]
    absent = [(index, name) for index, name in enumerate((optimize.components or [])[:_MOST_ITEMS]) if name not in seed]
    for index, name in absent:
        meant = nearest(name, known)
        message = f"There is no component {quoted(name)}. Choose from {listed(known)}."
        message += " A tool or a field is one only once it has a `description`." * bool(
            re.search("(tool|schema)/", name)
        )
        instead = map(toml_string, [meant] if meant else known[:3])
        yield layers.problem(("optimize", "components", index), message, code=SEARCH_OPTION, instead=instead)
    for index, phrase in enumerate([] if absent else optimize.keep[:_MOST_ITEMS]):
        if not any(holds(text, phrase) for text in seed.values()):
            message = (
                f"The phrase {quoted(phrase)} is not in the text that gets rewritten in {quoted(project.path.name)}, "
                "so it cannot be kept. Copy it from the prompt, letter for letter."
            )
            yield layers.problem(("optimize", "keep", index), message, code=SEARCH_OPTION)
    for name, text in seed.items():
        if optimize.max_length and len(text) > optimize.max_length:
            message = f"{quoted(name)} has {len(text):,} characters already, so only a shorter rewrite can be accepted."
            yield layers.problem(("optimize", "max_length"), message, "info")


def _search(project: Project) -> Iterator[Problem]:
    options, layers = project.options(), project.layers
    try:
        check_template(options)
    except OptionError as error:
        yield layers.problem(("optimize", error.option), error.message, code=SEARCH_OPTION)
    if options.examples and project.settings.program and not project.command:
        message = "A row's reference is not the reply to any one prompt of a program, so no examples are quoted."
        yield layers.problem(("optimize", "examples"), message, "warning")
    # Only running a Python scorer tells whether it names its scores.
    if options.frontier_type != "instance" and len(project.scorers) == 1 and project.scorers[0].type != "python":
        message = (
            f"The `{options.frontier_type}` frontier needs named scores, and one `{project.scorers[0].type}` scorer "
            "gives none. Use several [[scorer]] tables, a Python scorer that returns `objectives`, or `instance`."
        )
        yield layers.problem(("optimize", "frontier_type"), message, code=SEARCH_OPTION, instead=['"instance"'])

"""From merged TOML values to a `Config`, with a located problem for each key that had to be left out."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from gepa_lsp.project.config import Config
from gepa_lsp.project.layers import Layers, replacement, toml_string
from gepa_lsp.project.names import listed, nearest, quoted
from gepa_lsp.project.schema import keys, scorer_types
from gepa_lsp.project.toml_spans import Key
from gepa_lsp.text.problems import Problem

_MOST_PROBLEMS = 30


@dataclass(frozen=True, slots=True)
class Validated:
    """`broken` names the tables with errors, about which further complaints would only be echoes."""

    config: Config | None
    problems: tuple[Problem, ...] = ()
    broken: frozenset[str | int] = frozenset()


def validate(layers: Layers) -> Validated:
    if unreadable := tuple(layer.error for layer in layers.files if layer.error):
        return Validated(None, unreadable)
    if not layers.files:
        return Validated(None)
    values = layers.merged()
    config, errors = _attempt(values)
    problems = list(_explain(errors, layers))
    broken = frozenset(error["loc"][0] for error in errors)
    while config is None:
        _leave_out(errors, values)
        config, errors = _attempt(values)
    return Validated(config, tuple(problems), broken)


def _attempt(values: dict[str, Any]) -> tuple[Config | None, list[Mapping[str, Any]]]:
    try:
        return Config.model_validate(values), []
    except ValidationError as error:
        return None, [*error.errors(include_url=False)]


def _leave_out(errors: list[Mapping[str, Any]], values: dict[str, Any]) -> None:
    for error in errors:
        table, *rest = error["loc"]
        if rest and isinstance(values.get(table), dict) and rest[0] in values[table]:
            del values[table][rest[0]]
        else:
            values.pop(table, None)


def _explain(errors: list[Mapping[str, Any]], layers: Layers) -> Iterator[Problem]:
    misspelt: set[Key] = set()
    for count, error in enumerate(sorted(errors, key=lambda error: error["type"] == "missing")):
        key: Key = error["loc"]
        scorer_type = None
        if key[0] == "scorer" and len(key) > 2:
            scorer_type, key = str(key[2]), (*key[:2], *key[3:])
        elif error["type"] == "union_tag_invalid":
            key, error = (*key, "type"), {**error, "input": error["input"]["type"]}
        if count == _MOST_PROBLEMS:
            yield layers.problem(key, f"{len(errors) - count:,} more keys have errors. Fix those above first.")
            return
        if error["type"] == "extra_forbidden":
            meant = nearest(str(key[-1]), keys(key[:-1], scorer_type))
            misspelt.add((*key[:-1], meant or ""))
            yield _unknown(key, meant, scorer_type, layers)
        elif key not in misspelt:
            yield _invalid(key, error, scorer_type, layers)


def _unknown(key: Key, meant: str | None, scorer_type: str | None, layers: Layers) -> Problem:
    name, table = str(key[-1]), key[:-1]
    types = [kind for kind, own in scorer_types().items() if name in own]
    homes = [f"[{other}]" for other in keys() if name in keys((other,))]
    if name.lower() in ("api_key", "key", "token"):
        meant, advice = None, "Put the key in the environment or in `.env`, and name its variable in `api_key_env`."
    elif scorer_type and types:
        meant, advice = None, f"It belongs to a scorer of type {listed(types)}, and this one is `{scorer_type}`."
    elif homes:
        meant, advice = None, f"Move it under {' or '.join(homes)}."
    elif meant:
        advice = f"Did you mean `{meant}`?"
    else:
        advice = f"Choose from {listed(keys(table, scorer_type))}."
    where = f"key {quoted(name)} in [{table[0]}]" if table else f"key or table {quoted(name)}"
    problem = layers.problem(key, f"Unknown {where}. {advice}")
    layer, entry = layers.find(key)
    if not entry or layer.find(key)[0] < len(key):
        return problem
    return replace(problem, span=entry.key, fixes=(replacement(entry.key, meant),) if meant else ())


def _invalid(key: Key, error: Mapping[str, Any], scorer_type: str | None, layers: Layers) -> Problem:
    """No message repeats a value that is not one of a few choices: it could be a key, pasted in the wrong place."""
    table, *names = [part for part in key if isinstance(part, str)]
    name = f"`{names[0]}` in [{table}]" if names else f"`{table}`"
    info = keys((table,), scorer_type)[names[0]] if names else keys()[table]
    value = error["input"]
    if error["type"] == "missing":
        return layers.problem(key, f"[{table}] needs `{names[0]}`. {info.description}")
    if info.choices:
        meant = nearest(value, info.choices) if isinstance(value, str) else None
        given = f", not {quoted(value[:30])}" if isinstance(value, str) else ""
        message = f"{name} must be one of {listed(info.choices)}{given}."
        return layers.problem(key, message, instead=map(toml_string, [meant] if meant else info.choices))
    if error["type"] == "value_error":
        return layers.problem(key, f"{name} {error['ctx']['error']}.")
    if error["type"].endswith("_type"):
        return layers.problem(key, f"{name} must be {info.type}.", instead=_retyped(value, error["type"]))
    rule = (
        "not be empty"
        if error["type"] in ("too_short", "string_pattern_mismatch")
        else error["msg"].partition("should ")[2]
    )
    return layers.problem(key, f"{name} must {rule or 'be ' + info.type}.")


def _retyped(value: object, wanted: str) -> list[str]:
    """The same value as the type that is wanted, where there is no doubt about it."""
    text = str(value).strip().lower() if isinstance(value, str | float) else ""
    if wanted == "list_type" and isinstance(value, str):
        return [f"[{toml_string(value)}]"]
    if wanted == "int_type" and (whole := re.fullmatch(r"(0|-?[1-9][0-9]*)(\.0)?", text)):
        return [whole[1]]
    pattern = {"float_type": r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", "bool_type": "true|false"}.get(wanted)
    return [text] if pattern and re.fullmatch(pattern, text) else []

"""How settings are declared: each once, with its type, its default and the description that an editor shows."""

import os
import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PlainValidator


@dataclass(frozen=True, slots=True)
class Function:
    """A function in one of the user's Python files."""

    path: Path
    name: str


class Written(str):
    """A string from a config file. A path in it is relative to `folder`, and its `{name}` stands for `name`."""

    folder: Path
    name: str

    @classmethod
    def of(cls, text: str, folder: Path, name: str) -> Self:
        written = cls(text)
        written.folder, written.name = folder, name
        return written

    def resolve(self, part: str) -> Path:
        if re.search(r"[\0-\x1f]", part):
            raise ValueError("holds a control character, as a backslash before `t` or `n` makes. Use / between folders")
        # A config is shared between systems, so either slash separates folders.
        return Path(os.path.normpath(self.folder / part.replace("\\", "/").replace("{name}", self.name)))


def _path(value: object) -> Path:
    if not isinstance(value, Written) or not value.strip():
        raise ValueError("must be a path in quotes, relative to this file")
    return value.resolve(value)


def _function(value: object) -> Function:
    if not isinstance(value, Written) or not (match := re.fullmatch(r"(.+\.py):(\w+)", value)):
        raise ValueError('must name a Python file and a function in it, as in "score.py:score"')
    return Function(value.resolve(match[1]), match[2])


def _interpreter(value: object) -> str:
    """A bare command is left for the PATH to find."""
    path = _path(value)
    return str(path if re.search(r"[/\\]", str(value)) else value)


FilePath = Annotated[Path, PlainValidator(_path, json_schema_input_type=str)]
FunctionPath = Annotated[Function, PlainValidator(_function, json_schema_input_type=str)]
Interpreter = Annotated[str, PlainValidator(_interpreter, json_schema_input_type=str)]
Text = Annotated[str, Field(pattern=r"\S")]
Count = Annotated[int, Field(ge=1, le=2**63)]
Positive = Annotated[float, Field(gt=0)]


def key(default: Any, description: str, **extra: Any) -> Any:
    return Field(default, description=description, **extra)


class Keys(BaseModel):
    """A table of settings."""

    # Strict, or `true` would pass as 1. Built on first use, so that importing stays quick.
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def declared(package: str, name: str) -> Any:
    """The class that `name`, written as "module.Class", stands for in `package`."""
    module, _, attribute = name.partition(".")
    return getattr(import_module(f"{package}.{module}"), attribute)

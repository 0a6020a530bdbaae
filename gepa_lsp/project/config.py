"""Every key of `gepa.toml`. The descriptions are what an editor shows in hovers and completions."""

import json
import re
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidatorFunctionWrapHandler, WithJsonSchema, WrapValidator, model_validator

from gepa_lsp.engine.options import GuidanceKeys, ReflectionStyle, SearchKeys
from gepa_lsp.models.providers import RESERVED
from gepa_lsp.models.recommended import USUAL
from gepa_lsp.prompts.parse import DIALECTS
from gepa_lsp.scorers import SCORERS
from gepa_lsp.scorers.base import Scorer
from gepa_lsp.scorers.patterns import Pattern
from gepa_lsp.text.settings import Count, FilePath, FunctionPath, Keys, Positive, Text, declared, key

if TYPE_CHECKING:
    AnyScorer = Scorer
else:
    AnyScorer = reduce(or_, (declared("gepa_lsp.scorers", name) for name in SCORERS))


def _url(value: str) -> str:
    try:
        parts = urlsplit(value)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    # URL parsers disagree on the host where these appear, and the user is asked to trust the host that we name.
    if not valid or re.search(r"[\s\\]", value) or not value.isprintable():
        raise ValueError('must be a URL, as in "http://127.0.0.1:8000/v1"')
    if "@" in parts.netloc:
        raise ValueError("must not hold a password. Put the key in a variable and name that in `api_key_env`")
    return value


def _variable(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", value):
        raise ValueError('must be the name of an environment variable, as in "MY_API_KEY", and never the key itself')
    return value


def _dialect(value: str) -> str:
    if value not in DIALECTS:
        raise ValueError("is not a dialect")
    return value


def _params(values: dict[str, Any]) -> dict[str, Any]:
    for name, value in values.items():
        if name in RESERVED:
            raise ValueError(f"cannot set `{name}`. It is for the provider's own settings, such as `num_ctx`")
        if name in ("extra_body", "response_format") and not isinstance(value, dict):
            raise ValueError(f"needs a table for `{name}`")
        if name in ("base_model", "api_version") and not isinstance(value, str):
            raise ValueError(f"needs text in quotes for `{name}`")
    if "extra_body" in values:
        _params(values["extra_body"])
    try:
        plain: dict[str, Any] = json.loads(json.dumps(values, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        raise ValueError("must hold only what JSON can. Put a date in quotes") from None
    return plain


def _temperature(value: object, check: ValidatorFunctionWrapHandler) -> object:
    return value if value == "default" else check(value)


_Temperature = Annotated[
    float,
    Field(ge=0),
    WrapValidator(_temperature),
    WithJsonSchema({"type": ["number", "string"], "minimum": 0, "pattern": "^default$"}),
]


class ModelConfig(Keys):
    model: Text | None = key(None, f'A LiteLLM name such as "{USUAL.task}", or "local/<Hugging Face id or folder>".')
    api_base: Annotated[str, AfterValidator(_url)] | None = key(
        None, "The URL of a server to call instead of the provider's own."
    )
    api_key_env: Annotated[str, AfterValidator(_variable)] | None = key(
        None, "The environment variable that holds the key. An `api_base` is sent no other key."
    )
    temperature: _Temperature | None = key(
        None,
        'The sampling temperature, or "default" for the provider\'s own. Task and judge models get 0 if it suits them.',
    )
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = key(
        None, "How much a reasoning model thinks before it answers. Thinking is billed as output."
    )
    max_tokens: Count | None = key(None, "The most tokens in one reply.")
    timeout: Positive | None = key(None, "Seconds to wait for one reply.")
    requests_per_minute: Positive | None = key(
        None, "The most requests to start in a minute. Without it, the run slows down when the provider refuses some."
    )
    params: Annotated[dict[str, Any], AfterValidator(_params)] = key(
        {}, "Further settings that go to the provider as they are, as in `{ num_ctx = 16384 }`."
    )


class ReflectionConfig(GuidanceKeys, ModelConfig):
    style: ReflectionStyle = "rewrite"


class PromptConfig(Keys):
    source: FilePath | None = key(
        None, 'A prompt that is in no prompt file: a string, as in "app.py:SYSTEM_PROMPT", or a text, as in "SKILL.md".'
    )
    tools: FilePath | None = key(
        None, "A JSON file with the tools to send: OpenAI's list, or the result of MCP's `tools/list`."
    )
    dialect: Annotated[str, AfterValidator(_dialect)] | None = key(
        None, "The template language, where detection picks the wrong one.", json_schema_extra={"enum": [*DIALECTS]}
    )
    output_schema: FilePath | None = key(
        None,
        "A JSON Schema file for the reply. It replaces the prompt's own, or one that the application defines.",
    )


class DataConfig(Keys):
    train: FilePath | None = key(None, "The rows that reflection learns from. Only optimizing needs them.")
    val: FilePath | None = key(None, "The rows that score a prompt and rank candidates.")
    test: FilePath | None = key(None, "Rows that the search never sees, for the verdict on its winner.")
    path: FilePath | None = key(
        None, "One file instead of `train`, `val` and `test`, split by a stable hash of each row's inputs."
    )
    split_by: Text | None = key(
        None, "With `path`: a column, such as the labels', each of whose values is to be in all three sets."
    )
    expected: Text = key(
        "expected", 'The column that holds the reference, or a dotted path such as "answer.aliases". A list means any.'
    )
    expected_extract: Pattern | None = key(
        None, "A regular expression for the answer inside a reference, such as a worked solution's last line."
    )
    columns: dict[str, Text] = key(
        {}, 'The column or dotted path for each variable that has another name, as in `{ question = "inputs.q" }`.'
    )


class ProgramConfig(Keys):
    function: FunctionPath | None = key(
        None, 'The file and the function `run(example, call)` that calls the prompts, as in "program.py:run".'
    )
    command: Annotated[list[Text], Field(min_length=1)] | None = key(
        None, 'Instead of `function`: your own application, run once for each row, as in ["node", "run.js"].'
    )
    prompts: Annotated[list[FilePath], Field(min_length=1)] | None = key(
        None, "The prompts: files, or strings as FILE:NAME. Each is called by its name. A command may have just one."
    )
    timeout: Positive = key(60.0, "Seconds for one row. A function's waits for `call` do not count.")

    @model_validator(mode="after")
    def _is_runnable(self) -> Self:
        if bool(self.function) == bool(self.command):
            raise ValueError('needs one of `function`, as in "program.py:run", and `command`, as in ["node", "run.js"]')
        if self.function and not self.prompts:
            raise ValueError("needs `prompts`, the list of prompt files that the function calls")
        return self


class OptimizeConfig(SearchKeys):
    max_metric_calls: Count = key(300, "A hard cap on the search: the most times that a candidate is scored on a row.")
    components: Annotated[list[Text], Field(min_length=1)] | None = key(
        None,
        'What to rewrite, such as "system", "tool/search" or "schema/due_date"; in a program, after "NAME/". '
        "Default: the messages with prose.",
    )
    stop_file: FilePath | None = key(None, "Stop once this file exists.")


class EvalConfig(Keys):
    min_score: float | None = key(None, "`gepa-lsp eval` fails when the mean score is below this.")


def _table(kind: type[Keys], description: str) -> Any:
    return Field(default_factory=kind, description=description)


class Config(Keys):
    """The settings of gepa-lsp for a prompt or a folder of prompts."""

    task: ModelConfig = _table(
        ModelConfig, "The model that the prompt is for. Default: the one in the prompt's front matter."
    )
    reflection: ReflectionConfig = _table(
        ReflectionConfig, "The model that writes rewrites, and what it is told. Default: the task model."
    )
    judge: ModelConfig = _table(ModelConfig, "The model behind `judge` scorers. Default: the reflection model.")
    prompt: PromptConfig = _table(PromptConfig, "How the prompt file is read.")
    data: DataConfig = _table(
        DataConfig,
        "The datasets: JSONL, JSON, CSV, TSV, YAML, xlsx or Parquet. `{name}` in a path stands for the prompt's name.",
    )
    scorer: list[Annotated[AnyScorer, Field(discriminator="type")]] = key(
        [], "How an output is scored: one `[scorer]` table, or several `[[scorer]]` tables combined by weight."
    )
    program: ProgramConfig | None = key(
        None, "A Python function or a command that runs each row, with one prompt or several."
    )
    optimize: OptimizeConfig = _table(OptimizeConfig, "The search.")
    eval: EvalConfig = _table(EvalConfig, "Prompt tests in CI.")

"""Every key of `gepa.toml`. The descriptions are what an editor shows in hovers and completions."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator

from gepa_lsp.prompts.parse import DIALECTS


@dataclass(frozen=True, slots=True)
class Function:
    """A function in one of the user's Python files."""

    path: Path
    name: str


class Written(str):
    """A string from a config file. A path in it is relative to `folder`, and its `{name}` stands for `name`."""

    folder: Path
    name: str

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


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a valid regular expression: {error}") from None
    return value


FilePath = Annotated[Path, PlainValidator(_path, json_schema_input_type=str)]
FunctionPath = Annotated[Function, PlainValidator(_function, json_schema_input_type=str)]
Interpreter = Annotated[str, PlainValidator(_interpreter, json_schema_input_type=str)]
Text = Annotated[str, Field(pattern=r"\S")]
Count = Annotated[int, Field(ge=1, le=10**9)]
Positive = Annotated[float, Field(gt=0)]


def _key(default: Any, description: str, **extra: Any) -> Any:
    return Field(default, description=description, **extra)


class Table(BaseModel):
    # Strict, or `true` would pass as 1. Built on first use, so that importing stays quick.
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class ModelConfig(Table):
    model: Text | None = _key(
        None, 'A LiteLLM name such as "openai/gpt-4.1-mini", or "local/<Hugging Face id or folder>".'
    )
    api_base: Annotated[str, AfterValidator(_url)] | None = _key(
        None, "The URL of a server to call instead of the provider's own."
    )
    api_key_env: Annotated[str, AfterValidator(_variable)] | None = _key(
        None, "The environment variable that holds the key. An `api_base` is sent no other key."
    )
    temperature: Annotated[float, Field(ge=0)] | None = _key(
        None, "The sampling temperature. The task and judge models default to 0."
    )
    max_tokens: Count | None = _key(None, "The most tokens in one reply.")
    timeout: Positive | None = _key(None, "Seconds to wait for one reply.")


class ReflectionConfig(ModelConfig):
    style: Literal["rewrite", "rules"] = _key(
        "rewrite", "`rewrite` asks for a whole new text. `rules` appends short rules, which suits small models."
    )
    goal: str = _key("", "What the prompt should achieve, in your words. Shown to the reflection model.")
    background: str = _key("", "What the reflection model should know about the domain.")


class PromptConfig(Table):
    dialect: Annotated[str, AfterValidator(_dialect)] | None = _key(
        None, "The template language, where detection picks the wrong one.", json_schema_extra={"enum": [*DIALECTS]}
    )
    output_schema: FilePath | None = _key(
        None,
        "A JSON Schema file for the reply. It replaces the prompt's own, or one that the application defines.",
    )


class DataConfig(Table):
    train: FilePath | None = _key(None, "The rows that reflection learns from. Only optimizing needs them.")
    val: FilePath | None = _key(None, "The rows that score a prompt and rank candidates.")
    test: FilePath | None = _key(None, "Rows that the search never sees, for the verdict on its winner.")
    path: FilePath | None = _key(
        None, "One file instead of `train`, `val` and `test`, split by a stable hash of each row's inputs."
    )
    expected: Text = _key("expected", "The column that holds the reference answer.")


class _Scorer(Table):
    name: Text | None = _key(None, "The name of this score as an objective. Default: the type.")
    weight: Annotated[float, Field(ge=0)] = _key(1.0, "This scorer's share in the weighted mean of several.")
    threshold: float = _key(1.0, "A row passes at or above this score.")
    python: Interpreter | None = _key(
        None,
        "The interpreter for your own code. Default: the editor's, else the project's `.venv`, else ours.",
    )

    @property
    def arguments(self) -> dict[str, Any]:
        """The keys that only this type has, as its scorer's constructor takes them."""
        return {key: value for key, value in self if key != "type" and key not in _Scorer.model_fields}


class _TextScorer(_Scorer):
    case_sensitive: bool = _key(False, "Whether letter case counts.")
    value: Text | None = _key(None, "The text to look for instead of the expected column. It may hold `{{column}}`.")


class ExactConfig(_TextScorer):
    type: Literal["exact"] = _key(
        "exact", "The output is the expected value, apart from outer spaces, quotes and a full stop."
    )


class ContainsConfig(_TextScorer):
    type: Literal["contains"] = _key(..., "The output holds the expected value.")
    at: Literal["start", "end"] | None = _key(None, "Where in the output the value must be. Default: anywhere.")


class RegexConfig(_Scorer):
    type: Literal["regex"] = _key(..., "The output matches a regular expression.")
    pattern: Annotated[Text, AfterValidator(_pattern)] = _key(
        ..., "The Python regular expression to search the output for."
    )


class NumberConfig(_Scorer):
    type: Literal["number"] = _key(..., "The number in the output is the expected one, within a tolerance.")
    tolerance: Annotated[float, Field(ge=0)] = _key(0.0, "The largest difference that still passes.")
    relative: bool = _key(False, "Whether `tolerance` is a share of the expected number.")


class JsonConfig(_Scorer):
    type: Literal["json"] = _key(..., "The share of fields on which the output's JSON agrees with the expected value.")


class SimilarityConfig(_Scorer):
    type: Literal["similarity"] = _key(..., "How close the output's wording is to the expected text.")
    threshold: float = _key(0.8, "A row passes at or above this score.")


class LengthConfig(_Scorer):
    type: Literal["length"] = _key(..., "The output's length is within limits.")
    min: Annotated[int, Field(ge=0)] | None = _key(None, "The shortest output that passes.")
    max: Count | None = _key(None, "The longest output that passes.")
    unit: Literal["characters", "words"] = _key("characters", "What `min` and `max` count.")


class JudgeConfig(_Scorer):
    type: Literal["judge"] = _key(..., "The judge model grades the output by a rubric, with or without a reference.")
    rubric: Text = _key(..., "What a good output is like. It may hold `{{column}}`.")
    threshold: float = _key(0.5, "A row passes at or above this score.")


class PythonConfig(_Scorer):
    type: Literal["python"] = _key(..., "Your own function scores the output.")
    function: FunctionPath = _key(..., 'The file and the function `score(output, example)`, as in "score.py:score".')
    timeout: Positive = _key(60.0, "Seconds that the function may take for one row.")


ScorerConfig = (
    ExactConfig
    | ContainsConfig
    | RegexConfig
    | NumberConfig
    | JsonConfig
    | SimilarityConfig
    | LengthConfig
    | JudgeConfig
    | PythonConfig
)


class ProgramConfig(Table):
    function: FunctionPath = _key(
        ...,
        'The file and the function `run(example, call)` that calls the prompts, as in "program.py:run".',
    )
    prompts: Annotated[list[FilePath], Field(min_length=1)] = _key(
        ..., "The prompt files. The function calls each by its file name without the suffix."
    )
    timeout: Positive = _key(60.0, "Seconds that the function may take for one row, not counting model calls.")


class OptimizeConfig(Table):
    max_metric_calls: Count = _key(300, "A hard cap on the search: the most times that a candidate is scored on a row.")
    concurrency: Count = _key(8, "The most model calls in flight, of all kinds.")
    seed: int = _key(0, "Seeds every random choice of the search.")
    strategy: Literal["classic", "thrifty"] = _key(
        "classic", "`classic` is GEPA as published. `thrifty` spends fewer calls on validation."
    )
    components: Annotated[list[Text], Field(min_length=1)] | None = _key(
        None,
        'The messages to rewrite, such as "system", or "NAME/system" in a program. Default: those with prose.',
    )
    keep: list[Text] = _key([], "Phrases that every rewrite must keep word for word.")
    max_length: Count | None = _key(None, "The most characters in a rewritten component.")
    candidate_selection_strategy: Literal["pareto", "current_best", "epsilon_greedy", "top_k_pareto"] = _key(
        "pareto", "How the next parent is chosen."
    )
    frontier_type: Literal["instance", "objective", "hybrid", "cartesian"] = _key(
        "instance", "What a candidate has to be best at to be on the frontier. All but `instance` need named scores."
    )
    acceptance_criterion: Literal["strict_improvement", "improvement_or_equal"] = _key(
        "strict_improvement", "What a rewrite must score on its minibatch, against its parent, to be validated."
    )
    module_selector: Literal["round_robin", "all"] = _key(
        "round_robin", "Whether a step rewrites one component in turn, or all of them."
    )
    reflection_minibatch_size: Count | None = _key(
        None, "The training rows shown to one reflection. Default: the strategy's own."
    )
    reflection_prompt_template: Text | None = _key(
        None,
        "Your own reflection request, with `<curr_param>` for the current text and `<side_info>` for the examples.",
    )
    skip_perfect_score: bool = _key(True, "Whether to skip reflecting on a minibatch with nothing to fix.")
    perfect_score: float = _key(1.0, "The score of a row with nothing to fix.")
    use_merge: bool = _key(False, "Whether to combine candidates that win different rows.")
    max_merge_invocations: Annotated[int, Field(ge=0)] = _key(5, "The most merges to try.")
    timeout_seconds: Positive | None = _key(None, "Stop after this many seconds.")
    max_iterations_without_improvement: Count | None = _key(
        None, "Stop after this many iterations with no new best score."
    )
    max_reflection_cost: Positive | None = _key(None, "Stop once reflection has cost this many dollars.")
    max_cost: Positive | None = _key(None, "Stop once all calls have cost this many dollars.")
    target_score: float | None = _key(None, "Stop once a candidate's validation mean reaches this.")
    stop_file: FilePath | None = _key(None, "Stop once this file exists.")


class EvalConfig(Table):
    min_score: float | None = _key(None, "`gepa-lsp eval` fails when the mean score is below this.")


def _table(kind: type[Table], description: str) -> Any:
    return Field(default_factory=kind, description=description)


class Config(Table):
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
        "The datasets: JSONL, JSON, CSV, TSV, YAML or xlsx. `{name}` in a path stands for the prompt's name.",
    )
    scorer: list[Annotated[ScorerConfig, Field(discriminator="type")]] = _key(
        [], "How an output is scored: one `[scorer]` table, or several `[[scorer]]` tables combined by weight."
    )
    program: ProgramConfig | None = _key(
        None, "Several prompts that a Python function runs together, optimized as one."
    )
    optimize: OptimizeConfig = _table(OptimizeConfig, "The search.")
    eval: EvalConfig = _table(EvalConfig, "Prompt tests in CI.")

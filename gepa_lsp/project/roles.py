"""The model in each role, from the prompt's front matter and the config's tables."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gepa_lsp.models.base import ModelSpec, Params
from gepa_lsp.models.catalog import provider_of
from gepa_lsp.models.providers import COMMON_SETTINGS, Traits
from gepa_lsp.project.config import ModelConfig

_CONNECTION = ("api_base", "api_key_env", "timeout", "requests_per_minute")
_SAMPLING = ("temperature", "max_tokens", "reasoning_effort")


@dataclass(frozen=True, slots=True)
class ModelChoice:
    """`model` is empty if nothing names one, which blocks a run. `file` and `line` are where it is named.

    `params` are the user's settings, and `defaults` are ours.
    """

    model: str
    file: Path
    line: int
    params: Params = field(default_factory=dict)
    defaults: Params = field(default_factory=dict)
    api_base: str | None = None
    api_key_env: str | None = None
    timeout: float | None = None
    requests_per_minute: float | None = None

    @property
    def spec(self) -> ModelSpec:
        base_model = self.params.get("base_model")
        return ModelSpec(
            self.model, self.api_base, self.api_key_env, self.timeout, self.requests_per_minute, base_model
        )

    @property
    def traits(self) -> Traits:
        return Traits(self.spec, self.params)

    @property
    def answering(self) -> object:
        """What decides the replies, unlike the key and the timeout."""
        return self.model, self.api_base, {**self.defaults, **self.params}

    @property
    def settings(self) -> dict[str, Any]:
        """To show: the user's, and those of ours that are sent."""
        given = {**self.traits.usable(self.defaults), **self.params}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def repeatable(self) -> bool:
        """Whether a reply may stand in for the next one to the same request: unless sampling was asked for."""
        return bool({**self.defaults, **self.params}.get("temperature") == 0)

    def lent(self, defaults: Params) -> "ModelChoice":
        """For a role that names no model. It keeps the settings that concern the server, such as `num_ctx`."""
        kept = {name: value for name, value in self.params.items() if name not in COMMON_SETTINGS}
        return replace(self, params=kept, defaults=defaults)

    def swapped(self, model: str) -> "ModelChoice":
        """With another model. One of another provider gets neither this one's server and key nor its own settings."""
        kept = {name: value for name, value in self.params.items() if name != "base_model" or model == self.model}
        if provider_of(model) == provider_of(self.model):
            return replace(self, model=model, params=kept)
        kept = {name: value for name, value in kept.items() if name in COMMON_SETTINGS}
        return ModelChoice(model, self.file, self.line, kept, self.defaults, timeout=self.timeout)

    def configured(self, table: ModelConfig) -> "ModelChoice":
        """With the table's keys, apart from `model`."""
        choice = replace(self, api_key_env=None) if table.api_base else self
        given: dict[str, Any] = {name: value for name, value in table if value is not None}
        connection = {name: given[name] for name in given.keys() & _CONNECTION}
        params = {**self.params, **table.params, **{name: given[name] for name in _SAMPLING if name in given}}
        if params.get("temperature") == "default":
            params["temperature"] = None
        return replace(choice, **connection, params=params)

"""The models that we suggest. A test fails when one of these, or one in the docs, comes near its retirement."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Recommended:
    """A provider's cheap model, its strong one, and the variables that may hold its key."""

    task: str
    reflection: str
    variables: tuple[str, ...]


RECOMMENDED = {
    "openai": Recommended("openai/gpt-6-luna", "openai/gpt-6.1-sol", ("OPENAI_API_KEY",)),
    "anthropic": Recommended("anthropic/claude-haiku-5-5", "anthropic/claude-sonnet-5-5", ("ANTHROPIC_API_KEY",)),
    "gemini": Recommended(
        "gemini/gemini-3.5-flash-lite", "gemini/gemini-3.8-flash", ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    ),
    "openrouter": Recommended("openrouter/openai/gpt-6-luna", "openrouter/openai/gpt-6.2-sol", ("OPENROUTER_API_KEY",)),
    "deepseek": Recommended("deepseek/deepseek-flash", "deepseek/deepseek-v4-pro", ("DEEPSEEK_API_KEY",)),
}
USUAL = RECOMMENDED["openai"]
# These are too small to rewrite a prompt, so they get the `rules` style.
SMALL = tuple(
    Recommended(name, name, ())
    for name in ("local/ibm-granite/granite-4.0-350m", "local/HuggingFaceTB/SmolLM2-360M-Instruct")
)
EMBEDDED = SMALL[0]


def with_a_key(env: Mapping[str, str]) -> tuple[Recommended, str] | None:
    """The first provider whose key is set, and that key's variable."""
    return next(((it, name) for it in RECOMMENDED.values() for name in it.variables if env.get(name, "").strip()), None)

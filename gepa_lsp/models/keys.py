"""Which key a call carries, and keeping keys out of messages."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence

from gepa_lsp.models.base import ModelSpec, SetupError

# Given a key, each of these sends that key and no other credential. LiteLLM's other providers may sign a
# request from a cloud login or fetch a token, and that must not reach an address that a project chose.
API_BASE_PROVIDERS = (
    "anthropic", "azure", "azure_ai", "deepseek", "fireworks_ai", "gemini", "groq", "hosted_vllm", "litellm_proxy",
    "llamafile", "lm_studio", "mistral", "ollama", "ollama_chat", "openai", "openrouter", "together_ai", "xai",
)  # fmt: skip
# Without some key, LiteLLM would fall back on the provider's variable.
_NO_KEY = "none"
# LiteLLM reads these too, but does not count them when it says whether a key is set.
_ALSO_TAKEN = {"azure": ("AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN")}
_SECRET_NAME = re.compile("(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
# A shorter value is a placeholder, and hiding it would garble ordinary words.
_SHORTEST_SECRET = 12
_HIDDEN = "[hidden key]"
# Providers echo part of a wrong key, and URLs carry keys too.
_KEY_SHAPES = re.compile(r"\bsk-[\w*.-]+|[\w-]*\*{3,}[\w-]*|(?<=[?&]key=)[^&\s'\"]+|(?<=://)[^/@\s]+(?=@)")


def key_variable(spec: ModelSpec, provider: str, absent: Sequence[str], env: Mapping[str, str]) -> str | None:
    """The variable whose value is sent, if we choose it. `absent` are those that LiteLLM looked for in vain."""
    if spec.api_base and provider not in API_BASE_PROVIDERS:
        raise SetupError(
            f"{spec.model} cannot have an api_base, because {provider} could send it your own credentials. "
            f"Use openai/NAME for an OpenAI-compatible server, or one of: {', '.join(API_BASE_PROVIDERS)}."
        )
    if spec.api_key_env:
        names = [spec.api_key_env]
    elif spec.api_base:
        return None
    else:
        usual = f"{provider.upper()}_API_KEY"
        names = [name for name in absent if name.endswith(("_API_KEY", "_API_TOKEN"))]
        if usual in env:
            names.insert(0, usual)
        names += _ALSO_TAKEN.get(provider, ())
    found = next((name for name in names if env.get(name, "").strip()), None)
    if names and not found:
        raise SetupError(
            f"{spec.model} needs a key, but {' or '.join(dict.fromkeys(names))} is not set. "
            "Set it in the environment, or in a .env file beside gepa.toml."
        )
    return found


def key_to_send(spec: ModelSpec, variable: str | None, env: Mapping[str, str]) -> str | None:
    """None leaves the choice to LiteLLM, which is safe only at the provider's own address."""
    if variable is None:
        return _NO_KEY if spec.api_base else None
    key = env[variable].strip()
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{variable} holds a character that no key has, such as a line break. Copy the key again.")
    return key


def advice(spec: ModelSpec, variable: str | None) -> str:
    """What to do about a key that was refused."""
    if variable:
        return f"Check the key in {variable}."
    if spec.api_base:
        return "An api_base gets only the key that api_key_env names: set it to the variable that holds the key."
    return f"Check your credentials for {spec.model.partition('/')[0]}."


def secrets_in(env: Mapping[str, str], named: Container[str | None] = ()) -> list[str]:
    """The values that look like keys by their variable's name, or that are `named` as keys."""
    values = (value.strip() for name, value in env.items() if name in named or _SECRET_NAME.search(name))
    return [value for value in values if len(value) >= _SHORTEST_SECRET]


def hide_secrets(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    return text


def redact(message: str, key: str | None, env: Mapping[str, str]) -> str:
    """A provider's `message` without the `key` that it was sent, any other of ours, or part of one."""
    sent = [key] if key and key != _NO_KEY else []
    return _KEY_SHAPES.sub(_HIDDEN, hide_secrets(message, [*sent, *secrets_in(env)]))

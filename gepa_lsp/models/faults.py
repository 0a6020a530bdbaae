"""What a failed call means: whom it concerns, whether to try again, and what to tell the user."""

import json
import re
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any, Literal

# `too_long` and `refused` concern one request, and `unclear` may. The next three pass, and `lasting` does not.
Kind = Literal["too_long", "refused", "unclear", "limited", "overloaded", "passing", "lasting"]


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OVERFLOW = _any_of(
    r"context[ _](length|window|size|limit)",
    r"maximum (model|prompt) length",
    r"(prompt|input) is too long",
    r"exceeds the maximum number of tokens",
    r"request[ _]too[ _]large",
)
# More tokens in one request than a whole minute allows.
_ABOVE_THE_LIMIT = _any_of(r"request too large", r"tokens must be reduced")
# Anthropic and Gemini only name the limit.
_TOKENS_ALLOWED = _any_of(r"(\d[\d,]*) input tokens per minute", r"InputTokensPerModelPerMinute.*quotaValue: (\d+)")
_FILTERED = _any_of(
    r"content[_ ](policy|filter|management)",
    r"safety system",
    r"usage polic",
    r"moderation",
    r"(input|prompt) was flagged",
)
_DEAD_MEDIA = _any_of(
    r"invalid_image",
    r"(error|timeout) while downloading",
    r"(unable to|failed to|cannot|could not) (fetch|download|process) (the |input )?(image|file|content)",
)
_SPENT = _any_of(
    r"insufficient[_ ](quota|balance|credits)",
    r"credit balance",
    r"budget has been exceeded",
    r"credits are depleted",
    r"API usage limits",
)
_DAILY = _any_of(r"per[ _-]?day", r"\bdaily\b", r"\blimit: 0\b")
# The last is how a LiteLLM proxy without a database answers any key but its master key.
_WRONG_KEY = _any_of(
    r"api[_ ]key (is )?(not valid|invalid|expired)", r"(invalid|incorrect) api[_ ]key", "no connected db"
)
_NO_ACCESS = _any_of(r"\baccess\b", r"permission", r"must be verified", r"suspended")
_UNKNOWN_MODEL = _any_of(
    r"model_not_found", r"(invalid|unknown|not a valid) model", r"model not exist", r"decommissioned"
)
_LITELLM_PREFIX = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception( \w+)? ?[-:] )+")
# Where an error's body says more than its message: OpenRouter's upstream error and reasons, and Gemini's quota.
_DETAILS = ("raw", "reasons", "quotaId", "quotaValue")


@dataclass(frozen=True, slots=True)
class Fault:
    """`cause` completes a sentence whose subject is the model. `attempts` counts the first.

    `words` are the provider's own, and may hold a key. `wait` is the number of seconds that it asked for.
    """

    kind: Kind
    cause: str
    advice: str = ""
    attempts: int = 1
    words: str = ""
    wait: float | None = None


def diagnose(error: BaseException, tokens: float, key_advice: str) -> Fault:
    """Decided by status and wording, since LiteLLM's exception types vary by provider. `tokens` were in the request."""
    causes = list(_causes(error))
    # LiteLLM makes up responses for its own exceptions, and changes some statuses. The HTTP library has the real one.
    real = (cause for cause in reversed(causes) if type(cause).__name__.endswith("HTTPStatusError"))
    response: Any = getattr(next(real, None), "response", None)
    status = response.status_code if response is not None else getattr(error, "status_code", 500)
    body = _body(causes, response)
    said = next(find(body, "message"), None) or next(find(body, "error"), None)
    message = said if isinstance(said, str) else _LITELLM_PREFIX.sub("", str(error).partition("Traceback")[0].strip())
    details = [f"{name}: {value}" for name in _DETAILS for value in find(body, name)] + filters_in(body)
    words = " ".join((f"{message} ({'; '.join(details)})" if details else message).split())
    codes = [value for name in ("code", "type", "status", "reason") for value in find(body, name)]
    fault = _fault(status, f"{words} {codes}", tokens, causes, key_advice)
    headers = response.headers if response is not None else getattr(error, "litellm_response_headers", None)
    return replace(fault, words=words, wait=_asked_wait(headers or {}, body, words))


def find(value: object, name: str) -> Iterator[Any]:
    """Every value under that key in some JSON, the outermost first."""
    if isinstance(value, Mapping) and value.get(name):
        yield value[name]
    for item in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        yield from find(item, name)


def filters_in(body: object) -> list[str]:
    """The categories for which Azure's or Gemini's content filter blocked a request or a reply."""
    results = [it for name in ("content_filter_result", "content_filter_results") for it in find(body, name)]
    azure = [name for it in results if isinstance(it, dict) for name in it if any(find(it[name], "filtered"))]
    ratings = [rating for it in find(body, "safetyRatings") for rating in it if rating.get("blocked")]
    return [*azure, *(str(rating.get("category")) for rating in ratings)]


def _fault(status: int, words: str, tokens: float, causes: list[BaseException], key_advice: str) -> Fault:
    http = f"(HTTP {status})"
    allowed = _TOKENS_ALLOWED.search(words)
    above = allowed and 0 < int((allowed[1] or allowed[2]).replace(",", "")) < tokens
    if status == 413 or (status == 429 and (above or _ABOVE_THE_LIMIT.search(words))):
        return Fault("too_long", f"found the request too large {http}")
    if status in (400, 422) and _OVERFLOW.search(words):
        return Fault("too_long", "cannot fit the request in its context")
    if (status in (400, 403, 422) and _FILTERED.search(words)) or (status in (400, 422) and _DEAD_MEDIA.search(words)):
        return Fault("refused", f"refused the request {http}")
    if status == 402 or _SPENT.search(words):
        return Fault("lasting", "has used up its quota", "Add credit or raise the limit with the provider.")
    if status == 401 or _WRONG_KEY.search(words):
        return Fault("lasting", f"refused the key {http}", key_advice)
    if status == 403:
        advice = f"Ask the provider for access, or name another model. {key_advice}"
        return Fault("lasting" if _NO_ACCESS.search(words) else "unclear", f"gives this key no access {http}", advice)
    if status in (404, 410) or (status < 500 and _UNKNOWN_MODEL.search(words)):
        return Fault("lasting", f"is unknown there {http}", "Check the model's name, and the path of any api_base.")
    if status == 429 and _DAILY.search(words):
        return Fault("lasting", "has used up its daily quota", "Go on once it resets, or raise it with the provider.")
    if status == 429:
        return Fault("limited", f"is rate limited {http}", "Check the account's limits, or try later.")
    if status in (503, 529) or "overloaded" in words.lower():
        return Fault("overloaded", f"is overloaded {http}", "Try later.")
    if status in (408, 504):
        return Fault("passing", "timed out", "Raise the model's timeout, or try later.", attempts=3)
    if status < 500 and status not in (409, 425, 499):
        return Fault("unclear", f"rejected the request {http}", "Check the model's settings.")
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
        return Fault("lasting", "has a certificate that is not trusted", "Check the address, or set SSL_CERT_FILE.")
    if any(isinstance(cause, ConnectionRefusedError | socket.gaierror) for cause in causes):
        return Fault("passing", "cannot be reached", "Check the address, the network and that the server runs.", 3)
    return Fault("passing", "failed to answer", "Try later; if it persists, check the server and any api_base.", 6)


def _body(causes: list[BaseException], response: Any) -> object:
    """The error as the provider sent it, if that was JSON."""
    for holder in (response, *reversed(causes)):
        # A response that was never read raises when asked for its text.
        with suppress(ValueError, RuntimeError):
            text = str(getattr(holder, "text", None) or getattr(holder, "message", ""))
            if isinstance(body := json.loads(text), dict | list):
                return body
    return next((body for cause in causes if isinstance(body := getattr(cause, "body", None), dict)), None)


def _asked_wait(headers: Mapping[str, str], body: object, words: str) -> float | None:
    given = [
        (headers.get("retry-after-ms", ""), 1000),
        (headers.get("retry-after", ""), 1),
        # Gemini rounds the field down, so its words come first.
        ("".join(re.findall(r"retry in ([\d.]+)s", words)[:1]), 1),
        (str(next(find(body, "retryDelay"), "")).removesuffix("s"), 1),
    ]
    for text, in_a_second in given:
        with suppress(ValueError):
            if text[:1].isdigit():
                return float(text) / in_a_second
            return max(parsedate_to_datetime(text).timestamp() - time.time(), 0.0)
    # OpenRouter gives the time at which its window ends, in milliseconds.
    reset = headers.get("x-ratelimit-reset", "")
    return max(int(reset) / 1000 - time.time(), 0.0) if re.fullmatch(r"\d{13}", reset) else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__

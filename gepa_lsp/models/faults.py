"""What a failed call means: whether to try again, how soon, and what to tell the user."""

import random
import re
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

_FIRST_WAIT = 0.5
_LONGEST_BACKOFF = 30.0
# Past this the user is better served by a stopped run, which can be resumed.
LONGEST_WAIT = 300.0

_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|maximum (model|prompt) length|(prompt|input) is too long"
    r"|exceeds the maximum number of tokens|request too large",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content[_ ](policy|filter)|safety system|usage polic", re.IGNORECASE)
_SPENT = re.compile(r"insufficient[_ ](quota|balance|credits)|credit balance|budget has been exceeded", re.IGNORECASE)
# The last is how a LiteLLM proxy without a database answers any key but its master key.
_WRONG_KEY = re.compile(
    r"api[_ ]key (is )?(not valid|invalid)|(invalid|incorrect) api[_ ]key|no connected db", re.IGNORECASE
)
_UNKNOWN_MODEL = re.compile(r"model_not_found|(invalid|unknown) model|model not exist|decommissioned", re.IGNORECASE)
_LITELLM_PREFIX = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception( \w+)? ?[-:] )+")


@dataclass(frozen=True, slots=True)
class Fault:
    """`cause` completes a sentence whose subject is the model. `attempts` counts the first."""

    cause: str
    advice: str
    attempts: int = 1


def is_overflow(error: BaseException) -> bool:
    status = getattr(error, "status_code", None)
    return status == 413 or (status in (400, 422) and bool(_OVERFLOW.search(_wording(error))))


def is_refusal(error: BaseException) -> bool:
    return getattr(error, "status_code", None) == 400 and bool(_FILTERED.search(_wording(error)))


def diagnose(error: BaseException, key_advice: str) -> Fault:
    """Decided by status and wording, since LiteLLM's exception types vary by provider."""
    status = getattr(error, "status_code", 500)
    words = _wording(error)
    causes = list(_causes(error))
    if status == 402 or _SPENT.search(words):
        return Fault("has used up its quota", "Add credit or raise the limit with the provider.")
    if status in (401, 403) or _WRONG_KEY.search(words):
        return Fault(f"refused the key (HTTP {status})", key_advice)
    if status in (404, 410) or (status < 500 and _UNKNOWN_MODEL.search(words)):
        return Fault(f"is unknown there (HTTP {status})", "Check the model's name, and the path of any api_base.")
    if status == 429:
        return Fault("is rate limited (HTTP 429)", "Lower [optimize] concurrency, or try later.", attempts=10)
    if status in (408, 504):
        return Fault("timed out", "Raise the model's timeout, or try later.", attempts=5)
    if status < 500:
        return Fault(f"rejected the request (HTTP {status})", "Check the model's settings.")
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
        return Fault("has a certificate that is not trusted", "Check the address, or set SSL_CERT_FILE.")
    if any(isinstance(cause, ConnectionRefusedError | socket.gaierror) for cause in causes):
        return Fault("cannot be reached", "Check the address, the network and that the server runs.", attempts=3)
    return Fault("failed to answer", "Try later; if it persists, check the server and any api_base.", attempts=6)


def wait_before_retry(error: BaseException, attempt: int) -> float:
    """What the server asked for, else a backoff, spread so that parallel calls do not return together."""
    headers = getattr(error, "litellm_response_headers", None) or {}
    asked = headers.get("retry-after", "")
    spread = random.uniform(1, 1.25)
    with suppress(ValueError):
        seconds = float(asked) if asked[:1].isdigit() else parsedate_to_datetime(asked).timestamp() - time.time()
        return max(seconds, 0.0) * spread
    return min(_FIRST_WAIT * 2.0 ** (attempt - 1), _LONGEST_BACKOFF) * spread


def provider_words(error: BaseException) -> str:
    """The provider's own explanation, on one line."""
    text = str(error).partition("\nTraceback")[0]
    return _LITELLM_PREFIX.sub("", " ".join(text.split()))


def _wording(error: BaseException) -> str:
    return f"{error} {getattr(error, 'body', '')}"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__

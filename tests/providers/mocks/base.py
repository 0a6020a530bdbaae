"""What the mocks share: the server, the model list, rate limits, the prompt cache and the bill."""

import hashlib
import importlib.util
import json
import math
import re
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

LIST = "litellm/model_prices_and_context_window_backup.json"
OVERFLOW = "litellm/litellm_core_utils/exception_mapping_utils.py"


@dataclass(frozen=True)
class Answer:
    text: str
    reasoning_tokens: int = 0
    cut_off: bool = False


@dataclass
class Call:
    path: str
    query: dict
    headers: dict
    body: dict
    time: float
    model: str = ""
    messages: list = field(default_factory=list)
    info: dict = field(default_factory=dict)  # The model's row in the list, empty if it is not served.
    settings: dict = field(default_factory=dict)
    max_tokens: int | None = None
    stop: list = field(default_factory=list)
    context: float = math.inf

    @property
    def text(self):
        return "".join(message["content"] for message in self.messages)

    @property
    def tokens(self):
        return tokens(self.text)


@dataclass
class Outcome:
    text: str
    cut_off: bool
    stopped_at: str | None
    prompt: int  # Includes `cached` and `written`.
    cached: int
    written: int
    output: int  # Includes `reasoning`.
    reasoning: int
    cost: float = 0.0


class Reply(NamedTuple):
    status: int
    headers: dict
    body: dict


@dataclass(frozen=True)
class Fault:
    name: str
    reply: Callable[[Call], Reply]


@dataclass(frozen=True)
class Rule:
    """`check(mock, call)` gives the provider's message if the call breaks the rule, and something false if not."""

    name: str
    source: str
    check: Callable
    status: int = 400
    fields: dict = field(default_factory=dict)


class Window(NamedTuple):
    limit: int
    remaining: int
    wait: float  # Until the oldest request leaves the window.


def rule(rules, source, status=400, **fields):
    """Add the decorated check to `rules` under its own name. `fields` go into the error."""

    def add(check):
        rules.append(Rule(check.__name__, source, check, status, fields))
        return check

    return add


def fault(method):
    """Turn `method(self, call, *args)`, which builds a reply, into `method(*args)`, which `answer` may return."""
    return lambda self, *args: Fault(method.__name__, lambda call: method(self, call, *args))


def tokens(text):
    return math.ceil(len(text) / 4)


def parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def turn(role, content):
    role = {"developer": "system", "model": "assistant"}.get(role, role)
    return {"role": role, "content": "".join(part.get("text", "") for part in parts(content))}


def marks(contents, key):
    """The offsets in the prompt's text at which parts that carry `key` end."""
    offset, found = 0, []
    for part in (part for content in contents for part in parts(content)):
        offset += len(part.get("text", ""))
        if part.get(key):
            found.append(offset)
    return found


def outside(settings, **ranges):
    """The name of the first setting that is not a number within its range."""
    for name, (low, high) in ranges.items():
        value = settings.get(name)
        if value is not None and not (isinstance(value, int | float) and low <= value <= high):
            return name
    return None


def nodes(schema, path=()):
    """Each schema within `schema`, itself included, with its path."""
    if not isinstance(schema, dict):
        return
    yield path, schema
    for key in ("properties", "$defs", "definitions"):
        for name, child in (schema.get(key) or {}).items():
            yield from nodes(child, (*path, key, name))
    for key in ("anyOf", "oneOf", "allOf"):
        for index, child in enumerate(schema.get(key) or ()):
            yield from nodes(child, (*path, key, str(index)))
    for key in ("items", "additionalProperties"):
        yield from nodes(schema.get(key), (*path, key))


def is_a(node, kind):
    declared = node.get("type")
    return kind in [str(name).lower() for name in (declared if isinstance(declared, list) else [declared])]


@cache
def listed(provider):
    folder = Path(importlib.util.find_spec("litellm").origin).parent
    rows = json.loads((folder / Path(LIST).name).read_bytes())
    # A model may be listed with and without its prefix. The prefixed row is the fuller one, so it comes last.
    return {
        name.removeprefix(f"{provider}/"): rows[name]
        for name in sorted(rows, key=len)
        if rows[name].get("litellm_provider") == provider and rows[name].get("mode") in ("chat", "responses")
    }


class Mock(ThreadingHTTPServer):
    """A provider supplies `read(call)`, `error(status, message)`, `success(call, outcome)` and `too_fast`."""

    daemon_threads = True
    request_queue_size = 512
    provider = prefix = route = ""
    variables = ()  # The names of the environment variables for the address and the key.
    RULES = ()

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{self.prefix}"
        self.key = f"mock-key-for-{self.provider}-0123456789"
        self.answer = lambda call: "ok"
        self.calls, self.refusals = [], []
        self.context, self.today = None, date.today()
        self.billed, self.cached_tokens = 0.0, 0
        self._lock, self._limit, self._admitted, self._prefixes = threading.Lock(), None, [], set()
        self._listed = listed(self.provider)

    @property
    def env(self):
        return dict(zip(self.variables, (self.url, self.key), strict=False))

    def start(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def limit(self, requests, per=1.0, hints=True):
        with self._lock:
            self._limit, self._admitted = (requests, per, hints), []

    def row(self, model):
        row = self._listed.get(model, {})
        return row if row.get("deprecation_date", "9999") >= self.today.isoformat() else {}

    def reasons(self, call):
        return call.info.get("supports_reasoning", False)

    def limit_headers(self, window):
        """The headers that a success carries."""
        return {}

    def cache_points(self, call):
        """The offsets in the prompt's text up to which it may be cached."""
        return range(4 * self.cache_minimum(call), len(call.text) + 1, 4 * 128)

    def cache_minimum(self, call):
        return int(call.info.get("prompt_cache_min_tokens", 1024))

    def write_price(self, call):
        return "cache_creation_input_token_cost"

    def tokens_read(self, call):
        return call.tokens

    def respond(self, call):
        if not re.fullmatch(self.route, call.path):
            return self.refuse("route", self.error(404, f"Invalid URL (POST {call.path})"))
        if call.body.get("stream") and self.provider != "ollama":
            return self.refuse("stream", self.error(501, "This mock does not stream."))
        self.read(call)
        call.stop = [call.stop] if isinstance(call.stop, str) else call.stop or []
        call.context = self.context or call.info.get("max_input_tokens", math.inf)
        for each in self.RULES:
            if message := each.check(self, call):
                return self.refuse(each.name, self.error(each.status, message, **each.fields))
        with self._lock:
            admitted, window = self._admit(call)
        if not admitted:
            return self.refuse("rate_limit", self.too_fast(call, window))
        answer = self.answer(call)
        if isinstance(answer, Fault):
            reply = self.refuse(answer.name, answer.reply(call))
            if reply.status != 200:
                with self._lock:
                    self._admitted = [other for other in self._admitted if other is not call]
            return reply
        body = self.success(call, self.generate(call, answer))
        return Reply(200, self.limit_headers(window) if window else {}, body)

    def refuse(self, name, reply):
        self.refusals.append((name, reply.status))
        return reply

    def _admit(self, call):
        call.time, admitted, window = time.monotonic(), True, None
        if self._limit:
            limit, per, hints = self._limit
            recent = self._admitted = [other for other in self._admitted if other.time > call.time - per]
            if admitted := len(recent) < limit:
                recent.append(call)
            wait = recent[0].time + per - call.time if recent else per
            window = Window(limit, limit - len(recent), wait) if hints else None
        if admitted:
            self.calls.append(call)
        return admitted, window

    def generate(self, call, answer):
        """Apply the call's stop sequences and token limit to `answer`, and bill it."""
        answer = answer if isinstance(answer, Answer) else Answer(answer)
        stop = min((s for s in call.stop if s and s in answer.text), key=answer.text.index, default=None)
        text = answer.text.partition(stop)[0] if stop else answer.text
        reasoning = answer.reasoning_tokens if self.reasons(call) else 0
        limit = call.info.get("max_output_tokens", math.inf) if call.max_tokens is None else call.max_tokens
        if over := reasoning + tokens(text) > limit:
            reasoning = min(reasoning, limit)
            text, stop = text[: 4 * (limit - reasoning)], None
        prompt, output = self.tokens_read(call), reasoning + tokens(text)
        with self._lock:
            cached, written = self._use_cache(call)
            outcome = Outcome(text, over or answer.cut_off, stop, prompt, cached, written, output, reasoning)
            outcome.cost = (
                (prompt - cached - written) * _price(call, "input_cost_per_token")
                + cached * _price(call, "cache_read_input_token_cost")
                + written * _price(call, self.write_price(call))
                + output * _price(call, "output_cost_per_token")
            )
            self.billed += outcome.cost
            self.cached_tokens += cached
        return outcome

    def _use_cache(self, call):
        if not call.info.get("cache_read_input_token_cost"):
            return 0, 0
        text, digest, start, cached, stored = call.text, hashlib.sha256(call.model.encode()), 0, 0, 0
        for end in self.cache_points(call):
            digest.update(text[start:end].encode(errors="surrogatepass"))
            start, size = end, math.ceil(end / 4)
            if size >= self.cache_minimum(call):
                stored, cached = size, size if digest.digest() in self._prefixes else cached
                self._prefixes.add(digest.digest())
        return cached, stored - cached if call.info.get(self.write_price(call)) else 0

    def handle_error(self, request, client_address):
        # Clients hang up on purpose, at a timeout or when cancelled.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


def _price(call, name):
    for key, price in call.info.items():
        if (tier := re.fullmatch(rf"{name}_above_(\d+)k_tokens", key)) and call.tokens > 1000 * int(tier[1]):
            return price
    return call.info.get(name, 0.0)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        mock, url = self.server, urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            body = json.loads(self.rfile.read(int(headers.get("content-length", 0))))
        except ValueError:
            body = None
        if isinstance(body, dict):
            reply = mock.respond(Call(unquote(url.path), dict(parse_qsl(url.query)), headers, body, time.monotonic()))
        else:
            reply = mock.refuse("json", mock.error(400, "The body is not a JSON object."))
        data = json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format, *args):
        pass

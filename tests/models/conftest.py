import asyncio
import socket
import time
from urllib.parse import urlsplit

import pytest

from gepa_lsp.models.base import ModelSpec
from gepa_lsp.models.open import close_models, open_model
from tests.models.scripted import Scripted


@pytest.fixture
def server(serve):
    return serve(Scripted())


@pytest.fixture
def notes():
    return []


class Clock:
    """Skips the waits between attempts, and adds them up."""

    skipped = 0.0

    def __call__(self):
        return time.monotonic() + self.skipped

    async def pause(self, seconds):
        self.skipped += seconds
        await asyncio.sleep(0)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in ("pace", "status"):
        monkeypatch.setattr(f"gepa_lsp.models.{module}.monotonic", clock)
    return clock


@pytest.fixture
async def hosted(server, notes, clock, monkeypatch):
    """Opens models on `server`. An attempt to reach anything else is stopped, and fails the test."""
    allowed, strays = {server.server_address}, []

    def guard(owner, name, address):
        real = getattr(owner, name)

        def guarded(*args, **options):
            if address(args) not in allowed:
                strays.append(address(args))
                raise OSError("not this test's server")
            return real(*args, **options)

        monkeypatch.setattr(owner, name, guarded)

    def start(model="openai/task", env=None, **spec):
        spec.setdefault("api_base", server.url)
        if spec["api_base"]:
            allowed.add(("127.0.0.1", urlsplit(spec["api_base"]).port))
        return open_model(ModelSpec(model, **spec), env or {}, notes.append, clock.pause)

    guard(socket.socket, "connect", lambda args: args[1])
    guard(socket, "getaddrinfo", lambda args: args[:2])
    yield start
    await close_models()
    assert not strays

"""Endpoints that misbehave, and ways to look at a run from outside."""

import json
import os
import subprocess
import threading
import time
from collections import Counter

import psutil

from tests.support.simulated_model import WORLDS, Endpoint, World
from tests.support.workspace import cli_command, run_cli


class Watched(Endpoint):
    """Counts each distinct request. `fault(number, body)` may answer in the model's place."""

    def __init__(self, fault=None, latency=0.0, seed=0):
        super().__init__(World(WORLDS["small"], seed), latency)
        self.fault = fault
        self.requests = Counter()
        self._counting = threading.Lock()

    def respond(self, body):
        with self._counting:
            self.requests[json.dumps([body["model"], body["messages"]])] += 1
            number = self.requests.total()
        return (self.fault and self.fault(number, body)) or super().respond(body)

    def project(self, folder, optimize=""):
        return self.world.write_project(folder, self.url, optimize)


def error(status, message="no", headers=None, code=None):
    return status, headers or {}, {"error": {"message": message, "type": "error", "code": code}}


def reply(text):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
    usage = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}
    return 200, {}, {"id": "x", "object": "chat.completion", "created": 0, "choices": [choice], "usage": usage}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def optimize(prompt, *flags, **options):
    done = run_cli("optimize", prompt, "--json", *flags, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def search_of(result):
    """All of a result that the search decides."""
    fields = ("candidates", "parents", "val_subscores", "total_metric_calls", "stop_reason", "held_out")
    return {field: result[field] for field in fields}


def start(*args):
    return subprocess.Popen(cli_command(*args), stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")


def journal_of(prompt):
    return max(prompt.parent.glob(".gepa/runs/*/*/journal.jsonl"))


def events_of(prompt, kind):
    return [event for event in map(json.loads, journal_of(prompt).read_text().splitlines()) if event["event"] == kind]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def with_env(**variables):
    return {"env": {**os.environ, **variables}}

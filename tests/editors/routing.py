"""The simulated routing task, on an endpoint that can keep a run waiting at a known point."""

import re
import threading
from contextlib import contextmanager
from dataclasses import replace

from tests.support.simulated_model import SEED_PROMPT, WORLDS, Endpoint, World

# The emoji is 1, 2 or 4 units long, depending on the position encoding, and shares its line with an edit.
HEAD, TAIL = '{{! 🎫 }}{{role "system"}}', '\n{{role "user"}}\n{{ticket}}\n'
OPENING, REWORDED = "You work at a help desk.\n", "You work at a busy help desk.\n"
PROMPT = HEAD + OPENING + SEED_PROMPT + TAIL
TYPED = "{{! typed meanwhile }}"
CANDIDATE = re.compile(r"↔ Candidate \d+")
DONE = "Validation score"


class TwoHunks(World):
    """Every rewrite rewords the first line, keeps the second, and adds rules."""

    def reflect(self, request):
        return super().reflect(request).replace(SEED_PROMPT, REWORDED + SEED_PROMPT)


class Routing(Endpoint):
    def __init__(self):
        super().__init__(TwoHunks(replace(WORLDS["small"], topics=8, known=0, learns=1, forgets=0, harms=0), seed=0))
        self.waiting = threading.Event()
        self._released = threading.Event()
        self._released.set()
        self._free_reflections = 0

    def write(self, folder):
        prompt = self.world.write_project(folder, self.url)
        prompt.write_text(PROMPT, encoding="utf-8")
        return prompt

    def hold(self, after_reflections=0):
        """Leave later reflections unanswered until `release`. `waiting` is set once one has arrived."""
        self._free_reflections = self.calls["reflection"] + after_reflections
        self.waiting.clear()
        self._released.clear()

    def release(self):
        self._released.set()

    def respond(self, body):
        if "reflection" in body["model"] and self.calls["reflection"] >= self._free_reflections:
            self.waiting.set()
            self._released.wait()
        return super().respond(body)

    def assert_improved(self, text, opening=REWORDED, typed=""):
        assert text.startswith(HEAD + opening + SEED_PROMPT)
        assert text.endswith(TAIL + typed)
        assert self.world.true_score(text) > self.world.true_score(PROMPT) + 0.1


@contextmanager
def routing_endpoint():
    endpoint = Routing().start()
    try:
        yield endpoint
    finally:
        endpoint.release()
        endpoint.shutdown()
        endpoint.server_close()

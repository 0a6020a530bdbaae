"""A project in any shape, whose models a test dictates and whose every request it can read."""

import json
import threading

from tests.runs.support import reply
from tests.support.desk import Desk
from tests.support.workspace import write_files

ROLES = ("task", "reflection", "judge")


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


class Bench(Desk):
    """`task`, `reflection` and `judge` each take the messages and the model's name, and return a text or a message."""

    def __init__(self, folder):
        super().__init__(folder)
        self._answering = threading.local()
        self.sent = {role: [] for role in ROLES}
        self.task = lambda messages, model: "no"
        self.reflection = lambda messages, model: f"```\nAnswer with care, take {len(self.sent['reflection'])}.\n```"
        self.judge = lambda messages, model: '{"score": 0, "feedback": "Wrong."}'

    @property
    def body(self):
        """The whole request that is being answered."""
        return self._answering.body

    def respond(self, body):
        role = body["model"] if body["model"] in ROLES else "task"
        with self.counting:
            self.sent[role].append(body["messages"])
        self._answering.body = body
        said = getattr(self, role)(body["messages"], body["model"])
        status, headers, response = reply(said if isinstance(said, str) else "")
        if not isinstance(said, str):
            response["choices"][0]["message"] |= said
        usage = {"prompt_tokens": 1000, "completion_tokens": 0, "total_tokens": 1000}
        return status, headers, response | {"usage": usage, "model": body["model"]}

    def files(self, prompt, config=None, **others):
        """Each of `others` is a file, with `_` for the dot in its name. Rows are written as JSONL."""
        self.prompt.write_text(prompt, encoding="utf-8")
        for name, content in others.items():
            text = content if isinstance(content, str) else jsonl(content)
            write_files(self.folder, f"//- {'.'.join(name.rsplit('_', 1))}\n{text}")
        if config is not None:
            self.config.write_text(self.models + config, encoding="utf-8")
        return self

    @property
    def models(self):
        return "".join(f'[{role}]\nmodel = "openai/{role}"\napi_base = "{self.url}"\n' for role in ROLES)

    def evaluate(self, *flags, **options):
        return json.loads(self.cli("eval", "--json", *flags, **options).stdout)

    def problems(self, code=0):
        found = json.loads(self.cli("check", "--json", code=code).stdout)["problems"]
        return [f"{it['severity']} {it['file'].rpartition('/')[2]}:{it['line']} {it['message']}" for it in found]

"""A project whose models a test dictates, used through the command line alone."""

import json
import re
import subprocess
import threading
import time

from tests.runs.support import edit, reply
from tests.support.simulated_model import WORLDS, Endpoint, World
from tests.support.workspace import run_cli

SEED = "Answer the question with one word."
REWRITE = f"{SEED} Think first."
PROMPT = f'{{{{role "system"}}}}\n{SEED}\n{{{{role "user"}}}}\n{{{{question}}}}\n'


def number(question):
    return int(re.search(r"\d+", question)[0])


def rows(name, count, first=0):
    return [{"question": f"{name} question {row}", "expected": "yes"} for row in range(first, first + count)]


def gains_everywhere(system, question):
    return "no" if system == SEED else "yes"


def gains_except_in_the_test(system, question):
    return "yes" if question.lower().startswith("test") else gains_everywhere(system, question)


class Desk(Endpoint):
    """`answer(system, question)` is the task model, and may return a whole response. A task call costs a cent."""

    def __init__(self, folder):
        super().__init__(World(WORLDS["small"], seed=0))
        self.folder, self.config, self.prompt = folder, folder / "gepa.toml", folder / "ask.prompt"
        self.answer, self.reflect = gains_everywhere, lambda request: REWRITE
        self.asked, self.started, self.counting = [], [], threading.Lock()

    def respond(self, body):
        texts = [message["content"].strip() for message in body["messages"][-2:]]
        is_task = body["model"] != "gpt-4.1-mini"
        with self.counting:
            self.started.append(time.monotonic())
            self.asked += [tuple(texts)] * is_task
        said = self.answer(*texts) if is_task else self.reflect(texts[-1])
        if not isinstance(said, str):
            return said
        status, headers, response = reply(said if is_task else f"```\n{said}\n```")
        tokens = 5000 if is_task else 1
        usage = {"prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens}
        return status, headers, response | {"usage": usage, "model": body["model"]}

    def write(self, optimize="", budget=60, train=6, val=10, test=0):
        """A set is its rows, or their number."""
        self.folder.mkdir(exist_ok=True)
        sets = {"train": train, "val": val, **({"test": test} if test else {})}
        for name, given in sets.items():
            self.write_rows(name, rows(name, given) if isinstance(given, int) else given)
        models = {"task": "gpt-4.1", "reflection": "gpt-4.1-mini"}
        self.config.write_text(
            "".join(f'[{role}]\nmodel = "openai/{name}"\napi_base = "{self.url}"\n' for role, name in models.items())
            + "[data]\n"
            + "".join(f'{name} = "{name}.jsonl"\n' for name in sets)
            + f'[scorer]\ntype = "exact"\n[optimize]\nmax_metric_calls = {budget}\n{optimize}\n'
        )
        self.prompt.write_text(PROMPT)
        return self

    def write_rows(self, name, given):
        (self.folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in given))

    def score_with(self, body, imports=""):
        edit(self.config, 'type = "exact"', 'type = "python"\nfunction = "score.py:score"')
        (self.folder / "score.py").write_text(f"{imports}\ndef score(output, example):\n    {body}\n")

    def cli(self, command, *flags, code=0, **options):
        done = run_cli(command, self.prompt, *flags, cwd=self.folder, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        done.said = done.stdout + done.stderr
        return done

    def optimize(self, *flags, **options):
        """The JSON result, with what was printed beside it under `said`."""
        done = self.cli("optimize", "--json", *flags, **options)
        return json.loads(done.stdout) | {"said": done.stderr}

    def run_ids(self):
        """Newest first."""
        return [line.split()[0] for line in self.cli("runs").stdout.splitlines()[1:]]

    def report(self, *flags):
        self.cli("report", "-o", page := self.folder / "report.html", *flags)
        return json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page.read_text(), re.DOTALL)[1])

    def commit(self):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        for arguments in (["init"], ["add", "."], ["commit", "--message", "A change"]):
            subprocess.run(["git", *identity, *arguments], cwd=self.folder, check=True, capture_output=True)

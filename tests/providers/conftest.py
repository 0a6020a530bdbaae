import json
import os
import re

import pytest

from gepa_lsp.models.recommended import RECOMMENDED
from tests.providers.mocks import MOCKS
from tests.providers.mocks.openai import DeepSeek
from tests.support.desk import PROMPT, REWRITE, SEED, rows
from tests.support.workspace import run_cli

# The task model and the reflection model.
MODELS = {name: (it.task, it.reflection) for name, it in RECOMMENDED.items()} | {
    "azure": ("azure/prod", "azure/prod"),
    "ollama": ("ollama_chat/llama3.2", "ollama_chat/llama3.2"),
}


def is_reflection(call):
    return "You are improving one instruction" in call.text or "Turn the feedback into" in call.text


def gains(call):
    return (
        f"```\n{REWRITE}\n```"
        if is_reflection(call)
        else "no"
        if SEED in call.text and REWRITE not in call.text
        else "yes"
    )


class Account:
    """A provider's mock, and a project that reaches it as it would the provider: through the environment."""

    def __init__(self, name, mock, folder):
        self.name, self.mock, self.folder = name, mock, folder
        self.config, self.prompt = folder / "gepa.toml", folder / "ask.prompt"
        ambient = re.compile("(OPENAI|AZURE|ANTHROPIC|GEMINI|GOOGLE|OPENROUTER|OLLAMA|DEEPSEEK)_")
        self.env = {name: value for name, value in os.environ.items() if not ambient.match(name)} | mock.env
        mock.answer = gains

    def write(self, task="", reflection="", optimize="", front="", model=None, body=PROMPT, budget=40, **sets):
        sets = {"train": 6, "val": 10} | sets
        for name, given in sets.items():
            given = rows(name, given) if isinstance(given, int) else given
            (self.folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in given))
        own, stronger = (model, model) if model else MODELS[self.name]
        self.config.write_text(
            f'[task]\nmodel = "{own}"\n{task}\n[reflection]\nmodel = "{stronger}"\n{reflection}\n[data]\n'
            + "".join(f'{name} = "{name}.jsonl"\n' for name in sets)
            + f"[optimize]\nmax_metric_calls = {budget}\n{optimize}\n"
        )
        self.prompt.write_text(f"---\n{front}\n---\n{body}" if front else body)
        return self

    def cli(self, command, *flags, code=0):
        done = run_cli(command, self.prompt, *flags, cwd=self.folder, env=self.env)
        done.said = done.stdout + done.stderr
        assert "Traceback" not in done.said and done.returncode == code, done.said
        return done

    def optimize(self, *flags, **options):
        done = self.cli("optimize", "--json", *flags, **options)
        return json.loads(done.stdout or "{}") | {"said": done.stderr}

    def errors(self):
        """Of an evaluation, by line."""
        examples = json.loads(self.cli("eval", "--json").stdout)["examples"]
        return {row["line"]: row["error"] for row in examples if "error" in row}

    def failing(self, words, fault):
        """Answer with `fault` whenever the request holds `words`."""
        self.mock.answer = lambda call: fault if words in call.text else gains(call)


@pytest.fixture
def account(serve, tmp_path):
    return lambda name: Account(name, serve((MOCKS | {"deepseek": DeepSeek})[name]()), tmp_path)

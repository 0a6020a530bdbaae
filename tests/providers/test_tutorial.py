"""The commands of docs/first-optimization.md, as they are written there, on each provider."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.providers.conftest import MODELS, is_reflection
from tests.providers.mocks import MOCKS, Answer
from tests.support.workspace import ROOT

QUEUES = "Reply with one of: payment, shipping, password, return."
LINES = [line for path in (ROOT / "examples/triage").glob("*.jsonl") for line in path.read_text().splitlines()]
TICKETS = {row["message"]: row["expected"] for row in map(json.loads, LINES)}


def answer(call):
    if is_reflection(call):
        return Answer(f"```\nRoute this support ticket. {QUEUES}\n```", reasoning_tokens=900)
    # Quoted examples come before the ticket that is asked about.
    ticket = max(TICKETS, key=call.text.rfind)
    queue = TICKETS[ticket] if ticket in call.text else "none"
    return Answer(queue if QUEUES in call.text else f"The {queue} team.", reasoning_tokens=100)


@pytest.mark.parametrize("name", MOCKS)
def test_the_tutorial_ends_in_an_applied_gain(account, name, tmp_path):
    user = account(name)
    user.mock.answer = answer
    _install, _key, write, *steps = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs/first-optimization.md").read_text(), re.S
    )
    if name in ("azure", "ollama"):
        write += f"""sed -i 's|^model = .*|model = "{MODELS[name][0]}"|' gepa.toml\n"""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    command = 'gepa-lsp() { "$RUNNER" -Xfork -m gepa_lsp "$@"; }\n'
    env = user.env | {"RUNNER": sys.executable, "PATH": os.defpath}

    done = subprocess.run(
        ["bash", "-ec", "".join([command, write, *steps])],
        cwd=tmp_path, env=env, capture_output=True, text=True, check=False,
    )  # fmt: skip

    said = done.stdout + done.stderr
    assert done.returncode == 0 and "Held-out test: better" in said, said
    assert "0 errors, 0 warnings" in said and "is not sent" not in said
    assert QUEUES in (tmp_path / "first-run/route.prompt").read_text() and (tmp_path / "first-run/report.html").exists()
    # Only a refusal can tell that a deployment reasons, and it is free.
    assert {rule for rule, _ in user.mock.refusals} == ({"reasoning_temperature"} if name == "azure" else set())
    assert {call.model for call in user.mock.calls} <= {
        "gpt-6-luna",
        "prod",
        *(it.partition("/")[2] for it in MODELS[name]),
    }
    # The evaluation's replies served the search.
    requests = [call.text for call in user.mock.calls if not is_reflection(call)]
    assert len(requests) == len(set(requests))

import json
import os
import signal
import subprocess
import threading

import pytest

from tests.support.simulated_model import SEED_PROMPT, Endpoint
from tests.support.workspace import cli_command


def test_optimize_then_continue_on_a_larger_budget_and_apply(cli, route, endpoint):
    route.with_name("test.jsonl").write_text("".join(json.dumps(row) + "\n" for row in endpoint.world.unseen[:20]))
    config = route.with_name("gepa.toml")
    config.write_text(config.read_text().replace("[data]\n", '[data]\ntest = "test.jsonl"\n'))
    seed = route.read_text()

    done = cli("optimize", route, "--json", "--max-metric-calls", 120, "--no-cache")
    first = json.loads(done.stdout)
    assert first.keys() >= {"best_idx", "candidates", "parents", "val_subscores", "per_val_instance_best_candidates"}
    assert first["val_aggregate_scores"][first["best_idx"]] > first["val_aggregate_scores"][0]
    assert first["best_prompt"] == seed.replace(SEED_PROMPT, first["best_candidate"]["system"])
    assert first["stop_reason"] == "max_metric_calls" and first["total_metric_calls"] <= 120
    assert first["held_out"].keys() == {"before", "after", "low", "high", "verdict"}
    assert route.read_text() == seed
    assert f"Hosts: 127.0.0.1:{endpoint.server_port}\n" in done.stderr
    assert "Plan: " in done.stderr and "/120 calls" in done.stderr and "\x1b" not in done.stderr

    # The config's larger budget is not a reason to spend more: the user has not raised it.
    calls = endpoint.calls.total()
    assert json.loads(cli("optimize", route, "--resume", "--json").stdout) == first
    assert endpoint.calls.total() == calls

    config.write_text(config.read_text().replace("= 150", "= 200"))
    more = json.loads(cli("optimize", route, "--resume", "--apply", "--json").stdout)
    assert more["run"] == first["run"] and 120 < more["total_metric_calls"] <= 200
    assert more["candidates"][: len(first["candidates"])] == first["candidates"]
    assert route.read_text() == more["best_prompt"] != seed
    assert "can only raise it" in cli("optimize", route, "--resume", "--max-metric-calls", 190, code=2).stderr


@pytest.mark.cold
@pytest.mark.skipif(os.name == "nt", reason="signals a process group")
def test_retries_show_and_ctrl_c_keeps_the_candidates(cli, tmp_path, serve, endpoint):
    released = threading.Event()

    class Stalling(Endpoint):
        limited = False

        def respond(self, body):
            if not self.limited:
                self.limited = True
                return 429, {"Retry-After": "0"}, {"error": {"message": "Slow down"}}
            if self.calls["task"] > 110:
                released.wait()
            return super().respond(body)

    route = endpoint.world.write_project(tmp_path, serve(Stalling(endpoint.world)).url)
    seed = route.read_text()
    command = cli_command("optimize", "route.prompt", "--json", "--apply")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as process:
        said = ""
        for line in process.stderr:
            said += line
            if line.startswith("Candidate 1 "):
                os.killpg(process.pid, signal.SIGINT)
        result = json.loads(process.stdout.read())
    released.set()

    assert process.returncode == 130 and "Traceback" not in said
    assert "is rate limited" in said and "gepa-lsp optimize route.prompt --resume" in said
    assert result["stop_reason"] == "cancelled" and result["held_out"] is None and len(result["candidates"]) > 1
    assert route.read_text() == seed
    assert "cancelled" in cli("runs", route).stdout

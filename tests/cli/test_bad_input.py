"""Bad input is refused with its place, cause and next step, before any model call."""

import os
import re

import pytest

from tests.support.simulated_model import Endpoint

CASES = {
    "no config": ("gepa.toml", None, None, r"route\.prompt:1: error: .*gepa-lsp init"),
    "malformed config": ("gepa.toml", "[data]", "[data", r"gepa\.toml:9: error: "),
    "unknown key": ("gepa.toml", "max_metric_calls", "max_metric_call", r"gepa\.toml:17: error: .*max_metric_calls"),
    "malformed prompt": ("route.prompt", "{{ticket}}", "{{#if ticket}}", r"route\.prompt:4: error: .*/if"),
    "no such column": ("route.prompt", "{{ticket}}", "{{tikcet}}", r"route\.prompt:4: error: .*tikcet.*ticket"),
    "no dataset": ("val.jsonl", None, None, r"gepa\.toml:11: error: .*val\.jsonl"),
    "malformed dataset": ("val.jsonl", '"Ticket 200002', "Ticket", r"val\.jsonl:3: error: .*JSON"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_broken_project_is_refused(cli, route, endpoint, case):
    name, old, new, expected = CASES[case]
    file = route.with_name(name)
    file.write_text(file.read_text().replace(old, new)) if old else file.unlink()
    for command in ("eval", "optimize"):
        done = cli(command, route, "--json", code=2)
        assert re.search(expected, done.stderr) and not done.stdout
    assert not endpoint.calls and not route.with_name(".gepa").exists()


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["optimize", "--max-metric-calls", 8], r"gepa\.toml:17: error: .*minimum is 46"),
        (["optimize", "--resume"], r"route\.prompt:1: error: .*not been optimized"),
        (["eval", "--split", "test"], r"gepa\.toml:\d+: error: .*test"),
        (["eval", "--against", "main"], r"route\.prompt:1: error: .*git repository"),
        (["eval", "--junit", "val.jsonl/out.xml"], r"out\.xml:1: error: Cannot write"),
    ],
)
def test_a_flag_that_cannot_work_is_refused(cli, route, endpoint, args, expected):
    assert re.search(expected, cli(*args, route, code=2).stderr)
    assert not endpoint.calls


def test_a_store_that_cannot_be_written_is_refused(cli, route):
    route.with_name(".gepa").write_text("a file is in the way")
    assert "route.prompt:1: error: Cannot store the run" in cli("optimize", route, code=2).stderr


def test_a_missing_key_is_refused(cli, route, endpoint):
    config = route.with_name("gepa.toml")
    config.write_text(config.read_text().replace("[reflection]\n", '[reflection]\napi_key_env = "ABSENT_KEY"\n'))
    done = cli("optimize", route, "--json", code=2)
    assert re.search(r"gepa\.toml:\d+: error: .*ABSENT_KEY", done.stderr) and not done.stdout
    assert "--resume" not in done.stderr and not endpoint.calls


def test_a_failing_model_exits_3_and_fails_the_junit_report(cli, tmp_path, serve, endpoint):
    class Refusing(Endpoint):
        def respond(self, body):
            return 401, {}, {"error": {"message": "Incorrect API key: sk-very-secret-key"}}

    prompt = endpoint.world.write_project(tmp_path, serve(Refusing(endpoint.world)).url)
    config = tmp_path / "gepa.toml"
    config.write_text(config.read_text().replace("[task]\n", '[task]\napi_key_env = "KEY"\n'))
    done = cli("eval", prompt, "--json", "--junit", "out.xml", env={**os.environ, "KEY": "sk-very-secret-key"}, code=3)
    assert re.search(r"gepa\.toml:\d+: error: .*KEY", done.stderr) and not done.stdout
    report = (tmp_path / "out.xml").read_text(encoding="utf-8")
    assert 'errors="1"' in report and "very-secret" not in report + done.stderr

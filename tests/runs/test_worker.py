"""The worker's job, run in this process on a model that a test dictates."""

import asyncio
import gc
import json

import pytest

from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.summary import closing
from gepa_lsp.models.base import ModelError, Reply
from gepa_lsp.project.files import DISK
from gepa_lsp.project.load import load
from gepa_lsp.runs.launch import Renewal
from gepa_lsp.runs.store import create_run
from gepa_lsp.worker import models
from gepa_lsp.worker.execute import execute
from tests.runs.support import edit, events_of
from tests.support.simulated_model import SEED_PROMPT, WORLDS, World

WORLD = World(WORLDS["small"], seed=0)


def simulated(model, text):
    return (WORLD.reflect if model == "openai/reflection" else WORLD.answer)(text)


class Bench:
    """A project and its model. `answer(model, text)` gives a reply or its text."""

    def __init__(self, folder):
        self.folder, self.config = folder, folder / "gepa.toml"
        self.prompt = WORLD.write_project(folder, "http://127.0.0.1:9/v1", "concurrency = 4\n")
        self.answer, self.asked = simulated, []

    def open(self, spec, env, notify, pause):
        self.env, bench = env, self

        class Model:
            sent = dict

            async def complete(self, messages, params, defaults):
                bench.asked.append(text := "\n".join(message["content"] for message in messages))
                await asyncio.sleep(len(bench.asked) % 4 / 1000)
                reply = bench.answer(spec.model, text)
                return reply if isinstance(reply, Reply) else Reply(reply)

        return Model()

    def start(self, kind="optimize", **request):
        self.run = create_run(load(self.prompt), DISK, kind, **request)
        return self.resume()

    def resume(self):
        asyncio.run(execute(self.run, None, Renewal(), asyncio.Event()))
        return Record.read(self.run).state

    def score_with(self, body):
        edit(self.config, 'type = "exact"', 'type = "python"\nfunction = "score.py:score"')
        (self.folder / "score.py").write_text(f"import os\ndef score(output, example):\n    {body}\n")


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    monkeypatch.setattr(models, "open_model", bench.open)
    monkeypatch.chdir(tmp_path)
    return bench


def test_a_scorer_that_breaks_in_mid_run_stops_it_and_spoils_no_score(bench):
    def answer(model, text):
        if len(bench.asked) == 30:
            (bench.folder / "grader").unlink(missing_ok=True)
        return simulated(model, text)

    bench.score_with('return os.stat("grader") and output == example["expected"]')
    (bench.folder / "grader").touch()
    bench.answer = answer

    for state in (bench.start(), bench.resume()):
        assert state.finished.status == "failed" and "FileNotFoundError" in state.finished.message
        assert len(bench.asked) <= 30 + 16
    bench.answer = simulated
    (bench.folder / "grader").touch()
    assert bench.resume().finished.status == "done"
    assert not any(scored["outcome"]["error"] for scored in events_of(bench.prompt, "scored"))


def test_a_rewrite_whose_every_output_trips_the_scorer_only_loses(bench):
    edit(bench.config, "[task]", "[task]\ntemperature = 1")
    edit(bench.config, "= 150", "= 50")
    bench.score_with("return float(output)")
    bench.answer = lambda model, text: (
        "```\nAnswer in words.\n```" if model == "openai/reflection" else "0.5" if SEED_PROMPT in text else "half"
    )

    state = bench.start()

    assert (state.finished.status, len(state.candidates)) == ("done", 1)
    assert state.usage["task"].calls == state.metric_calls == 26
    assert "could not score 3 training rows" in closing(state)


def test_calls_that_fail_side_by_side_log_no_traceback(bench, caplog):
    def refuse(model, text):
        raise ModelError("Wrong key.")

    bench.answer = refuse
    state = bench.start()
    gc.collect()
    assert not caplog.records
    assert closing(state).startswith("Wrong key.") and "start a new run" in closing(state)


def test_a_search_stopped_before_any_rewrite_does_not_blame_the_examples(bench):
    edit(bench.config, "[optimize]", '[optimize]\nstop_file = "gepa.toml"')
    assert "stopped before it tried one" in closing(bench.start())


def test_a_row_that_did_not_fit_is_asked_again_on_a_resume(bench):
    bench.answer = lambda model, text: Reply("", "too_long")
    assert bench.start("evaluate").finished.status == "failed"
    bench.answer = simulated
    assert bench.resume().finished.status == "done"


def test_a_rewrite_too_long_for_the_task_model_only_loses(bench):
    edit(bench.config, "= 150", "= 50")
    bench.answer = lambda model, text: (
        "```\nA long text.\n```"
        if model == "openai/reflection"
        else "no"
        if SEED_PROMPT in text
        else Reply("", "too_long")
    )
    state = bench.start()
    assert (state.finished.status, len(state.candidates), state.rejected[0].reason) == ("done", 1, "guard")


def test_an_address_in_a_dotenv_is_refused_before_its_key_goes_elsewhere(bench):
    edit(bench.config, 'api_base = "http://127.0.0.1:9/v1"', "")
    (bench.folder / ".env").write_text("OPENAI_BASE_URL=http://127.0.0.1:9/v1\nOPENAI_API_KEY=proxy-0123456789\n")
    finished = bench.start("evaluate").finished
    assert (finished.status, finished.line, bench.asked) == ("refused", 2, []) and "api_base" in finished.message


def test_a_program_that_makes_its_calls_in_another_order_is_answered_from_the_journal(bench):
    edit(
        bench.config, "[task]", '[program]\nfunction = "p.py:run"\nprompts = ["route.prompt"]\n[task]\ntemperature = 1'
    )
    (bench.folder / "p.py").write_text(
        "import os\n"
        "def run(example, call):\n"
        "    mended = os.path.exists('mended')\n"
        "    replies = [call('route', ticket=ticket) for ticket in ('baa' if mended else 'aab')]\n"
        "    return ' '.join(sorted(replies)) if mended else None\n"
    )
    (bench.folder / "val.jsonl").write_text(json.dumps(WORLD.val[0]) + "\n")
    bench.answer = lambda model, text: str(len(bench.asked))
    assert bench.start("evaluate").finished.status == "failed"
    (bench.folder / "mended").touch()
    bench.resume()
    assert [scored["outcome"]["output"] for scored in events_of(bench.prompt, "scored")] == ["1 2 3"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_dotenv_is_read_as_it_was_saved(bench, encoding):
    (bench.folder / ".env").write_bytes("ROUTER_KEY=key-0123456789\r\n# clé\r\n".encode(encoding))
    assert bench.start("evaluate").finished.status == "done"
    assert bench.env["ROUTER_KEY"] == "key-0123456789"


def test_replies_from_a_redirected_provider_are_not_reused_for_another_server(bench, monkeypatch):
    edit(bench.config, 'api_base = "http://127.0.0.1:9/v1"', "")
    for port, paid in ((1, 20), (1, 20), (2, 40)):
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
        bench.start("evaluate")
        assert len(bench.asked) == paid


ROWS = [{"ticket": f"Draft {number}", "expected": "billing"} for number in range(20)]


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps({"cases": ROWS[:2]}),
        json.dumps({"data": {"case_1": ROWS[0], "case_2": ROWS[1]}}),
        json.dumps({"cases": ROWS[:3]})[:-9],
        f"```json\n{json.dumps(ROWS[:2], indent=2)}\n```",
    ],
)
def test_drafted_rows_are_found_however_they_are_wrapped(bench, reply):
    bench.answer = lambda model, text: reply
    assert bench.start("draft", count=2).drafted == tuple(ROWS[:2])


def test_a_drafted_nan_is_text(bench):
    bench.answer = lambda model, text: '{"ticket": "0 / 0", "expected": NaN}'
    assert bench.start("draft", count=1).drafted == ({"ticket": "0 / 0", "expected": "NaN"},)


def test_a_draft_cut_off_before_its_first_row_names_the_limit(bench):
    bench.answer = lambda model, text: Reply('{"ticket": "My', "length")
    assert "max_tokens" in bench.start("draft").finished.message


def test_drafted_rows_are_kept_when_a_later_request_fails(bench):
    def answer(model, text):
        if len(bench.asked) > 1:
            raise ModelError("The quota is spent.")
        return json.dumps(ROWS)

    bench.answer = answer
    state = bench.start("draft", count=30)
    assert (state.finished.status, state.drafted) == ("failed", tuple(ROWS))

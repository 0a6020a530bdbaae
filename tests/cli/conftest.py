import pytest

from gepa_lsp.engine.events import Accepted, Stopped
from gepa_lsp.project.files import DISK
from gepa_lsp.project.load import load
from gepa_lsp.runs.events import Finished
from gepa_lsp.runs.journal import Writer
from gepa_lsp.runs.store import create_run
from tests.support.workspace import run_cli


@pytest.fixture
def cli(tmp_path):
    """Run the command line in the test's folder, and check its exit code."""

    def run(*args, code=0, **options):
        done = run_cli(*args, **{"cwd": tmp_path, **options})
        assert "Traceback" not in done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def store_run():
    """Store a finished run without calling a model. Each of `rewrites` passes one more row than the last."""

    def store(prompt, *rewrites, events=()):
        project = load(prompt)
        run = create_run(project, DISK, "optimize")
        rows = len(project.splits["val"])
        with Writer(run.journal) as writer:
            for index, texts in enumerate([{}, *rewrites]):
                scores = tuple(float(row < index) for row in range(rows))
                parents = (index - 1,) if index else ()
                writer.append(Accepted(index, index, parents, {**project.seed, **texts}, scores, rows, (index,)))
            for event in (*events, Stopped("max_metric_calls", "The budget is spent.", rows), Finished("done")):
                writer.append(event)
        return run

    return store


@pytest.fixture
def route(tmp_path, endpoint):
    """The prompt of a ready project on the simulated endpoint."""
    return endpoint.world.write_project(tmp_path, endpoint.url)

"""A small project, and runs written straight into its store, so that a test chooses every output."""

import json
import socket

from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.task import Outcome, candidate_id
from gepa_lsp.project.files import DISK
from gepa_lsp.project.load import load
from gepa_lsp.runs.events import Finished, Scored
from gepa_lsp.runs.journal import Writer
from gepa_lsp.runs.store import create_run
from tests.support.workspace import write_files

SEED = "Route the ticket to one queue."
GOOD = "Route the ticket to one queue.\nInvoices go to billing."
WORSE = "Route the ticket to any old queue."
PROMPT = f'{{{{role "system"}}}}\n{SEED}\n{{{{role "user"}}}}\n{{{{ticket}}}}\n'
DONE = [Finished("done")]
# A port that these tests hold and never answer on, so that a run started by mistake reaches nobody.
_HELD = socket.socket()
_HELD.bind(("127.0.0.1", 0))
NOWHERE = f"http://127.0.0.1:{_HELD.getsockname()[1]}/v1"
CONFIG = f"""\
[task]
model = "openai/task"
api_base = "{NOWHERE}"

[data]
train = "train.jsonl"
val = "val.jsonl"

[scorer]
type = "exact"

[optimize]
max_metric_calls = 100_000
"""


def rows(name, count):
    return "".join(json.dumps({"ticket": f"{name} ticket {row}", "expected": "billing"}) + "\n" for row in range(count))


def write_project(folder, prompt=PROMPT, val=10):
    write_files(folder, f"//- gepa.toml\n{CONFIG}//- train.jsonl\n{rows('old', 10)}//- val.jsonl\n{rows('new', val)}")
    (folder / "route.prompt").write_bytes(prompt.encode())
    return folder / "route.prompt"


def store_run(prompt, pool, *, kind="optimize", wrong="shipping", then=DONE, picked=None):
    """`pool` gives each system text, the seed first, the validation rows that it gets right."""
    project = load(prompt)
    run = create_run(project, DISK, kind, rows=picked and {"val": picked})
    with Writer(run.journal) as writer:
        for index, (text, right) in enumerate(pool.items()):
            texts, scores = {**project.seed, "system": text}, []
            for row, example in enumerate(project.splits["val"]):
                if picked and row not in picked:
                    continue
                outcome = Outcome(1.0, "billing", "Correct.") if row in right else Outcome(0.0, wrong, f"Not {wrong}.")
                writer.append(Scored(candidate_id(texts), "val", row, example.key, outcome))
                scores.append(outcome.score)
            if kind == "optimize":
                writer.append(Accepted(index, index, (0,) * bool(index), texts, tuple(scores), 0, (0,)))
        for event in then:
            writer.append(event)
    return run


def store_search(prompt, **options):
    """The seed scores 0.4. Candidate 1 scores 0.2, and candidate 2 scores 0.8 but breaks the first row."""
    return store_run(prompt, {SEED: range(4), WORSE: range(2), GOOD: range(1, 9)}, **options)

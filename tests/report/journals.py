"""Stored runs whose every event the test chooses."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

from gepa_lsp.engine.events import Accepted, Lesson, Rejected, Stopped
from gepa_lsp.engine.task import Outcome, candidate_id
from gepa_lsp.meaning.record import Record
from gepa_lsp.models.base import Reply
from gepa_lsp.project.files import Disk
from gepa_lsp.project.load import load
from gepa_lsp.report.page import render
from gepa_lsp.runs.events import Called, Copied, Finished, HeldOut, Scored, Tally
from gepa_lsp.runs.journal import encode
from gepa_lsp.runs.store import create_run
from tests.support.workspace import write_files

SEED = {"system": "Route the ticket to one queue.", "user": "Read this ticket with care: {{ticket}}"}
ONE_FIXED = Tally(fixes=1)
PROJECT = """
    //- route.prompt
    {{role "system"}}
    Route the ticket to one queue.
    {{role "user"}}
    Read this ticket with care: {{ticket}}
    //- gepa.toml
    [task]
    model = "openai/small"
    [reflection]
    model = "openai/large"
    [data]
    train = "data/train.jsonl"
    val = "data/val.jsonl"
    test = "data/test.jsonl"
    [scorer]
    type = "exact"
    [optimize]
    max_metric_calls = %d
    strategy = "%s"
    """


class Journal:
    """`suffix` ends every input, reference, output and feedback."""

    def __init__(
        self, folder, val=4, train=3, budget=100, kind="optimize", suffix="", strategy="classic", seed=SEED, **request
    ):
        project = PROJECT.replace(SEED["system"], seed["system"])
        prompt = write_files(folder, project % (budget, strategy))
        (folder / "data").mkdir(exist_ok=True)
        for split, size in {"train": train, "val": val, "test": 2}.items():
            rows = ({"ticket": f"{split} ticket {row}{suffix}", "expected": f"billing{suffix}"} for row in range(size))
            (folder / "data" / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.run = create_run(load(prompt), Disk(), kind, **request)
        self.seed, self.suffix, self.pool, self.calls = seed, suffix, [], 0

    def add(self, *events):
        with self.run.journal.open("ab") as file:
            file.writelines(map(encode, events))
        return self

    def score(self, texts, split, scores, output=None):
        """A score of None is a scorer's error."""

        def outcome(score):
            if score is None:
                return Outcome(0.0, "???", error=f"KeyError: 'queue'{self.suffix}")
            answer, feedback = ("billing", "Correct.") if score == 1 else ("sales", "Expected billing.")
            return Outcome(score, (output or answer) + self.suffix, feedback + self.suffix)

        self.calls += len(scores)
        name = candidate_id(texts)
        return self.add(*(Scored(name, split, row, "", outcome(score)) for row, score in enumerate(scores)))

    def accept(self, scores, parents=(), frontier=(0,), lessons=(), output=None, objectives=None, quoted=(), **changes):
        index, texts = len(self.pool), {**(self.pool[parents[0]] if parents else self.seed), **changes}
        self.pool.append(texts)
        self.score(texts, "val", scores, output)
        ranks = tuple(score or 0.0 for score in scores)
        champions = tuple(range(index + 1))
        found = (champions, objectives or {}, lessons, frontier, quoted)
        return self.add(Accepted(index, index, parents, texts, ranks, self.calls, *found))


def searched(folder, suffix=""):
    """Two rewrites of the seed, their merge, and two rejected proposals. It has not ended."""
    journal = Journal(folder, suffix=suffix).accept([1, 0, 0, 0]).score(SEED, "train", [0, 1])
    lessons = (Lesson(0, f"Expected billing.{suffix}"),)
    user = "Read this ticket twice: {{ticket}}"
    journal.accept([1, 1, 0, None], (0,), lessons=lessons, system=f"Route the refund to one queue. Be brief!{suffix}")
    journal.accept([0, 0, 1, 0.5], (0,), (1, 2), lessons=(Lesson(2, f"Too vague.{suffix}"),), user=user)
    journal.accept([0, 1, 1, 1], (1, 2), (1, 3), objectives={f"brevity{suffix}": 0.9}, user=user)
    return journal.add(
        Copied(1, 2, "", f"train ticket 2{suffix}"),
        Rejected(4, (1,), {**journal.pool[1], "user": "Guess."}, "guard", f"It drops a placeholder.{suffix}", lessons),
        Rejected(5, (3,), {}, "unusable", "The reply was cut off."),
        Called("a", "task", "", Reply("", prompt_tokens=1200, completion_tokens=30, cost=0.25)),
        Called("b", "task", "", Reply("", prompt_tokens=900, cost=9.0), cached=True),
        Called("c", "reflection", "", Reply("", prompt_tokens=400, completion_tokens=70, cost=1.5)),
    )


def finished(folder, suffix="", verdict="better", tally=ONE_FIXED):
    journal = searched(folder, suffix).add(Stopped("max_metric_calls", f"The budget is spent.{suffix}", 18))
    journal.score(SEED, "test", [0, 0]).score(journal.pool[3], "test", [1, 0])
    return journal.add(HeldOut(3, 0.0, 0.5, 0.1, 0.9, verdict, 2, tally), Finished("done"))


def large(folder):
    """50 candidates by 1,000 examples. Candidate 49 is the best: it fails only the last example."""
    rng = random.Random(0)
    journal = Journal(folder, val=1000, budget=60_000)
    hardness = [rng.random() for _ in range(999)]
    for index in range(50):
        scores = [int(index == 49 or rng.gauss(0.3 + index / 100, 0.15) > hard) for hard in hardness]
        parents = tuple(rng.sample(range(max(0, index - 9), index), min(index, 2 if index % 7 == 0 else 1)))
        rules = " ".join(f"Rule {rng.randrange(300)} applies." for _ in range(200))
        changes = {"system": rules} if index else {}
        output = f"answer {index} ".ljust(300, "x")
        journal.accept([*scores, 0], parents, tuple(range(max(0, index - 5), index + 1)), output=output, **changes)
    return journal.add(Finished("done"))


def played(folder, toy, strategy="thrifty", **options):
    """The decisions of the real search on a toy task."""
    # Playwright keeps an event loop running on this thread.
    with ThreadPoolExecutor() as threads:
        threads.submit(toy.run, SEED, strategy=strategy, **options).result()
    journal = Journal(folder, val=toy.sizes["val"], train=toy.sizes["train"], budget=1000, strategy=strategy)
    for candidate in toy.pool:
        journal.score(candidate.texts, "val", candidate.scores)
    return journal.add(*toy.events, Finished("done"))


def page_of(run):
    return render(Record.read(run), load(run.locate()))

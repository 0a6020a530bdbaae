"""Measure the language server over stdio against its targets, and print a Markdown table. The models are simulated."""

import argparse
import gc
import json
import math
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import psutil

from tests.editor.stored_runs import CONFIG, PROMPT, SEED, store_run, write_project
from tests.support.lsp_client import DIFF_VIEW, LspClient
from tests.support.simulated_model import SEED_PROMPT, WORLDS, Endpoint, World

BARE = [sys.executable, "-c", "from pygls.lsp.server import LanguageServer; LanguageServer('bare', '0').start_io()"]
ROWS = 10_000
KEYSTROKES = 100
REPEATS = 5
LATENCY = 0.05
PATIENCE = 900


@dataclass(frozen=True)
class Figure:
    what: str
    shown: str
    value: float
    limit: float | None = None
    unit: str = ""

    def __str__(self) -> str:
        target = "" if self.limit is None else f"{self.limit:g}{self.unit}"
        met = "" if self.limit is None else "yes" if self.value <= self.limit else "**no**"
        return f"| {self.what} | {self.shown} | {target} | {met} |"


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def megabytes(editor: LspClient) -> float:
    return psutil.Process(editor.process.pid).memory_info().rss / 1e6


def open_and_wait(editor: LspClient, prompt: Path) -> None:
    editor.open(prompt)
    editor.wait(lambda: prompt in editor.diagnostics, PATIENCE)


def type_into(editor: LspClient, path: Path, text: str, changes: list[dict[str, object]] | None = None) -> None:
    """Change a buffer, and wait for the diagnostics of that version."""
    since = len(editor.received)
    editor.change(path, text, changes)
    mine = path.as_uri(), editor.versions[path]
    published = partial(editor.sent, "textDocument/publishDiagnostics", since)
    editor.wait(lambda: any((params["uri"], params.get("version")) == mine for params in published()))


def start_up(folder: Path) -> Iterator[Figure]:
    prompt = write_project(folder)
    seconds, memory = defaultdict(list), {}
    for _ in range(2 * REPEATS):
        for name, command in (("bare", BARE), ("ours", None)):
            start = time.perf_counter()
            with LspClient(folder, command=command) as editor:
                seconds[name].append(time.perf_counter() - start)
                if command is None:
                    seconds["first"].append(timed(partial(open_and_wait, editor, prompt)))
                memory[name] = megabytes(editor)
    bare, ours, first = (statistics.median(seconds[name]) for name in ("bare", "ours", "first"))
    shown = f"{ours:.2f} s, {ours / bare:.2f}× a bare pygls server's {bare:.2f} s"
    yield Figure("`initialize` answered", shown, ours / bare, 1.5, "×")
    yield Figure("Then the first prompt's diagnostics", f"{first:.2f} s", first)
    shown = f"{memory['ours']:.0f} MB; a bare pygls server has {memory['bare']:.0f} MB"
    yield Figure("Idle memory, with a prompt open", shown, memory["ours"], 100, " MB")


@contextmanager
def session(folder: Path, val: int) -> Iterator[tuple[LspClient, Endpoint, Path]]:
    """An editor on a project of `ROWS` rows, of which `val` are for validation."""
    shape = replace(WORLDS["large"], train=max(ROWS - val, 10), val=val, budget=1_000_000)
    endpoint = Endpoint(World(shape, seed=0), LATENCY).start()
    prompt = endpoint.world.write_project(folder, endpoint.url)
    try:
        with LspClient(folder) as editor:
            open_and_wait(editor, prompt)
            editor.open(folder / "val.jsonl")
            yield editor, endpoint, prompt
    finally:
        endpoint.shutdown()
        endpoint.server_close()


def latencies(editor: LspClient, prompt: Path, during: str) -> Iterator[Figure]:
    """Type in the text that is being scored, at an uneven pace of about ten keys a second."""
    val, original, pace = prompt.with_name("val.jsonl"), editor.buffers[prompt], random.Random(0)
    seconds = defaultdict(list)
    for key in range(KEYSTROKES):
        text = original.replace(SEED_PROMPT, f"{SEED_PROMPT} {'a' * (key + 1)}")
        for name, work in {
            "Diagnostics after a keystroke": partial(type_into, editor, prompt, text),
            "Code actions on the prompt": partial(editor.actions, prompt),
            "Code actions on a row": partial(editor.actions, val, key % 50),
            "Hover on the prompt": partial(editor.hover, prompt),
            "Hover on a row": partial(editor.hover, val, key % 50),
        }.items():
            seconds[name].append(timed(work))
            time.sleep(pace.uniform(0, 0.05))
    assert not editor.progress("end"), "the run ended before the measurement did"
    for name, values in seconds.items():
        yield percentiles(f"{name}, {during}", values, 50)


def percentiles(what: str, seconds: list[float], limit: float | None = None) -> Figure:
    p95 = 1000 * sorted(seconds)[math.ceil(0.95 * len(seconds)) - 1]
    return Figure(what, f"p95 {p95:.0f} ms, median {1000 * statistics.median(seconds):.0f} ms", p95, limit, " ms")


def wait_for_progress(editor: LspClient, enough: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not enough():
        assert not editor.progress("end") and time.monotonic() < deadline, editor.messages()
        time.sleep(0.5)


def cancel(editor: LspClient) -> None:
    since = len(editor.received)
    editor.command("gepa.cancel")
    editor.wait(lambda: editor.progress("end", since))


def while_optimizing(folder: Path) -> Iterator[Figure]:
    with session(folder, val=100) as (editor, endpoint, prompt):
        editor.command("gepa.optimize", prompt)
        wait_for_progress(editor, lambda: sum(it["title"].startswith("Apply") for it in editor.actions(prompt)) >= 10)
        yield from latencies(editor, prompt, "while optimizing")
        cancel(editor)
        progress, call = [], []
        for repeat in range(REPEATS):
            # A new text, so that no reply comes from the cache.
            type_into(editor, prompt, editor.buffers[prompt].replace("queue.", f"queue. {repeat}", 1))
            spares = psutil.Process(editor.process.pid).children()
            while endpoint.in_flight or any(spare.cpu_percent(0.5) for spare in spares):
                time.sleep(0.1)
            since, endpoint.first_request, start = len(editor.received), 0.0, time.monotonic()
            editor.command("gepa.optimize", prompt)
            editor.wait(partial(editor.progress, "begin", since))
            progress.append(time.monotonic() - start)
            while not endpoint.first_request:
                assert not editor.progress("end", since), editor.messages(since)
                time.sleep(0.05)
            call.append(endpoint.first_request - start)
            cancel(editor)
    for what, values, limit in (
        ("First progress after a command", progress, 0.3),
        ("First model call of a second command", call, 1),
    ):
        middle = statistics.median(values)
        yield Figure(what, f"median {middle:.2f} s, slowest {max(values):.2f} s", middle, limit, " s")


def while_evaluating(folder: Path) -> Iterator[Figure]:
    with session(folder, val=ROWS) as (editor, endpoint, prompt):
        editor.command("gepa.evaluate", prompt)
        wait_for_progress(editor, lambda: endpoint.calls["task"] >= ROWS // 2)
        yield from latencies(editor, prompt, "while evaluating")


def with_scored_rows(folder: Path, suffix: str, size: int) -> Path:
    """A dataset of `ROWS` scored rows and about `size` bytes. As in most real ones, some text is not ASCII."""
    prompt, val = write_project(folder), folder / f"val{suffix}"
    sentence = "My printer doesn’t work. "
    tickets = [f"Ticket {row}: {sentence * (size // ROWS // len(sentence.encode()))}" for row in range(ROWS)]
    if suffix == ".csv":
        lines = ["ticket,expected", *(f"{ticket},billing" for ticket in tickets)]
    else:
        lines = [json.dumps({"ticket": ticket, "expected": "billing"}, ensure_ascii=False) for ticket in tickets]
    val.write_text("\n".join(lines) + "\n", encoding="utf-8")
    (folder / "gepa.toml").write_text(CONFIG.replace("val.jsonl", val.name))
    store_run(prompt, {SEED: range(ROWS // 2)}, kind="evaluate")
    return val


def insert(editor: LspClient, path: Path, line: int, column: int, text: str) -> None:
    """As a change of its own. The client's copy of the text is left as it was, since editing that is not our time."""
    at = {"line": line, "character": column}
    type_into(editor, path, editor.buffers[path], [{"range": {"start": at, "end": at}, "text": text}])


def break_a_row(editor: LspClient, path: Path) -> None:
    """Add a line that is no row, and wait for the error that only reading the file can give."""

    def errors() -> int:
        return sum(found["severity"] == 1 for found in editor.diagnostics[path])

    before = errors()
    insert(editor, path, 3, 0, "a,b,c\n")
    editor.wait(lambda: errors() > before)


def in_datasets(folder: Path) -> Iterator[Figure]:
    """Some gaps between keys are long enough for the server to start reading, so that the next key finds it busy."""
    for (name, size), kind in product({"10,000 rows": 600_000, "20 MB": 20_000_000}.items(), ("JSONL", "CSV")):
        val = with_scored_rows(folder / f"{kind}{size}", f".{kind.lower()}", size)
        moved, settled, pace = [], [], random.Random(0)
        with LspClient(val.parent) as editor:
            open_and_wait(editor, val)
            for _ in range(REPEATS):
                for key in range(KEYSTROKES // REPEATS):
                    # A line break moves every mark below it.
                    edit = (1, 14, "a") if key % 4 else (2, 0, "\n")
                    moved.append(timed(partial(insert, editor, val, *edit)))
                    time.sleep(pace.uniform(0.05, 0.4))
                settled.append(timed(partial(break_a_row, editor, val)))
        figure = percentiles(f"Keystroke in {name} of {kind}: marks moved", moved, 50)
        yield replace(figure, shown=f"{figure.shown}; settled in {statistics.median(settled):.2f} s")


def with_candidates(folder: Path) -> Iterator[Figure]:
    """Each request follows a keystroke outside the rewritten message, so that it cannot reuse the last answer."""
    rules = [f"Rule {number:03}: a ticket about topic {number:03} goes to the billing queue." for number in range(500)]
    seed = "\n".join(rules)
    prompt = write_project(folder, PROMPT.replace(SEED, seed), val=50)
    rewrites = (
        [it.replace("billing", "refunds") if at % 50 == number else it for at, it in enumerate(rules)]
        for number in range(50)
    )
    store_run(prompt, {seed: [], **{"\n".join(text): range(number + 1) for number, text in enumerate(rewrites)}})
    lazy = {"textDocument": {"codeAction": {"dataSupport": True, "resolveSupport": {"properties": ["edit"]}}}}
    for name, capabilities in {"`gepaDiffView`": DIFF_VIEW, "`resolveSupport`": lazy, "plain client": None}.items():
        with LspClient(folder, capabilities=capabilities) as editor:
            open_and_wait(editor, prompt)
            original, seconds = editor.buffers[prompt], []
            for key in range(KEYSTROKES):
                type_into(editor, prompt, f"{{{{! {'a' * key} }}}}\n{original}")
                seconds.append(timed(partial(editor.actions, prompt)))
            actions = editor.actions(prompt)
        assert any("candidate 50" in action["title"] for action in actions), actions
        figure = percentiles(f"Code actions, 50 candidates: {name}", seconds, 50)
        yield replace(figure, shown=f"{figure.shown}; {len(json.dumps(actions)) / 1000:.0f} KB")


def opening(prompt: Path) -> tuple[float, float]:
    """The seconds and the megabytes that opening `prompt` takes, in a server that has already opened a small one."""
    small, found = write_project(prompt.parent.parent / "warm"), []
    for _ in range(3):
        with LspClient(prompt.parent.parent) as editor:
            open_and_wait(editor, small)
            before = megabytes(editor)
            found.append((timed(partial(open_and_wait, editor, prompt)), megabytes(editor) - before))
    seconds, memory = map(statistics.median, zip(*found, strict=True))
    return seconds, memory


def with_rows(folder: Path, times: int) -> Path:
    prompt = write_project(folder)
    rows = (
        {"ticket": f"Ticket {row}: my printer stopped working", "expected": "hardware"} for row in range(times * ROWS)
    )
    (folder / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return prompt


def with_journal(folder: Path, times: int) -> Path:
    prompt = write_project(folder, val=1000)
    texts = [SEED, *(f"{SEED} Rule {number}." for number in range(1, 10 * times))]
    store_run(prompt, {text: range(number) for number, text in enumerate(texts)})
    return prompt


def growth(folder: Path) -> Iterator[Figure]:
    for what, make in (("10,000 to 100,000 rows", with_rows), ("10,000 to 100,000 scores in a journal", with_journal)):
        small, large = (opening(make(folder / f"{make.__name__}{times}", times)) for times in (1, 10))
        for index, (name, unit, digits) in enumerate([("Time to open", "s", 2), ("Memory", "MB", 0)]):
            ratio = large[index] / small[index]
            shown = f"{small[index]:.{digits}f} to {large[index]:.{digits}f} {unit}, {ratio:.1f}×"
            yield Figure(f"{name}, {what}", shown, ratio, 12, "×")


def main() -> None:
    parts = {
        "start": start_up,
        "optimize": while_optimizing,
        "evaluate": while_evaluating,
        "datasets": in_datasets,
        "candidates": with_candidates,
        "growth": growth,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.editor", description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="only this part")
    chosen = parser.parse_args().part
    # The client keeps every message, and its pauses to look through them would count as the server's.
    gc.disable()
    print("| What | Measured | Target, at most | Met |\n|---|---|---|---|")
    for name in [chosen] if chosen else parts:
        with tempfile.TemporaryDirectory() as folder:
            for figure in parts[name](Path(folder).resolve()):
                print(figure, flush=True)


if __name__ == "__main__":
    main()

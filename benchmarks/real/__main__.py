"""Run every contender on every task, and print the table. Run it again to go on after an interruption.

    python -m benchmarks.real TASKS RESULTS --reflection MODEL [--api-base URL] [--api-key-env NAME]

Each folder in TASKS holds task.prompt, train.jsonl, val.jsonl and test.jsonl. The columns are `message` and `expected`.
"""

import argparse
import json
import os
import sys
import threading
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path
from statistics import fmean

from benchmarks.real.contenders import CONTENDERS, UNSEEDED, Trial
from benchmarks.real.tables import RESULT_FILES, tables
from benchmarks.real.tasks import Endpoints, Task

# A stored run resumes only at the address that it began with.
PORT = 8741


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", type=lambda name: Path(name).resolve())
    parser.add_argument("results", type=lambda name: Path(name).resolve())
    parser.add_argument("--reflection", required=True, help="the reflection model, as a config names it")
    parser.add_argument("--api-base")
    parser.add_argument("--api-key-env")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--only", default="*", help="a pattern for TASK/CONTENDER-SEED, such as '*/thrifty-0'")
    parser.add_argument("--split", default="test", choices=RESULT_FILES, help="val leaves the test rows unseen")
    parser.add_argument("--task-base", help="a task model that `benchmarks.real.serve` is serving already")
    args = parser.parse_args()
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")

    tasks = [Task(path.parent) for path in sorted(args.tasks.glob("*/task.prompt"))]
    result = RESULT_FILES[args.split]
    todo = [
        (name, task, seed, folder)
        for name in CONTENDERS
        for task in tasks
        for seed in range(1 if name in UNSEEDED else args.seeds)
        if fnmatch(place := f"{task.folder.name}/{name}-{seed}", args.only)
        and not ((folder := args.results / place) / result).exists()
    ]
    url = args.task_base or (serve(args.results) if todo else "")
    endpoints = Endpoints(url, args.reflection, args.api_base, args.api_key_env)
    for name, task, seed, folder in todo:
        folder.mkdir(parents=True, exist_ok=True)
        winner = CONTENDERS[name](Trial(task, seed, folder, endpoints))
        scores = task.scores(winner.system, args.split, url)
        print(f"{folder}: {fmean(scores):.3f} with {len(winner.system):,} characters", file=sys.stderr)
        # Apart, so that the figures can be published without the rows that a winner may quote.
        figures = asdict(winner) | {"characters": len(winner.system), "scores": [round(it, 4) for it in scores]}
        (folder / "winner.txt").write_text(figures.pop("system"), encoding="utf-8")
        (folder / result).write_text(json.dumps(figures) + "\n")
    print(tables(args.results, args.split))


def serve(folder: Path) -> str:
    from benchmarks.real.serve import TaskServer

    server = TaskServer(folder, PORT)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.url


if __name__ == "__main__":
    main()

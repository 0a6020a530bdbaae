"""`classic` beside `thrifty` on the embedded model.

    python -m benchmarks.real_model DATA... [--seeds 3] [--budget 300]

Each DATA folder holds train.jsonl, val.jsonl and test.jsonl, whose rows have one text column and `expected`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"


def write_project(folder: Path, data: Path, optimize: str) -> Path:
    rows = [json.loads(line) for line in (data / "train.jsonl").read_text(encoding="utf-8").splitlines()]
    column = next(name for name in rows[0] if name != "expected")
    queues = ", ".join(sorted({row["expected"] for row in rows}))
    splits = "".join(f"{name} = {json.dumps(str(data / f'{name}.jsonl'))}\n" for name in ("train", "val", "test"))
    (folder / "gepa.toml").write_text(
        f'[task]\nmodel = "{MODEL}"\nmax_tokens = 12\n[reflection]\nstyle = "rules"\n[data]\n{splits}'
        f'[scorer]\ntype = "exact"\n[optimize]\nconcurrency = 20\n{optimize}',
        encoding="utf-8",
    )
    prompt = folder / "route.prompt"
    prompt.write_text(
        f'{{{{role "system"}}}}\nRoute the customer\'s message to one of these queues: {queues}.\n'
        f'{{{{role "user"}}}}\nMessage: {{{{{column}}}}}\nQueue:\n',
        encoding="utf-8",
    )
    return prompt


def gepa_lsp(*args: object) -> Any:
    command = [sys.executable, "-m", "gepa_lsp", *map(str, args), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def measure(folder: Path, data: Path, strategy: str, seed: int, budget: int) -> Any:
    minibatch = "reflection_minibatch_size = 5\n" if strategy == "classic" else ""
    lines = f'strategy = "{strategy}"\nseed = {seed}\nmax_metric_calls = {budget}\n{minibatch}'
    return gepa_lsp("optimize", write_project(folder, data, lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+", type=lambda name: Path(name).resolve())
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--budget", type=int, default=300)
    args = parser.parse_args()
    print(
        "| Data | Strategy | Seed prompt | Winners, by seed | Mean ± s.e. | Metric calls |\n|---|---|---|---|---|---|"
    )
    for data in args.data:
        # One folder for all runs on a data set, so that the reply cache spares repeated calls.
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            before = gepa_lsp("eval", write_project(folder, data, ""), "--split", "test")["score"]
            for strategy in ("classic", "thrifty"):
                runs = [measure(folder, data, strategy, seed, args.budget) for seed in range(args.seeds)]
                # There is no held-out test when the seed prompt wins.
                scores = [run["held_out"]["after"] if run["held_out"] else before for run in runs]
                calls = [run["total_metric_calls"] for run in runs]
                error = f" ± {stdev(scores) / len(scores) ** 0.5:.2f}" if len(scores) > 1 else ""
                each = ", ".join(f"{score:.2f}" for score in scores)
                cells = [data.name, strategy, f"{before:.2f}", each, f"{fmean(scores):.2f}{error}", round(fmean(calls))]
                print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()

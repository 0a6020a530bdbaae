"""A task's rows and scorer, and the two endpoints. Every contender gets the same, down to the scorer's feedback."""

import asyncio
import json
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gepa_lsp.prompts.parse import parse
from gepa_lsp.scorers.base import Case, Score
from gepa_lsp.scorers.json_fields import JsonFields
from gepa_lsp.scorers.matching import Exact

# As many as the task model answers in one batch.
SLOTS = 32
TIMEOUT = 7200


@dataclass(frozen=True)
class Endpoints:
    task: str
    reflection_model: str
    reflection_base: str | None
    reflection_key_env: str | None


@dataclass(frozen=True)
class Task:
    """`folder` holds task.prompt, with a system message and `{{message}}`, and a JSONL file for each split."""

    folder: Path

    @cached_property
    def source(self) -> str:
        return (self.folder / "task.prompt").read_text(encoding="utf-8")

    @property
    def seed(self) -> str:
        return parse(self.source, self.folder / "task.prompt").messages["system"]

    @cached_property
    def scorer(self) -> Exact | JsonFields:
        return Exact() if isinstance(self.rows("train")[0]["expected"], str) else JsonFields()

    @property
    def max_tokens(self) -> int:
        return 16 if self.scorer.type == "exact" else 96

    def rows(self, split: str) -> list[dict[str, Any]]:
        return [*map(json.loads, (self.folder / f"{split}.jsonl").read_text(encoding="utf-8").splitlines())]

    def score(self, row: dict[str, Any], output: str) -> Score:
        return asyncio.run(self.scorer(Case(output, row["expected"], row, row, None, None)))

    def scores(self, system: str, split: str, url: str) -> list[float]:
        def score(row: dict[str, Any]) -> float:
            messages = [{"role": "system", "content": system}, {"role": "user", "content": row["message"]}]
            body = json.dumps({"messages": messages, "max_tokens": self.max_tokens}).encode()
            with urllib.request.urlopen(f"{url}/chat/completions", body, TIMEOUT) as response:
                return self.score(row, json.load(response)["choices"][0]["message"]["content"]).value

        with ThreadPoolExecutor(SLOTS) as pool:
            return list(pool.map(score, self.rows(split)))

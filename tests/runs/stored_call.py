"""The call of `optimize()` that made each `run-dir` fixture. Changing it would make those another run."""

from dataclasses import replace

import gepa_lsp
from tests.support.simulated_model import SEED_PROMPT, WORLDS, World

WORLD = World(replace(WORLDS["small"], train=12, val=8, known=0.1, learns=1, harms=0, forgets=0), seed=0)


def examples(rows):
    return [{"input": row["ticket"], "answer": row["expected"]} for row in rows]


def call(run_dir, asked, **changes):
    """The seed cannot be scored on any test row that it gets wrong, so on the rest no rewrite can gain."""

    def task(messages):
        asked.append(text := "\n".join(message["content"] for message in messages))
        answer = WORLD.answer(text)
        return f"{answer}!" if messages[0]["content"] == SEED_PROMPT else answer

    def evaluator(example, output):
        right = example["answer"] in output
        if not right and output.endswith("!") and example["input"].startswith("Ticket 3"):
            raise KeyError(output)
        return float(right), f"The right answer is {example['answer']}."

    arguments = {
        "seed_candidate": {"system": SEED_PROMPT},
        "trainset": examples(WORLD.train),
        "valset": examples(WORLD.val),
        "testset": examples(WORLD.unseen[:20]),
        "task_lm": task,
        "evaluator": evaluator,
        "reflection_lm": lambda prompt: asked.append(prompt) or WORLD.reflect(prompt),
        "strategy": "thrifty",
        "perfect_score": 1,
        "keep": "one queue",
        "max_metric_calls": 70,
        "run_dir": run_dir,
    }
    return gepa_lsp.optimize(**arguments | changes)

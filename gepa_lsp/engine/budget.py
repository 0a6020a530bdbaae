"""What a budget buys, worked out before any call."""

from dataclasses import dataclass
from math import sqrt

from gepa_lsp.engine.options import Options

MINIBATCH = 3
_FAILURES_SHOWN = 20
_SIBLINGS = 2
# A thrifty round gives this part of its calls to each sibling's Gate 1, and at least two rows.
_GATE_PART = 6


@dataclass(frozen=True, slots=True)
class Plan:
    """`minimum` is the smallest cap that pays for one proposal. `rewrites` is how many the cap can validate, and
    `reflections` an estimate of the proposals asked of the reflection model; both are 0 without a cap."""

    minimum: int
    rewrites: int
    reflections: int
    held_out_calls: int
    # The most that one reflection reads.
    examples_shown: int


def plan(options: Options, train: int, val: int, test: int) -> Plan:
    cap = max((options.max_metric_calls or 0, *options.later_budgets))
    thrifty = options.strategy == "thrifty"
    shown = minibatch_size(options, train)
    step = smallest_round(train) if thrifty else 2 * shown
    minimum, spare = 2 * val + step, cap - val
    if cap < minimum or not step:
        return Plan(minimum, 0, 0, 2 * test, shown)
    if thrifty:
        size = min(round_size(cap, val), spare - val)
        rewrites = max(1, round(spare / (val + max(val, size))))
        rounds = max(1, round((spare - rewrites * val) / size))
        return Plan(minimum, rewrites, rounds * split_round(size, train)[0], 2 * test, shown)
    # About every second proposal passes Gate 1.
    return Plan(minimum, spare // (step + val), 2 * spare // (2 * step + val), 2 * test, shown)


def minibatch_size(options: Options, train: int) -> int:
    default = _FAILURES_SHOWN if options.strategy == "thrifty" else MINIBATCH
    return min(train, options.reflection_minibatch_size or default)


def smallest_round(train: int) -> int:
    return 2 * min(train, MINIBATCH)


def round_size(cap: int | None, val: int) -> int:
    """Training calls in a thrifty round. By the square root, a larger budget buys both more rounds and surer ones."""
    spare = 10 * val if cap is None else cap - 2 * val
    return max(2 * MINIBATCH, round(3 * sqrt(spare)))


def split_round(size: int, train: int) -> tuple[int, int]:
    """How many proposals a round of this size makes, and on how many rows each is checked."""
    return _SIBLINGS if size >= 2 * _GATE_PART else 1, min(train, max(2, size // _GATE_PART))

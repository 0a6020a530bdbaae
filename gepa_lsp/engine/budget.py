"""What a budget buys, worked out before any call."""

from dataclasses import dataclass

from gepa_lsp.engine.options import Options


@dataclass(frozen=True, slots=True)
class Plan:
    """`minimum` is the smallest cap that pays for one proposal. `rewrites` is how many the cap can validate, and
    `reflections` an estimate of the calls to the reflection model; both are 0 without a cap."""

    minimum: int
    rewrites: int
    reflections: int
    held_out_calls: int


def minibatch_size(options: Options, train: int) -> int:
    return min(train, options.reflection_minibatch_size or 3)


def plan(options: Options, train: int, val: int, test: int) -> Plan:
    gate = 2 * minibatch_size(options, train)
    cap = max((options.max_metric_calls or 0, *options.later_budgets))
    spare = max(0, cap - val)
    rewrites = spare // max(1, gate + val)
    # About every second proposal passes Gate 1.
    reflections = 2 * spare // max(1, 2 * gate + val) if rewrites else 0
    return Plan(2 * val + gate, rewrites, reflections, 2 * test)

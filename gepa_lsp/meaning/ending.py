"""Why a search stopped, in a user's words."""

from gepa_lsp.engine.stops import UNUSABLE_LIMIT
from gepa_lsp.meaning.attempts import plain_fault
from gepa_lsp.runs.state import RunState

# Journals store the engine's own sentence, so its terms are replaced when it is shown.
_TERMS = {
    "metric calls": "scored replies",
    "A whole epoch": "A whole pass over the training rows",
    "training example passes": "training row passes",
    " iterations": " steps",
    "Reflection reached": "Writing rewrites reached",
}


def why_it_stopped(state: RunState) -> str:
    if not (stop := state.stopped):
        return ""
    if stop.reason == "unusable_reflections":
        fault = plain_fault(stop.detail.partition("The last: ")[2]).replace("that of candidate 0", "the original")
        said = f"The reflection model gave nothing new to try {UNUSABLE_LIMIT} times in a row. The last time: {fault}"
        # With no winner, the verdict's next step has the advice.
        return f"{said} To search further, try another model." if state.best and state.best.index else said
    said = stop.detail
    for term, plain in _TERMS.items():
        said = said.replace(term, plain)
    return said

from gepa_lsp.scorers.base import Case


def case(output, expected=None, ask_judge=None, run_code=None, **inputs):
    return Case(output, expected, inputs, {**inputs, "expected": expected}, ask_judge, run_code)

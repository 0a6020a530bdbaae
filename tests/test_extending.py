"""A new scorer and a new strategy each take a module and one line. Tried on a copy of the package."""

import json
import os
import shutil

from tests.runs.support import edit
from tests.support.desk import Desk
from tests.support.workspace import ROOT, write_files

TRIAL = '''
    //- scorers/shouting.py
    from typing import Literal

    from gepa_lsp.engine.feedback import Remark
    from gepa_lsp.scorers.base import Case, Score, Scorer
    from gepa_lsp.text.settings import key


    class Shouting(Scorer):
        type: Literal["shouting"] = key("shouting", "The output ends in a mark.")
        mark: str = key("!", "The mark.")

        async def __call__(self, case: Case) -> Score:
            return Score(float(case.output.endswith(self.mark)), [Remark("format", f"End with {self.mark}")])
    //- engine/blind.py
    from gepa_lsp.engine.state import Lineage
    from gepa_lsp.engine.strategy import Plan, Strategy


    class Blind(Strategy):
        """Reflects on the first training row, and validates whatever comes of it."""

        def __init__(self, state):
            self._state = state

        @staticmethod
        def plan(options, train, val):
            return Plan(2 * val + 1, 1, 1, 1)

        @property
        def step_calls(self):
            return len(self._state.val) + 1

        async def iterate(self):
            state = self._state
            if state.meter.left < self.step_calls:
                return False
            state.begin("reflect")
            [shown] = await state.meter.run(state.best.texts, "train", [0])
            briefing = state.briefing(state.best.texts, ())
            texts = state.best.texts
            proposal = await state.reflector.mutate(str(state.iteration), texts, ["system"], {0: shown}, briefing)
            if state.screen(proposal, child := Lineage(proposal.texts, (state.best.index,)), "val", state.val):
                await state.validate(child)
            return True
'''


def test_a_trial_scorer_and_a_trial_strategy(tmp_path, serve):
    package = shutil.copytree(ROOT / "gepa_lsp", tmp_path / "copy" / "gepa_lsp")
    write_files(package, TRIAL)
    edit(package / "scorers" / "__init__.py", "SCORERS = (", 'SCORERS = (\n    "shouting.Shouting",')
    edit(package / "engine" / "options.py", "STRATEGIES = {", 'STRATEGIES = {\n    "blind": "blind.Blind",')
    desk = serve(Desk(tmp_path / "project")).write('strategy = "blind"', budget=21)
    edit(desk.config, 'type = "exact"', 'type = "shouting"\nmark = "s"')
    env = {**os.environ, "PYTHONPATH": str(package.parent)}

    result = desk.optimize(env=env)

    assert (result["val_aggregate_scores"], result["total_metric_calls"]) == ([0, 1], 21)
    edit(desk.config, "mark", "mrak")
    problems = json.loads(desk.cli("check", "--json", code=1, env=env).stdout)["problems"]
    assert any("Did you mean `mark`?" in problem["message"] for problem in problems)

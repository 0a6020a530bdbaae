import json
import shutil

import pytest

from tests.support.workspace import ROOT, run_cli


@pytest.mark.model
@pytest.mark.timeout(1800)
def test_the_embedded_model_improves_the_demo_prompt(tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "triage", tmp_path / "triage", ignore=shutil.ignore_patterns(".*"))
    prompt = folder / "triage.prompt"
    seed = prompt.read_text(encoding="utf-8")
    done = run_cli("optimize", prompt, "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert set(seed.splitlines()) < set(result["best_prompt"].splitlines())
    assert max(result["val_aggregate_scores"]) > result["val_aggregate_scores"][0]
    assert result["held_out"]["after"] > result["held_out"]["before"]
    assert prompt.read_text(encoding="utf-8") == seed

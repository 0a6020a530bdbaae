"""No model that we suggest is about to go, and the user hears of theirs."""

import re
from datetime import date, timedelta

import pytest

from gepa_lsp.models.base import ModelSpec
from gepa_lsp.models.catalog import listing
from gepa_lsp.models.recommended import RECOMMENDED
from gepa_lsp.project import model_checks
from gepa_lsp.project.load import load
from gepa_lsp.text.spans import apply_edits
from tests.support.workspace import ROOT

SUGGESTED = {model for it in RECOMMENDED.values() for model in (it.task, it.reflection)}


@pytest.mark.parametrize("model", sorted(SUGGESTED))
def test_a_recommended_model_is_listed_with_a_price_and_is_not_within_90_days_of_retiring(model):
    listed = listing(ModelSpec(model))
    assert listed.reading and (listed.retires or date.max) > date.today() + timedelta(days=90)


def test_the_manual_the_examples_and_the_code_name_only_recommended_models():
    patterns = ("README.md", "docs/*.md", "examples/*/*.toml", "examples/*/*.prompt", "gepa_lsp/**/*.py")
    texts = [path.read_text() for pattern in patterns for path in ROOT.glob(pattern)]
    hosted = rf"(?:{'|'.join(RECOMMENDED)})/(?:openai/)?(?:gpt|o\d|claude|gemini|deepseek)[\w.-]*\w"
    assert {model for text in texts for model in re.findall(hosted, text)} == SUGGESTED


@pytest.mark.parametrize(
    ("today", "words"),
    [(date(2026, 10, 15), None), (date(2026, 10, 16), "will be retired"), (date(2027, 1, 15), "was retired")],
)
@pytest.mark.parametrize("file", ["gepa.toml", "ask.prompt"])
def test_a_retiring_model_is_warned_about_with_its_date_and_a_fix(account, monkeypatch, file, today, words):
    monkeypatch.setattr(model_checks, "date", type("Date", (), {"today": lambda: today}))
    user = account("openai").write(front="model: openai/gpt-4.1-mini")
    text = user.config.read_text().replace(
        'model = "openai/gpt-6-luna"', 'model = "openai/gpt-4.1-mini"' * ("toml" in file)
    )
    user.config.write_text(text)

    problems = load(user.prompt).problems

    assert [(it.file.name, it.line, it.severity) for it in problems] == [(file, 2, "warning")] * bool(words)
    for problem in problems:
        assert f"{words} on 2027-01-14" in problem.message
        problem.file.write_text(apply_edits(problem.file.read_text(), problem.fixes[0].edits))
        assert load(user.prompt).model("task").model == "openai/gpt-6-luna"


def test_check_names_a_retired_reflection_model_and_leaves_a_servers_own_names_alone(account):
    user = account("openai").write(model="openai/gpt-5")
    assert "gepa.toml:5: warning: openai/gpt-5 was retired on 2026-12-11" in user.cli("check").said
    assert "0 warnings" in user.write(model="hosted_vllm/gpt-5").cli("check").said


@pytest.mark.parametrize("provider", RECOMMENDED)
def test_init_picks_the_models_of_a_key_in_the_dotenv_and_writes_a_cost_limit(account, provider):
    user, suggested = account("ollama"), RECOMMENDED[provider]
    user.prompt.write_text("Answer {{question}} briefly.")
    (user.folder / ".env").write_text(f"OPENAI_API_KEY=\n{suggested.variables[-1]}=a-key-of-the-users\n")
    assert suggested.task in user.cli("init").said
    project = load(user.prompt)
    assert [project.model(role).model for role in ("task", "reflection")] == [suggested.task, suggested.reflection]
    assert project.options().max_cost == 5 and "a-key-of" not in user.config.read_text()

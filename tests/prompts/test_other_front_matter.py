"""Front matter that was written for other tools."""

import pytest

from tests.support.prompts import prompt, turns


def front(settings, body="Answer in a {{tone}} tone."):
    return prompt(f"---\n{settings}\n---\n{body}")


@pytest.mark.parametrize(
    "settings",
    [
        "model:\n  name: openai/m\n  temperature: 0.2",
        "model: {provider: OpenAI, id: m, parameters: {temperature: 0.2}}",
        "model: {provider: openai, model: openai/m, temperature: 1}\nconfig: {temperature: 0.2}",
        "model: openai/m\nparameters: {temperature: 0.2}",
    ],
)
def test_a_model_and_its_parameters_are_read_from_a_mapping(settings):
    parsed = front(settings)
    assert (parsed.settings.model, parsed.settings.params, parsed.problems) == ("openai/m", {"temperature": 0.2}, ())


@pytest.mark.parametrize(
    ("settings", "line", "words"),
    [
        ("model:\n  temperature: 0", 2, "has no `name`"),
        ("model:\n  name: openai/m\n  fallback: other", 4, "`model.fallback` is not sent"),
        ("temprature: 0", 2, "Did you mean `temperature`?"),
        ("modle: openai/m", 2, "Did you mean `model`?"),
        ("system_prompt: Be brief", 2, "is not sent"),
        ("maxTurns: 3", 2, "is not sent"),
        ("response_format: json", 2, "is not sent"),
        ("config:\n  category: x", 3, "`config.category` is not sent"),
        ("defaults:\n  temperature: 0", 3, "not sent as a setting"),
    ],
)
def test_what_may_be_a_setting_still_gets_a_warning(settings, line, words):
    [problem] = front(settings).problems
    assert (problem.line, problem.severity) == (line, "warning") and words in problem.message


@pytest.mark.parametrize(
    "settings",
    [
        "category: support\nowner: Ann\ncreated_at: 2025-02-01\nlicense: MIT\nuse_case: triage\nid: 4",
        "variables: [tone]",
        "variables:\n  tone: How the answer should sound",
        "arguments:\n  - {name: tone, required: true}",
    ],
)
def test_notes_are_no_settings(settings):
    parsed = front(settings)
    assert (parsed.problems, parsed.settings.defaults, parsed.required) == ((), {}, {"tone"})


@pytest.mark.parametrize("name", ["a.prompty", "a.prompt.md"])
def test_other_dialects_have_notes_too(name):
    assert prompt("---\ncategory: support\n---\nAnswer the question.", name).problems == ()


@pytest.mark.parametrize(
    "settings",
    [
        "variables:\n  - {name: tone, description: How it sounds, default: dry}",
        "variables:\n  tone: {type: string, default: dry}",
        "parameters:\n  - {name: tone, default: dry}",
        "defaults: {tone: dry}",
        "defaults: {tone: warm}\ninput: {default: {tone: dry}}",
    ],
)
def test_a_plain_default_is_used(settings):
    parsed = front(settings)
    assert (turns(parsed), parsed.problems) == ([("user", "Answer in a dry tone.")], ())


@pytest.mark.parametrize(
    ("name", "settings", "body", "text"),
    [
        ("a.prompt", "input: {default: {v: 3.10}}", "{{v}}", "3.10"),
        ("a.prompt", "input: {default: {v: 3.10}, schema: {v: number}}", "{{v}}", "3.1"),
        ("a.prompt", "input: {default: {v: 3.10}}", "{{ v * 2 }}", "6.2"),
        ("a.prompty", "inputs: {v: {default: 3.10}}", "{{v}}", "3.10"),
    ],
)
def test_a_default_prints_as_it_was_typed_unless_it_is_needed_as_a_number(name, settings, body, text):
    assert turns(prompt(f"---\n{settings}\n---\n{body}", name))[0][1] == text

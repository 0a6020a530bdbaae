"""Other people's prompt files, and Dotprompt's conformance cases."""

import re

import pytest
import yaml

from gepa_lsp.prompts.parse import is_prompt_file, parse
from gepa_lsp.prompts.rewrite import rewrite
from gepa_lsp.text.problems import BadInput
from tests.support.prompts import prompt
from tests.support.workspace import CORPUS, needs_corpus

pytestmark = needs_corpus
FILES = sorted(filter(is_prompt_file, (CORPUS / "prompts").rglob("*")))
FOLDERS = {
    "copilot-md": {"copilot"},
    "dotprompt": {"dotprompt"},
    "frontmatter-other": {"go"},
    "github-models-yml": {"github-models"},
    "jinja": {"chainlite"},
    "plain-double-brace": {"dotprompt", "chainlite"},
    "plain-novars": {"plain"},
    "plain-single-brace": {"format"},
    "prompty": {"prompty"},
    "yaml-dotnet": {"dotnet"},
}
SHAPES = {
    **dict.fromkeys(["interests", "sentences", "sample_results"], lambda text: [text]),
    **dict.fromkeys(["frequent_predicates", "frequent_subjects"], lambda text: {text: 1}),
    "search_result": lambda text: {"content": text},
    "search_results": lambda text: [{"content": text}],
    "history": lambda text: [{"role": "user", "contents": text}],
}
# One is only tested, and the other goes to a helper that the application defines.
NOT_SHOWN = {"is_truncated", "ingredients"}


def read(path):
    return path.read_bytes().decode() if path.exists() else None


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_real_prompt_renders_and_survives_a_rewrite(path):
    parsed = parse(read(path), path, read_partial=read)
    assert parsed.dialect in FOLDERS[path.relative_to(CORPUS / "prompts").parts[0]]
    names = [name for name in parsed.variables if name not in NOT_SHOWN]
    values = {name: SHAPES.get(name, str)(f"VALUE-{name}") for name in names}
    sent = str(parsed.render(values))
    assert [name for name in names if f"VALUE-{name}" not in sent] == []
    assert not re.search(r"\{\{|\{%|\{#|\{\w+\}(?<!_URL\})(?<!_BUCKET\})", sent)

    every = parse(read(path), path, read_partial=read, components=list(parsed.messages))
    for name, component in every.components.items():
        text = f'New: "first" line.\n{component.text}\n\n- Last line.'
        new = rewrite(every, {name: text})
        assert new.components[name].text == text
        assert new.source.startswith(every.source[: component.span.start])
        assert new.source.endswith(every.source[component.span.end :])
        assert str(new.render(values)).count("- Last line.") == 1


def cases():
    for path in sorted((CORPUS / "dotprompt-spec").rglob("*.yaml")):
        for suite in yaml.safe_load(path.read_text(encoding="utf-8")):
            for test in suite["tests"]:
                yield pytest.param(suite, test, id=f"{path.stem}: {suite['name']}: {test['desc']}")


def as_sent(message):
    """Differences: messages are trimmed, `model` is `assistant`, and sections leave no mark."""
    role = message["role"].replace("model", "assistant")
    if media := message["content"][0].get("media"):
        kind = media.get("contentType", "image/")
        image = {"type": "image_url", "image_url": {"url": media["url"]}}
        other = {"type": "file", "file": {"file_id": media["url"], "format": kind}}
        return {"role": role, "content": [image if kind.startswith("image/") else other]}
    return {"role": role, "content": "".join(part.get("text", "") for part in message["content"]).strip()}


@pytest.mark.parametrize(("suite", "test"), list(cases()))
def test_conformance(suite, test):
    partials = suite.get("partials", {}) | suite.get("resolverPartials", {})
    files = {f"_{name}.prompt": text for name, text in partials.items()}
    parsed = prompt(suite["template"], partials=files)
    data, expect = suite.get("data", {}) | test.get("data", {}), test["expect"]
    defaults = test.get("options", {}).get("input", {}).get("default")
    if defaults:
        parsed = prompt(f"---\n{yaml.safe_dump({'input': {'default': defaults}})}---\n{suite['template']}")
    # Difference: context and history come from the row.
    values = (
        data.get("input", {}) | data.get("context", {}) | ({"history": data["messages"]} if "messages" in data else {})
    )
    messages = [as_sent(message) for message in expect["messages"]]

    if "schemas" in suite:  # Difference: only the application knows its named schemas.
        assert parsed.settings.unresolved_schema
        assert {problem.code for problem in parsed.problems if problem.line < 6} >= {"unresolved-schema"}
        return
    if test["desc"] == "handles missing context variables gracefully":  # Difference: a missing value is refused.
        with pytest.raises(BadInput, match="`user`"):
            parsed.render(values)
        return
    if suite["name"] == "system_only_prompt":  # Difference: history goes only where `{{history}}` is.
        messages.pop()
    if not parsed.variables and not parsed.reads_row and "role" not in suite["template"]:
        # Difference: a prompt without placeholders is the system message.
        messages = [message | {"role": "system"} for message in messages]

    assert parsed.render(values) == messages
    assert parsed.settings.output_schema == expect.get("output", {}).get("schema")
    assert parsed.settings.input_schema == expect.get("input", {}).get("schema")
    assert parsed.settings.params == expect.get("config", {})
    assert parsed.settings.model == expect.get("model")

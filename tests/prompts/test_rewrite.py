import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gepa_lsp.prompts.rewrite import RewriteError, rewrite
from gepa_lsp.text.spans import apply_edits
from tests.support.prompts import prompt, transplant, turns

SYSTEM = "Route {{ticket}} to a queue.{{#if vip}} Hurry for {{name}}.{{/if}}"
USER = "Which queue is it, then?"
SOURCE = f'---\nmodel: m\n---\n{{{{role "system"}}}}\n{SYSTEM}\n\n{{{{role "user"}}}}\n{USER}\n'
SEED = {"system": SYSTEM, "user": USER}
BETTER = SEED | {"system": "Think. " + SYSTEM}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SYSTEM.replace("{{ticket}}", "it"), "drops `{{ticket}}`"),
        (SYSTEM.replace("{{ticket}}", "\\{{ticket}}"), "drops `{{ticket}}`"),
        (SYSTEM.replace("{{ticket}}", "{{! ticket }}"), "drops `{{ticket}}`"),
        (SYSTEM + " {{foo}}", "adds `{{foo}}`"),
        (SYSTEM + '{{role "user"}}', "role marker"),
        ('{{role "system"}}' + SYSTEM, "role marker"),
        ("Route {{ticket}}. Hurry for {{name}}.", "blocks"),
        (SYSTEM.replace("#if vip", "#if name"), "blocks"),
        ("For {{name}}:{{#if vip}} hurry with {{ticket}}.{{/if}}", "into or out of a block"),
        (SYSTEM.removesuffix("{{/if}}"), "never closed"),
        (" \n", "empty"),
    ],
)
def test_a_rewrite_that_changes_the_structure_is_rejected(text, words):
    with pytest.raises(RewriteError) as error:
        rewrite(prompt(SOURCE), {"system": text})
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("source", "name", "text", "words"),
    [
        ("Answer in a few words.", "a.prompt", "Answer {question} briefly.", "adds `{question}`"),
        ("Answer in a few words.", "a.prompt", "---\nmodel: other\n---\nAnswer.", "front matter"),
        ("system:\nAnswer in a few words.", "a.prompty", "Answer.\nuser:\nHi", "role marker"),
        ("# instruction\nAnswer in a few words.\n# input\n{{q}}", "a.prompt", "Answer.\n# Output\nA", "role marker"),
    ],
)
def test_other_dialects_reject_their_own_markers(source, name, text, words):
    with pytest.raises(RewriteError) as error:
        rewrite(prompt(source, name), {"system": text})
    assert words in str(error.value)


def test_placeholders_may_be_respaced_repeated_and_reordered():
    text = "{{#if vip }}{{ name }}!{{/if}} {{ticket}} and again {{{ticket}}}"
    assert rewrite(prompt(SOURCE), {"system": text}).source == SOURCE.replace(SYSTEM, text)


def test_a_short_rewrite_stays_a_component():
    assert rewrite(prompt(SOURCE), {"user": "Queue?"}).components["user"].text == "Queue?"


def test_the_constraints_name_what_to_keep():
    constraints = prompt(SOURCE).constraints("system")
    assert "`{{ticket}}`, `{{name}}`" in constraints
    assert "`{{#if vip}}`, `{{/if}}`" in constraints


EXAMPLE = '\n```json\n{"a": {"b": [1]}}\n```'


@pytest.mark.parametrize("source", ["Sort all of these: {{q}}", "Sort all of these: {q}", "Sort all {} of these: {q}"])
def test_a_fenced_json_example_is_kept_whole(source):
    text = prompt(source).components["user"].text + EXAMPLE
    new = rewrite(prompt(source), {"user": text})
    assert new.components["user"].text == text
    assert turns(new, q="Q")[0][1].endswith(": Q" + EXAMPLE)


def test_a_file_that_python_could_format_still_can():
    old = prompt('Sort {q} like this one: {{"a": 1}}')
    assert old.components["user"].text == 'Sort {q} like this one: {"a": 1}'
    assert rewrite(old, {"user": "Sort {q}" + EXAMPLE}).source.format(q="Q") == "Sort Q" + EXAMPLE


def test_an_indented_message_stays_indented():
    old = prompt('{{role "system"}}\n    One two three\n    four five.\n')
    assert rewrite(old, {"system": "A\n\n- b"}).source == '{{role "system"}}\n    A\n\n    - b\n'


def message(scalar):
    return f"messages:\n  - content: {scalar}\n    role: system\n"


@pytest.mark.parametrize(
    ("old", "text", "new"),
    [
        ("Old words", "New words", "New words"),
        ("Old words # why", "Note: this", "'Note: this' # why"),
        ("Old words", "no", "'no'"),
        ("Old words", "A\nb", "|-\n      A\n      b"),
        ("Old words # why", "A\nb", '"A\\nb" # why'),
        ("'Old words'", "It's new", "'It''s new'"),
        ('"Old words\\n"', 'Say "é"\nnow', '"Say \\"é\\"\\nnow\\n"'),
        ("|+ # why\n        Old words\n", "A\n\n b", "|+ # why\n        A\n\n         b\n"),
        ("&shared |-\n      Old words", "A", "&shared |-\n      A"),
        (
            ">\n      Kept as\n      wrapped\n\n      Old",
            "Kept as wrapped\nNew",
            ">\n      Kept as\n      wrapped\n\n      New",
        ),
        (">\n      Old\n      words", "word " * 8 + "end", ">\n      " + "word " * 7 + "word\n      end"),
    ],
)
def test_a_yaml_scalar_keeps_its_style_where_it_can(old, text, new):
    assert rewrite(prompt(message(old), "a.prompt.yml"), {"system": text}).source == message(new)


LAYOUTS = [
    *map(message, ["Old", "Old\n      words", "Old # why", "'Old'", '"Old\\n"', "|\n      Old  ", "|-\n\n      Old"]),
    *map(
        message, [">+\n      Old\n      words\n\n", "|2\n        Old\n      words", ">-2\n        Old", "\n      Old"]
    ),
    *map(message, ["Old\n\n\n        # deep note", "|\n      Old\n     # note"]),
    "messages: [{role: system, content: Old}]",
    "messages: [{role: system,\n  content: Old\n  }]",
    "messages:\n- role: system\n  content: Old",
    "messages:\n- role: system\n  content: |\n    Old",
]
PIECES = [*"ab \t\n\n\n:#-'\"\\|>,[]}&*!%é😀\u2028\x0c\x85\xa0", "  ", ": ", " #", "null", "---", "word " * 9]


@settings(derandomize=True, deadline=None, max_examples=600)
@given(st.sampled_from(LAYOUTS), st.lists(st.sampled_from(PIECES)).map("".join).map(str.strip).filter(bool))
def test_another_yaml_reader_finds_any_rewrite_and_nothing_else_changed(source, text):
    new = rewrite(prompt(source, "a.prompt.yml"), {"system": text}).source
    [written] = yaml.safe_load(new)["messages"]
    assert written | {"content": written["content"].strip()} == {"role": "system", "content": text}


def test_a_message_shared_through_an_alias_is_not_changed_twice():
    source = "messages:\n- {role: system, content: &a One two three four}\n- {role: user, content: *a}\n"
    with pytest.raises(RewriteError, match="`user`"):
        rewrite(prompt(source, "a.prompt.yml"), {"system": "New words"})


def test_a_transplant_is_minimal_and_keeps_what_was_typed_elsewhere():
    typed = SOURCE.replace("model: m", "model: other").replace(USER, "My own new question, typed.")
    result = transplant(prompt(typed), SEED, BETTER)
    assert result.source == apply_edits(typed, result.edits) == typed.replace("Route", "Think. Route")
    assert ([edit.text for edit in result.edits], result.overwrites) == (["Think. "], ())


def test_a_transplant_finds_a_component_by_its_text_before_its_name():
    typed = SOURCE.replace('{{role "system"}}', '{{role "system"}}\nA new first message.\n{{role "system"}}')
    assert transplant(prompt(typed), SEED, BETTER).source == typed.replace("Route", "Think. Route")


def test_a_transplant_says_when_it_overwrites_an_edit():
    result = transplant(prompt(SOURCE.replace("a queue", "one queue")), SEED, BETTER)
    assert (result.source, result.overwrites) == (SOURCE.replace("Route", "Think. Route"), ("system",))


def test_replacing_another_candidate_overwrites_nothing_and_leaves_none_of_it():
    other = {"system": "Guess. " + SYSTEM, "user": "Well?"}
    result = transplant(prompt(rewrite(prompt(SOURCE), other).source), SEED, BETTER, [other])
    assert (result.source, result.overwrites) == (SOURCE.replace("Route", "Think. Route"), ())


def test_transplanting_twice_changes_nothing_more():
    assert transplant(rewrite(prompt(SOURCE), BETTER), SEED, BETTER).edits == ()


@pytest.mark.parametrize(
    ("typed", "words"), [(f'{{{{role "user"}}}}{USER}', "no `system` message"), (SOURCE + "{{half", "line 9")]
)
def test_a_transplant_is_refused_if_the_component_is_gone_or_the_file_is_broken(typed, words):
    with pytest.raises(RewriteError, match=words):
        transplant(prompt(typed), SEED, BETTER)

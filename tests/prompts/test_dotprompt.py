import pytest

from gepa_lsp.text.problems import BadInput
from tests.support.prompts import at, fixed, prompt, text_of, turns

TICKET = """\
---
model: openai/gpt-4.1-mini
---
{{role "system"}}
Route the support ticket.
Reply with one queue.
{{role "user"}}
{{ticket}}
"""


def front(settings, body="Answer this question: {{q}}"):
    return prompt(f"---\n{settings}\n---\n{body}")


def test_roles_components_and_variables():
    parsed = prompt(TICKET)
    assert turns(parsed, ticket="Hi") == [
        ("system", "Route the support ticket.\nReply with one queue."),
        ("user", "Hi"),
    ]
    assert (parsed.dialect, parsed.problems, parsed.variables) == ("dotprompt", (), ("ticket",))
    assert (list(parsed.components), tuple(parsed.messages)) == (["system"], ("system", "user"))


def test_components_leave_out_assistant_turns_and_frames_unless_chosen():
    source = (
        '{{role "user"}}One two three {{a}}{{role "model"}}A long reply stays put.'
        '{{role "user"}}One two three four{{role "user"}}请把下面的句子翻译成英文{{a}}'
    )
    assert list(prompt(source).components) == ["user.2", "user.3"]
    assert list(prompt(source, components=["assistant", "user"]).components) == ["user", "assistant"]


def test_a_component_leaves_out_a_licence_and_the_loop_around_other_messages():
    parsed = prompt(
        '{{role "system"}}\n{{! Licence }}\n  Sort each of these.\n    Be brief.\n{{#each shots}}\n'
        '{{role "user"}}{{q}}{{role "model"}}{{a}}\n{{/each}}\n{{role "user"}}{{q}}'
    )
    assert parsed.components["system"].text == "Sort each of these.\n  Be brief."
    assert turns(parsed, shots=[{"q": "1", "a": "2"}], q="3")[1:] == [("user", "1"), ("assistant", "2"), ("user", "3")]


def test_a_prompt_without_placeholders_is_the_system_message():
    parsed = prompt('Reply like {"a": {"b": 1}} and no more.\n')
    assert (parsed.dialect, parsed.variables, list(parsed.components)) == ("plain", (), ["system"])
    assert turns(parsed, input=" x ") == [("system", 'Reply like {"a": {"b": 1}} and no more.'), ("user", " x ")]


@pytest.mark.parametrize(
    ("source", "values", "expected"),
    [
        ("{{#each xs}}\n- {{this}}\n{{/each}}\nEnd", {"xs": ["art", "food"]}, "- art\n- food\nEnd"),
        ("{{#each xs as |x i|}}{{i}}{{x.n}}{{../s}}{{@root.s}}{{/each}}", {"xs": [{"n": "a"}], "s": "!"}, "0a!!"),
        ("{{#each o}}{{@key}}={{this}}{{#unless @last}},{{/unless}}{{/each}}", {"o": {"a": 1, "b": [2]}}, "a=1,b=[2]"),
        ("{{#if a}}A{{else if b}}B{{else}}C{{/if}}", {"b": True}, "B"),
        ("{{#with o}}{{n}}{{/with}} {{#o}}{{n}}{{/o}} {{^p}}none{{/p}}", {"o": {"n": 1}}, "1 1 none"),
        ("{{#if a}}A{{^}}B{{/if}}", {}, "B"),
        ("{{xs.length}} {{xs.0}} {{xs.[1]}} {{lookup xs 1}}", {"xs": ["a", "b"]}, "2 a b b"),
        ("{{[first name]}} {{{b}}} {{&b}} {{größe}}", {"first name": "A", "b": "<", "größe": 1}, "A < < 1"),
        ("{{json o}}", {"o": {"é": "<"}}, '{"é":"<"}'),
        ("{{#ifEquals a 1}}same{{else}}not{{/ifEquals}}", {"a": True}, "not"),
        ("{{role}} {{log}} {{history}} {{json}}", {"role": "a", "log": "b", "history": "c", "json": "d"}, "a b c d"),
        ("\\{{a}} {{{{raw}}}}{{b}}{{{{/raw}}}} {{c}}{{!-- }} --}}", {"c": 1}, "{{a}} {{b}} 1"),
        ('{{#*inline "p"}}<{{a}}>{{/inline}}{{> p}}{{#> absent}}!{{/absent}}', {"a": 1}, "<1>!"),
        ("{{@auth.email}}", {"auth": {"email": "e"}}, "e"),
    ],
)
def test_handlebars(source, values, expected):
    assert prompt(source).problems == ()
    assert text_of(source, **values) == expected


def test_only_top_level_names_are_variables_and_only_unguarded_ones_are_required():
    parsed = front(
        "input:\n  schema:\n    a: string\n    b?: string\n  default:\n    c: x",
        "{{a.x}} {{b}} {{c}} {{#if d}}{{d}} {{e}}{{/if}} {{#each f as |g|}}{{g}} {{h}} {{../i}} {{@index}}{{/each}}",
    )
    assert parsed.variables == tuple("abcdefi")
    assert parsed.required == set("aefi")
    assert all(at(parsed, use.span) == use.name for use in parsed.uses)


def test_a_missing_value_and_a_loop_over_text_are_refused_on_their_line():
    parsed = prompt("Hello\n{{#each xs}}{{this}}{{/each}}")
    with pytest.raises(BadInput, match=r"prompt:2: .*no value for `xs`"):
        parsed.render({})
    with pytest.raises(BadInput, match=r"prompt:2: .*needs a list"):
        parsed.render({"xs": "art, food"})


def test_history_comes_from_the_row_in_either_shape():
    parsed = prompt('{{role "system"}}S\n{{history}}\n{{role "user"}}{{q}}')
    history = [{"role": "user", "content": "a"}, {"role": "model", "content": [{"text": "b"}]}]
    assert turns(parsed, q="c", history=history) == [("system", "S"), ("user", "a"), ("assistant", "b"), ("user", "c")]
    assert turns(parsed, q="c") == [("system", "S"), ("user", "c")]
    assert (parsed.variables, parsed.optional_columns) == (("q",), ("history",))
    with pytest.raises(BadInput, match="must be a message"):
        parsed.render({"q": "c", "history": ["a"]})


@pytest.mark.parametrize(
    ("url", "kind", "part"),
    [
        ("https://a.test/b.png", "", {"type": "image_url", "image_url": {"url": "https://a.test/b.png"}}),
        ("gs://a/b.pdf", "", {"type": "file", "file": {"file_id": "gs://a/b.pdf", "format": "application/pdf"}}),
        ("data:audio/mpeg;base64,AA", "", {"type": "input_audio", "input_audio": {"data": "AA", "format": "mp3"}}),
        ("data:;base64,AA", "text/csv", {"type": "file", "file": {"file_data": "data:;base64,AA"}}),
    ],
)
def test_media_becomes_a_content_part(url, kind, part):
    content = text_of("Describe {{media url=url contentType=kind}}", url=url, kind=kind)
    assert content == [{"type": "text", "text": "Describe"}, part]


def test_a_partial_brings_its_variables_and_roles():
    partials = {"_style.prompt": '\ufeff{{role "system"}}\r\nSpeak as {{who}}\r\nin {{tongue}}.{{role "user"}}'}
    parsed = prompt("{{>style who=name}}\nTell me a long story.", partials=partials)
    assert [(use.name, at(parsed, use.span)) for use in parsed.uses] == [("name", "name"), ("tongue", "style")]
    assert parsed.components["user"].text == "Tell me a long story."
    assert turns(parsed, name="Ann", tongue="Latin")[0] == ("system", "Speak as Ann\nin Latin.")


def test_a_partial_may_recurse_over_a_tree():
    parsed = prompt("{{> node}}", partials={"_node.prompt": "{{name}}({{#each kids}}{{> node}}{{/each}})"})
    assert turns(parsed, name="a", kids=[{"name": "b", "kids": [{"name": "c"}]}]) == [("user", "a(b(c()))")]


def test_an_error_in_a_partial_is_shown_where_it_is_included():
    [problem] = prompt("Hi\n{{> p}}", partials={"_p.prompt": "\n\n{{#if a}}"}).problems
    assert (problem.line, problem.fixes) == (2, ())
    assert problem.message.startswith("In _p.prompt, line 3: `{{#if a}}` is never closed")


def test_the_model_and_its_settings_get_litellm_names():
    parsed = front(
        "model: googleai/gemini-2.5-flash\nconfig:\n  maxOutputTokens: 64\n  topP: 0.5\n  stopSequences: [X]"
    )
    settings = parsed.settings
    assert (settings.model, settings.model_line, parsed.problems) == ("gemini/gemini-2.5-flash", 2, ())
    assert settings.params == {"max_tokens": 64, "top_p": 0.5, "stop": ["X"]}


def test_an_output_schema_with_optional_fields():
    settings = front("output:\n  schema:\n    type: string\n    age?: integer, in years").settings
    assert settings.json_output
    assert settings.output_schema == {
        "type": "object",
        "properties": {"type": {"type": "string"}, "age": {"type": ["integer", "null"], "description": "in years"}},
        "required": ["type"],
        "additionalProperties": False,
    }


def test_json_schema_passes_through():
    settings = front("output:\n  schema: {type: array, items: {type: string}, maxItems: 3}").settings
    assert settings.output_schema == {"type": "array", "items": {"type": "string"}, "maxItems": 3}


@pytest.mark.parametrize(
    ("settings", "body", "line", "words", "blocks_run"),
    [
        ("output:\n  schema: Recipe", "{{q}}", 3, "`[prompt] output_schema`", True),
        ("output:\n  schema:\n    dish: Recipe", "{{q}}", 4, "`[prompt] output_schema`", True),
        ("tools: [search]", "{{q}}", 2, "[prompt] tools", True),
        ("name: x", "Use\n{{list items}}", 5, "dataset column", True),
        ("name: x", "{{#shout q}}a{{/shout}}", 4, "helper `shout`", True),
        ("name: x", "{{> absent}}", 4, "_absent.prompt", True),
        ("name: x", "{{> ../elsewhere}}", 4, "prompt's folder", True),
        ("name: x", "", 4, "no text yet", True),
        ("input:\n  schema: Request", "{{q}}", 3, "`Request`", False),
        ("model: openai/m\nconfig:\n  topK: 3", "{{q}}", 4, "`config.topK` is not sent", False),
        ("output:\n  format: jsonl", "{{q}}", 3, "`output.format` is not sent", False),
        ("output:\n  format: text\n  schema: string", "{{q}}", 4, "`output.schema` is not sent", False),
        ("name: x", '{{role "critic"}}{{q}}', 4, "not a known role", False),
    ],
)
def test_what_cannot_be_honoured_is_named_on_its_line(settings, body, line, words, blocks_run):
    [problem] = front(settings, body).problems
    assert (problem.line, problem.severity, problem.blocks_run) == (line, "warning", blocks_run)
    assert words in problem.message


def test_top_k_is_kept_for_a_model_that_takes_it():
    parsed = front("model: googleai/gemini-2.5-flash\nconfig:\n  topK: 3")
    assert (parsed.problems, parsed.settings.params) == ((), {"top_k": 3})


@pytest.mark.parametrize(
    ("body", "hinted"), [("{{Customer Name}}", True), ("{{#if (eq a 1)}}x{{/if}}", False), ('{{pad a "-"}}', False)]
)
def test_brackets_are_suggested_only_for_what_could_be_a_column(body, hinted):
    assert ("column with spaces" in prompt(body).problems[0].message) == hinted


def test_an_application_helper_is_never_rendered_as_nothing():
    with pytest.raises(BadInput, match="helper `list`"):
        prompt("Use {{list items}}").render({"items": [1]})


def test_a_key_in_the_front_matter_reaches_no_message():
    [problem] = front("config:\n  apiKey: sk-secret").problems
    assert "sk-secret" not in problem.message


@pytest.mark.parametrize(
    ("broken", "line", "repaired"),
    [
        ("Hi\n{{name and {{b}}", 2, "Hi\n{{name}} and {{b}}"),
        ("Hi\r\n{{name}\r\n", 2, "Hi\r\n{{name}}\r\n"),
        ("{{a}}\n{b}}", 2, "{{a}}\n{{b}}"),
        ('{{role "user"}}\n{ticket}', 2, '{{role "user"}}\n{{ticket}}'),
        ("Hi\n{{#if a}}b\n", 2, "Hi\n{{#if a}}b{{/if}}\n"),
        ("{{#if a}}\n{{/each}}b", 2, "{{#if a}}\n{{/if}}b"),
        ("{{a}}\n{{/if}}", 2, "{{a}}\n"),
        ("{{if a}}b{{/if}}", 1, "{{#if a}}b{{/if}}"),
        ("{{#eahc a}}b{{/each}}", 1, "{{#each a}}b{{/each}}"),
        ('{{a}} {{"b": 1}}', 1, '{{a}} \\{{"b": 1}}'),
        ("{{role system}}a", 1, '{{role "system"}}a'),
        ("{{role “user”}}a", 1, '{{role "user"}}a'),
        ('{{role "sytem"}}a', 1, '{{role "system"}}a'),
        ("\ufeff---\r\nmodel: m\r\nSay {{a}}", 1, "\ufeff---\r\nmodel: m\r\n---\r\nSay {{a}}"),
        ("model: m\n---\nSay {{a}}", 1, "---\nmodel: m\n---\nSay {{a}}"),
        ("---\nconfig:\n  temprature: 1\n---\na", 3, "---\nconfig:\n  temperature: 1\n---\na"),
        ("---\noutput:\n  schema:\n    a: strng\n---\na", 4, "---\noutput:\n  schema:\n    a: string\n---\na"),
        ("---\ntemperature: '0.5'\n---\na", 2, "---\ntemperature: 0.5\n---\na"),
        ("Hi\n{% if a %}b", 2, "Hi\n{% if a %}b{% endif %}"),
        ("Hi\n{% if a }b{% endif %}", 2, "Hi\n{% if a %}b{% endif %}"),
        ("Hi\n{{if .a}}b", 2, "Hi\n{{if .a}}b{{end}}"),
    ],
)
def test_a_slip_has_a_quick_fix(broken, line, repaired):
    parsed = prompt(broken)
    assert parsed.problems[0].line == line
    assert fixed(parsed) == repaired
    assert prompt(repaired).problems == ()


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("---\nmodel: a: b\n---\nHi", 2, "not valid YAML"),
        ("---\njust words\n---\nHi", 2, "`key: value`"),
        ("---\nconfig:\n  temperature: warm\n---\nHi", 3, "`config.temperature` must be a number"),
        ("---\noutput:\n  schema:\n    a(list): string\n---\nHi", 4, "not a Picoschema field"),
        ("---\noutput:\n  schema:\n    a:\n---\nHi", 4, "A type is expected"),
        ("Hi\n{{}}", 2, "is empty"),
        ("Hi\n{{! note", 2, "never closed"),
        ("Hi\n{{#if}}a{{/if}}", 2, "takes one argument"),
        ("{{#if a}}\n{{else with b}}{{/if}}", 2, "not supported"),
        ("Hi\n\x00", 2, "not text"),
    ],
)
def test_errors_are_located_and_stop_rendering(source, line, words):
    parsed = prompt(source)
    [problem] = parsed.problems
    assert (problem.line, problem.severity) == (line, "error")
    assert words in problem.message
    with pytest.raises(BadInput):
        parsed.render({})


def test_a_half_typed_file_keeps_its_other_parts():
    parsed = prompt(TICKET + "{{lang")
    assert (parsed.variables, list(parsed.components)) == (("ticket",), ["system"])


def test_a_licence_may_come_before_front_matter_and_a_markdown_rule_is_not_front_matter():
    assert prompt("# Licence\n\n---\nmodel: m\n---\nHi").settings.model == "m"
    assert text_of("# Title\n\n---\nSome words\n---\n{{a}}", a=1) == "# Title\n\n---\nSome words\n---\n1"

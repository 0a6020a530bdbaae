from pathlib import Path

import pytest

from gepa_lsp.prompts.model import EmbeddedCheck, EmbeddedRow
from gepa_lsp.prompts.parse import is_partial, is_prompt_file, prompt_name
from gepa_lsp.text.problems import BadInput
from tests.support.prompts import at, prompt, text_of, turns


@pytest.mark.parametrize(
    ("source", "dialect", "variables"),
    [
        ("Just words, ${HOME}, \\frac{a}{b}, x^{n} and {1}.", "plain", ()),
        ("Count ${#items[@]} for {{ name }}", "dotprompt", ("name",)),
        ('Answer {question} as {"a": {"b": 1}} or {c: 1}', "format", ("question",)),
        ('Answer {question} as {{"a": 1}}', "format", ("question",)),
        ('Answer {question} and write {{braces}} for {{"a": {b}}}', "dotprompt", ("braces",)),
        ("Answer {question} with one of {{yes, no}}", "format", ("question",)),
        ("---\ntemperature: 0\n---\nAnswer {question}", "format", ("question",)),
        ("Answer {{ question | trim }}", "jinja", ("question",)),
        ("{% for x in xs %}{{ x }}{% endfor %}", "jinja", ("xs",)),
        ("Answer {{- question -}} now", "jinja", ("question",)),
        ('Answer {{ question or "nothing" }}', "jinja", ("question",)),
        ("Answer in {{ n + 1 }} words", "jinja", ("n",)),
        ("Answer {{- .Question -}}", "go", ("Question",)),
        ("Rate {question} as {{1 - 5}} and {{yes or no}}", "format", ("question",)),
        ("Answer {{ .Question }}", "go", ("Question",)),
        ("# instruction\nAnswer.\n# input\n{{ q }}", "chainlite", ("q",)),
        ("# Instruction\nAnswer.\n# Input\n{{q}}", "dotprompt", ("q",)),
        ("prompts:\n  user: Answer {{ q }}", "dotnet", ("q",)),
        ("messages:\n  - role: user\n    content: Answer {{q}}", "github-models", ("q",)),
    ],
)
def test_the_dialect_is_detected(source, dialect, variables):
    parsed = prompt(source)
    assert (parsed.dialect, parsed.variables) == (dialect, variables)


def test_a_chosen_dialect_wins():
    assert turns(prompt("Keep {this} and {{that", dialect="plain")) == [("system", "Keep {this} and {{that")]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.prompt", '{{role_"user"}}{{_q_}}'),
        ("a.prompt", "#_instruction_\n#_input_\n{{_q_}}"),
        ("a.prompty", "user:_\n{{_q_}}"),
        ("a.prompt.yml", "messages: [{role: user, content: '{{_q_}}'}]"),
    ],
)
def test_no_break_spaces_from_a_web_page_do_not_hide_tags(name, source):
    assert turns(prompt(source.replace("_", "\xa0"), name), q="Q") == [("user", "Q")]


def test_file_names():
    names = ["a.b.prompt", "a.b.prompt.yml", "a.b.PROMPT.yaml", "a.b.prompt.md", "a.b.prompty"]
    assert {prompt_name(Path(name)) for name in names if is_prompt_file(Path(name))} == {"a.b"}
    assert not is_prompt_file(Path("a.yml"))
    assert [is_partial(Path(name)) for name in ("_a.prompt", "_a.prompty")] == [True, False]


@pytest.mark.parametrize(
    ("source", "values", "expected"),
    [
        ('{q} as {"a": {"b": 1}}', {"q": "Q"}, 'Q as {"a": {"b": 1}}'),
        ('{q} as {{"a": {{"b": 1}}}}', {"q": "Q"}, 'Q as {"a": {"b": 1}}'),
        ("{p:.2f} {o.a} {xs[1]} {s!r}", {"p": 1, "o": {"a": 2}, "xs": [0, 3], "s": "x"}, "1.00 2 3 'x'"),
        ("{% for x in xs %}{{ loop.index }}{{ x | upper }}{% endfor %}", {"xs": ["a", "b"]}, "1A2B"),
        ("{% raw %}{{ a }}{% endraw %} {{ b | tojson }} {{ c | default('d') }}", {"b": ["é"]}, '{{ a }} ["é"] d'),
        ("{% macro m(x) %}<{{ x }}>{% endmacro %}{{ m(a) ~ '-' * 2 }}", {"a": 1}, "<1>--"),
        (
            "{{ namespace | trim }} {{ ', '.join(xs) }} {{ range(2) | list }}",
            {"namespace": "n", "xs": "ab"},
            "n a, b [0, 1]",
        ),
        ("{{range $i, $x := .xs}}{{$i}}{{$x.n}}{{$.s}}{{end}}", {"xs": [{"n": "a"}], "s": "!"}, "0a!"),
        ('{{if eq .a "x"}}X{{else if .b}}B{{else}}C{{end}} {{len .b}}', {"a": "y", "b": [1]}, "B 1"),
        ('a  {{- with .o }}{{.n}}{{ end -}}  b{{/* note */}}{{"{{"}}', {"o": {"n": 1}}, "a1b{{"),
    ],
)
def test_template_languages(source, values, expected):
    assert prompt(source).problems == ()
    assert text_of(source, **values) == expected


def test_jinja_variables():
    parsed = prompt(
        "{% if a %}{{ a }}{% set n = 1 %}{% else %}{% set n = b %}{% endif %}{{ n }}"
        "{% for x in c %}{{ x.d }}{{ e | default('f') }}{% endfor %}{% set g = g | trim %}{{ g }}"
    )
    assert (parsed.variables, parsed.required) == (tuple("abceg"), set("bcg"))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("\n{{ a | shout }}", "filter `shout`"),
        ("\n{{ a | random }}", "filter `random`"),
        ("\n{{ now() }}", "function `now`"),
        ("\n{% include 'other.txt' %}", "Paste its text"),
        ("\n{% iff a %}", "not valid Jinja"),
        ('\n{{.a | printf "%d"}}', "Go template"),
    ],
)
def test_what_a_language_cannot_run_is_named_and_never_rendered(source, words):
    parsed = prompt(source)
    [problem] = parsed.problems
    assert (problem.line, problem.stops_a_run) == (2, True)
    assert words in problem.message
    with pytest.raises(BadInput):
        parsed.render({"a": "x"})


@pytest.mark.parametrize("code", ["a.__class__.__name__", "a.append(1)", "a.b.c", "1 / 0", "a.count"])
def test_a_jinja_failure_names_its_line_and_leaves_the_row_alone(code):
    row = {"a": []}
    with pytest.raises(BadInput, match=r"prompt:5: .*Jinja cannot render"):
        prompt(f"---\nname: x\n---\n{{# note #}}\n{{{{ {code} }}}}").render(row)
    assert row == {"a": []}


def test_chainlite_sends_its_examples_but_not_its_distillation_block():
    parsed = prompt("# instruction\nDo it.\n# distillation instruction\nNo.\n# input\nA\n# output\nB\n# input\n{{ q }}")
    assert turns(parsed, q="C") == [("system", "Do it."), ("user", "A"), ("assistant", "B"), ("user", "C")]


def test_dotnet():
    parsed = prompt(
        "config:\n  maxTokens: 9\n  outputFormat: json\n  input:\n    parameters:\n      n?: number\n"
        "prompts:\n  system: Do it.\n  user: Count {{ n }}\nfewShots:\n  - user: A {{ b }}\n    response: B\n"
    )
    assert turns(parsed, n=1) == [("system", "Do it."), ("user", "A {{ b }}"), ("assistant", "B"), ("user", "Count 1")]
    assert (parsed.settings.params, parsed.settings.json_output, parsed.required) == ({"max_tokens": 9}, True, set())


def test_copilot():
    parsed = prompt("---\ndescription: d\n---\nFix ${input:bug:what} in ${file}, not ${HOME}.", "a.prompt.md")
    assert turns(parsed, bug="B", file="F") == [("user", "Fix B in F, not ${HOME}.")]


GITHUB = """\
model: openai/gpt-4o
modelParameters:
  maxCompletionTokens: 9
responseFormat: json_schema
jsonSchema: '{"name": "n", "schema": {"type": "object"}}'
messages:
  - role: system
    content: "Say \\"\\u00e9\\"\\n\\
      in {{ tongue }}."
  - role: user
    content: 'It''s {{input}}'
testData:
  - input: a
    expected: b
evaluators:
  - name: Starts well
    string:
      startsWith: '{{expected}}'
  - name: Similar
    uses: github/similarity
"""


def test_github_models():
    parsed = prompt(GITHUB, "a.prompt.yml")
    assert turns(parsed, tongue="T", input="I") == [("system", 'Say "é"\nin T.'), ("user", "It's I")]
    assert [at(parsed, use.span) for use in parsed.uses] == ["tongue", "input"]
    assert (parsed.settings.params, parsed.settings.output_schema) == ({"max_tokens": 9}, {"type": "object"})
    assert parsed.rows == (EmbeddedRow(13, {"input": "a", "expected": "b"}),)
    assert parsed.checks == (EmbeddedCheck("Starts well", 16, "startsWith", "{{expected}}"),)
    assert [(problem.line, problem.severity) for problem in parsed.problems] == [(20, "warning")]


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("model: m\n", 1, "needs `messages`"),
        ("messages:\n  - role: user\n", 2, "`content`"),
        ("messages:\n  - role: user\n    content: {{input}}\n", 3, "quotes"),
        ("messages:\n  - role: user\n    content: Say {{input}\n", 3, "sent as it is"),
        ("messages: [{role: user, content: Hi}]\nresponseFormat: json_schema\njsonSchema: '{a}'", 3, "not valid JSON"),
    ],
)
def test_github_models_problems(source, line, words):
    [problem] = prompt(source, "a.prompt.yml").problems
    assert problem.line == line
    assert words in problem.message


def test_prompty_in_its_first_version_with_roles_from_a_loop():
    parsed = prompt(
        "---\nmodel:\n  api: chat\n  configuration:\n    type: azure_openai\n    azure_deployment: big\n"
        "  parameters:\n    max_tokens: 9\n    response_format:\n      type: json_object\n---\n"
        "System:\nAnswer in a few words.\n{% for turn in past %}\n{{turn.role}}:\n{{turn.content}}\n{% endfor %}\n"
        "user:\n{{q}}\n",
        "a.prompty",
    )
    assert turns(parsed, past=[{"role": "assistant", "content": "A"}], q="Q")[1:] == [("assistant", "A"), ("user", "Q")]
    assert parsed.components["system"].text == "Answer in a few words."
    settings = parsed.settings
    assert (settings.model, settings.params, settings.json_output) == ("azure/big", {"max_tokens": 9}, True)
    assert parsed.problems == ()


def test_prompty_text_before_any_role_is_the_system_message():
    assert turns(prompt("Be {{a}}.\nuser:\nHi", "a.prompty"), a="kind") == [("system", "Be kind."), ("user", "Hi")]


def test_prompty_in_its_second_version_with_mustache():
    parsed = prompt(
        "---\nmodel: {id: m, provider: anthropic}\ninputs: {unit: kg}\n"
        "outputs:\n  - {name: n, kind: float, required: true}\n"
        "template: {format: {kind: mustache}}\n---\nuser:\n{{#xs}}{{n}}{{unit}} {{/xs}}",
        "a.prompty",
    )
    assert turns(parsed, xs=[{"n": 1}, {"n": 2, "unit": "g"}]) == [("user", "1kg 2g")]
    assert parsed.settings.model == "anthropic/m"
    assert parsed.settings.output_schema["properties"] == {"n": {"type": "number"}}


@pytest.mark.parametrize(
    ("settings", "body", "line", "words"),
    [
        ("model: ${env:MODEL}", "Hi", 2, "`[task] model`"),
        ("inputs: ${file:inputs.json}", "Hi", 2, "Only Prompty can fill"),
        ("outputs: ${file:outputs.json}", "Hi", 2, "Only Prompty can fill"),
        ("tools: [{name: t, kind: mcp}]", "Hi", 2, "tools"),
        ("inputs: [{name: past, kind: thread}]", "{{past}}", 4, "sent as text"),
        ("name: x", "function:\nHi", 4, "not a known role"),
        ("name: x", "![a](b.png)", 4, "sent as text"),
        ("name: x", 'user[name="Ann"]:\nHi', 4, "attributes"),
    ],
)
def test_prompty_names_what_it_cannot_honour(settings, body, line, words):
    [problem] = prompt(f"---\n{settings}\n---\n{body}", "a.prompty").problems
    assert problem.line == line
    assert words in problem.message


def test_prompty_for_typescript_and_for_azure():
    parsed = prompt("---\ntemplate: {format: {kind: nunjucks}}\n---\nuser:\n{{ q | upper }}", "a.prompty")
    assert (parsed.problems, turns(parsed, q="a")) == ((), [("user", "A")])
    models = {"{id: m, provider: foundry}": "azure/m", "{configuration: {type: serverless, model: m}}": "azure_ai/m"}
    assert {it: prompt(f"---\nmodel: {it}\n---\nHi", "a.prompty").settings.model for it in models} == models


def test_prompty_never_sends_a_reference_as_a_default():
    parsed = prompt("---\ninputs:\n  a: ${file:a.json}\n  b:\n    default: ${env:B}\n---\n{{a}} {{b}}", "a.prompty")
    assert ([problem.line for problem in parsed.problems], parsed.required) == ([3, 5], {"a", "b"})


def test_prompty_asks_for_every_output_and_lets_optional_ones_be_null():
    outputs = "[{name: a, kind: array, required: true}, {name: b, kind: string, enumValues: [x]}]"
    schema = prompt(f"---\noutputs: {outputs}\n---\nHi", "a.prompty").settings.output_schema
    assert schema["required"] == ["a", "b"]
    assert schema["properties"] == {
        "a": {"type": "array", "items": {"type": "string"}},
        "b": {"type": ["string", "null"], "enum": ["x", None]},
    }


def test_a_github_evaluator_makes_one_check_as_it_does_there():
    source = "messages: [{role: user, content: Hi}]\nevaluators:\n- string:\n    {endsWith: a, contains: b, equals: ''}"
    parsed = prompt(source, "a.prompt.yml")
    assert parsed.checks == (EmbeddedCheck("contains", 3, "contains", "b"),)
    assert [(problem.line, problem.severity) for problem in parsed.problems] == [(4, "warning")]

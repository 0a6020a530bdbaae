import pytest

from gepa_lsp.text.problems import BadInput
from tests.support.prompts import prompt, text_of

DOUBLING = {f"_p{n}.prompt": f"{{{{> p{n + 1}}}}}" * 2 for n in range(40)} | {"_p40.prompt": "x"}
CHAIN = {f"_p{n}.prompt": f"{{{{> p{n + 1}}}}}" for n in range(60)}
ALIASES = "a0: &a0 {x: string}\n" + "".join(f"a{n + 1}: &a{n + 1} {{x: *a{n}, y: *a{n}}}\n" for n in range(15))
FILES = {
    "size": ("x" * 1_000_001, {}, "limit of 1,000,000 characters"),
    "tags": ("{{a}}" * 10_001, {}, "limit of 10,000 tags"),
    "handlebars blocks": ("{{#if a}}" * 51, {}, "limit of 50 levels"),
    "handlebars calls": ("{{json " + "(json " * 60 + "a" + ")" * 60 + "}}", {}, "limit of 50 levels"),
    "jinja blocks": ("{% if a %}" * 51, {}, "limit of 50 levels"),
    "jinja expression": ("{% if " + "(" * 500 + "a" + ")" * 500 + " %}{% endif %}", {}, "too deeply nested"),
    "go blocks": ("{{if .a}}" * 51, {}, "limit of 50 levels"),
    "cycle": ("{{> a}}", {"_a.prompt": "{{> b}}", "_b.prompt": "{{> a}}"}, "includes itself"),
    "doubling partials": ("{{> p0}}", DOUBLING, "limit of 10,000 tags"),
    "chain of partials": ("{{> p0}}", CHAIN, "limit of 50 levels"),
    "large partials": ("{{> a}}{{> a}}", {"_a.prompt": "x" * 600_000}, "limit of 1,000,000 characters"),
    "schema": (f"---\n{ALIASES}output: {{schema: *a15}}\n---\nHi", {}, "limit of 10,000 fields"),
}
RUNAWAYS = {
    "each": "{{#each xs}}{{#each ../xs}}{{#each @root.xs}}" + "x" * 100 + "{{/each}}{{/each}}{{/each}}",
    "section": "{{#xs}}{{#if a}}{{/if}}{{#@root.xs}}" + "x" * 1000 + "{{/@root.xs}}{{/xs}}",
    "partial": "{{> again}}",
    "inline partial": '{{#*inline "p"}}{{> p}}{{/inline}}{{> p}}',
    "range": "{{range .xs}}{{range $.xs}}" + "x" * 1000 + "{{end}}{{end}}",
    "for": "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
    "macro": "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
    "power": "{# #}{{ 9 ** (9 ** 9) }}",
    "repeat": "{# #}{{ 'x' * 10 ** 10 }}",
    "width": "{{ 'x' | center(9999999999) }}",
    "method": "{{ 'x'.ljust(9999999999) | trim }}",
    "format": "{{ '%9999999999d' | format(1) }}{# #}",
    "precision": "{{ '{:.999999999f}'.format(1.0) }}{# #}",
    "replace": "{% set s = 'x' * 99999 %}{{ s | replace('x', s) }}",
    "join": "{% set s = 'x' * 99999 %}{{ s | join(s) }}",
    "concat": "{% set n = namespace(s='x') %}{% for _ in xs %}{% set n.s = n.s ~ n.s %}{% endfor %}",
    "nesting": "{% set n = namespace(s=1) %}{% for _ in xs[:40] %}{% set n.s = [n.s, n.s] %}{% endfor %}{{ n.s }}",
}


@pytest.mark.parametrize(("source", "partials", "words"), FILES.values(), ids=FILES)
def test_a_file_past_a_limit_is_refused_by_name(source, partials, words):
    [error] = [problem for problem in prompt(source, partials=partials).problems if problem.severity == "error"]
    assert words in error.message


@pytest.mark.parametrize("source", RUNAWAYS.values(), ids=RUNAWAYS)
def test_a_runaway_template_parses_and_is_stopped_when_rendered(source):
    parsed = prompt(source, partials={"_again.prompt": "{{#if xs}}{{> again}}{{> again}}{{/if}}"})
    assert parsed.problems == ()
    with pytest.raises(BadInput, match=r"limit|without end|too large"):
        parsed.render({"xs": list(range(1000))})


@pytest.mark.parametrize(
    "source",
    [
        "{{#each xs}}{{this}}{{/each}}",
        "{% for x in xs %}{{ x | trim | replace('b', 'c') }}{% endfor %}",
        "{{ xs | join('') }}{# #}",
        "{{range .xs}}{{.}}{{end}}",
    ],
)
def test_a_large_row_within_the_limits_renders(source):
    assert text_of(source, xs=["a" * 200] * 5000) == "a" * 1_000_000


def test_blocks_at_the_limit_render():
    assert text_of("{{#if a}}" * 50 + "{{a}}" + "{{/if}}" * 50, a="x") == "x"


def test_an_error_is_reported_however_many_warnings_come_first():
    problems = prompt("".join(f"{{{{h{n} a}}}}" for n in range(400)) + "{{open").problems
    assert len(problems) < 400
    assert problems[-1].severity == "error"

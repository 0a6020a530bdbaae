"""No model of any role gets a value that no template names."""

import json
from random import Random

import pytest

from gepa_lsp.project.load import load
from gepa_lsp.project.shown import Shown

SETS = '[data]\ntrain = "train.jsonl"\nval = "val.jsonl"\ntest = "test.jsonl"\nexpected = "gold.answer"\n'
JUDGED = '[[scorer]]\ntype = "exact"\n[[scorer]]\ntype = "judge"\nrubric = "In {{c.lang}}."\n'
SEARCH = '[optimize]\nstrategy = "thrifty"\nexamples = 4\nmax_metric_calls = 40\n'
# By template language: ways to read a row, each with the values that it names.
READINGS = {
    "dotprompt": {
        "{{c.name}}": ["name"],
        "{{#with c}}{{address.city}}{{/with}}": ["city"],
        "{{#each orders}}{{item}} {{/each}}": ["item0", "item1"],
        "{{orders.[1].price}}": ["price1"],
        "{{json c.address}}": ["city", "street"],
        "{{#if c}}A customer{{/if}}": [],
        "{{question}}": ["question"],
    },
    "jinja": {
        "{{ c['name'] | upper | lower }}": ["name"],
        "{% for order in orders %}{{ order.price }} {% endfor %}": ["price0", "price1"],
        "{{ orders | map(attribute='item') | first }}": ["item0"],
        "{% set a = c.address %}{{ a.street }}": ["street"],
        "{{ orders | length }} orders": [],
        "{{ question }}": ["question"],
    },
    "go": {
        "{{.c.name}}": ["name"],
        "{{range .orders}}{{.item}} {{end}}": ["item0", "item1"],
        "{{.question}}": ["question"],
    },
}


def row(tag, named):
    def value(name):
        return f"{'shown' if name in named else 'secret'}-{name}-{tag}"

    address = {"city": value("city"), "street": value("street")}
    return {
        "question": value("question"),
        "c": {"name": value("name"), "phone": value("phone"), "address": address, "lang": "French"},
        "orders": [{"item": value(f"item{n}"), "price": value(f"price{n}")} for n in range(2)],
        "gold": {"answer": "yes", "author": value("author")},
        "email": value("email"),
    }


def choose(seed):
    rng = Random(seed)
    dialect = [*READINGS][seed % len(READINGS)]
    first = next(iter(READINGS[dialect]))
    readings = [first, *rng.sample([*READINGS[dialect]], rng.randrange(3))]
    named = {name for reading in readings for name in READINGS[dialect][reading]}
    return dialect, "Answer this for the customer with care.\n" + "\n".join(readings), named


def sets(named):
    return {f"{name}_jsonl": [row(f"{name}{n}", named) for n in range(6)] for name in ("train", "val", "test")}


@pytest.mark.parametrize("seed", range(60))
def test_what_is_shown_of_a_row_is_all_that_its_template_names_and_no_more(bench, seed):
    dialect, prompt, named = choose(seed)
    project = load(bench.files(prompt, f'[prompt]\ndialect = "{dialect}"\n{SETS}', **sets(named)).prompt)
    shown = Shown(project)
    for number, example in enumerate(project.splits["val"]):
        text = json.dumps(shown.of_row(example))
        assert "secret" not in text and all(f"shown-{name}-val{number}" in text for name in named)


@pytest.mark.parametrize("seed", range(4))
def test_a_marker_in_every_other_value_is_in_no_request_of_any_role(bench, seed):
    dialect, prompt, named = choose(seed)
    bench.files(prompt, f'[prompt]\ndialect = "{dialect}"\n{SETS}{JUDGED}{SEARCH}', **sets(named))
    bench.task = lambda messages, _: "yes" if "Be brief" in json.dumps(messages) else "no"
    bench.reflection = lambda *_: f"```\nBe brief. {prompt}\n```"
    assert bench.optimize()["held_out"]
    bench.config.write_text(
        bench.config.read_text().replace('"gold.answer"', '"expected"').replace("c.lang", "expected")
    )
    bench.files(prompt, **{name: [it | {"expected": "yes"} for it in rows] for name, rows in sets(named).items()})
    bench.reflection = lambda *_: json.dumps(row("new", named) | {"expected": "yes"})
    bench.cli("draft", "--count", "1")
    for role, requests in bench.sent.items():
        assert "shown-name-train" in json.dumps(requests) and "secret" not in json.dumps(requests), role


def test_a_value_too_large_to_try_part_by_part_is_still_cut_down(bench):
    documents = [{"title": f"shown title {n}", "owner": f"secret owner {n}"} for n in range(300)]
    prompt = "Answer from these documents alone.\n{{#each docs}}{{title}}\n{{/each}}"
    project = load(
        bench.files(prompt, '[data]\nval = "d.jsonl"', d_jsonl=[{"docs": documents, "expected": "a"}]).prompt
    )
    assert Shown(project).of_row(project.splits["val"][0]) == {"docs": [{"title": it["title"]} for it in documents]}


def test_the_judge_of_a_program_sees_what_it_retrieved_and_no_other_column(bench):
    program = """
def run(example, call):
    found = [{"text": "The shop opens at nine.", "path": "secret path"}]
    return call("ask", question=example["question"], documents=found, account=example["account"])
"""
    prompt = "Answer from the documents alone.\n{{#each documents}}{{text}}{{/each}}\n{{question}}"
    config = '[program]\nfunction = "run.py:run"\nprompts = ["ask.prompt"]\n[data]\nval = "d.jsonl"\n'
    config += '[scorer]\ntype = "judge"\nrubric = "It is grounded."'
    bench.files(prompt, config, run_py=program, d_jsonl=[{"question": "When?", "account": "secret account"}]).evaluate()
    [[_, material]] = bench.sent["judge"]
    assert json.loads(material["content"])["input"] == {
        "question": "When?",
        "documents": [{"text": "The shop opens at nine."}],
    }


def shown_rows(bench, prompt, name="d.jsonl", rows=()):
    project = load(bench.files(prompt, f'[data]\nval = "{name}"', **{name.replace(".", "_"): rows}).prompt)
    shown = Shown(project)
    return [(project.messages(it), shown.of_row(it)) for it in project.splits["val"]]


def test_a_template_that_branches_on_a_value_shows_each_row_its_own_parts(bench):
    prompt = 'Answer with care.{% for d in docs if d.public == "yes" %}{{ d.text }}{% endfor %}'
    docs = [{"public": "yes", "text": "shown"}, {"public": "no", "text": "secret"}]
    for _, shown in shown_rows(bench, prompt, rows=[{"docs": it, "expected": "a"} for it in (docs, docs[::-1])]):
        assert [doc["text"] for doc in shown["docs"] if "text" in doc] == ["shown"]


def test_short_values_in_a_long_list_are_kept(bench):
    docs = [{"title": f"title {n}", "qty": n % 7, "cost": n % 5} for n in range(300)]
    prompt = "Answer from these alone.\n{{#each docs}}{{title}}: {{qty}}\n{{/each}}"
    [(_, shown)] = shown_rows(bench, prompt, rows=[{"docs": docs, "expected": "a"}])
    assert shown == {"docs": [{"title": it["title"], "qty": it["qty"]} for it in docs]}


def test_json_in_a_cell_is_looked_into_and_cut_down(bench):
    prompt, cell = "Greet this customer warmly: {{c.name}}", '{"name": "Ann", "phone": "secret"}'
    [(request, shown)] = shown_rows(bench, prompt, "d.tsv", f"c\texpected\n{cell}\ta\n")
    assert "Ann" in request[0]["content"] and shown == {"c": {"name": "Ann"}}
    assert shown_rows(bench, prompt, rows=[{"c": cell, "expected": "a"}])[0][1] == {}


def test_a_logged_turn_is_shown_only_as_it_is_sent(bench):
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}, "meta": "secret"}
    turns = [{"role": "user", "content": [image], "ip": "secret"}, {"role": "assistant", "content": "A cat."}]
    [(_, shown)] = shown_rows(bench, "Say what the picture shows.", rows=[{"messages": turns}])
    assert "a.png" in json.dumps(shown) and "secret" not in json.dumps(shown)


def test_the_report_holds_no_such_value_either(bench):
    bench.files("Greet this customer warmly: {{c.name}}", SETS, **sets(["name"])).evaluate()
    page = json.dumps(bench.report())
    assert "shown-name-val" in page and "secret" not in page

"""Strings in source files: what is written into one is what Python or Node.js reads back."""

import json
import shutil
import subprocess
from pathlib import Path
from random import Random

import pytest

from gepa_lsp.prompts.parse import parse
from gepa_lsp.prompts.rewrite import RewriteError, rewrite

VALUE = "<the value>"
BITS = [
    *("word", "two words", " ", "  ", "\n", "\n", "\n\n", "\n  - ", "\t", '"', "'", '"""', "'''", "`", "```", "\\"),
    *("\\n", "\\\n", "\\u00e9", "\\N{DASH}", "{", "}", "{{", "}}", "{x}", "{{x}}", "${x}", "$", "%s", "#", "// ", "/*"),
    *("é", "😀", "日本語", "\x07", "\x1b", "\x85", "\u2028", "\xa0", '{"a": {"b": 1}}', "0", "long " * 30),
]
# Each assigns P, and holds `name`'s placeholder if the second item is one.
PYTHON = [
    ('P = "Answer it, caf\\u00e9."', ""),
    ("P = 'Answer it.\\nIn one line.\\n'", ""),
    ('P: str = r"Match \\d+ in it."', ""),
    ('P = """\nAnswer it.\nIn "one" line.\n"""', ""),
    ("P = r'''Answer it.\nMatch \\d+.'''", ""),
    ('P = (\n    "Answer the question. "  # why\n    \'In one line.\\n\'\n    "Be kind to all."\n)', ""),
    ('P = "Answer the question. " + \\\n    "In one line."', ""),
    ('P = textwrap.dedent("""\\\n    Answer it.\n      - In one line.\n    """).strip()', ""),
    ('P = inspect.cleandoc(\n    """\n    Answer it.\n    In one line.\n    """\n)', ""),
    ('P = "Answer {name} as {{json}}.".format(name=name)', "{name}"),
    ('T = """Answer {name!s:>3}.\nIn one line."""\nP = T.format(name=name)', "{name!s:>3}"),
    ('P = f"Answer {name} as {{json}}."', "{name}"),
    ("P = rf'''Answer {name}.\nMatch \\d+.'''", "{name}"),
    ('P = (\n    "Answer {as json}. "\n    f"Do it for {name}.\\n"\n    "In one line."\n)', "{name}"),
    ('P = textwrap.dedent(f"""\n\tAnswer {name}.\n\tIn one line.\n\t""")', "{name}"),
]
SCRIPT = [
    ('const P = "Answer it, caf\\u00e9 \\ud83d\\ude00.";', ""),
    ("const P = 'Answer it.\\nIn one line.';", ""),
    ("const P = `\nAnswer it.\nIn \\`one\\` line.\n`.trim();", ""),
    ('const P =\n  "Answer the question. " + // why\n  \'In one line.\\n\' +\n  "Be kind to all.";', ""),
    ("const P = `Answer ${name} as {json}.`;", "${name}"),
    ('const P =\n  "Answer the question. " +\n  `Do it for ${ name }.\\n` +\n  "In one line.";', "${ name }"),
]


def read(source, name="P", file="app.py", **options):
    return parse(source, Path(f"/project/{file}:{name}"), **options)


def written(kind, placeholder, file, seed):
    """A file with a random text in its string, and the text that the application should then have."""
    rng, newline = Random(seed), "\r\n" if seed % 3 == 0 else "\n"
    bits = rng.choices(BITS, k=rng.randrange(1, 14))
    bits.insert(rng.randrange(len(bits) + 1), placeholder)
    text = f"A{''.join(bits)}".strip()
    comment = "# é 😀" if file.endswith(".py") else "// é 😀"
    before, after = (part.replace("\n", newline) for part in (f"{comment}\n\n", f"\n{comment} the end\n"))
    source = before + kind.replace("\n", newline) + after
    old = read(source, "T" if kind.startswith("T") else "P", file, dialect=None if placeholder else "plain")
    assert not old.problems
    new = rewrite(old, dict.fromkeys(old.components, text))
    assert new.source[: new.extent.start] == source[: old.extent.start]
    assert new.source[new.extent.end :] == source[old.extent.end :]
    assert ("why" in new.source) == ("why" in kind) and (newline == "\n" or "\n" not in new.source.replace("\r\n", ""))
    text = text.replace(placeholder, VALUE) if placeholder else text
    assert same(new.render({"name": VALUE})[0]["content"], text, kind)
    return new.source, text


def same(found, text, kind):
    if "dedent" in kind or "cleandoc" in kind:
        # These functions empty a line of spaces, and one of them expands tabs.
        return [line.split() for line in found.strip().split("\n")] == [line.split() for line in text.split("\n")]
    return found.strip() == text


@pytest.mark.parametrize(("kind", "placeholder"), PYTHON)
def test_python_reads_back_any_text(kind, placeholder):
    for seed in range(120):
        source, text = written(kind, placeholder, "app.py", seed)
        exec(f"import inspect, textwrap\n{source}", found := {"name": VALUE})
        assert same(found["P"], text, kind), source


@pytest.mark.parametrize("file", ["app.js", "app.ts", "app.tsx"])
def test_node_reads_back_any_text(file):
    assert shutil.which("node"), "This test needs Node.js."
    cases = [(kind, *written(kind, placeholder, file, seed)) for kind, placeholder in SCRIPT for seed in range(60)]
    script = f"""const sources = JSON.parse(require("fs").readFileSync(0, "utf8"));
        console.log(JSON.stringify(sources.map((code) => new Function("name", code + "return P")({VALUE!r}))));"""
    sources = json.dumps([source for _, source, _ in cases]).encode()
    found = json.loads(subprocess.run(["node", "-e", script], input=sources, capture_output=True, check=True).stdout)
    for (kind, source, text), value in zip(cases, found, strict=True):
        assert same(value, text, kind), source


@pytest.mark.parametrize(
    ("before", "text", "after"),
    [
        ('P = "Be brief."', "Be brief.\nBe kind.", 'P = """Be brief.\nBe kind."""'),
        ('P = "Be brief.\\nBe fair."', "Be brief.\nBe kind.", 'P = "Be brief.\\nBe kind."'),
        ('P = r"Match \\d."', "Match \\w.", 'P = r"Match \\w."'),
        ('P = f"Do {x}."', 'Do "{x}" as {"a": 1}', 'P = f"Do \\"{x}\\" as {{\\"a\\": 1}}"'),
        (
            'def f():\n    return dedent("""\\\n        Caf\\u00e9.\n        Be fair.\n    """)',
            "Café.\n\n- Be kind.",
            'def f():\n    return dedent("""\\\n        Caf\\u00e9.\n\n        - Be kind.\n    """)',
        ),
        (
            "P = (\n    'Be very brief. '\n    \"Be fair to all.\"\n)",
            "Be very brief. Be kind.\nBe fair to all.",
            "P = (\n    'Be very brief. '\n    'Be kind.\\n'\n    \"Be fair to all.\"\n)",
        ),
        (
            'P = "Do {x} now."\nP.replace("{x}", x)',
            'Do {x} as {"a": 1}',
            'P = "Do {x} as {\\"a\\": 1}"\nP.replace("{x}", x)',
        ),
    ],
)
def test_a_rewrite_keeps_the_style(before, text, after):
    old = read(before, "f" if "def" in before else "P")
    assert rewrite(old, dict.fromkeys(old.components, text)).source == after


@pytest.mark.parametrize(
    ("file", "source", "name", "role", "variables"),
    [
        ("a.py", 'class Bot:\n    RULES = "Be kind to {who}."', "Bot.RULES", "system", ("who",)),
        ("a.py", 'class Bot:\n  def __init__(s):\n    s.p = f"Do {self.task} {u.n}"', "Bot.p", "user", ("task", "u")),
        ("a.py", 'PROMPTS = {"a": {"b": "Be kind."}}', "PROMPTS.a.b", "system", ()),
        ("a.py", 'agent = Agent(instructions="Be kind.")', "agent.instructions", "system", ()),
        ("a.py", 'def ask():\n  r = f(messages=[{"role": "user", "content": "Hi."}])', "ask.user", "user", ()),
        ("a.py", 'def f():\n  g([("human", "A {q}"), ("human", "B {r}")])', "f.user.2", "user", ("r",)),
        ("a.py", 'P = PromptTemplate.from_template("Do {q}, {{ok}}")', "P", "user", ("q",)),
        ("a.py", 'P = Template("Do {{ q }} {% if r %}now{% endif %}")', "P", "user", ("q", "r")),
        ("a.ts", "export const system: string = `Be ${this.tone}.` as const", "system", "system", ("tone",)),
        ("a.ts", "const make = (q: string) => dedent`\n  Do ${q}.\n`", "make", "user", ("q",)),
        (
            "a.js",
            'const ask = async () => { await f([{ role: "system", content: "Hi." }]) }',
            "ask.system",
            "system",
            (),
        ),
        ("a.tsx", 'class B { rules = "Be kind."; r() { return <a b="c d" /> } }', "B.rules", "system", ()),
        ("a.mjs", "export default `Be kind.`", "default", "system", ()),
    ],
)
def test_names_roles_and_variables(file, source, name, role, variables):
    prompt = read(source, name, file)
    assert (prompt.problems, list(prompt.components), prompt.variables) == ((), [role], variables)
    assert [source[use.span.start : use.span.end] for use in prompt.uses] == list(variables)


def test_a_plain_value_beside_the_string_or_in_it_is_a_variable():
    old = read("const P = intro + `Reply in ${await language()} to ${q.trim()}: ` + this.text", file="a.ts")
    new = rewrite(old, {"user": "Answer ${q.trim()} in ${await language()}:"})
    assert new.source == "const P = intro + `Answer ${q.trim()} in ${await language()}: ` + this.text"
    assert (
        new.render({"intro": "Hi. ", "language": "Urdu", "q": "A", "text": "B"})[0]["content"]
        == "Hi. Answer A in Urdu: B"
    )


def test_a_worked_out_value_is_a_variable_of_its_own_and_keeps_its_code():
    old = read("""P = (\n  "Read all of this: "\n  f'{json.dumps(data)} and {", ".join(tags)}, {text[-50:]}'\n)""")
    assert old.variables == ("json_dumps_data", "join_tags", "text_50")
    new = rewrite(old, {"user": """It's {", ".join(tags)}: {json.dumps(data)} {text[-50:]}"""})
    exec(new.source, found := {"json": json, "data": [1], "tags": "ab", "text": "c"})
    sent = new.render({"json_dumps_data": "[1]", "join_tags": "a, b", "text_50": "c"})
    assert found["P"] == sent[0]["content"] == "It's a, b: [1] c"


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ('P = "Sort it."\nChatPromptTemplate.from_messages([("system", P), ("human", "{input}")])', "P"),
        ('P = "Sort it."\nP.replace("\\n", " ").format()', "P"),
        ('P = "Sort it."\nFULL = P + " {text}"\nFULL.format(text=text)', "P"),
        ('P = "Sort it."\n(P + " {text}").format(text=text)', "P"),
        ('D = {"a": "Sort it."}\nD["a"].format()', "D.a"),
    ],
)
def test_braces_are_doubled_where_the_file_formats_the_string_later(source, name):
    assert "As {{}}" in rewrite(read(source, name), {"system": "As {}"}).source


def test_a_file_in_another_declared_encoding_is_refused():
    assert "declares `ascii`" in read('# -*- coding: ascii -*-\nP = "Be kind."').problems[0].message
    assert not read('#!/bin/python\n# coding: UTF-8\nP = "Be kind."').problems


def test_a_skill_keeps_the_place_for_its_arguments():
    skill = parse("---\ndescription: A\n---\nReview $ARGUMENTS now.", Path("/p/SKILL.md"))
    (name,) = skill.texts
    assert not skill.variables and "Check $ARGUMENTS." in rewrite(skill, {name: "Check $ARGUMENTS."}).source
    with pytest.raises(RewriteError, match="ARGUMENTS"):
        rewrite(skill, {name: "Review it."})


def test_a_text_with_dotprompts_settings_keeps_them():
    prompt = parse("---\ndescription: A\nmodel: gpt-6-luna\n---\nSort {{text}}", Path("/p/agent-instructions.md"))
    assert (prompt.settings.model, prompt.variables) == ("gpt-6-luna", ("text",))


def test_a_constant_of_the_file_needs_no_column():
    prompt = read('TONE = "kind"\nP = f"Be {TONE} about {topic}."')
    assert prompt.required == {"topic"} and prompt.render({"topic": "tax"})[0]["content"] == "Be kind about tax."


@pytest.mark.parametrize(
    ("file", "source", "said"),
    [
        ("a.py", 'P = "Be " + tone + " today."', "built at run time"),
        ("a.py", 'P = "Be kind."\nif x:\n    P += " And brief."', "built at run time"),
        ("a.py", 'P = "\\n".join(["Be kind.", "Be brief."])', "built at run time"),
        ("a.py", 'P = "Be kind."\nP = f"{P} And brief."', "built at run time"),
        ("a.py", 'P = ["Be kind.", "Be brief."]\nsend("\\n".join(P))', "built at run time"),
        ("a.py", 'P = "Sort <<TEXT>> now"\nP.strip().replace("<<TEXT>>", text)', "the marker `<<TEXT>>`"),
        ("a.py", 'P = "Answer $question"\nTemplate(P).substitute(question=q)', "`$` placeholders"),
        ("a.py", 'P = "Give %d answers"\nP % n', "`%` placeholders"),
        ("a.py", 'P = "Be kind."\n(P + " %s") % question', "`%` placeholders"),
        ("a.py", 'P = "Answer {}"\nP.strip().format(q)', "Give each a name"),
        ("a.py", "P = load()", "built at run time"),
        ("a.py", 'P = f"Use {a if x else b}"', "logic inside: `{a if x else b}`"),
        ("a.py", 'P = f"Use {[it for it in x]}"', "logic inside"),
        ("a.py", 'P = "Be %s" % tone', "filled in with `%`"),
        ("a.py", 'P = "Be %(tone)s"', "`%` placeholders"),
        ("a.py", 'P = Template("Be $tone")', "`$` placeholders"),
        ("a.py", 'P = "Be {}".format(tone)', "Give each a name"),
        ("a.py", 'P = f"{a} {{b}}".format(b=1)', "filled in twice"),
        ("a.py", 'P = f"{a} and {{a}}"', "also spells as plain text"),
        ("a.py", 'P = "Be kind.".upper()', "changed by `upper`"),
        ("a.py", 'P = b"Be kind."', "no text string"),
        ("a.ts", "const P = `Be ${kind ? `kind` : 'fair'}`", "logic inside"),
        ("a.ts", "const P = sql`Be kind`", "its tag `sql`"),
        ("a.js", 'const P = ["Be kind.", "Be fair."].join("\\n")', "built at run time"),
        ("a.js", 'const P = "Be " + pick(tone)', "built at run time"),
        ("a.js", "const P = `Be ${tones.map((it) => it)}`", "logic inside"),
        ("a.py", 'P = ("Be {a} " + tone).format(a=1)', "built at run time"),
    ],
)
def test_an_unsafe_string_gets_a_message_that_says_why(file, source, said):
    prompt = read(f"\n{source}", file=file)
    [problem] = prompt.problems
    assert said in problem.message and "cannot be rewritten safely" in problem.message and problem.line == 2
    assert not prompt.components and not prompt.own_source


@pytest.mark.parametrize(
    ("file", "source", "text", "said"),
    [
        ("a.py", 'P = f"Do {a} and {b}"', "Do {a}", "drops `{b}`"),
        ("a.py", 'P = f"Do {a}"', "Do it", "drops `{a}`"),
        ("a.py", 'P = "Do {a} now"', "Do it", "drops `{a}`"),
        ("a.py", 'P = "Be kind."', "Be kind to {name}.", "adds `{name}`"),
        ("a.js", "const P = String.raw`Be kind.`", "Be ` + quit() + `kind", "Write no `"),
        ("a.js", "const P = String.raw`Be kind.`", "Be`; quit(); `kind", "Write no `"),
        ("a.js", 'const P = "Do {a}"; P.replace("{a}", a)', "Do {a}, yes {a}", "how often"),
        ("a.py", 'P = from_template(f"Do {a}")', 'Do {a} as {"b": 1}', "filled in twice"),
        ("a.js", "const P = dedent`Be kind.`", "Match \\d", "backslash"),
    ],
)
def test_a_rewrite_that_would_change_the_program_is_refused(file, source, text, said):
    old = read(source, file=file)
    with pytest.raises(RewriteError) as refusal:
        rewrite(old, dict.fromkeys(old.components, text))
    assert any(it in str(refusal.value) for it in said.split("|"))


@pytest.mark.parametrize(
    ("name", "source"),
    [
        *(
            (name, "x = 1\n")
            for name in ("app.py", "app.ts", "main.go", "a.sh", "a.toml", "a.json", "Dockerfile", ".env")
        ),
        ("run", "#!/bin/sh\necho hello\n"),
        ("compose.yml", "services:\n  web:\n    image: app\n"),
    ],
)
def test_a_source_or_config_file_is_never_a_prompt(name, source):
    prompt = parse(source, Path("/project", name))
    assert "no prompt" in prompt.problems[0].message and prompt.problems[0].severity == "error" and not prompt.texts


@pytest.mark.parametrize("name", ["SKILL.md", "reviewer.md", "system_prompt.txt"])
def test_another_tools_front_matter_is_left_alone(name):
    head = "---\nname: review\ndescription: Use when: asked\nmodel: sonnet\ntools: Read, Grep\n---\n\n"
    old = parse(f"{head}Review the change with care.\n", Path("/project", name))
    assert not old.problems and old.settings.model is None
    assert rewrite(old, {"system": "# Review\n\n---\n\nBe fair."}).source == f"{head}# Review\n\n---\n\nBe fair.\n"


def test_braces_in_a_skill_are_text_and_in_another_text_placeholders():
    source = "Run `ls {folder}` and say what is there."
    assert [parse(source, Path("/p", name)).variables for name in ("SKILL.md", "ask.md")] == [(), ("folder",)]

"""The report in Chromium, read as a person would."""

import json

import pytest
from playwright.sync_api import expect

from gepa_lsp.engine.events import Lesson
from gepa_lsp.runs.events import Finished, Planned, Tally
from gepa_lsp.runs.journal import Writer
from tests.report.journals import SEED, Journal, finished, large, searched
from tests.report.reading import text, texts
from tests.support.desk import PROMPT
from tests.support.workspace import run_cli

pytestmark = pytest.mark.editors

MARKUP = '</script><!--<script>alert(1)</script><img src="x.png" onerror="alert(2)"> $data &amp; ${1}'


def cell_colour(page, line, column, height, columns=4):
    """The colour on the board, `height` of the way up the middle of a cell."""
    return page.locator("canvas").evaluate(
        "(canvas, [x, y]) => canvas.getContext('2d').getImageData(x * canvas.width, y, 1, 1).data.slice(0, 3).join()",
        [(column + 0.5) / columns, line * 18 + 1 + int(15 * (1 - height))],
    )


def test_overview(show, tmp_path):
    page = show(finished(tmp_path).run)
    assert text(page, "h1") == "route.prompt"
    assert text(page, ".status") == "Finished"
    assert text(page, "#test-score .value") == "0.00 → 0.50"
    assert "95% interval +0.10 to +0.90" in text(page, "#gain")
    assert text(page, "#val-score .value") == "0.25 → 0.75"
    assert "18 of the budget's 100 scored replies" in text(page, "#progress .heading")
    assert "The budget is spent." in text(page, "#stop")
    assert texts(page, "#cost tr")[1:] == [
        "Running the prompt openai/small 1 +1 cached 1,200 30 $0.25",
        "Writing rewrites openai/large 1 400 70 $1.50",
        "Total 2 +1 cached 1,600 100 $1.75",
    ]
    expect(
        page.get_by_role("img", name="Best score by replies scored: 0.25 at 4, 0.50 at 10, 0.75 at 18")
    ).to_be_visible()
    assert page.locator("#open-diff, button.where").count() == 0


@pytest.mark.parametrize(
    ("verdict", "headline", "offered"),
    [
        ("better", "✓ Ship it: the rewrite is better", 1),
        ("worse", "✗ Do not ship: the rewrite is worse", 0),
        ("inconclusive", "? Not proven: the gain may be chance", 1),
    ],
)
def test_the_page_opens_on_the_decision(show, tmp_path, verdict, headline, offered):
    page = show(run := finished(tmp_path, verdict=verdict).run)
    assert text(page, ".headline") == headline
    assert text(page, ".sentence").startswith(f"Held-out test: {verdict}.")
    assert "Held-out test: both prompts run on your test rows" in text(page, "#meanings")
    assert texts(page, "#command") == [f"gepa-lsp apply route.prompt --run {run.id}"] * offered
    assert text(page, "#spent .value") == "$1.75"
    assert text(page, "#trouble .example").endswith("Candidate 3 ✗ 0.00 broken sales Expected billing.")
    for part in (".headline", ".sentence", "#spent", "#next-step", "#trouble .example"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)


def test_candidates_and_their_reasons(show, tmp_path):
    page = show(finished(tmp_path).run)
    assert texts(page, "#candidates li") == [
        "0 the original 0.25",
        "1 from the original best on some rows ⚑ 0.50",
        "2 from the original 0.38",
        "3 from 1 + 2 best on some rows best 0.75",
    ]
    assert page.locator("#lineage .edge").count() == 4
    assert "combines candidate 1 and candidate 2" in text(page, "#candidate .heading")
    assert texts(page, ".facts dd")[:5] == ["0.75 +0.50", "3", "1", "~18", "74 +6"]
    assert texts(page, "#candidate pre del") == ["ticket", "with care"]
    page.locator("#against").select_option("1")
    # The parent had an error on one of the two rows that score higher, so that one does not count.
    assert texts(page, ".facts dd") == ["0.75 +0.25", "1", "1", "~18", "74 −4", "0.90"]
    assert (texts(page, "#candidate pre del"), texts(page, "#candidate pre ins")) == (["with care"], ["twice"])
    assert text(page, "#candidate summary") == "system unchanged"
    page.get_by_role("button", name="Whole text").click()
    assert texts(page, "#candidate pre") == [
        "Route the refund to one queue. Be brief!",
        "Read this ticket twice: {{ticket}}",
    ]

    page.locator("#candidate").get_by_role("button", name="candidate 1").click()
    assert text(page, ".copied").endswith("train.jsonl:3 train ticket 2")
    assert text(page, "#candidate .example").endswith(
        "train ticket 0 Expected billing The original ✗ 0.00 sales Expected billing."
    )
    page.locator("#progress .point").nth(2).click()
    assert text(page, "#candidate .outcome") == "Feedback Too vague."

    assert texts(page, "#rejected .detail") == ["It drops a placeholder.", "The reply was cut off."]
    page.locator("#rejected-0").click()
    expect(page.locator("#rejected ins")).to_have_text("Guess.")
    assert "Expected billing." in text(page, "#rejected .outcome")


def test_long_texts_and_lists_unfold(show, tmp_path):
    long = " and so on" * 50
    lessons = tuple(Lesson(number % 3, f"Lesson {number}.") for number in range(7))
    journal = Journal(tmp_path, suffix=long).accept([0, 0, 0, 0])
    page = show(journal.accept([1, 0, 0, 0], (0,), lessons=lessons, system="Pick a queue.").run)
    assert page.locator("#candidate .outcome").count() == 3
    page.get_by_text("4 more rows").click()
    expect(page.locator("#candidate .outcome").last).to_contain_text("Lesson 6.")
    assert text(page, "#val-0 .outcome:last-child .output").endswith("… More")
    page.locator("#val-0-after-output").click()
    assert text(page, "#val-0 .outcome:last-child .output") == f"billing{long} Less"


def test_examples_before_and_after(show, tmp_path):
    page = show(finished(tmp_path).run)
    assert texts(page, "#examples [aria-label=Show] button") == ["All 4", "Fixed 3", "Broken 1", "Failing 1"]
    page.locator("#filter-broken").click()
    assert texts(page, "#examples .outcome") == [
        "The original ✓ 1.00 billing Correct.",
        "Candidate 3 ✗ 0.00 broken sales Expected billing.",
    ]
    assert text(page, "#examples .input").endswith("val.jsonl:1 val ticket 0 Expected billing")
    page.locator("#filter-all").click()
    page.locator("#query").fill("TICKET 3")
    page.locator("#picker").select_option("1")
    assert texts(page, "#examples .outcome")[1:] == ["Candidate 1 ! error ??? KeyError: 'queue'"]
    page.locator("#picker").select_option("2")
    assert "✗ 0.50 fixed" in text(page, "#examples .example")
    page.locator("#query").fill("")
    page.locator("#split-test").click()
    assert texts(page, "#test-0 .outcome")[1] == "Candidate 2 not run"
    page.locator("#picker").select_option("3")
    assert texts(page, "#examples .mark") == ["✗ 0.00", "✓ 1.00", "✗ 0.00", "✗ 0.00"]


def test_the_board_by_keyboard(show, tmp_path):
    page = show(finished(tmp_path).run)
    assert texts(page, ".labels > div") == [
        "best on some rows: 3 0.75",
        "best on some rows: 1 0.50",
        "2 0.38",
        "original 0.25",
    ]
    page.locator("#order-file").click()
    empty, champion = cell_colour(page, 0, 0, 0.2), cell_colour(page, 0, 1, 0.2)
    assert [cell_colour(page, 3, column, 0.2) for column in range(4)] == [champion, empty, empty, empty]
    assert cell_colour(page, 0, 3, 0.5) != champion == cell_colour(page, 0, 2, 0.5), "a sole champion has a dot"
    assert cell_colour(page, 2, 3, 0.2) not in (empty, champion), "half a score fills the lower half"
    assert cell_colour(page, 2, 3, 0.8) == empty != cell_colour(page, 1, 3, 0.7), "an error has its mark"

    page.keyboard.press("Tab")
    page.keyboard.press("End")
    assert "val.jsonl:4 ✓ 1.00 no other does as well" in text(page, "#board-readout")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#val-3")).to_be_focused()
    assert "Candidate 1 ! error" in text(page, "#val-3")


def test_users_text_stays_text(show, tmp_path):
    page = show(finished(tmp_path, suffix=f"{MARKUP}\u202e\x1b").run)
    page.locator("#lineage-1").click()
    page.locator("#rejected-0").click()
    places = ["#stop", ".copied", "#candidate pre", "#candidate .outcome", "#val-0 .input", "#val-0 .output"]
    for place in [*places, "#val-3 .outcome:last-child .note", "#rejected .detail", "#rejected .outcome"]:
        expect(page.locator(place).first).to_contain_text(MARKUP + r"\u202e\x1b")
    assert page.locator("img, script").count() == 2


def test_the_policy_refuses_what_the_page_did_not_bring(show, faults, tmp_path):
    page = show(finished(tmp_path).run)
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'document.title = 1'}))")
    assert page.title() == "route.prompt · gepa-lsp report"
    assert page.evaluate("fetch('data:,1').then(() => 'fetched', () => 'refused')") == "refused"
    assert "Content Security Policy" in faults[0]
    faults.clear()


def test_the_panel_opens_diffs_and_rows(show, tmp_path):
    run = finished(tmp_path).run
    page = show(run, panel=True)
    page.get_by_role("button", name="Open inline diff").click()
    page.locator("#candidates").press("ArrowUp")
    page.keyboard.press("Enter")
    page.locator("#val-2 .where").click()
    assert page.evaluate("posted") == [
        {"type": "candidate", "run": run.id, "candidate": 3},
        {"type": "candidate", "run": run.id, "candidate": 2},
        {"type": "example", "file": "data/val.jsonl", "line": 3},
    ]


def test_the_panel_keeps_its_view_as_the_run_moves(show, tmp_path):
    journal = searched(tmp_path)
    page = show(journal.run, panel=True)
    journal.accept([1, 1, 1, 0.5], (3,), system="A new best.")
    assert text(show(journal.run, panel=True), "#candidate h2") == "Candidate 4"

    page.locator("#lineage-2").click()
    page.locator("#filter-fixed").click()
    page.locator("#rejected-1").click()
    page.evaluate("scrollTo(0, 500)")
    page.wait_for_function("() => JSON.parse(window.name).scroll.page?.[1] === 500")
    show(journal.accept([1, 1, 1, 1], (4,), system="Better still.").run, panel=True)
    assert text(page, "#candidate h2") == "Candidate 2"
    assert page.locator("#examples .example").count() == 2
    assert "The reply held no text" in text(page, "#rejected [open]")
    assert page.evaluate("scrollY") == 500

    assert text(show(finished(tmp_path / "another").run, panel=True), "#candidate h2") == "Candidate 3"


def test_themes_and_a_narrow_panel(show, tmp_path):
    page = show(finished(tmp_path, suffix="x" * 200).run, panel=True)

    def is_dark():
        page.evaluate("new Promise(requestAnimationFrame)")
        return int(cell_colour(page, 3, 0, 0.2).split(",")[0]) < 128

    def prefer(scheme):
        """The browser tells the page of a new preference some frames later, so wait until it has."""
        query = "window.query = matchMedia('(prefers-color-scheme: dark)')"
        page.evaluate(f"{query}; window.told = new Promise((resolve) => query.onchange = resolve); null")
        page.emulate_media(color_scheme=scheme)
        page.evaluate("told.then(() => null)")

    assert not is_dark()
    prefer("dark")
    assert is_dark()
    for theme in ["vscode-light", "vscode-high-contrast vscode-high-contrast-light"]:
        page.evaluate("(theme) => { document.body.className = theme; }", theme)
        assert not is_dark()
    prefer("light")
    page.evaluate("document.body.className = 'vscode-dark'")
    assert is_dark()

    page.set_viewport_size({"width": 380, "height": 800})
    page.locator("#lineage-1").click()
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_a_run_that_has_not_ended_well(show, tmp_path):
    journal = searched(tmp_path).add(Planned("", 100))
    with Writer(journal.run.journal):
        page = show(journal.run)
    assert text(page, ".status") == "Running"
    assert "18/100 calls" in text(page, "#status")
    assert "Too early to decide" in text(page, ".headline") and texts(page, "#command") == []
    assert "chosen on the validation set" in text(page, ".sentence")
    assert text(show(journal.run), ".status") == "Interrupted"
    assert text(show(journal.add(Finished("cancelled")).run), ".status") == "Cancelled"
    assert "resume" in text(page, "#status") and "the run stopped early" in text(page, ".headline")
    assert text(page, "#command") == f"gepa-lsp optimize route.prompt --resume --run {journal.run.id}"


def test_a_run_with_little_to_show(show, tmp_path):
    journal = Journal(tmp_path).add(Finished("failed", "The key was refused."))
    page = show(journal.run)
    assert (text(page, ".status"), texts(page, "nav button")) == ("Failed", ["Decision", "Cost"])
    assert "The key was refused." in text(page, "#status")

    show(Journal(tmp_path / "seed").accept([0.5, 0, 0, 0]).add(Finished("done")).run)
    assert texts(page, ".headline, .sentence") == ["= Keep the original", "No rewrite beat the original prompt."]
    assert text(page, "#val-score .value") == "0.12", "0.125, rounded as the command line rounds it"
    assert texts(page, "#candidate pre") == list(SEED.values())
    assert page.locator("#examples .outcome").count() == 4

    show(Journal(tmp_path / "eval", kind="evaluate").score(SEED, "val", [1, 1, 1, None]).add(Finished("done")).run)
    assert text(page, "#score") == "Score 0.75 on 4 validation rows" and "no pass mark" in text(page, ".headline")
    assert texts(page, "#examples .mark") == ["✓ 1.00", "✓ 1.00", "✓ 1.00", "! error"]


def test_50_candidates_by_1000_examples(show, tmp_path):
    page = show(large(tmp_path).run)
    assert "50 prompts down, 1,000 validation rows across" in text(page, "#board .heading")
    assert page.locator("#candidates li").count() == 50
    assert page.locator("*").count() < 3000
    page.locator("#order-file").click()
    page.locator("#zoom-true").click()
    page.locator("#board-cells").press("End")
    assert "val.jsonl:1000 ✗ 0.00" in text(page, "#board-readout")
    assert page.locator("#board-cells").evaluate("(cells) => cells.scrollLeft") > 10_000
    page.keyboard.press("Enter")
    assert text(page, ".pages .note") == "981–1,000 of 1,000"
    assert texts(page, "#val-999 .output")[1] == "answer 49 ".ljust(300, "x")
    page.locator("#picker").select_option("20")
    assert texts(page, "#val-0 .output")[1].endswith("… [140 more characters in the run's journal]")


def test_a_real_run_agrees_with_the_command_line(page, endpoint, tmp_path):
    prompt = endpoint.world.write_project(tmp_path, endpoint.url)
    result = json.loads(run_cli("optimize", prompt, "--json").stdout)
    assert run_cli("report", prompt, "-o", tmp_path / "report.html").returncode == 0
    page.goto((tmp_path / "report.html").as_uri())
    assert texts(page, "#candidates .number") == [f"{score:.2f}" for score in result["val_aggregate_scores"]]
    assert f"{result['total_metric_calls']} of the budget's 150" in text(page, "#progress .heading")
    assert texts(page, "#cost tbody td:nth-child(2)") == [str(endpoint.calls[role]) for role in ("task", "reflection")]
    assert "The feedback that led to it" in text(page, "#candidate")
    page.get_by_role("button", name="Whole text").click()
    assert page.locator("#candidate pre").inner_text() == result["best_candidate"]["system"]


def test_the_caveats_and_the_next_step_stand_beside_the_verdict(show, tmp_path):
    page = show(finished(tmp_path, tally=Tally(fixes=1, failed_before=12, used_before=2)).run)
    left_out, used = page.locator("#verdict .caveat").all_inner_texts()[:2]
    assert "Left out 12 rows" in left_out and "used 2 times before" in used
    assert "Apply it." in text(page, "#next-step")


def test_where_the_seed_and_the_winner_fail(page, bench):
    rows = [{"question": f"Q{n}", "expected": ("cat", "dog")[n % 2], "kind": MARKUP} for n in range(12)]
    config = '[data]\ntrain = "train.jsonl"\nval = "val.jsonl"\n[optimize]\nmax_metric_calls = 30'
    bench.files(PROMPT, config, val_jsonl=rows, train_jsonl=[{"question": "T", "expected": "dog"}])
    bench.task = lambda messages, _: (
        "dog" if "care" in messages[0]["content"] and messages[1]["content"] != "Q0" else "cat"
    )
    rows[2]["expected"] = "dog"
    bench.files(PROMPT, val_jsonl=rows).optimize()
    bench.report("--by", "kind")
    page.goto((bench.folder / "report.html").as_uri())
    assert texts(page, "#confusions tr") == ["Expected Reply The original Candidate 1", "dog cat 7 0", "cat dog 0 4"]
    assert texts(page, "#by-labels tbody tr") == [
        "cat 1.00 on 5 rows 0.20 on 5 rows",
        "dog 0.00 on 7 rows 1.00 on 7 rows",
    ]
    assert text(page, "#by-groups tbody th").startswith(MARKUP[:50])


def test_a_quoted_row_that_was_never_scored_has_its_place(show, tmp_path):
    journal = Journal(tmp_path).accept([1, 0, 0, 0]).accept([1, 1, 0, 0], (0,), (1,), quoted=(1,), system="Like this.")
    assert text(show(journal.run), ".quoted") == "Quotes these training rows as examples: data/train.jsonl:2"

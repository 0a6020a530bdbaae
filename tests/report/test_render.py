import pytest

from gepa_lsp.text.problems import BadInput
from tests.report.journals import finished, page_of


def test_the_page_shows_the_files_as_the_run_saw_them(tmp_path):
    run = finished(tmp_path).run
    (tmp_path / "data" / "val.jsonl").write_text('{"ticket": "new", "expected": "sales"}\n')
    page = page_of(run)
    assert "val ticket 3" in page and '"new"' not in page
    assert "Outdated: the validation set has changed" in page


def test_the_page_names_no_folder_of_this_machine(tmp_path):
    run = finished(tmp_path).run
    assert tmp_path.name not in page_of(run)


@pytest.mark.parametrize("lost", [b"val ticket", b""], ids=["a dataset", "every file"])
def test_lost_copies_of_the_inputs_are_named(tmp_path, lost):
    run = finished(tmp_path).run
    for copy in (tmp_path / ".gepa" / "files").iterdir():
        if lost in copy.read_bytes():
            copy.unlink()
    with pytest.raises(BadInput, match="missing or damaged"):
        page_of(run)

import datetime
import io
import sys
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.project.helpers import only, pairs, places
from tests.project.test_formats import CLEAN, ROWS


def parquet(table, **options):
    pq.write_table(pa.table(table), data := io.BytesIO(), **options)
    return data.getvalue()


@pytest.mark.parametrize("options", [{}, {"row_group_size": 1, "compression": "zstd", "use_dictionary": False}])
def test_rows_are_read_and_shown_on_the_config(dataset, options):
    project = dataset("d.parquet", parquet(pa.Table.from_pylist(ROWS), **options))
    assert (pairs(project), project.problems) == (CLEAN, ())
    assert {(it.file.name, it.line) for it in project.splits["val"]} == {("gepa.toml", 4)}
    assert "CSV or JSONL" in project.blockers("draft")[0].message


def test_a_fault_names_its_row(dataset):
    project = dataset("d.parquet", parquet({"ticket": ["a", "b"], "expected": ["x", None]}))
    assert places(project) == [("gepa.toml", 4, "warning")]
    assert only(project).message.startswith("d.parquet, row 2: `expected` is blank")


@pytest.mark.parametrize(
    ("column", "value"),
    [
        (pa.array([[{"role": "user", "tags": ["a"], "n": 1}]]), [{"role": "user", "tags": ["a"], "n": 1}]),
        (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), {"a": 1}),
        (pa.array([[0.1, float("nan")]], pa.list_(pa.float32(), 2)), [0.1, None]),
        (pa.array(["a"]).dictionary_encode(), "a"),
        (pa.array(["a"], pa.large_string()), "a"),
        (pa.array(["a"], pa.string_view()), "a"),
        (pa.array(["é".encode()]), "é"),
        (pa.array([True]), True),
        (pa.array([Decimal("19.90")]), "19.90"),
        (pa.array([{"on": datetime.date(2025, 2, 1)}]), {"on": "2025-02-01"}),
        (pa.array([1_000_000_001], pa.timestamp("ns")), "1970-01-01 00:00:01"),
    ],
    ids=lambda it: str(getattr(it, "type", ""))[:30],
)
def test_values_come_out_as_plain_data(dataset, column, value):
    project = dataset("d.parquet", parquet({"ticket": column, "expected": ["x"], "__index_level_0__": [7]}))
    assert ([it.row for it in project.splits["val"]], project.problems) == ([{"ticket": value, "expected": "x"}], ())


def test_bytes_matter_only_in_a_column_that_is_read(dataset):
    image = [{"bytes": b"\x89PNG"}]
    assert dataset("d.parquet", parquet({"ticket": ["a"], "expected": ["x"], "image": image})).problems == ()
    assert "not text" in dataset("d.parquet", parquet({"ticket": image, "expected": ["x"]})).problems[0].message


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def repeated():
    return pa.DictionaryArray.from_arrays([0] * 300, ["a" * 1_000_000])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: b"ticket,expected\n", "cannot be read as Parquet"),
        (lambda: parquet({"ticket": ["a"]})[:-9], "cannot be read as Parquet"),
        (lambda: parquet(pa.table([["a"], ["b"]], ["ticket", "ticket"])), "Two columns are named"),
        (lambda: parquet({"ticket": pa.nulls(1_000_001)}), "limit of 1,000,000 rows"),
        (lambda: parquet({f"c{n}": pa.nulls(1_000_000) for n in range(21)}), "limit of 20,000,000 cells"),
        (lambda: parquet({"ticket": repeated()}, store_schema=False), "limit of 256,000,000 bytes"),
        (lambda: parquet({"t": pa.ListArray.from_arrays([0, 300], repeated())}, store_schema=False), "256,000,000"),
        (lambda: parquet({"ticket": [nested(55)]}), "limit of 50 levels"),
    ],
)
def test_a_bad_or_vast_file_is_refused(dataset, make, words):
    project = dataset("d.parquet", make())
    assert places(project) == [("gepa.toml", 4, "error")]
    assert words in only(project).message


def test_parquet_under_another_name_is_recognized(dataset):
    assert "suffix `.parquet`" in only(dataset("d.csv", parquet({"ticket": ["a"]}))).message


def test_without_pyarrow_the_extra_is_named(dataset, monkeypatch):
    data = parquet({"ticket": ["a"]})
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install 'gepa-lsp[parquet]'" in only(dataset("d.parquet", data)).message

"""Which files of a folder are its table, and input that is far larger than it looks."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from file_helpers import both, put

import dqlab
from dqlab.cli import main, report
from dqlab.common import errors
from dqlab.io import holding, limits


def test_names_that_start_with_an_underscore(tmp_path):
    for number, name in enumerate(["_b.csv", "_k=1/c.csv", "a.csv"]):
        put(tmp_path, f"n\n{number}\n", name)
    for name in (
        "_SUCCESS",
        "_manifest.json",
        "_temporary/0/a.csv",
        "_quarantine/a.csv",
        "._a.csv",
        "~$a.csv",
    ):
        put(tmp_path, "n\n9\n", name)
    assert both(tmp_path) == ({"n": [0, 1, 2], "_k": [None, 1, None]}, "")
    assert both(tmp_path / "*.csv") == ({"n": [0, 2]}, "")
    put(tmp_path, "n\n9\n", "_old/a.csv")
    put(tmp_path, "{}", "_job.json")
    columns, said = both(tmp_path)
    assert (columns["n"], "left out _job.json and _old/a.csv" in said) == ([0, 1, 2], True)


@pytest.mark.parametrize(
    "names", [["_states.csv", "a.csv"], ["_b.txt", "a.txt"], ["_b", "a"], ["_a.csv", "_b.csv"]]
)
def test_a_file_like_the_others_is_data_whatever_its_first_character(tmp_path, names):
    for name in [*names, "_SUCCESS"]:
        put(tmp_path, "n\n1\n", name)
    assert both(tmp_path) == ({"n": [1, 1]}, "")


def test_a_broken_link_is_no_file_to_pass_over(tmp_path):
    put(tmp_path, "n\n1\n")
    (tmp_path / "moved.csv").symlink_to(tmp_path / "gone")
    with pytest.raises(errors.MissingFile, match=r"moved\.csv"):
        dqlab.read(tmp_path)


@pytest.mark.parametrize("names", [["007", "12"], ["1.1", "1.10"], ["1e5", "2"], ["EU", "NA"]])
def test_partition_values_that_are_names_stay_text(tmp_path, names):
    for name in names:
        put(tmp_path, "n\n1\n", f"k={name}/a.csv")
    assert sorted(both(tmp_path)[0]["k"]) == names


def lake(folder, *commits, first=0):
    """Three files, of one row each."""
    for number, name in enumerate(["k=a b/0.parquet", "k=a b/1.parquet", "k=c/2.parquet"]):
        pq.write_table(pa.table({"n": [number]}), put(folder, "", name))
    for version, actions in enumerate(commits, first):
        put(folder, "\n".join(map(json.dumps, actions)), f"_delta_log/{version:020}.json")
    return folder


ADDED = [{"add": {"path": "k=a%20b/0.parquet"}}, {"add": {"path": "k=c/2.parquet"}}]
REPLACED = [{"add": {"path": "k=a%20b/1.parquet"}}, {"remove": {"path": "k=a%20b/0.parquet"}}]


def test_a_delta_table_has_the_rows_that_its_log_names(tmp_path):
    table = lake(tmp_path / "table", ADDED, REPLACED)
    for source in (table, table / "**/*.parquet", tmp_path):
        assert both(source) == ({"n": [1, 2], "k": ["a b", "c"]}, "")
    assert both(table / "k=a b")[0] == {"n": [1]}


def test_a_delta_log_that_starts_at_a_checkpoint(tmp_path):
    lake(tmp_path, REPLACED, first=11)
    pq.write_table(pa.Table.from_pylist(ADDED), tmp_path / f"_delta_log/{10:020}.checkpoint.parquet")
    assert both(tmp_path)[0]["n"] == [1, 2]


@pytest.mark.parametrize(
    ("action", "said"),
    [
        ({"add": {"path": "k=c/2.parquet", "deletionVector": {"cardinality": 1}}}, "deletion vectors"),
        ({"add": {"path": "gone.parquet"}}, "lacks the file gone.parquet"),
        ({"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "other names"),
        ({"add": 7}, "damaged log"),
    ],
)
def test_a_delta_table_that_its_files_do_not_show(tmp_path, action, said):
    with pytest.raises(errors.BadValue, match=f"Delta table that .*{said}.*deltalake"):
        dqlab.scan(lake(tmp_path, ADDED, [action]))


@pytest.mark.parametrize(
    ("marker", "said"),
    [
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        (f"_delta_log/{3:020}.json", "only a part of its log"),
    ],
)
def test_other_table_formats_are_not_read_as_plain_parquet(tmp_path, marker, said):
    put(tmp_path, "{}", marker)
    lake(tmp_path / "data")
    for source in (tmp_path, tmp_path / "data", tmp_path / "data/k=c/*.parquet"):
        with pytest.raises(errors.BadValue, match=said):
            dqlab.read(source)


def test_a_small_file_that_unpacks_to_a_large_one(tmp_path, monkeypatch):
    path = put(tmp_path, gzip.compress(b"n,s\n" + b"1,abc\n" * 20_000), "a.csv.gz")
    monkeypatch.setattr(holding, "_SUSPECT_BYTES", 1000)
    assert len(dqlab.read(path)) == 20_000
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 50_000)
    with pytest.raises(errors.BadValue, match=r"a\.csv\.gz into memory.*dqlab\.scan"):
        dqlab.read(path)
    monkeypatch.setattr(report, "_MOST_HELD_BYTES", 20_000)
    monkeypatch.setattr("dqlab.state.scanning._MOST_KEPT_BYTES", 20_000)
    pq.write_table(pa.table({"n": [1] * 20_000}), tmp_path / "a.parquet")
    for file in (path, tmp_path / "a.parquet"):
        with pytest.raises(errors.RowsUnavailable):
            report.quality_of(str(file), {}).suggest_fixes()
        assert "20,000" in CliRunner().invoke(main, ["report", str(file)]).stdout

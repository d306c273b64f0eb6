import csv
import datetime as dt
import os
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import dqlab
from dqlab import rules
from dqlab.cli import main

TEXT = """\
day,count,price,zip,note,open
2024-01-01,12,1.50,00501,"a, ""b""\",True
2024-01-02,,0.1234567890123456789,00502,"two
lines",False
2024-01-03,16,,00503,=1+1,True
2024-01-05,20,1e-3,00504,Zürich,True
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_bytes(TEXT.encode())
    return tmp_path


def run(*options, file="in.csv", output="out.csv", method="linear", status=0):
    arguments = ["impute", file, "-o", output, "--method", method, *options]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def cells(path="out.csv", separator=","):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=separator))


def column(name):
    header, *rows = cells()
    return [row[header.index(name)] for row in rows]


@pytest.mark.parametrize(("output", "separator"), [("out.csv", ","), ("out.TSV", "\t")])
def test_only_the_missing_cells_change(output, separator):
    assert "linear" in run("--column", "count", "--time", "day", output=output).stdout
    expected = cells("in.csv")
    expected[2][1] = "14"
    assert cells(output, separator) == expected


def test_added_rows_are_spelled_like_the_others():
    run("--add-rows", "--time", "day", method="last")
    assert cells()[4] == ["2024-01-04", "16", "0.1234567890123456789", "00503", "=1+1", "True"]
    assert cells()[5] == cells("in.csv")[4]


def test_offsets_stay_and_new_stamps_mean_the_right_instant(folder):
    stamps = [f"2024-01-01T{hour:02}:00:00+01:00" for hour in range(12) if hour != 5]
    (folder / "in.csv").write_text("t,x\n" + "".join(f"{t},{t[12]}\n" for t in stamps))
    assert "in order of t." in run("--add-rows").stdout
    found = column("t")
    assert pd.Timestamp(found.pop(5)) == pd.Timestamp("2024-01-01T05:00:00+01:00")
    assert found == stamps


def test_csv_to_parquet_has_the_types_of_the_text():
    run("--time", "day", output="out.parquet")
    table = pq.read_table("out.parquet")
    assert (table["count"].type, table["count"].to_pylist()) == (pa.int64(), [12, 14, 16, 20])
    assert (table["zip"][0].as_py(), table["day"][0].as_py()) == ("00501", dt.date(2024, 1, 1))


def test_parquet_keeps_its_types_and_its_digits():
    given = {
        "x": pa.array([1, None, 3], pa.int8()),
        "id": [2**60 + 1, None, 5],
        "money": [Decimal("1.10"), Decimal("2.20"), None],
        "small": pa.array([0.1, 0.2, None], pa.float32()),
        "wait": [dt.timedelta(seconds=90), None, dt.timedelta(0)],
        "kind": pa.array(["a", "", None]).dictionary_encode(),
    }
    pq.write_table(pa.table(given), "in.parquet")
    run("--column", "x", file="in.parquet", output="out.parquet")
    assert pq.read_table("out.parquet").equals(pa.table(given | {"x": pa.array([1, 2, 3], pa.int8())}))
    run("--column", "x", file="in.parquet")
    assert cells()[1] == ["1", str(2**60 + 1), "1.10", "0.1", "0 days 00:01:30", "a"]
    assert cells()[3] == ["3", "5", "", "", "0 days 00:00:00", ""]


def test_decimal_commas_and_another_encoding(folder):
    (folder / "in.csv").write_bytes("größe;n\n1.000,50;1.200\nNA;3\n1.001,5;4\n".encode("cp1252"))
    run("--encoding", "cp1252")
    assert cells() == [["größe", "n"], ["1000.50", "1200"], ["1001", "3"], ["1001.5", "4"]]


def test_groups_gaps_and_ranges(folder):
    (folder / "in.csv").write_text("g,x\na,1\na,\na,3\nb,50\nb,\nb,\nb,80\n")
    assert "no time column" in run("--by", "g", "--max-gap", "1").stdout
    assert column("x") == ["1", "2", "3", "50", "", "", "80"]
    dqlab.Suite([rules.between("x", 0, 65), rules.not_null("other")]).save("rules.yaml")
    assert "accepted range" in run("--by", "g", "--rules", "rules.yaml").stdout
    assert column("x") == ["1", "2", "3", "50", "60", "65", "80"]


def test_a_missing_value_in_a_single_column_keeps_its_row(folder):
    (folder / "in.csv").write_text('x\n1\n2\n""\n""\n3\n')
    run("--max-gap", "1")
    assert column("x") == ["1", "2", "", "", "3"]


@pytest.mark.parametrize(
    ("options", "given", "words"),
    [
        ([], {"output": "./in.csv"}, "overwrite"),
        ([], {"output": "out.xlsx"}, ".parquet"),
        ([], {"output": "nowhere/out.csv"}, "folder"),
        ([], {"method": "lineal"}, "Did you mean 'linear'"),
        (["--online"], {}, "later values"),
        (["--column", "cuont"], {}, "Did you mean 'count'"),
        (["--max-gap", "soon"], {}, "max_gap"),
    ],
)
def test_a_refusal_writes_nothing(folder, options, given, words):
    assert words in run(*options, **given, status=2).stderr
    assert (os.listdir(), (folder / "in.csv").read_bytes()) == (["in.csv"], TEXT.encode())


def test_what_a_format_cannot_hold_is_refused(folder):
    pq.write_table(pa.table({"x": [1, None], "tags": [["a"], []]}), "in.parquet")
    assert "Write Parquet" in run(file="in.parquet", status=2).stderr
    (folder / "in.csv").write_text("x,x\n1,2\n,3\n3,4\n")
    assert "two columns" in run(output="out.parquet", status=2).stderr
    run()
    assert cells() == [["x", "x"], ["1", "2"], ["2", "3"], ["3", "4"]]


def test_a_full_disk_leaves_the_old_output(folder, monkeypatch):
    def fail(_descriptor):
        raise OSError(28, "No space left on device")

    (folder / "out.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    assert "No space" in run(status=2).stderr
    assert (sorted(os.listdir()), (folder / "out.csv").read_text()) == (["in.csv", "out.csv"], "old")


def test_an_added_stamp_has_no_seconds_if_the_others_have_none(folder):
    stamps = [f"2024-01-01 {hour:02}:00" for hour in range(8)]
    (folder / "in.csv").write_text("t,x\n" + "".join(f"{t},1\n" for t in stamps if t != stamps[5]))
    run("--add-rows")
    assert column("t") == stamps


def test_messages_name_the_commands_options(folder):
    (folder / "in.csv").write_text("x,y\n1,1\n,1\n3,1\n,1\n,1\n6,1\n")
    said = run("--max-gap", "1").stdout
    assert "--max-gap sets that limit" in said
    assert "--online avoids that" in said
    assert "--time names one" in run("--add-rows", status=2).output

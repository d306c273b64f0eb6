"""Globs, folders, URLs, and the reading options of the commands."""

import contextlib
import csv
import os
import sqlite3

import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from file_helpers import both, put, streamed
from fsspec.implementations.memory import MemoryFileSystem
from pyarrow import fs

import dqlab
from dqlab.cli import main, report
from dqlab.common import errors
from dqlab.io import open_input, opening, writing
from dqlab.io.sources import file_systems


def test_a_glob_a_folder_and_a_list_give_one_schema(tmp_path):
    paths = [
        put(tmp_path, "Sales\nzip,n\n10001,1\n", "part-2.csv"),
        put(tmp_path, "n;zip;new\n2.5;00501;x\n", "part-10.csv"),
    ]
    for name in ("_manifest.json", "_quarantine/a.csv", ".a.csv", "README.md"):
        put(tmp_path, "no data", name)
    put(tmp_path, "", "part-3.csv")
    for source in (tmp_path, tmp_path / "**/*.csv", paths):
        assert both(source)[0] == {"zip": ["10001", "00501"], "n": [1, 2.5], "new": [None, "x"]}
    assert "left out README.md" in both(tmp_path)[1]
    assert [part.name for part in open_input(tmp_path).parts] == list(map(str, paths))
    assert len(open_input(tmp_path / "_*/*.csv").parts) == 1


def test_a_partitioned_folder(tmp_path):
    table = pa.table({"n": [1, 2, 3], "year": [2023, 2024, 2024], "land": ["a/b", "NA", None]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["year", "land"])
    assert both(tmp_path)[0] == table.to_pydict()
    assert streamed(tmp_path, ["year"])[0].to_pydict() == {"year": [2023, 2024, 2024]}
    assert both(tmp_path, schema={"year": str})[0]["year"] == ["2023", "2024", "2024"]


def test_a_column_in_a_file_whose_head_was_not_read(tmp_path):
    for number in range(40):
        put(tmp_path, "a,late\n1,x\n" if number == 1 else "a\n1\n", f"{number}.csv")
    with pytest.warns(UserWarning, match=r'1\.csv, row 1: the column "late" was left out.*schema option'):
        assert [one.rows for one in streamed(tmp_path)[2]] == [0]
    assert both(tmp_path, schema={"late": "text"})[0]["late"] == [None, "x", *[None] * 38]


def test_files_that_do_not_belong_together(tmp_path):
    first = put(tmp_path, "a,b\n1,2\n")
    for content, said in (
        ('{"a": 1}', "it is JSON, and the first file is CSV"),
        ("c,d\n1,2\n", "it shares no column"),
    ):
        with pytest.raises(errors.BadValue, match=f"other: {said}"):
            dqlab.read([first, put(tmp_path, content, "other")])
    with pytest.raises(errors.MissingFile, match="No file matches"):
        dqlab.read(tmp_path / "*.tsv")
    (tmp_path / "empty").mkdir()
    with pytest.raises(errors.BadValue, match="no data files"):
        dqlab.read(tmp_path / "empty")


@pytest.mark.parametrize("reader", [dqlab.read, dqlab.scan])
def test_a_folders_documents_are_not_data_and_the_warning_points_at_the_caller(tmp_path, reader):
    put(tmp_path, "# Sales\n\nWhat we sold, by day.\n", "notes.md")
    with pytest.raises(errors.BadValue, match=r"no data files, only notes\.md"):
        reader(tmp_path)
    put(tmp_path, "a,b\n1,2\n", "part-00000")
    with pytest.warns(UserWarning, match=r"left out notes\.md") as caught:
        found = reader(tmp_path)
    assert getattr(found, "dq", found).metric("rows") == 1
    assert [one.filename for one in caught] == [__file__]


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
@pytest.mark.parametrize("reader", [dqlab.read, dqlab.scan])
def test_a_pipe(reader):
    out, into = os.pipe()
    os.write(into, b"a\n1\n")
    os.close(into)
    found = reader(f"/dev/fd/{out}")
    assert [getattr(found, "dq", found).metric(*call) for call in (["rows"], ["sum", "a"])] == [1, 1]
    os.close(out)


def test_urls_through_fsspec():
    memory = fsspec.filesystem("memory")
    memory.pipe({"/dq/k=1/a.csv": b"n\n5\n", "/dq/k=2/a.csv": b"n\n6\n", "/dq/_manifest.json": b"{}"})
    try:
        for url in ("memory://dq", "memory://dq/*/*.csv", "memory://dq/**/a.csv"):
            assert both(url)[0] == {"n": [5, 6], "k": [1, 2]}
        memory.pipe("/dq/a.parquet", pd.DataFrame({"n": [7]}).to_parquet())
        assert both("memory://dq/a.parquet")[0] == {"n": [7]}
        with pytest.raises(errors.MissingFile, match=r"memory://dq/b.csv"):
            dqlab.read("memory://dq/b.csv")
    finally:
        memory.rm("/dq", recursive=True)


def test_urls_through_pyarrow(tmp_path, monkeypatch):
    put(tmp_path, "n\n5\n", "bucket/k=1/a.csv")
    system = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    monkeypatch.setattr(
        file_systems, "file_system", lambda url: (system, url.partition("@")[2].partition("?r")[0])
    )
    for below in ("", "/*/a.csv"):
        url = f"s3://key:hunter22@bucket{below}?region=x"
        assert both(url)[0] == {"n": [5], "k": [1]}
        assert [part.name for part in open_input(url).parts] == ["s3://bucket/k=1/a.csv"]


def test_credentials_stay_out_of_messages():
    class Refusing(MemoryFileSystem):
        def info(self, path, **_):
            raise RuntimeError(f"403 for {path}")

    fsspec.register_implementation("refusing", Refusing, clobber=True)
    with pytest.raises(errors.FileProblem, match=r"refusing://host/a.csv: .*403") as caught:
        dqlab.read("refusing://ann:hunter22@host/a.csv?token=abc123xyz")
    assert not any(secret in str(caught.value) for secret in ("ann:", "hunter22", "abc123xyz"))
    assert (caught.value.__cause__, caught.value.__suppress_context__) == (None, True)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_every_command_that_reads_has_every_option():
    for name in ("report", "suggest", "check", "impute", "fixes", "clean"):
        assert set(dqlab.read.__kwdefaults__) <= {option.name for option in main.commands[name].params}


def test_a_command_reads_fixed_width_and_respells_dates_only_if_it_must(tmp_path):
    path = put(tmp_path, "01/02/2024010\n02/02/2024   \n03/02/2024030\n", "legacy")
    arguments = ["impute", path, "-o", out := tmp_path / "out.csv", "--layout", "day=10,v=3.1", "--day-first"]
    assert run(*arguments, "--method", "linear").exit_code == 0
    assert out.read_text() == "day,v\n01/02/2024,1.0\n02/02/2024,2\n03/02/2024,3.0\n"
    put(tmp_path, "01/02/2024010\n02/02/2024020\n03/02/2024030\n05/02/2024050\n", "legacy")
    assert run(*arguments, "--method", "linear", "--add-rows").exit_code == 0
    assert [line[:10] for line in out.read_text().split()[1:]] == [f"2024-02-0{day}" for day in range(1, 6)]


def test_a_command_runs_a_query(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        pd.DataFrame({"amount": [1, 2]}).to_sql("t", connection, index=False)
    result = run("report", "select * from t", "--connection", f"sqlite:///{tmp_path}/a.db")
    assert (result.exit_code, "amount" in result.stdout) == (0, True)


def test_report_streams_large_input(tmp_path, monkeypatch):
    path = put(tmp_path, "n\n" + "1\n2\n" * 200 + "oops\n")
    monkeypatch.setattr(opening, "BLOCK", 200)
    monkeypatch.setattr(report, "_MOST_HELD_BYTES", 100)
    monkeypatch.setattr("dqlab.state.scanning._MOST_KEPT_BYTES", 100)
    result = run("report", path)
    assert (result.exit_code, '"oops" (row 400' in result.stderr) == (0, True)


def test_a_command_does_not_overwrite_a_file_of_its_glob(tmp_path):
    path = put(tmp_path, "a\n1\n")
    result = run("impute", tmp_path / "*.csv", "-o", path)
    assert (result.exit_code, "would overwrite" in result.stderr, path.read_text()) == (2, True, "a\n1\n")


def test_csv_for_people_keeps_formulas_as_text(tmp_path):
    table = pa.table({"=a": ["=SUM(A1)", " @x", "-1+2", "-1.5", "-", "a=b"]})
    written = writing.to_bytes(table, ".csv", for_people=True).decode()
    assert [row[0] for row in csv.reader(written.splitlines())] == [
        "'=a",
        "'=SUM(A1)",
        "' @x",
        "'-1+2",
        "-1.5",
        "-",
        "a=b",
    ]
    path, out = put(tmp_path, "note,n\n=SUM(A1),-1\n"), tmp_path / "out.csv"
    for flags, cell in (([], "=SUM(A1)"), (["--for-spreadsheets"], "'=SUM(A1)")):
        run("impute", path, "-o", out, *flags)
        assert out.read_text() == f"note,n\n{cell},-1\n"


def test_check_keeps_the_spelling_of_dates_for_rules_about_text(tmp_path):
    listed = [dqlab.rules.matches("day", r"\d\d/\d\d/\d{4}"), dqlab.rules.one_of("month", ["31-Jan-24"])]
    dqlab.Suite(listed).save(tmp_path / "rules.yaml")
    path = put(tmp_path, "day,month\n31/01/2024,31-Jan-24\n")
    assert run("check", path, "--rules", tmp_path / "rules.yaml").exit_code == 0


def test_the_log_of_clean_holds_no_formula(tmp_path):
    values = ["-5 kg", "+44 20", "@home", "=A1", "+SUM(A1)"]
    path = put(tmp_path, "n,note\n" + "".join(f"{n},{v} \n{n},{v}\n" for n, v in enumerate(values * 4)))
    fixes, log = tmp_path / "fixes.yaml", tmp_path / "log.csv"
    run("fixes", path, "-o", fixes)
    run("clean", path, "--fixes", fixes, "-o", tmp_path / "clean.csv", "--log", log)
    assert set(dqlab.read(log)["new"].dropna()) == {f"'{value}" for value in values}


def test_a_state_with_dates_as_text_names_the_way_to_append_a_file(tmp_path):
    path = put(tmp_path, "day\n31/01/2024\n")
    dq = dqlab.DataQuality(as_text := dqlab.read(path, schema={"day": "text"}))
    with pytest.raises(dqlab.Error, match=r"schema=\{'day': 'text'\}"):
        dq.append(dqlab.read(path))
    assert dq.append(as_text).metric("rows") == 2

import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dqlab import datasets
from dqlab.common import errors
from dqlab.io.reading import read

CLEAN = """\
id,zip,city,amount,ok,at
1,00501,Zürich,1234.5,true,2024-01-02T10:00:00
2,10001,"Paris, TX",,false,2024-02-13T11:30:00
3,02134,,-0.75,true,2024-03-04T12:00:00
"""
HEADER, ROWS = CLEAN.split("\n", 1)


def written(**options):
    out = io.StringIO()
    csv.writer(out, **options).writerows(csv.reader(io.StringIO(CLEAN)))
    return out.getvalue()


def assert_same(actual, expected):
    """Equal in values and types, apart from the unit of timestamps and the object that marks missing text."""

    def level(frame):
        frame = frame.assign(
            **{name: frame[name].dt.as_unit("ns") for name in frame if "date" in str(frame[name].dtype)}
        )
        return frame.where(frame.notna(), np.nan)

    pd.testing.assert_frame_equal(level(actual), level(expected), check_exact=True)


def cells(column):
    return [None if pd.isna(value) else value for value in column.tolist()]


@pytest.fixture
def clean():
    return pd.read_csv(io.StringIO(CLEAN), dtype={"zip": str}, parse_dates=["at"])


@pytest.fixture
def load(tmp_path):
    def write_and_read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, **options)

    return write_and_read


SAME = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "byte order mark before a quote": "\ufeff" + written(quoting=csv.QUOTE_ALL),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": written(delimiter=";"),
    "tabs": written(delimiter="\t"),
    "bars": written(delimiter="|"),
    "separator line": "sep=;\r\n" + written(delimiter=";"),
    "decimal commas": written(delimiter=";").replace(".", ","),
    "thousands points": written(delimiter=";").replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": written(delimiter=";").replace(".", ",").replace("1234", "1\u00a0234"),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n  \n"),
    "rows of separators around": ",,,,,\n" + CLEAN + ",,,,,\n,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": f"{HEADER},\n{ROWS}",
    "trailing separators in the rows": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "a space after each separator": CLEAN.replace(",", ", ").replace(",  TX", ", TX"),
    "padded names and numbers": CLEAN.replace("zip", "zip ").replace("1234.5", " 1234.5 "),
    "capital booleans": CLEAN.replace("true", "TRUE").replace("false", "False"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(load, clean, form):
    assert_same(load(SAME[form]), clean)


def zipped(*members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for member in members:
            archive.writestr(member, CLEAN)
    return out.getvalue()


REFUSED = {
    "empty": ("", "is empty"),
    "only blanks": ("\ufeff \n,,\n", "is empty"),
    "two tables": ("a,b\n1,2\n3,4\n\nc,d,e\n5,6,7\n", "several tables: one starts in line 1, and the next"),
    "every row short": ("a,b,c\n1,2\n4,5\n", "line 2 has 2 cells where the table has 3"),
    "cut short": (CLEAN[:-28], "line 4 has 4 cells.*may be cut short"),
    "a lone last cell": (CLEAN + "4\n", 'line 5 has 1 cell where the table has 6: "4"'),
    "short row": ('a,b\n"x\ny",1\n\n2\n3,4\n', "line 5 has 1 cell where the table has 2"),
    "long row": ("a,b\r\n1,2,3\r\n4,5\r\n", "line 2 has 3 cells where the table has 2"),
    "every row long": ("a,b\n1,2,3\n4,5,6\n", "column 3 has values but no name"),
    "open quote": ('a,b\n1,x\n2,"y\n3,z\n', "quote opens a value in line 3"),
    "two open quotes": ('a,b\n1,"x\n2,y\n3,"z\n', "quote opens a value in line 2"),
    "thousands or decimals": ("a;b\nx;1.200\ny;15\n", '1.200 in column "b" may have'),
    "decimals or thousands": ("a;b\nx;1,200\ny;15\n", '1,200 in column "b" may have'),
    "cp1252": (CLEAN.encode("cp1252"), "line 2 is not utf-8 text.*encoding option"),
    "utf-16": (CLEAN.encode("utf-16"), "encoding option"),
    "utf-16 with no mark": ("a,b\n1,2\n".encode("utf-16-le"), "encoding option"),
    "xlsx": (zipped("xl/workbook.xml"), "no Excel workbook.*save the table as CSV"),
    "xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Excel workbook"),
    "zip of two files": (zipped("a.csv", "b.csv"), "Unpack it"),
    "a web page": ("<!DOCTYPE html>\n<p>Sign in</p>", "holds HTML"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_other_files_are_refused_with_the_cause(load, form):
    content, cause = REFUSED[form]
    with pytest.raises(errors.BadValue, match=rf"^Cannot read .*table\.csv: .*{cause}"):
        load(content)


def test_an_empty_row_is_left_out_with_a_warning(load, clean):
    with pytest.warns(UserWarning, match="left out 1 row in which every cell is empty"):
        assert_same(load(CLEAN.replace("\n2,", "\n,,,,,\n2,")), clean)


def test_a_totals_row_is_kept_with_a_warning(load):
    with pytest.warns(UserWarning, match="last row looks like totals"):
        assert cells(load("item,n\na,1\nb,2\nTotal,3\n")["n"]) == [1, 2, 3]


@pytest.mark.parametrize(("text", "value"), [("1,234.5", 1234.5), ("(17)", -17), ("17-", -17), ("−7", -7)])
def test_formatted_numbers_are_numbers(load, text, value):
    assert cells(load(f'item,n\na,"{text}"\nb,2\n')["n"]) == [value, 2]


@pytest.mark.parametrize(
    "values",
    [
        ["00501", "10001"],
        ["12345678901234567890123", "1"],
        ["9007199254740993", "1"],
        ["+441632960961", "+12025550143"],
        ["12E456", "1"],
        ["0x1F", "2"],
        ["2024-02-30", "2024-02-01"],
        ["1.2.10", "10.13.06"],
        ["2024-01-01T10:00:00Z", "2024-01-01T10:00:00"],
        ["NA", "null", "ZA"],
        [" padded ", " ", '5" disk'],
    ],
)
def test_text_stays_text(load, values):
    content = "n,value\n" + "".join(f"1,{value}\n" for value in [*values, ""])
    assert cells(load(content)["value"]) == [*values, None]


@pytest.mark.parametrize("marker", ["", "NA", "N/A", "n/a", "NaN", "null", "NULL", "#N/A"])
def test_markers_are_missing_among_numbers_booleans_and_timestamps(load, marker):
    frame = load(f"id,n,ok,at\n1,2,true,2024-01-02\n2,{marker},{marker},{marker}\n")
    assert cells(frame.iloc[0]) == [1, 2, True, pd.Timestamp("2024-01-02")]
    assert cells(frame.iloc[1]) == [2, None, None, None]


def test_a_marker_in_text_is_missing_only_if_the_numbers_use_it(load):
    assert cells(load("n,land\n1,NA\nnull,Chad\n")["land"]) == ["NA", "Chad"]
    assert cells(load("n,land\n1,NA\nNA,Chad\n")["land"]) == [None, "Chad"]
    assert cells(load('"n","land"\n"1","NA"\n"NA","Chad"\n')["land"]) == [None, "Chad"]
    as_r_writes = '"","n","land"\n"1",1,"NA"\n"2",NA,NA\n"3",2,"Chad"\n'
    assert cells(load(as_r_writes)["land"]) == ["NA", None, "Chad"]


def test_decimal_commas_in_one_column_settle_the_others(load):
    assert load("a;b;c;d\n1,5;1.200;1,200;1 200\n").iloc[0].tolist() == [1.5, 1200, 1.2, 1200]
    assert load("a;b\n1.5;1.200\n").iloc[0].tolist() == [1.5, 1.2]


@pytest.mark.parametrize(
    "values",
    [
        ["2024-01-02", "2024-01-02 10:30"],
        ["2024-01-02T10:00:00Z", "2024-07-02T10:00:00+02:00"],
        ["2024-01-02T10:00:00.123456789", "2024-01-02T10:00:00.5"],
        ["0001-01-01", "9999-12-31"],
    ],
)
def test_iso_timestamps_are_parsed(load, values):
    assert cells(load("\n".join(["at", *values]))["at"]) == [pd.Timestamp(value) for value in values]


def test_names_are_kept_as_written(load):
    assert load('a,a,"b ""c""\nd",A\n1,2,3,4\n').columns.tolist() == ["a", "a", 'b "c"\nd', "A"]
    assert load("land,2023,2024\nZA,1,2\n").columns.tolist() == ["land", "2023", "2024"]
    assert load("land,2024-01-01\nZA,1\n").columns.tolist() == ["land", "2024-01-01"]
    assert load("[id],PAR1\n1,2\n").columns.tolist() == ["[id]", "PAR1"]


def test_a_file_from_pandas_reads_as_in_pandas(load):
    content = pd.DataFrame([[1.5, -np.inf, None], [2.5, 1e22, None]]).to_csv()
    assert_same(load(content), pd.read_csv(io.StringIO(content)))


@pytest.mark.parametrize("end", ["", "\n"])
def test_a_header_alone_gives_columns_and_no_rows(load, end):
    frame = load("a;b" + end)
    assert (frame.columns.tolist(), len(frame)) == (["a", "b"], 0)


def test_an_empty_line_in_a_single_column_is_a_missing_value(load):
    assert cells(load("n\n1\n\n3\n\n")["n"]) == [1, None, 3]


def test_a_type_that_changes_late_keeps_every_value(load):
    frame = load("a,b,c\n" + "1,2,\n" * 300_000 + "1.5,oops,7\n")
    assert len(frame) == 300_001
    assert (cells(frame.iloc[0]), cells(frame.iloc[-1])) == ([1, "2", None], [1.5, "oops", 7])


def test_a_very_long_cell(load):
    assert cells(load('a,b\n1,"' + "line\n" * 500_000 + '"\n')["b"]) == ["line\n" * 500_000]


@settings(deadline=None, derandomize=True)
@given(
    rows=st.lists(st.tuples(*[st.text('x ,;|\t"\r\né').map("x{}".format)] * 2), min_size=1, max_size=5),
    separator=st.sampled_from(",;|\t"),
)
def test_any_text_survives_pythons_csv_writer(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("a", "b"), *rows])
    assert list(read(path).itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize("name", ["weather", "planes"])
def test_real_data_reads_as_in_pandas(load, name):
    frame = datasets.load(name)
    assert_same(load(frame.to_csv(index=False, na_rep="NA")), frame)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_the_encoding_option(load, clean, encoding):
    assert_same(load(CLEAN.encode(encoding), encoding=encoding), clean)


def test_an_unknown_encoding(load):
    with pytest.raises(errors.BadValue, match="no encoding 'ansi-1'"):
        load(CLEAN, encoding="ansi-1")


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("a.csv.gz", gzip.compress),
        ("A.CSV.BZ2", bz2.compress),
        ("a.csv", lzma.compress),
        ("a.zip", lambda _: zipped("a.csv")),
        ("a.zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_files(load, clean, name, compress):
    data = compress(CLEAN.encode())
    assert_same(load(data, name), clean)
    with pytest.raises(errors.BadValue, match="cut short"):
        load(data[:-20], name)


def test_paths(tmp_path, monkeypatch, clean):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    (tmp_path / "a [1].csv").write_text(CLEAN, encoding="utf-8")
    assert_same(read("~/a [1].csv"), clean)
    with pytest.raises(errors.MissingFile, match=r"Cannot read ~/b\.csv: No such file"):
        read("~/b.csv")
    assert_same(read((tmp_path / "a [1].csv").as_uri()), clean)
    with pytest.raises(errors.BadType, match="path of a file, not a DataFrame"):
        read(clean)


def test_parquet_is_known_by_its_content(load, clean):
    for name in ("a.parquet", "a.csv", "a.parquet.gz"):
        assert_same(load(clean.to_parquet(), name), clean)
    with pytest.raises(errors.BadValue, match="Parquet file is damaged or cut short"):
        load(clean.to_parquet()[:-20])


def test_a_pandas_index_that_holds_data_becomes_columns(load, clean):
    assert_same(load(clean.set_index("id").to_parquet()), clean)
    assert_same(load(clean.set_index(["id", "zip"]).to_parquet()), clean)
    assert_same(load(clean.set_axis([7, 2, 5]).to_parquet()), clean.set_axis([7, 2, 5]))
    by_time = clean.set_index("at").rename_axis(None)
    assert cells(load(by_time.to_parquet())["index"]) == cells(clean["at"])


def test_big_integers_with_gaps_stay_exact_in_parquet(tmp_path):
    values = {"signed": [2**62 + 1, None], "unsigned": [2**64 - 1, None]}
    schema = pa.schema({"signed": pa.int64(), "unsigned": pa.uint64()})
    pq.write_table(pa.table(values, schema), tmp_path / "a.parquet")
    assert {name: cells(column) for name, column in read(tmp_path / "a.parquet").items()} == values


def test_the_file_libraries_load_on_first_use():
    code = "import sys, dqlab.io.reading; print({'pyarrow.csv', 'pyarrow.parquet'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

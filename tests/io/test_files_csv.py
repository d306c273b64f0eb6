"""Titles, headers, dates and options; and the stream, in blocks so small that every edge is crossed."""

import csv
import gzip
import io
import pickle
import random

import pandas as pd
import pyarrow as pa
import pytest
import xxhash
from file_helpers import both, columns_of, put, streamed

import dqlab
from dqlab.common import errors
from dqlab.io import limits, open_input, opening

TABLE = "id,city,net\n1,Oslo,2.5\n2,Rome,4\n"
COLUMNS = {"id": [1, 2], "city": ["Oslo", "Rome"], "net": [2.5, 4]}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(opening, "BLOCK", 200)


@pytest.mark.parametrize(
    ("content", "place"),
    [
        ("Sales\n\n" + TABLE, 'line 1: a title above the table, "Sales"'),
        (",,\nSales,,\n,,\n" + TABLE, "line 2: a title"),
        ("Sales, 2024\n" + TABLE.replace(",", ";"), '"Sales, 2024"'),
        ("Sales\nby us\ntoday\nin euros\n" + TABLE, "1 more, up to line 4"),
        ("Made,by,us,on,Monday\n" + TABLE, "line 1: a title"),
        ("Exported,2024-01-31,by us\n" + TABLE, "line 1: a title"),
        ("Report,of,sales\n,,\n" + TABLE, "line 1: a title"),
        (TABLE + "\nSource: our books\n", 'line 5: a note below the table, "Source: our books"'),
    ],
)
def test_titles_and_notes_are_left_out_and_named(tmp_path, content, place):
    found, said = both(put(tmp_path, content))
    assert found == COLUMNS
    assert place in said


def test_a_stated_header_has_one_row_and_all_below_it_is_data(tmp_path):
    found, said = both(put(tmp_path, "t,v\ns,kg\n1,2\n3,4\n"), header=True)
    assert (list(map(str, found["v"])), "left out" in said) == (["kg", "2", "4"], False)
    found, said = both(put(tmp_path, "a,b\n1,2\n\nc,d\n3,4\n"), header=True)
    assert (list(map(str, found["a"])), "left out" in said) == (["1", "c", "3"], False)


def test_a_last_row_with_an_empty_first_cell_is_no_note(tmp_path):
    assert both(put(tmp_path, "a\tb\nx\ty\n\n\tNew York\n"))[0] == {"a": ["x", None], "b": ["y", "New York"]}


def test_no_header(tmp_path):
    found, said = both(path := put(tmp_path, "1,,2.5\n2,Rome,4\n"))
    assert found == {"column_1": [1, 2], "column_2": [None, "Rome"], "column_3": [2.5, 4]}
    assert "line 1 holds values" in said
    assert list(both(path, schema={"id": int, "city": str, "net": float})[0]) == list(COLUMNS)
    assert both(put(tmp_path, "x,y\nz,w\n"), header=False) == (
        {"column_1": ["x", "z"], "column_2": ["y", "w"]},
        "",
    )
    assert both(put(tmp_path, "1,2\n3,4\n"), header=True) == ({"1": [3], "2": [4]}, "")


def test_options_overrule_what_is_found(tmp_path):
    assert both(put(tmp_path, "a,b,c\nd,e,f\n" + TABLE), skip_rows=2) == (COLUMNS, "")
    assert both(put(tmp_path, TABLE.replace(",", " ")), separator=" ")[0] == COLUMNS
    path = put(tmp_path, "a;b\nx;1,200\ny;15\n")
    assert [both(path, decimal=mark)[0]["b"] for mark in ",."] == [[1.2, 15], [1200, 15]]
    assert both(put(tmp_path, 'a,b\nx,"1,5"\n'), decimal=",")[0]["b"] == [1.5]


def test_one_column_of_decimal_commas_is_not_cut_in_two(tmp_path):
    with pytest.raises(errors.BadValue, match="column 2 has values but no name"):
        dqlab.read(path := put(tmp_path, "net\n1,5\n2,25\n"))
    assert both(path, decimal=",")[0] == {"net": [1.5, 2.25]}


def test_row_labels_as_r_writes_them(tmp_path):
    found, _ = both(put(tmp_path, '"n";"land"\n"a";1;"NA"\n"b";NA;NA\n'))
    assert found == {"Unnamed: 0": ["a", "b"], "n": [1, None], "land": ["NA", None]}


def test_only_some_rows_have_the_trailing_separator(tmp_path):
    assert both(put(tmp_path, "id,city,net,\n1,Oslo,2.5\n2,Rome,4,\n"))[0] == COLUMNS


@pytest.mark.parametrize(
    "options",
    [
        {"separator": ";;"},
        {"header": 2},
        {"skip_rows": -1},
        {"schema": {"id": "inr"}},
        {"schema": {"ib": int}},
        {"layout": {"a": 0}},
    ],
)
def test_bad_options(tmp_path, options):
    with pytest.raises(errors.Error, match=r"option|Did you mean"):
        dqlab.read(put(tmp_path, TABLE), **options)


@pytest.mark.parametrize(
    "spelling",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%d-%b-%y %H:%M",
        "%a, %B %d, %Y %H:%M",
        "%m/%d/%y %H:%M",
    ],
)
def test_other_spellings_of_dates(tmp_path, spelling):
    times = list(map(pd.Timestamp, ["2024-02-01 00:05", "1999-12-31 12:30", "2024-09-13 23:59"]))
    content = "n,at\n" + "".join(f'1,"{time.strftime(spelling)}"\n' for time in times)
    assert both(put(tmp_path, content)) == ({"n": [1, 1, 1], "at": times}, "")


def test_ambiguous_dates_stay_text_until_something_settles_them(tmp_path):
    found, said = both(path := put(tmp_path, "at\n01/02/2024\n03/04/2024\n"))
    assert found["at"] == ["01/02/2024", "03/04/2024"]
    assert "01/02/2024 may have its day or its month first. Set the day_first option" in said
    assert both(path, day_first=True)[0]["at"][0] == pd.Timestamp(2024, 2, 1)
    assert both(path, day_first=False)[0]["at"][0] == pd.Timestamp(2024, 1, 2)
    with pytest.raises(errors.BadValue, match="day_first"):
        dqlab.read(path, schema={"at": "date"})
    assert both(put(tmp_path, "a,b\n01/02/2024,13/02/2024\n"))[0]["a"] == [pd.Timestamp(2024, 2, 1)]
    assert "also months first" in both(put(tmp_path, "at\n13/02/2024\n02/13/2024\n"))[1]
    assert "day_first" in both(put(tmp_path, "at\n24/01/31\n24/02/01\n"))[1]
    assert "not all its dates exist" in both(put(tmp_path, "at\n01/02/2024\n02/13/2024\n"), day_first=True)[1]


def test_a_given_schema(tmp_path):
    path = put(tmp_path, "zip,n,ok,day,at\n10001,007,yes,2024-01-31,2024-01-31 10:00\n2,300,no,soon,\n")
    schema = {"zip": "text", "n": "int8", "ok": bool, "day": "date", "at": "timestamp[s, tz=Europe/Oslo]"}
    table, unparsed, _ = streamed(path, schema=schema)
    assert list(table.to_pylist()[0].values()) == [
        "10001",
        7,
        True,
        pd.Timestamp("2024-01-31").date(),
        pd.Timestamp("2024-01-31 09:00Z"),
    ]
    assert unparsed == [(1, "n", "300"), (1, "day", "soon")]
    with pytest.warns(UserWarning, match='1 value in "(n|day)" did not fit .* in row 2. The text was kept'):
        assert dqlab.read(path, schema=schema)["n"].tolist() == [7, "300"]
    ordered = pa.schema({"net": pa.decimal128(5, 2), "id": pa.float64(), "city": pa.large_string()})
    assert streamed(put(tmp_path, TABLE), schema=ordered)[0].schema == ordered


LATE = ["007", "-007", '"007"', " 007", "        007", "0x1F", "+441632960961", "oops", "1e999", "9" * 25]


@pytest.mark.parametrize("separator", ",;|\t")
def test_late_codes_and_words_keep_their_text(tmp_path, small_blocks, separator):
    clean, rows, expected = ["1", '"a,;|\t\n01"', "0.5", "2024-01-05 07:00", "10"], [], []
    for at, name in ((0, "a"), (2, "c"), (4, "e")):
        for text in LATE:
            rows += [clean] * 6 + [[*clean[:at], text, *clean[at + 1 :]]]
            expected.append((len(rows) - 1, name, text.strip('"')))
    path = put(tmp_path, "\n".join(map(separator.join, [list("abcde"), *[clean] * 400, *rows])))
    table, unparsed, _ = streamed(path)
    assert table.schema.types == [pa.int64(), pa.string(), pa.float64(), pa.timestamp("us"), pa.int64()]
    assert unparsed == [(row + 400, name, text) for row, name, text in expected]
    assert [column.null_count for column in table.columns] == [10, 0, 10, 0, 10]
    assert streamed(path, ["e", "b"])[1] == [cell for cell in unparsed if cell[1] == "e"]


def test_late_values_that_fit(tmp_path, small_blocks):
    late = "9007199254740993,9007199254740993,x\n 2 ,n/a,\n3.0,2,7\n1.5,inf,\n"
    table, unparsed, _ = streamed(put(tmp_path, "i,f,blank\n" + "1,0.5,\n" * 400 + late))
    assert table[400:].to_pydict() == {
        "i": [2**53 + 1, 2, 3, None],
        "f": [None, None, 2, float("inf")],
        "blank": ["x", None, "7", None],
    }
    assert unparsed == [(400, "f", "9007199254740993"), (403, "i", "1.5")]


@pytest.mark.parametrize(("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16"), ("\r", "utf-8-sig")])
def test_any_text_survives_the_edges_of_blocks(tmp_path, small_blocks, end, encoding):
    draw, out = random.Random(0), io.StringIO()
    rows = [(n, "x" + "".join(draw.choices('é, "\n€\r', k=draw.choice([0, 3, 9, 300])))) for n in range(150)]
    writer = csv.writer(out, lineterminator="\r\n")
    lines = []
    for row in [("n", "text"), *rows]:
        writer.writerow(row)
        lines.append(out.getvalue()[:-2])
        out.seek(0), out.truncate()
    path = put(tmp_path, end.join([*lines, '150,5" disk']).encode(encoding))
    found = streamed(path, encoding=encoding)[0].to_pydict()
    assert list(zip(*found.values(), strict=True)) == [*rows, (150, '5" disk')]
    assert columns_of(dqlab.read(path, encoding=encoding)) == found


def test_every_line_is_a_row_or_is_reported(tmp_path, small_blocks):
    path = put(tmp_path, "Sales\na,b\n" + "1,\n" * 200 + ',\n\n"",""\n' + ",2\n" * 200)
    for columns in (None, ["a"], []):
        chunks = list(open_input(path).parts[0].chunks(columns))
        assert sum(chunk.batch.num_rows for chunk in chunks) == 400
        assert [(s.place, s.rows) for chunk in chunks for s in chunk.skipped] == [
            ("line 1", 1),
            ("lines 203 and 205", 2),
            ("line 204", 1),
        ]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (b"1\n1,2\n", "line 402 has 1 cell where the table has 2"),
        (b"1,2,3\n", "line 402 has 3 cells"),
        (b"1", "line 402 has 1 cell.*cut short"),
        (b'1,"x\n2,y\n', "a quote opens a value in line 402"),
        (b"1,\xe9\n2,y\n", "line 402 is not utf-8 text.*encoding option"),
        (b"1,\xc3", "line 402 ends in the middle of a character"),
    ],
)
def test_a_late_fault_gets_the_file_the_line_and_the_cause(tmp_path, small_blocks, fault, said):
    path = put(tmp_path, b"a,b\n" + b'1,"x\r\ny"\r\n' * 200 + fault)
    for way in (streamed, dqlab.read):
        with pytest.raises(errors.BadValue, match=rf"table\.csv: {said}"):
            way(path)


def test_limits(tmp_path, small_blocks, monkeypatch):
    with pytest.raises(errors.BadValue, match="more than 100,000 columns"):
        open_input(put(tmp_path, "a," * 100_001))
    monkeypatch.setattr(limits, "ROW_BYTES", 1000)
    for content in (
        "x" * 9000,
        "a,b\n1,2\n3," + "x" * 9000,
        "a,b\n" + "1,2\n" * 99 + '3,"' + "x\n" * 9000,
        "a,b\n1," + "x" * 1500 + "\n",
    ):
        with pytest.raises(errors.BadValue, match=r"line \d+.*limit"):
            streamed(put(tmp_path, content))


def test_a_part(tmp_path, small_blocks):
    content = gzip.compress(b"a\n" + b"1\n" * 500)
    [part] = pickle.loads(pickle.dumps(open_input(put(tmp_path, content, "a.csv.gz")).parts))
    assert (part.size, part.digest()) == (len(content), f"xxh3_128:{xxhash.xxh3_128_hexdigest(content)}")
    chunks = list(part.chunks())
    assert (max(len(chunk.batch) for chunk in chunks) <= 300, chunks[-1].bytes_read) == (True, part.size)
    with pytest.raises(errors.UnknownName, match="no column 'b'"):
        next(part.chunks(["b"]))

"""JSON, Parquet, Arrow, fixed-width records, Excel and queries."""

import datetime
import gzip
import json
import sqlite3
import sys

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from file_helpers import both, columns_of, put, streamed

import dqlab
from dqlab.common import errors
from dqlab.io import open_input, opening
from dqlab.io.databases import reader

RECORDS = [
    {"id": 1, "zip": "00501", "net": 2.5, "ok": True, "at": "2024-01-02T10:00:00"},
    {"id": 2, "zip": "10001", "net": None, "ok": False, "at": "2024-02-13T11:30:00"},
]
FRAME = pd.DataFrame(RECORDS)
COLUMNS = {name: [record[name] for record in RECORDS] for name in FRAME}
COLUMNS["at"] = list(map(pd.Timestamp, COLUMNS["at"]))
TABLE = pa.table(COLUMNS)
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def ipc(start):
    sink = pa.BufferOutputStream()
    with start(sink, TABLE.schema) as writer:
        writer.write_table(TABLE, 1)
    return sink.getvalue().to_pybytes()


FORMS = {
    "lines": LINES,
    "lines from Windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "array": json.dumps(RECORDS, indent=2),
    "under a key": json.dumps({"count": 2, "rows": RECORDS}),
    "by columns": FRAME.to_json(),
    "by rows": FRAME.to_json(orient="index"),
    "under two keys": json.dumps({"data": {"items": RECORDS}}),
    "split": FRAME.to_json(orient="split"),
    "lists": json.dumps({name: [record[name] for record in RECORDS] for name in FRAME}),
    "Arrow file": ipc(pa.ipc.new_file),
    "Arrow stream": ipc(pa.ipc.new_stream),
    "gzipped Parquet": gzip.compress(TABLE.to_pandas().to_parquet()),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_content_tells_the_format(tmp_path, form):
    path = put(tmp_path, FORMS[form], "table")
    assert both(path)[0] == COLUMNS
    assert streamed(path, ["zip", "id"])[0].to_pydict() == {"zip": COLUMNS["zip"], "id": [1, 2]}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (LINES[:-9], r"line 2, character \d+ is not valid JSON.*cut short"),
        (LINES + "{'id': 3}\n" + LINES, "line 3, character 2 is not valid JSON"),
        (json.dumps(RECORDS)[:-1], "the array is still open.*cut short"),
        (LINES + '{"id": 3,}', "line 3, character (9|10) is not valid JSON.*Correct it"),
        (json.dumps(RECORDS)[:-1] + ",]", "Remove the comma"),
        ('{"columns": ["a", "a"], "data": [[1, 2]]}', "a name is repeated"),
        ("[1, 2]", "line 1, character 2 has.*an object"),
        ('{"a":' * 70 + "1" + "}" * 70, "more than 64 levels"),
        ('{"a":' + "[" * 100_000, "more than 64 levels"),
        (ipc(pa.ipc.new_file)[:-30], "Arrow file is damaged or cut short"),
        (ipc(pa.ipc.new_stream)[:-30], "Arrow file is damaged or cut short after row 1"),
    ],
    ids=range(11),
)
def test_faults(tmp_path, content, said):
    with pytest.raises(errors.BadValue, match=f"table.csv: .*{said}"):
        dqlab.read(put(tmp_path, content))


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_json_from_pandas_keeps_the_ids_in_its_index(tmp_path, orient):
    columns, said = both(put(tmp_path, FRAME.set_axis([1005, 1001]).to_json(orient=orient)))
    assert (list(map(int, columns.pop("index"))), columns, said) == ([1005, 1001], COLUMNS, "")


def test_json_values_are_not_bent_to_one_type(tmp_path):
    content = f'{{"id": {10**30}, "v": 1.5, "n": {{"a": [1]}}}}\n{{"id": 1, "v": true, "n": {{"a": []}}}}\n'
    path = put(tmp_path, content)
    assert streamed(path)[0].to_pydict() == {
        "id": [str(10**30), "1"],
        "v": ["1.5", "true"],
        "n": [{"a": [1]}, {"a": []}],
    }
    one = put(tmp_path, '{"id": 1, "items": [{"n": 2}]}\n', "order.jsonl")
    assert streamed(one)[0].to_pydict() == {"id": [1], "items": [[{"n": 2}]]}


@pytest.mark.parametrize("dump", [json.dumps, lambda rows: "\n".join(map(json.dumps, rows))])
def test_json_that_changes_late(tmp_path, monkeypatch, dump):
    monkeypatch.setattr(opening, "BLOCK", 300)
    usual, rows = {"n": 1, "f": 0.5, "s": {"a": 1}, "at": "2024-01-02"}, []
    for odd in ({"n": "007"}, {"n": 1.5}, {"n": True}, {"f": 2**53 + 1}, {"s": {"b": 2}}, {"at": "x"}):
        rows += [usual] * 19 + [usual | odd]
    path = put(tmp_path, dump(rows))
    table, unparsed, _ = streamed(path)
    texts = [("n", "007"), ("n", "1.5"), ("n", "true"), ("f", str(2**53 + 1)), ("s", '{"b": 2}'), ("at", "x")]
    assert unparsed == [(20 * at + 19, *cell) for at, cell in enumerate(texts)]
    assert (len(table), table["n"].null_count) == (120, 3)
    put(tmp_path, dump([usual] * 30 + [usual | {"new": 7}]))
    with pytest.warns(UserWarning, match='row 31: the column "new" was left out'):
        assert "new" not in streamed(path)[0].column_names
    assert streamed(path, schema={"new": int})[0]["new"][-1].as_py() == 7


def test_a_schema_for_a_file_that_has_its_own(tmp_path):
    pq.write_table(
        pa.table({"a.b": [1, 300], "text": ["5", "x"], "n": [1, 2]}), path := tmp_path / "a.parquet"
    )
    table, unparsed, _ = streamed(path, schema={"a.b": "int8", "text": int, "n": str})
    assert table.to_pydict() == {"a.b": [1, None], "text": [5, None], "n": ["1", "2"]}
    assert unparsed == [(1, "a.b", "300"), (1, "text", "x")]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(5, 9, 2, name="n"),
        pd.Index([7, 3]),
        pd.Index(["a", "b"]),
        pd.MultiIndex.from_arrays([[1, 2], ["a", "b"]], names=[None, "k"]),
    ],
)
def test_a_pandas_index_is_kept_in_the_stream(tmp_path, index):
    (frame := FRAME.set_axis(index)).to_parquet(path := tmp_path / "a.parquet", row_group_size=1)
    expected = frame.reset_index(drop=index.tolist() == [7, 3])
    assert list(both(path)[0].items()) == list(columns_of(expected).items())
    assert streamed(path)[0].column_names == list(dqlab.read([path, path])) == list(expected)


LAYOUT = {"zip": 5, "net": {"width": 5, "decimals": 2}, "city": {"start": 11, "width": 6}}
FIXED = ["005010012J Zürich", "1000100400 Rome  "] * 30


@pytest.mark.parametrize(
    ("end", "encoding"),
    [("\n", "utf-8"), ("\r\n", "cp1252"), ("", "cp037"), ("\x85", "cp500"), ("", "utf-8")],
)
def test_fixed_width(tmp_path, monkeypatch, end, encoding):
    monkeypatch.setattr(opening, "BLOCK", 150)
    expected = {"zip": ["00501", "10001"] * 30, "net": [-1.21, 4] * 30, "city": ["Zürich", "Rome"] * 30}
    content = "".join(record + end for record in FIXED)
    assert both(put(tmp_path, content.encode(encoding)), layout=LAYOUT, encoding=encoding) == (expected, "")
    cut = put(tmp_path, content[: -9 - len(end)].encode(encoding))
    with pytest.raises(errors.BadValue, match=r"(line|record) 60 has 8 characters where the layout has 17"):
        streamed(cut, layout=LAYOUT, encoding=encoding)


def test_fixed_width_lines_as_editors_leave_them(tmp_path):
    path = put(tmp_path, "N CITY\n 1Oslo\n\n12Rio\n 3\n")
    assert both(path, layout={"n": 2, "city": 4}, header=True)[0] == {
        "n": [1, 12, 3],
        "city": ["Oslo", "Rio", None],
    }
    for content, said in (("1234\n12\n1234\n", "line 2 has 2"), ("1234\n12345\n", "line 2 has 5")):
        with pytest.raises(errors.BadValue, match=said):
            dqlab.read(put(tmp_path, content), layout={"a": 1, "b": 3})


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Orders")
    for row in [
        [],
        [None, "Orders"],
        [],
        [None, *COLUMNS],
        *([None, *row.values()] for row in TABLE.to_pylist()),
    ]:
        sheet.append(row)
    other = book.create_sheet("Notes")
    other.append(["day", "note"])
    other.append([datetime.date(2024, 2, 1), "=SUM(A1)"])
    other["B2"].data_type = "s"
    other.append([datetime.date(2024, 2, 2), "#DIV/0!"])
    other.append([datetime.date(2024, 2, 3), "=A1<2"])
    book.active["A1"] = "Our orders"
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_excel(workbook):
    found, said = both(workbook)
    assert found == COLUMNS
    assert 'line 2: a title above the table, "Orders"' in said
    assert 'read the sheet "Orders"' in said
    notes = {"day": list(pd.date_range("2024-02-01", periods=3)), "note": ["=SUM(A1)", "#DIV/0!", "=A1<2"]}
    assert both(workbook, sheet="Notes") == (notes, "")


def test_excel_faults(workbook, tmp_path, monkeypatch):
    with pytest.raises(errors.BadValue, match="Did you mean 'Notes'"):
        dqlab.read(workbook, sheet="notes")
    with pytest.raises(errors.BadValue, match="cut short"):
        dqlab.read(put(tmp_path, workbook.read_bytes()[:-50]))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(errors.BadValue, match="XFD1048576, past the limit"):
        dqlab.read(tmp_path / "far.xlsx")
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(errors.MissingExtra, match="`excel` extra"):
        dqlab.read(workbook)


@pytest.fixture
def database():
    connection = sqlite3.connect(":memory:")
    FRAME.to_sql("orders", connection, index=False)
    yield connection
    connection.close()


def test_a_query(database):
    assert both("select * from orders", connection=database) == (COLUMNS, "")
    assert both("select id from orders where 0", connection=database)[0] == {"id": []}
    with pytest.raises(errors.BadValue, match=r"Cannot read query: .*no such table: absent"):
        dqlab.read("select * from absent", connection=database)
    with pytest.raises(errors.BadType, match="DB-API"):
        dqlab.read("select 1", connection="sqlite:///a.db")


def test_a_query_runs_once_and_may_change_its_type(database, monkeypatch):
    monkeypatch.setattr(reader, "_ROWS", 2)
    database.set_trace_callback((ran := []).append)
    [part] = open_input("select id from orders union all select 'oops'", connection=database).parts
    chunks = list(part.chunks())
    assert [chunk.batch["id"].to_pylist() for chunk in chunks] == [[1, 2], [None]]
    assert (chunks[1].unparsed["text"].to_pylist(), len(ran), part.digest()) == (["oops"], 1, None)
    assert sum(len(chunk.batch) for chunk in part.chunks()) == 3


@pytest.mark.parametrize(
    "index", [[1001, 1005, 1009, 1100], range(1001, 1005), [2**63 + 1, 2, 2, 1], range(4)]
)
def test_read_gives_the_ids_that_pandas_wrote_as_an_index(tmp_path, index):
    (frame := pd.DataFrame({"x": [1.5, 2, 3, 4]}, index)).to_parquet(path := tmp_path / "whole.parquet")
    for start in (0, 2):
        frame.iloc[start : start + 2].to_parquet(tmp_path / f"part{start}.parquet")
    for found in (dqlab.read(path), dqlab.read(path, schema={"x": "number"}), dqlab.read(tmp_path / "part*")):
        pd.testing.assert_frame_equal(found, frame)


def test_a_repeated_json_key_loses_no_value(tmp_path):
    found, said = both(put(tmp_path, '{"a": 1, "b": 5, "a": 2, "b": 5}\n{"a": 3}\n', "a.jsonl"))
    assert found == {"a": [2, 3], "b": [5, None], "a.1": [1, None]}
    assert 'the key "a" twice' in said


def test_a_json_amount_too_long_for_a_float_keeps_its_cents(tmp_path):
    path = put(tmp_path, '{"a": 12345678901234567.89, "b": 0.1}\n{"a": 1.5, "b": 2}\n', "a.jsonl")
    assert both(path)[0] == {"a": ["12345678901234567.89", "1.5"], "b": [0.1, 2]}


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_json_from_pandas_with_names_in_its_index(tmp_path, orient):
    frame = pd.DataFrame({"n": [1, 2], "city": ["Rome", "Oslo"]}, ["ann", "bob"])
    assert both(put(tmp_path, frame.to_json(orient=orient), "a.json"))[0] == columns_of(frame.reset_index())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"count": 0, "results": []}', {}),
        ('{"data": [{"a": 1}, {"a": 2}], "links": [{"rel": "next"}]}', {"a": [1, 2]}),
    ],
)
def test_the_rows_of_a_web_service_are_found_by_their_usual_key(tmp_path, content, expected):
    found, said = both(put(tmp_path, content, "a.json"))
    assert found == expected
    assert "beside the rows" in said

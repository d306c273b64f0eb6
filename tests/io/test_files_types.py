"""Types that a file declares are kept, and those of its first rows are widened: in read, scan and a job."""

import datetime as dt
import json
import uuid
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from file_helpers import columns_of, put, through_a_job

import dqlab
from dqlab.cli import main
from dqlab.io import opening

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LONG, NOON, END = 2**60 + 1, dt.datetime(2024, 1, 1, 12), dt.datetime(9999, 12, 31)
UTC_NOON, KEY = NOON.replace(tzinfo=dt.UTC), uuid.UUID(int=7)


def one(value, kind=None):
    return pa.array([value], kind)


PARTS = {
    "zones": (one(UTC_NOON), one(UTC_NOON, pa.timestamp("ms", "Europe/Rome")), [UTC_NOON, UTC_NOON]),
    "a zone and none": (
        one(NOON, pa.timestamp("ms")),
        one(UTC_NOON, pa.timestamp("ms", "UTC")),
        ["2024-01-01 12:00:00.000", "2024-01-01 12:00:00.000Z"],
    ),
    "a far date": (one(NOON, pa.timestamp("ns")), one(END), [NOON, END]),
    "a date and a time": (one(END.date()), one(NOON, pa.timestamp("ns")), [END, NOON]),
    "float32": (one(0.5, pa.float32()), one(0.1), [0.5, 0.1]),
    "int8": (one(1, pa.int8()), one(LONG), [1, LONG]),
    "an int past float32": (one(0.5, pa.float32()), one(2**24 + 1, pa.int32()), [0.5, 2**24 + 1]),
    "unsigned": (one(1), one(2**64 - 1, pa.uint64()), [1, 2**64 - 1]),
    "unsigned and negative": (one(-1), one(2**64 - 1, pa.uint64()), [-1, 2**64 - 1]),
    "a long id and a fraction": (one(LONG), one(0.5), [str(LONG), "0.5"]),
    "a fraction and a long id": (one(0.5), one(LONG), ["0.5", str(LONG)]),
    "decimals": (one(Decimal("1.125")), one(Decimal("12345.5")), [Decimal("1.125"), Decimal("12345.5")]),
    "a decimal and an int": (one(Decimal("1.5")), one(LONG), [Decimal("1.5"), LONG]),
    "a decimal and a float": (one(Decimal("19.99"), pa.decimal128(38, 18)), one(0.1), [19.99, 0.1]),
    "text": (one(1), one("A1"), ["1", "A1"]),
    "a uuid and text": (one(KEY.bytes, pa.uuid()), one("none"), [str(KEY), "none"]),
    "durations": (
        one(1, pa.duration("s")),
        one(1, pa.duration("us")),
        [dt.timedelta(0, 1), dt.timedelta(0, 0, 1)],
    ),
    "members": (
        one({"id": LONG, "net": 1}),
        one({"net": 1.5, "new": "x"}),
        [{"id": LONG, "net": 1, "new": None}, {"id": None, "net": 1.5, "new": "x"}],
    ),
    "lists": (one([], pa.list_(pa.null())), one([LONG, None]), [[], [LONG, None]]),
}


@pytest.mark.parametrize("sampled", [1, 16])
@pytest.mark.parametrize("case", PARTS)
def test_parts_of_two_types_lose_nothing(tmp_path, monkeypatch, case, sampled):
    monkeypatch.setattr(opening, "SAMPLED_FILES", sampled)
    *parts, expected = PARTS[case]
    (folder := tmp_path / "in").mkdir()
    for at, values in enumerate(parts):
        pq.write_table(pa.table({"v": values}), folder / f"{at}.parquet")
    assert [v.tolist() if hasattr(v, "tolist") else v for v in dqlab.read(folder)["v"]] == expected
    assert through_a_job(folder, tmp_path)["v"] == expected
    scanned = dqlab.scan(folder, keep_rows=0)
    assert (scanned.metric("rows"), scanned.metric("missing_count", "v")) == (2, 0)


LATE = {
    "a long id inside": ({"n": 0.5}, {"n": LONG}, ['{"n": 0.5}', f'{{"n": {LONG}}}']),
    "an id past 64 bits": (1, 10**30, ["1", str(10**30)]),
    "an unsigned id": (1, 2**64 - 1, [1, 2**64 - 1]),
    "a padded code": (1, "007", ["1", "007"]),
    "a marker": (1, "n/a", [1, None]),
    "a number in quotes": (1, "2.5", [1, 2.5]),
    "an object after empty ones": ({}, {"a": 1}, [{"a": None}, {"a": 1}]),
    "an empty object": ({"a": 1}, {}, [{"a": 1}, {"a": None}]),
    "a list after nothing": (None, [LONG], [None, [LONG]]),
}


@pytest.mark.parametrize("case", LATE)
def test_late_json_values_lose_nothing(tmp_path, monkeypatch, case):
    monkeypatch.setattr(opening, "BLOCK", 200)
    first, last, expected = LATE[case]
    lines = [json.dumps({"k": 1, "v": value}) for value in [first] * 40 + [last] * 40]
    path = put(tmp_path, "\n".join(lines), "in.jsonl")
    found = through_a_job(path, tmp_path)["v"]
    assert found == [expected[0]] * 40 + [expected[1]] * 40
    pd.testing.assert_frame_equal(dqlab.read(path), dqlab.read(tmp_path / "out"), check_dtype=False)


@pytest.mark.parametrize(
    ("first", "last", "times"),
    [
        ("10001", "00501", 1),
        ("7", "1234567890123456789012", 1),
        ("7", "A7", 40),
        ("7", "1,5", 1),
        ("7", "1.234,5", 40),
        ("2024-01-02 10:00:00", "2024-01-02 10:00:00.000000001", 1),
    ],
)
def test_late_csv_values_are_read_as_in_the_whole_file(tmp_path, monkeypatch, first, last, times):
    monkeypatch.setattr(opening, "BLOCK", 200)
    path = put(tmp_path, "k;v\n" + f"a;{first}\n" * 60 + f"a;{last}\n" * times)
    assert through_a_job(path, tmp_path)["v"] == dqlab.read(path)["v"].tolist()


@pytest.mark.parametrize("value", [NOON, LONG, True])
def test_a_part_with_no_values_says_nothing_of_their_type(tmp_path, value):
    (folder := tmp_path / "in").mkdir()
    for at, values in enumerate([one(None, pa.float64()), one(value), pa.array([], pa.string())]):
        pq.write_table(pa.table({"v": values}), folder / f"{at}.parquet")
    assert through_a_job(folder, tmp_path)["v"] == [None, value]
    assert dqlab.read(folder)["v"].dropna().tolist() == [value]


def test_categories_that_outgrow_their_codes(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "SAMPLED_FILES", 1)
    (folder := tmp_path / "in").mkdir()
    names = [f"n{number}" for number in range(300)]
    for at, some in enumerate([names[:2], names[2:]]):
        pd.DataFrame({"v": pd.Categorical(some)}).to_parquet(folder / f"{at}.parquet")
    assert through_a_job(folder, tmp_path)["v"] == names


@pytest.mark.parametrize("by_pandas", [False, True])
def test_nested_values_keep_their_digits_and_zones(tmp_path, by_pandas):
    columns = {"user": [{"id": LONG}, {"id": None}], "ids": [[LONG, None], []], "at": [[UTC_NOON], []]}
    table = pa.Table.from_pandas(pd.DataFrame(columns)) if by_pandas else pa.table(columns)
    pq.write_table(table, tmp_path / "a.parquet")
    frame = dqlab.read(tmp_path / "a.parquet")
    assert (frame["user"][0], list(frame["ids"][0]), list(frame["at"][0])) == (
        {"id": LONG},
        [LONG, None],
        [UTC_NOON],
    )


@pytest.mark.parametrize(
    "stamps", [[NOON, END, dt.datetime(1, 1, 1)], [pd.Timestamp("2024-01-01 00:00:00.000000001")]]
)
def test_spark_timestamps(tmp_path, stamps):
    table = pa.table({"t": pa.array(stamps, pa.timestamp("us" if END in stamps else "ns"))})
    pq.write_table(
        table, path := tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert dqlab.read(path)["t"].tolist() == through_a_job(path, tmp_path)["t"] == stamps


@pytest.mark.parametrize("zone", ["Europe/Rome", "America/New_York"])
def test_the_ends_of_the_calendar_in_any_zone(tmp_path, zone):
    ends = [dt.datetime.min.replace(tzinfo=dt.UTC), dt.datetime.max.replace(tzinfo=dt.UTC)]
    pq.write_table(
        pa.table({"t": pa.array(ends).cast(pa.timestamp("us", zone))}), path := tmp_path / "a.parquet"
    )
    frame = dqlab.read(path)
    assert "9999-12-31" in repr(frame)
    for dq in (dqlab.DataQuality(frame), dqlab.scan(path, keep_rows=0)):
        assert [dq.metric("min", "t"), dq.metric("max", "t")] == ends
        assert "9999" in repr(dq.profile()) + repr(dq.findings())


def test_infinite_dates_and_intervals_in_parquet(tmp_path):
    with duckdb.connect() as connection:
        connection.sql("select 'infinity'::date as d, interval '2 days 1 hour' as i").write_parquet(
            str(path := tmp_path / "a.parquet")
        )
    assert dqlab.read(path).iloc[0].tolist() == [END, dt.timedelta(2, 3600)]


def test_periods_in_several_files(tmp_path):
    months = pd.period_range("2024-01", periods=2, freq="M")
    pd.DataFrame({"month": months}).to_parquet(path := tmp_path / "a.parquet")
    assert dqlab.read([path, path])["month"].tolist() == [*months, *months]
    assert dqlab.scan(path, keep_rows=0).metric("max", "month") == pd.Timestamp("2024-02-01")


INDEXES = [
    pd.Index([1001, 1005, 1009, 1100]),
    pd.RangeIndex(1000, 1008, 2),
    pd.RangeIndex(4, name="id"),
    pd.Index(list("wxyz")),
    pd.Index([5, 3, 9, 1], name="id"),
    pd.date_range("2024", periods=4, tz="Europe/Rome"),
    pd.MultiIndex.from_arrays([[4, 3, 2, 1], list("wxyz")], names=[None, "k"]),
    pd.MultiIndex.from_arrays([[4, 3, 2, 1], list("wxyz")]),
]


@pytest.mark.parametrize("index", INDEXES)
def test_commands_keep_a_pandas_index(tmp_path, monkeypatch, index):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"x": [1.0, None, 3, 4], "n": pd.array([1, 2, None, 4], "Int8"), "s": list("abbc")})
    frame.set_axis(index).to_parquet("in.parquet")
    for output in ("out.parquet", "out.csv"):
        words = ["impute", "in.parquet", "-o", output, "--column", "x", "--method", "linear"]
        assert CliRunner().invoke(main, words).exit_code == 0
    expected = frame.fillna({"x": 2}).set_axis(index)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected, check_freq=False)
    assert pd.read_csv("out.csv").shape == (4, 3 + index.nlevels)


@pytest.mark.parametrize(("index", "written"), [(range(4), None), ([7, 9, 4, 2], [7, 9, 4, 2])])
def test_the_index_of_a_frame_in_several_files(tmp_path, monkeypatch, index, written):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"x": [1.0, None, 3, 4]}, index)
    for start in (0, 2):
        frame.iloc[start : start + 2].to_parquet(f"{start}.parquet")
    for output in ("out.csv", "out.parquet"):
        assert (
            CliRunner().invoke(main, ["impute", "?.parquet", "-o", output, "--method", "linear"]).exit_code
            == 0
        )
    assert pd.read_csv("out.csv").to_dict("list").get("index") == written
    assert pd.read_parquet("out.parquet").index.tolist() == list(index)


@pytest.mark.parametrize("index", INDEXES[:2])
def test_cleaning_keeps_the_index_of_the_rows_that_stay(tmp_path, monkeypatch, index):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"k": [1, 1, 2, 3], "net": pd.array(["1", "1", "2.5", "4"], "string")}, index)
    frame.to_parquet("in.parquet")
    dqlab.Fixes([{"fix": "drop_duplicates"}, {"fix": "parse_number", "column": "net"}]).save("fixes.yaml")
    result = CliRunner().invoke(main, ["clean", "in.parquet", "--fixes", "fixes.yaml", "-o", "out.parquet"])
    assert result.exit_code == 0
    cleaned = pd.read_parquet("out.parquet")
    assert (list(cleaned.index), cleaned.index.name) == (list(index[[0, 2, 3]]), index.name)
    assert cleaned["net"].tolist() == [1, 2.5, 4]


def test_imputing_one_column_leaves_the_signs_in_the_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "x,net,paid\n1.5,(35.10),TRUE\n{},-,?\n3.5,#DIV/0!,FALSE\n"
    put(tmp_path, text.format("-"), "in.csv")
    words = ["impute", "in.csv", "-o", "out.csv", "--column", "x", "--method", "linear"]
    assert CliRunner().invoke(main, words).exit_code == 0
    assert (tmp_path / "out.csv").read_text() == text.format(2.5)


def test_failing_rows_of_a_file_with_text_as_views(tmp_path):
    names = pa.array(["a", "b"], pa.string_view())
    nested = {
        "tags": pa.LargeListArray.from_arrays([0, 1, 2], names),
        "kind": pa.DictionaryArray.from_arrays([0, 1], names),
    }
    table = pa.table({"x": [1, None], "name": names, **nested})
    with pa.ipc.new_file(tmp_path / "a.arrow", table.schema) as writer:
        writer.write_table(table)
    report = dqlab.Suite([dqlab.rules.not_null("x")]).validate(tmp_path / "a.arrow")
    assert columns_of(report.failing_rows()[["name", *nested]]) == {
        "name": ["b"],
        "tags": [["b"]],
        "kind": ["b"],
    }

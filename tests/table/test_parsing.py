"""Numbers, dates and missing markers in text: their values, and what is left alone."""

import datetime as dt
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from file_helpers import both, columns_of, put, streamed
from pipeline_helpers import frame_of

import dqlab
from dqlab import DataQuality
from dqlab.pipelines import steps
from dqlab.table import parsing

T = pd.Timestamp


def written(values, separator=","):
    return f"k{separator}v\n" + "".join(f'r{at}{separator}"{value}"\n' for at, value in enumerate(values))


def read(folder, values, separator=","):
    found, warned = both(put(folder, written(values, separator)))
    return found["v"], warned


def quality(values):
    return DataQuality(pd.DataFrame({"v": values}))


def cleaned(values):
    dq = quality(values)
    return columns_of(dq.clean(dq.suggest_fixes()).data)["v"]


def readings(values):
    """The column after each of the parses that are offered as questions."""
    fixes = quality(values).suggest_fixes()
    asked = fixes.to_frame()["question"].fillna("") != ""
    frame = pd.DataFrame({"v": values})
    return [columns_of(fixes.accept(at).apply(frame).data)["v"] for at in asked.index[asked]]


@pytest.mark.parametrize(
    ("texts", "separator", "expected"),
    [
        (["1,234.50", "(35.10)", "1,200"], ",", [1234.5, -35.1, 1200]),
        (["1.234,50", "35,10-", "1.200"], ";", [1234.5, -35.1, 1200]),
        (["1.234,50", "40,7"], ",", [1234.5, 40.7]),
        (["1 234,5", "1\u202f200"], "\t", [1234.5, 1200]),
        (["1'234.50", "−2"], ";", [1234.5, -2]),
        (["12,34,567", "1,200"], ",", [1234567, 1200]),
        (["1.234.567", "12", "1.200"], ",", [1234567, 12, 1200]),
        (["9,007,199,254,740,993", "1"], ",", [9007199254740993, 1]),
        (["1 000", "2 500", "3 100", "4 000", "5 500"], ";", [1000, 2500, 3100, 4000, 5500]),
        (["1.5", "2.10", "3.25"], ",", [1.5, 2.1, 3.25]),
        (["1E+03", "12"], ",", [1000, 12]),
        (["0", "1.250", "2"], ",", [0, 1.25, 2]),
        (
            ["2024-01-31 10:00 GMT+0100", "2024-07-31 10:00 UTC"],
            ",",
            [T("2024-01-31 09:00Z"), T("2024-07-31 10:00Z")],
        ),
        (["1/31/85", "2/1/24"], ",", [T(1985, 1, 31), T(2024, 2, 1)]),
    ],
)
def test_what_reads_in_one_way_is_read_quietly(tmp_path, texts, separator, expected):
    assert read(tmp_path, texts, separator) == (expected, "")


CODES = [
    ["007", "1,234.50"],
    ["1E3", "12E3", "1234"],
    ["1.9", "1.10", "1.11"],
    ["555 123 456", "555 124 456"],
    ["+44 123 456", "+33 124 456"],
    ["10.100.200.100", "110.100.200.100"],
    ["1,3", "2,4,5", "2"],
    ["(1)", "(2)"],
    ["1990-", "1985"],
    ["12345678901234567", "12345678901234568"],
]


@pytest.mark.parametrize("texts", CODES)
def test_codes_stay_text_everywhere(tmp_path, texts):
    assert read(tmp_path, texts) == (texts, "")
    assert parsing.infer(pa.array(texts)) is None
    assert cleaned(texts) == texts
    assert "numbers_as_text" not in set(quality(texts).findings().to_frame()["kind"])


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["1,200", "2,300"], "decimal mark or a thousands mark"),
        (["1.200", "850"], "decimal mark or a thousands mark"),
        (["1.5", "2,5"], "decimal points and also decimal commas"),
        (["1,2", "1,3"], "a number or a list"),
        (["01/02/03", "04/05/06"], "day or its month first"),
        (["1/31/55", "1/31/24"], "century"),
        (["31-Jan-60"], "century"),
        (["2024-01-31 10:00Z", "2024-01-31 10:00"], "offset"),
    ],
)
def test_what_is_ambiguous_stays_text_with_its_cause(tmp_path, texts, cause):
    found, warned = read(tmp_path, texts)
    assert found == texts == cleaned(texts)
    assert cause in warned


def test_two_digits_beside_an_early_year_show_no_century(tmp_path):
    found, warned = read(tmp_path, texts := ["1/31/1925", "1/31/15"])
    assert found == texts
    assert "1/31/15 does not show its century" in warned


@pytest.mark.parametrize(
    ("texts", "expected", "note"),
    [
        (["1,200", "850"], [1200, 850], "for a thousands mark"),
        (["(1)", "850"], [-1, 850], "for a negative number"),
        (["#DIV/0!", "850"], [None, 850], '"#DIV/0!" as missing'),
        ([" - ", "2024-01-31"], [None, T(2024, 1, 31)], '"-" as missing'),
    ],
)
def test_what_is_assumed_is_named(tmp_path, texts, expected, note):
    found, warned = read(tmp_path, texts)
    assert found == expected
    assert note in warned


def test_a_column_with_a_stray_word_still_shows_the_decimal_mark(tmp_path):
    found, _ = both(put(tmp_path, "a;b\n1,5;2,869\nk.A.;1,200\n2,5;3\n"))
    assert found == {"a": ["1,5", "k.A.", "2,5"], "b": [2.869, 1.2, 3]}


def test_versions_and_a_few_points_do_not_outweigh_a_file_of_decimal_commas(tmp_path):
    rows = "".join(f"{at},5;1.{at};0.5;2,869\n" for at in range(30))
    found, _ = both(put(tmp_path, "a;version;share;b\n" + rows))
    assert (found["version"][10], found["share"][0], found["b"][0]) == ("1.10", 0.5, 2.869)


def test_a_marker_stays_where_it_can_be_a_value(tmp_path):
    text = "n,land,town,pain,sign\nNA,NA,NA,None,-\nNone,ZA,Oslo,Mild,+\n-,DE,Rome,Mild,-\n1,US,Bern,None,+\n"
    assert both(put(tmp_path, text))[0] == {
        "n": [None, None, None, 1],
        "land": ["NA", "ZA", "DE", "US"],
        "town": [None, "Oslo", "Rome", "Bern"],
        "pain": ["None", "Mild", "Mild", "None"],
        "sign": ["-", "+", "-", "+"],
    }


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("dqlab.io.opening.BLOCK", 2_000)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("head", "late", "total", "missing"),
    [
        ("2", "#DIV/0!", 2000, 1),
        ("2", ":", 2000, 1),
        ("2", "1,5", 2001.5, 0),
        ("-", "7", 7, 1000),
        ("2.5", "(1,000.50)", 1499.5, 0),
    ],
)
def test_a_late_cell_reads_alike_in_memory_in_a_scan_and_in_a_job(tmp_path, head, late, total, missing):
    path = put(tmp_path, "k;v\n" + "".join(f"r{at};{head}\n" for at in range(1000)) + f"z;{late}\n")
    job = dqlab.Pipeline([steps.select(["k", "v"])]).run(path, output=tmp_path / "out", catalogue=False)
    for values in (dqlab.read(path)["v"], frame_of(job)["v"]):
        assert (len(values), values.sum(), values.isna().sum()) == (1001, total, missing)
    assert dqlab.scan(path, keep_rows=0).metric("sum", "v") == total


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("head", "late", "first"), [("01/02/2024", "01/13/2024", T(2024, 1, 2)), ("1,200", "1,200.50", 1200)]
)
def test_later_rows_settle_what_the_first_left_open(tmp_path, head, late, first):
    path = put(tmp_path, written([head] * 500 + [late] * 5))
    job = dqlab.Pipeline([steps.select(["v"])]).run(path, output=tmp_path / "out", catalogue=False)
    assert frame_of(job)["v"].tolist() == dqlab.read(path)["v"].tolist()
    assert dqlab.scan(path, keep_rows=0).metric("min", "v") == first


@pytest.mark.usefixtures("small_blocks")
def test_a_late_part_number_is_reported_and_not_multiplied(tmp_path):
    path = put(tmp_path, "k,v\n" + "".join(f"r{at},{at}\n" for at in range(1000)) + "z,12E3\n")
    assert streamed(path)[1] == [(1000, "v", "12E3")]
    with pytest.warns(UserWarning, match="12E3"):
        assert dqlab.scan(path, keep_rows=0).metric("max", "v") == 999


def test_a_cast_does_not_take_a_thousands_point_for_a_decimal_point(tmp_path):
    frame = pd.DataFrame({"v": ["1.200", "2,5", *["7"] * 40]})
    job = dqlab.Pipeline([steps.cast({"v": "number"})]).run(frame, output=tmp_path / "out", catalogue=False)
    assert frame_of(job)["v"].tolist() == [7] * 40


def test_the_finding_names_the_stray_cell_and_not_the_good_ones():
    found = quality([f"{at},5" for at in range(300)] + ["k.A."]).findings()
    [row] = found.to_frame().to_dict("records")
    assert (row["kind"], row["rows"]) == ("numbers_as_text", 1)
    assert '"k.A."' in row["message"]
    assert found.cells()["value"].tolist() == ["k.A."]


def test_minus_999_is_no_marker_among_other_debts():
    assert cleaned(["-999", "-1,250.50", "-870", "40"]) == [-999, -1250.5, -870, 40]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["$1,200", "($850)"], [1200, -850]),
        (["CHF 1'234.50", "CHF 7.25-"], [1234.5, -7.25]),
        (["₹12,34,567", "₹500"], [1234567, 500]),
        (["1.234,50 €", "35,10- €"], [1234.5, -35.1]),
        (["12,345,678,901,234,567.89", "1.25"], [Decimal("12345678901234567.89"), Decimal("1.25")]),
        (["3rd Feb 2024", "Mon, 2 Sept 2024"], [T(2024, 2, 3), T(2024, 9, 2)]),
        (
            ["2024-02-03 10:00 UTC", "2024-02-03 10:00 +0200"],
            [T("2024-02-03 10:00Z"), T("2024-02-03 08:00Z")],
        ),
    ],
)
def test_repair_parses_what_reads_in_one_way(texts, expected):
    assert cleaned(texts) == expected
    names = {}
    exec(quality(texts).suggest_fixes().to_code(), names)
    assert columns_of(names["clean"](pd.DataFrame({"v": texts})))["v"] == expected


@pytest.mark.parametrize(
    "texts",
    [
        ["$5"] * 20 + ["€5"],
        ["5 mW", "5 MW", "7 mW"],
        ["1990s", "1980s"],
        ["12°S", "14°S"],
        ["2019 Q1", "2020 Q1"],
        ["5 lakh", "7 lakh"],
        ["5 kg", "7 kg", "900"],
        ["2024.1.5", "2024.2.1"],
    ],
)
def test_repair_drops_nothing_that_has_a_meaning(texts):
    assert cleaned(texts) == texts


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1.200 €", "850 €"], [[1.2, 850], [1200, 850]]),
        (["1/31/55", "1/30/85"], [[T(2055, 1, 31), T(1985, 1, 30)], [T(1955, 1, 31), T(1985, 1, 30)]]),
        (["01/02/03"], [[T(2003, 2, 1)], [T(2003, 1, 2)], [T(2001, 2, 3)]]),
    ],
)
def test_repair_offers_each_reading(texts, expected):
    assert cleaned(texts) == texts
    assert readings(texts) == expected


def test_one_stray_comma_does_not_make_thousands_of_the_others():
    text = pa.array([f"{at}.125" for at in range(1, 30)] + ["1,5"])
    values, strays = parsing.parse(text, parsing.infer(text).spelling)
    assert (values[0].as_py(), strays.nonzero()[0].tolist()) == (1.125, [29])


def test_a_year_soon_to_come_is_named(tmp_path):
    year = dt.date.today().year + 2
    found, warned = read(tmp_path, [f"1/31/{year % 100}"])
    assert found == [T(year, 1, 31)]
    assert f"a date in {year}" in warned

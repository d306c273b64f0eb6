"""A sheet's cells keep their types, and merged cells their meaning."""

import datetime as dt

import openpyxl
import pandas as pd
import pytest
from file_helpers import both
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import dqlab


def saved(folder, rows, merged=(), epoch=None, formats=()):
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell in formats:
        book.active[cell].number_format = "0.0"
    book.save(path := folder / "book.xlsx")
    return path


def column(folder, cells, **options):
    return both(saved(folder, [["id", "x"], *enumerate(cells)]), **options)[0]["x"]


@pytest.mark.parametrize(
    "cells",
    [
        ["1.1", "1.10", "12E3"],
        ["1", "2", None],
        ["true", "FALSE", "true"],
        ["1-2", "3/4", "MAR1"],
        ["2024-01-31", "2024-02-01"],
        ["01/02/2024", "03/04/2024"],
        [" 5", "a, b", 'say "x"\nnow'],
        [True, False, None],
        [1.5, 2, -0.001],
        [2.5e16, 1.5, 3],
        [10**16, 1, 3],
        [dt.time(10, 30), dt.time(0, 0, 1), None],
        [dt.timedelta(hours=36, seconds=1), dt.timedelta(minutes=5), dt.timedelta(days=400)],
        [dt.datetime(2024, 1, 31, 10, 30), dt.datetime(1950, 1, 1), None],
    ],
)
def test_cells_come_back_as_they_were_written(tmp_path, cells):
    assert column(tmp_path, cells) == cells
    assert len(dqlab.read(tmp_path / "book.xlsx").dq.profile()) > 0


def test_text_among_numbers(tmp_path):
    assert column(tmp_path, [1.5, "7", "n/a", "#DIV/0!"]) == [1.5, 7, None, None]
    assert column(tmp_path, [1.1, "1.10", 2]) == ["1.1", "1.10", "2"]
    assert column(tmp_path, [dt.timedelta(hours=30), "-", dt.time(1)]) == [
        pd.Timedelta("30h"),
        None,
        pd.Timedelta("1h"),
    ]


def test_options_say_that_text_is_to_be_read(tmp_path):
    assert column(tmp_path, ["31 Jan 2024"], schema={"x": "date"}) == [pd.Timestamp(2024, 1, 31)]
    assert column(tmp_path, [dt.date(2024, 1, 1), "2024-01-02"]) == list(pd.date_range("2024", periods=2))
    assert column(tmp_path, ["1,5", "2,25"], decimal=",") == [1.5, 2.25]
    assert column(tmp_path, ["01/02/2024"], day_first=True) == [pd.Timestamp(2024, 2, 1)]
    assert column(tmp_path, ["1.10", "2"], day_first=True) == ["1.10", "2"]
    assert column(tmp_path, ["007", "8"], schema={"x": "integer"}) == [7, 8]


def test_dates_from_1904(tmp_path):
    path = saved(tmp_path, [["id", "day"], [1, dt.date(2024, 1, 31)]], epoch=CALENDAR_MAC_1904)
    assert both(path)[0]["day"] == [pd.Timestamp(2024, 1, 31)]


def test_merged_cells(tmp_path):
    rows = [
        ["Our sales"],
        ["Region", "Shop", 2023, None, None, "Rent"],
        [None, None, "Units", "Net", "Note"],
        ["North", "A", 1, 2.5, "new", 100],
        [None, "B", 3, 4.5, "old"],
    ]
    path = saved(tmp_path, rows, ["A1:F1", "A2:A3", "B2:B3", "C2:D2", "F2:F3", "A4:A5", "F4:F5"])
    assert both(path)[0] == {
        "Region": ["North", "North"],
        "Shop": ["A", "B"],
        "2023 Units": [1, 3],
        "2023 Net": [2.5, 4.5],
        "Note": ["new", "old"],
        "Rent": [100, None],
    }


def test_the_second_of_two_tables_side_by_side_keeps_its_types(tmp_path):
    rows = [["a", "b", None, "code", "n"], [1, 2, None, "1.10", 5], [3, 4, None, "2", 6], [5, 6], [7, 8]]
    assert both(saved(tmp_path, rows), table_number=2)[0] == {"code": ["1.10", "2"], "n": [5, 6]}


def test_a_far_cell_with_only_a_format_is_passed_over(tmp_path):
    assert both(saved(tmp_path, [["a", "b"], [1, 2]], formats=["XFD900000"])) == ({"a": [1], "b": [2]}, "")


def test_a_stored_fraction_never_becomes_thousands(tmp_path):
    assert column(tmp_path, [1.234, "2,5", "3,5"]) == ["1.234", "2,5", "3,5"]
    assert column(tmp_path, [1.234, "2,5", "3,5"], decimal=",") == [1.234, 2.5, 3.5]
    assert column(tmp_path, [1.234, "1,000.5", 850]) == [1.234, 1000.5, 850]
    rows = [["a", "b"], [1.234, 1], [850, "2,5"], [2.125, "3,5"]]
    assert both(saved(tmp_path, rows))[0]["a"] == [1.234, 850, 2.125]


def test_a_space_before_each_name_takes_none_off_the_cells(tmp_path):
    assert both(saved(tmp_path, [["a", " b"], ["x", " y"], ["z", "  w"]]))[0]["b"] == [" y", "  w"]


def test_a_merged_amount_in_the_first_column_is_counted_once(tmp_path):
    rows = [["rent", "room"], [100.5, "a"], [None, "b"], [200.5, "c"]]
    assert both(saved(tmp_path, rows, ["A2:A3"]))[0]["rent"] == [100.5, None, 200.5]

"""The Rows tab, without a browser."""

import html
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import until
from view_helpers import drawn, mounted, open_tab, refresh, send, settle

import dqlab
from dqlab.browsing.filters import AmongValues, InRange, Period
from dqlab.browsing.flags import Flag
from dqlab.table.labels import ColumnKey
from dqlab.views.gate import Gate
from dqlab.views.overview.bars import rows_behind
from dqlab.views.rows import words
from dqlab.views.rows.link import SeekRows, show_rows
from dqlab.views.rows.tab import RowsTab
from dqlab.views.served.guest import Guest

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def orders():
    frame = pd.DataFrame(
        {
            "at": pd.date_range("2024-01-01", periods=120, freq="1D"),
            "price": np.maximum(np.arange(120.0) % 60, 0.5),
            "city": ["Oslo", "Rome", "Lima"] * 40,
        },
        index=[f"o{n}" for n in range(120)],
    )
    frame.loc["o7", "city"], frame.loc["o9", "price"] = "ROME", None
    return frame


def rows_tab(dq):
    return settled(mounted(RowsTab, dq))


def settled(tab):
    """Once the rows of a finding, and the flags, have come."""
    refresh(tab)
    until(lambda: "dq-working" not in "".join(tab.parts.values()))
    with tab.scheduler.lock:
        return tab


def labels(tab):
    return re.findall(r'<th scope="row">(.*?)</th>', tab.parts["table"])


def text(tab, part):
    return html.unescape(re.sub("<[^>]*>", "", tab.parts[part]))


def bar(tab, title):
    """Its action and its key."""
    found = re.search(
        rf'data-key="([^"]*)" data-action="(\w+)"[^>]*title="{re.escape(title)}',
        html.unescape(tab.parts["table"]),
    )
    return {"name": found[2], "key": found[1]}


def test_every_row_is_on_some_page(orders):
    tab, seen = rows_tab(orders.dq), []
    for page in range(5):
        send(tab, "page", page)
        seen += labels(tab)
    assert seen == list(orders.index)
    send(tab, "page_number", "2")
    assert labels(tab)[0] == "o25"
    send(tab, "page_number", "99")
    assert labels(tab)[-1] == "o119"


def test_a_name_sorts_up_then_down_then_not_at_all(orders):
    tab = rows_tab(orders.dq)
    for first in (["o0", "o60"], ["o59", "o119"], ["o0", "o1"]):
        send(tab, "sort", 1)
        assert labels(tab)[:2] == first


def test_filter_search_and_sort_reach_python(orders):
    tab = rows_tab(orders.dq)
    send(tab, "where", "price >= 50")
    send(tab, "search", "osl")
    send(tab, "sort", 1)
    expected = orders[(orders["price"] >= 50) & (orders["city"] == "Oslo")].sort_values(
        "price", kind="stable"
    )
    assert labels(tab) == list(expected.index)
    assert "6 of 120 rows" in text(tab, "lead")
    pd.testing.assert_frame_equal(orders.dq.explore().rows, expected)
    assert labels(rows_tab(orders.dq)) == list(expected.index)  # The cell is run again.


def test_polars_rows_come_back_as_polars():
    dq = dqlab.DataQuality(frame := pl.DataFrame({"n": [3, 1, 2], "word": ["c", "a", None]}))
    send(rows_tab(dq), "where", "n > 1")
    assert dq.explore().rows.equals(frame.filter(pl.col("n") > 1))


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("prise > 1", "price"),
        ("price >", "cannot be read"),
        ("price + 1", "condition"),
        ("at > 5", "timestamp"),
    ],
)
def test_a_bad_filter_says_why_in_place_and_leaves_the_rows(orders, typed, said):
    tab = rows_tab(orders.dq)
    send(tab, "where", "price == 3")
    send(tab, "where", typed)
    assert "Not applied." in text(tab, "toolbar")
    assert said in text(tab, "toolbar")
    assert labels(tab) == ["o3", "o63"]
    assert "Forbid" not in tab.parts["lead"]


def test_a_bar_filters_and_the_other_distributions_follow(orders):
    tab = rows_tab(orders.dq)
    send(tab, **bar(tab, "10 to below 15: 10 rows"))
    assert labels(tab) == [f"o{n}" for n in (*range(10, 15), *range(70, 75))]
    assert bar(tab, '"Oslo": 2 rows of 40')["name"] == "pick"
    send(tab, **bar(tab, "20 to below 25: 10 rows"))
    assert labels(tab)[0] == "o20"
    send(tab, **bar(tab, "20 to below 25"))
    assert text(tab, "lead").startswith("120 rows")


def test_the_extremes_and_the_example_are_the_tables_own(orders):
    tab = rows_tab(orders.dq)
    assert "at2024-01-012024-04-29price0.559cityOslo" in text(tab, "table")
    assert "such as price &gt; 0" in tab.parts["toolbar"]


def test_a_flagged_cell_has_its_reason_and_expected_value(orders):
    tab = rows_tab(orders.dq)
    assert "ROMEspellingsexpected Rome" in text(tab, "table")
    send(tab, "flagged", "on")
    assert labels(settled(tab)) == ["o7"]
    send(tab, "open", key="7:2")
    assert "city in row o7" in text(tab, "detail")
    assert "Expected here: Rome." in text(tab, "detail")


def test_a_column_that_is_stored_as_text_does_not_flag_every_row(orders):
    prices = orders["price"].fillna(1).astype(str)
    table = orders.assign(at=orders["at"].astype(str), price=prices.mask(orders.index == "o30", "$30"))
    tab = rows_tab(table.assign(fee="$" + prices, due=orders["at"].dt.strftime("%m/%d/%Y")).dq)
    assert "Only flagged rows (2)" in text(tab, "toolbar")
    send(tab, "flagged", "on")
    assert labels(settled(tab)) == ["o7", "o30"]
    assert "$30numbers as textexpected 30" in text(tab, "table")


def test_an_expected_value_that_reads_as_the_cell_is_left_out():
    flag = Flag(dqlab.Finding("info", None, "numbers_as_text", "", 1), 1.0)
    assert [words.expected(flag, shown) for shown in ("1", "$1")] == ["", "1"]


def test_the_cells_of_a_large_table_are_checked_when_she_asks(orders, monkeypatch):
    monkeypatch.setattr("dqlab.views.rows.tab.MOST_CELLS", 10)
    tab = rows_tab(orders.dq)
    assert "dq-flag" not in tab.parts["table"]
    send(tab, "check_cells", "on")
    assert "expected Rome" in text(settled(tab), "table")


@pytest.mark.parametrize(("action", "is_broken_by_the_shown"), [("forbid", True), ("require", False)])
def test_a_filter_becomes_a_rule_that_can_be_undone(orders, action, is_broken_by_the_shown):
    page = drawn(dq := orders.dq)
    tab = settled(open_tab(page, "Rows"))
    send(tab, "where", "price > 5")
    send(tab, **bar(tab, '"Oslo"'))
    shown = orders.index.isin(dq.explore().rows.index)
    send(tab, action)
    [rule] = dq.constraints
    expected = list(orders.index[shown == is_broken_by_the_shown])
    assert list(dq.validate().failing_rows().index) == expected
    assert f"{len(expected)} rows break it now" in text(tab, "notice")
    send(tab, "constraints")
    assert rule.name in text(settle(page.tabs["Constraints"]), "body")
    send(open_tab(page, "Rows"), "undo")
    assert (len(dq.constraints), len(dq.rejected)) == (0, 0)


def test_the_count_of_rows_that_break_a_new_rule_goes_when_the_rows_change(orders):
    tab = rows_tab(dq := dqlab.DataQuality(orders))
    send(tab, "where", "price > 58")
    send(tab, "forbid")
    assert "2 rows break it now" in text(tab, "notice")
    dq.append(orders)
    refresh(tab)
    assert "break" not in text(tab, "notice")
    send(tab, "undo")
    assert len(dq.constraints) == 0


def test_a_visitor_has_their_own_filter_and_makes_no_rule(orders):
    tab = rows_tab(Guest(Gate(orders.dq, is_open=False)))
    send(tab, "where", "price == 3")
    assert labels(tab) == ["o3", "o63"]
    assert "Forbid" not in tab.parts["lead"]
    send(tab, "forbid")
    assert "not allowed" in text(tab, "notice")
    assert (len(orders.dq.explore().rows), len(orders.dq.constraints)) == (120, 0)


SUBJECTS = {
    "finding": (lambda dq: next(one for one in dq.findings(cells=False) if one.kind == "spellings"), ["o7"]),
    "rule": (lambda dq: dqlab.rules.not_null("price"), ["o9"]),
    "fix": (lambda dq: next(fix for fix in dq.suggest_fixes() if fix.column == "city"), ["o7"]),
    "range": (lambda dq: InRange(ColumnKey("price"), 58, 59, True), ["o58", "o59", "o118", "o119"]),
    "value": (lambda dq: AmongValues(ColumnKey("city"), ("ROME",)), ["o7"]),
    "period": (lambda dq: Period(pd.Timestamp("2024-01-02"), pd.Timestamp("2024-01-04")), ["o1", "o2"]),
    "condition": (lambda dq: "price == 0.5", ["o0", "o60"]),
}


@pytest.mark.parametrize("name", SUBJECTS)
def test_another_tab_leads_to_its_rows(orders, name):
    subject, expected = SUBJECTS[name]
    page = drawn(orders.dq)
    send(open_tab(page, "Rows"), "search", "nothing has this")
    open_tab(page, "Overview")
    page.scheduler.run(lambda: show_rows(page.workspace, subject(orders.dq)))
    assert labels(settled(page.tabs[page.title])) == expected
    assert list(orders.dq.explore().rows.index) == expected


def test_the_filter_outlasts_a_swap_and_a_finding_is_looked_for_anew(orders):
    tab = settled(mounted(RowsTab, orders.dq))
    send(tab, "flagged", "on")
    send(tab, "where", "price < 10")
    tab.workspace.swap(dqlab.DataQuality(orders.iloc[3:]))
    assert labels(settled(tab)) == ["o7"]
    assert "expected Rome" in text(tab, "table")
    tab.workspace.swap(dqlab.DataQuality(orders.drop(columns="price")))
    assert "cannot be applied" in text(settled(tab), "table")
    send(tab, "clear")
    assert len(labels(tab)) == 25


def test_the_rows_in_python_are_those_of_the_steps_that_are_shown(orders):
    page = drawn(orders.dq)
    send(tab := open_tab(page, "Rows"), "where", "city == 'ROME'")
    repair = settle(open_tab(page, "Repair"))
    send(repair, "confidence", 0.5)
    send(repair, "accept")
    send(repair, "apply")
    until(lambda: page.workspace.dq is not orders.dq)
    assert labels(settled(open_tab(page, "Rows"))) == []
    assert orders.dq.explore().rows.empty
    page.workspace.shows_before = True
    page.scheduler.run(page.workspace.follow_steps)
    assert labels(settled(tab)) == list(orders.dq.explore().rows.index) == ["o7"]


def test_a_wide_table_shows_its_columns_a_page_at_a_time():
    tab = rows_tab(dqlab.DataQuality(pd.DataFrame(np.arange(135).reshape(3, 45))))

    def names():
        return re.findall(r'title="Sort by (\d+)"', tab.parts["table"])

    assert names() == list(map(str, range(20)))
    send(tab, "columns", 2)
    assert names() == list(map(str, range(40, 45)))
    send(tab, "column", 33)
    assert names()[:2] == ["33", "0"]
    send(tab, "where", "`33` > 100")
    assert labels(tab) == ["2"]
    send(tab, "forbid")
    assert "cannot name the column 33" in text(tab, "notice")
    send(tab, "clear")
    assert not tab.parts["notice"]


def test_cells_are_whole_and_stay_text():
    essay = "word " * 999 + "end"
    frame = pd.DataFrame({HOSTILE: [HOSTILE, essay], "n": [0.1 + 0.2, 12345678.0]}, index=[HOSTILE, "b"])
    tab = rows_tab(frame.dq)
    assert "0.30000000000000004" in tab.parts["table"]
    assert ">12345678<" in tab.parts["table"]
    send(tab, **bar(tab, f'"{HOSTILE}"'))
    assert len(labels(tab)) == 1
    assert "<img" not in "".join(tab.parts.values())
    send(tab, "clear")
    send(tab, "open", key="1:0")
    assert essay in tab.parts["detail"]


def test_a_value_that_cannot_be_written_hides_no_other():
    class Mute:
        def __str__(self):
            raise RuntimeError

    tab = rows_tab(dqlab.DataQuality(pd.DataFrame({"odd": [Mute()], "city": ["Oslo"]})))
    send(tab, "sort", 0)
    assert "cannot be read" in text(tab, "notice")
    assert text(tab, "table").endswith("<unreadable Mute>Oslo")


def test_empty_states(orders):
    assert "dq.sync(data)" in text(rows_tab(dqlab.load(orders.dq.to_bytes())), "lead")
    assert "no rows yet" in text(rows_tab(dqlab.DataQuality()), "lead")
    assert "no rows yet" in text(rows_tab(dqlab.DataQuality(orders[:0])), "lead")
    send(tab := rows_tab(orders.dq), "where", "price > 99")
    assert "No row meets the filter." in text(tab, "table")


def test_each_bar_of_a_mixed_column_leads_to_the_rows_that_it_counts():
    cells = [7] * 6 + ["7"] * 5 + [True] * 4 + [1] * 3 + ["x"] * 2 + [None]
    dq = dqlab.DataQuality(pd.DataFrame({"a": cells}))
    tab = rows_tab(dq)
    for place, rows in enumerate([range(6), range(6, 11), range(11, 15), range(15, 18), range(18, 20)]):
        subject, _ = rows_behind(dq, f"0 top_values {place}")
        tab.take(SeekRows(subject))
        assert labels(settled(tab)) == list(map(str, rows))
        assert "Forbid" not in tab.parts["lead"]

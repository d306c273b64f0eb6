"""The `where` and `per` options."""

import numpy as np
import pandas as pd
import pytest
from rule_helpers import failing, report_of, result

import dqlab
from dqlab import rules

FRAME = pd.DataFrame(
    {
        "n": [1, 2, 3, 4, 5, 6],
        "x": [0.5, np.nan, 3.0, -1.0, np.inf, 2.0],
        "shop": ["a", "b & c", "a", "it's", "`", "z"],
        "Unit Price": [6, 5, 4, 3, 2, 1],
        "µg": [0, 0, 1, 1, 0, 0],
        "paid": [True, False] * 3,
        "at": pd.date_range("2024-01-01", periods=6, tz="Asia/Tokyo"),
        "blank": None,
    }
)


def chosen(where):
    return report_of(rules.not_null("blank", where=where), FRAME).failing_rows().index.tolist()


@pytest.mark.parametrize(
    "where",
    [
        *("n > 2", "2 >= n", "1 < n <= 4", "x > -1", "n == x", "n < `Unit Price`", "not x > 1", "n != 2"),
        *("shop == 'b & c'", 'shop == "it\'s"', "shop > 'a'", "shop in ['a', 'z']", "n not in (1, 2)"),
        *("paid", "~paid", "paid == False", "x.isna()", "x.notna() and n < 4", "at >= '2024-01-03T00Z'"),
        *("n > 1 & n < 5 | shop == 'z'", "(n > 4) | ~(x > 0)", "n < 2 or n > 3 and paid"),
    ],
)
def test_where_agrees_with_pandas_query(where):
    assert chosen(where) == FRAME.query(where, engine="python").index.tolist() != []


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("x != 3", [0, 3, 4, 5]),  # As in SQL, a comparison with a missing value is false.
        ("x not in [3, 2]", [0, 3, 4]),
        ("x is None", [1]),
        ("at >= '2024-01-05'", [4, 5]),  # In the column's zone.
        ("x in [3, None]", [1, 2]),
        ("µg == 1", [2, 3]),
        ("µg + 1 == abs(-2)", [2, 3]),
        ("shop == '`'", [4]),
        ({"x": [3, None]}, [1, 2]),
        ({"x": None}, [1]),
        ({"shop": "a", "Unit Price": {4, 5}}, [2]),
    ],
)
def test_worked_filters(where, rows):
    assert chosen(where) == rows


@pytest.mark.parametrize(
    "where",
    [
        *(
            "print('ran')",
            "n.__class__ == 1",
            "n > eval(1)",
            "n << 1 > 2",
            "[c for c in n]",
            "n > @limit",
            "",
        ),
        *("(lambda: 1)()", "n == f'{n}'", "(m := 1)", "n > 1; n", "shop.str.len() > 1", "1 < 2", "n = 1"),
        *("not " * 2400 + "n", "(" * 500 + "n" + ")" * 500, lambda frame: frame.n > 1, FRAME.n > 1),
    ],
    ids=lambda where: str(where)[:20] if isinstance(where, str) else type(where).__name__,
)
def test_where_refuses_code(where, capsys):
    with pytest.raises(dqlab.Error, match="where"):
        rules.not_null("n", where=where)
    assert not capsys.readouterr().out


def test_a_filter_on_an_absent_column_or_of_no_rows_is_no_pass():
    assert report_of(rules.not_null("n", where="m > 1"), FRAME).to_frame().status[0] == "failed"
    assert not report_of(rules.not_null("n", where="n > 9"), FRAME).passed


DAILY = {"time": "at", "window": "1D"}
FULL_DAYS = rules.row_count(24, 24, per=DAILY)


def hours(start, end, tz=None):
    return pd.DataFrame({"at": pd.date_range(start, end, freq="h", tz=tz), "x": 1.0})


def broken(rule, frame):
    found = report_of(rule, frame).segments()
    return {f"{row.start:%m-%d}": row.observed for row in found.itertuples()}


def test_a_bad_day_is_not_lost_among_the_good_and_an_absent_one_counts():
    frame = hours("2024-01-01", "2024-01-30 23:00")
    frame.loc[frame["at"].dt.day == 9, "x"] = np.nan
    rule = rules.not_null("x", max_share=0.1)
    assert (result(rule, frame).status, result(rule.replace(per=DAILY), frame).status) == ("passed", "failed")
    assert broken(FULL_DAYS, frame.dropna().sample(frac=1, random_state=0)) == {"01-09": 0}
    assert broken(FULL_DAYS, frame.dropna().set_index("at")) == {"01-09": 0}


def test_windows_that_are_cut_off_are_excused_only_from_what_that_explains():
    frame = hours("2024-01-01 15:00", "2024-01-05 09:00")
    assert result(FULL_DAYS, frame)[["status", "tested"]].tolist() == ["passed", 3]
    assert broken(FULL_DAYS, pd.concat([frame, *[frame[-5:]] * 4])) == {"01-05": 30}
    assert list(broken(rules.max_gap("at", "1h", per=DAILY), frame.drop(frame.index[-5:-2]))) == ["01-05"]
    assert failing(rules.not_null("x", per=DAILY), frame.assign(x=frame.x.shift())) == [0]


@pytest.mark.parametrize(("month", "odd"), [("03", {"03-31": 23}), ("10", {"10-27": 25})])
def test_days_follow_the_clock_of_their_zone(month, odd):
    frame = hours(
        f"2024-{month}-25", pd.Timestamp(f"2024-{month}-25") + pd.Timedelta("239h"), "Europe/Berlin"
    )
    assert broken(FULL_DAYS, frame) == odd
    as_text = frame.assign(at=frame["at"].map(pd.Timestamp.isoformat))
    assert broken(FULL_DAYS.replace(per=DAILY | {"tz": "Europe/Berlin"}), as_text) == odd
    midnights = frame[frame["at"].dt.hour == 0]
    assert dqlab.Suite([rules.max_gap("at", "1D"), rules.frequency("at", "1D")]).validate(midnights).passed
    assert result(rules.max_gap("at", "1h"), frame).status == "passed"


def test_stray_stamps_make_no_windows_but_their_rows_are_checked():
    strays = pd.DataFrame({"at": pd.to_datetime(["1970-01-01", "2099-01-01", None]), "x": -1.0})
    frame = pd.concat([hours("2024-01-01", "2024-01-10 23:00"), strays], ignore_index=True)
    found = result(FULL_DAYS, frame)
    assert (found.status, found.tested) == ("passed", 10)
    assert "3 rows" in found.message
    assert failing(rules.between("x", 0, per=DAILY), frame) == [240, 241, 242]


def test_one_days_rows_are_one_batch_even_across_midnight():
    frame = hours("2024-01-01 06:00", "2024-01-02 05:00")
    assert result(FULL_DAYS, frame)[["status", "tested"]].tolist() == ["passed", 1]
    assert result(FULL_DAYS, frame[:5]).status == "failed"


def test_per_needs_its_times():
    frame = hours("2024-01-01", "2024-01-01 23:00")
    assert result(FULL_DAYS, frame.assign(at=range(24))).status == "error"
    assert not report_of(FULL_DAYS, frame.drop(columns="at")).passed

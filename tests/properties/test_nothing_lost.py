"""Retries, merges, retention and a short first batch lose no row, and count none twice."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import reloaded

import dqlab
from dqlab import DataQuality

SEEDS = range(6)


def hours(start, days=1):
    return pd.DataFrame({"t": pd.date_range(start, periods=24 * days, freq="h"), "x": 1.0})


def day(number):
    return pd.Timestamp("2023-01-01") + pd.Timedelta(days=number)


def orders(seed, rows=12):
    random = np.random.default_rng(seed)
    return pd.DataFrame({"total": random.integers(1, 10**6, rows), "shop": random.choice(list("abc"), rows)})


@pytest.mark.parametrize("seed", SEEDS)
def test_each_batch_counts_once_however_often_and_in_whatever_form_it_comes(seed):
    random, dq, seen = np.random.default_rng(seed), DataQuality(keep_rows=30), set()
    forms = [
        pa.table,
        pl.from_pandas,
        lambda f: f[::-1],
        lambda f: f.astype({"total": float, "shop": "category"}),
    ]
    for number in random.integers(0, 6, 14).tolist():
        dq.append(forms[random.integers(4)](orders(number)[["shop", "total"]]), batch_id=f"load {number}")
        seen.add(number)
        dq = reloaded(dq, values=bool(random.integers(4))) if random.integers(2) else dq
        swapped = orders(number).assign(total=lambda f: f["total"].to_numpy()[::-1])
        with pytest.raises(dqlab.Error, match="used before, for other rows"):
            dq.append(swapped, batch_id=f"load {number}")
    assert dq.metric("sum", "total") == sum(orders(number)["total"].sum() for number in seen)


def test_a_batch_that_added_no_row_leaves_its_id_free():
    dq = DataQuality().append(orders(0)[:0], batch_id="monday").append(orders(0), batch_id="monday")
    assert dq.append(orders(0)[:0], batch_id="monday").metric("rows") == 12


def built_from(numbers):
    dq = DataQuality()
    for number in numbers:
        dq.append(orders(number), batch_id=number)
    return dq


@pytest.mark.parametrize("seed", SEEDS)
def test_a_merge_counts_a_shared_batch_once(seed):
    random = np.random.default_rng(seed)
    ours, theirs = (random.choice(6, 4, replace=False).tolist() for _ in range(2))
    expected = sum(orders(number)["total"].sum() for number in {*ours, *theirs})
    left, right = built_from(ours), built_from(theirs)
    for a, b in [
        (left, right),
        (reloaded(left), right),
        (left, reloaded(right)),
        (reloaded(left, values=False), right),
    ]:
        assert a.merge(b).metric("sum", "total") == expected


def test_a_merge_of_saved_states_takes_out_what_it_can_and_else_refuses():
    start = built_from([0, 1]).to_bytes()
    left, right = (dqlab.load(start).append(orders(n), batch_id=n) for n in (2, 3))
    assert left.merge(right).metric("rows") == 48
    assert dqlab.load(start).merge(reloaded(left)).metric("rows") == 36
    with pytest.raises(dqlab.Error, match="Both states have the batch_id 0 and 1"):
        reloaded(left).merge(reloaded(right))


def test_a_state_with_retention_merges_with_a_batch_that_it_has_and_loses_none_that_it_let_expire():
    dq = DataQuality(window="1D", keep_windows=3)
    for number in range(5):
        dq.append(hours(day(number)), batch_id=number)
    recent, old = (DataQuality(window="1D").append(hours(day(n)), batch_id=n) for n in (4, 0))
    assert reloaded(dq).merge(recent).metric("rows") == recent.merge(reloaded(dq)).metric("rows") == 72
    with pytest.raises(dqlab.Error, match="Both states have"):
        old.merge(reloaded(dq))


def test_two_shops_may_each_have_a_monday():
    north, south = (reloaded(DataQuality().append(orders(seed), batch_id="monday")) for seed in (1, 2))
    both = reloaded(north.merge(south)).append(orders(1), "monday").append(orders(2), "monday")
    assert both.metric("rows") == 24


@pytest.mark.parametrize("option", [{"keep_for": "14D"}, {"keep_windows": 14}])
@pytest.mark.parametrize("seed", SEEDS)
def test_batches_with_a_wrong_date_expire_nothing(option, seed):
    random = np.random.default_rng(seed)
    dq, slip, wrong_at = DataQuality(window="1D", **option), [365, 31, 10][seed % 3], [0, 9, 16][seed // 2]
    for number in range(18):
        if number == wrong_at:
            wrong = hours(day(number + slip + 3), days=3)
            dq = dq.merge(DataQuality(wrong, window="1D")) if seed == 3 else dq.append(wrong)
        dq = reloaded(dq) if random.integers(4) == 0 else dq
        dq.append(hours(day(number)))
        assert dq.metric("rows", end=day(number + 1)) == 24 * min(number + 1, 14)


@pytest.mark.parametrize(("kept", "wrong"), [(7, 3), (7, 6), (30, 12)])
def test_a_run_of_batches_with_the_wrong_year_expires_nothing_before_its_time(kept, wrong):
    dq = DataQuality(hours(day(0), kept), window="1D", keep_windows=kept)
    for number in range(kept, kept + wrong):
        dq.append(hours(day(number + 365)))
    assert dq.append(hours(day(kept))).metric("rows", end=day(365)) == 24 * kept
    for number in range(kept + wrong, 2 * kept + 3):
        dq.append(hours(day(number + 365)))
    assert (dq.metric("rows", end=day(365)), dq.metric("rows")) == (0, 24 * kept)


@pytest.mark.parametrize(("batches", "days"), [(1, 10), (5, 1)])
def test_first_batches_with_the_wrong_year_bar_no_later_rows(batches, days):
    dq = DataQuality(window="1D", keep_for="30D")
    for number in range(batches):
        dq.append(hours(day(365 + number), days))
    for number in range(10, 15):
        assert dq.append(hours(day(number))).metric("rows", end=day(365)) == 24 * (number - 9)


def test_with_no_values_an_id_is_still_equal_to_its_float():
    dq = reloaded(DataQuality().append(orders(0), batch_id=7), values=False)
    assert dq.append(orders(0), batch_id=7.0).metric("rows") == 12


def test_a_wrong_year_within_the_first_frame_bars_no_later_rows():
    dq = DataQuality(pd.concat([hours(day(0), 30), hours(day(365), 3)]), keep_for="30D")
    assert dq.append(hours(day(30))).metric("rows", end=day(31)) == 24 * 30


def test_after_a_real_pause_every_row_is_taken_and_the_old_ones_expire():
    dq = DataQuality(hours(day(0), 14), keep_for="14D")
    for number in range(4):
        assert dq.append(hours(day(200 + number))).metric("rows", start=day(200)) == 24 * (number + 1)
    assert dq.metric("rows") == 24 * 4


@pytest.mark.parametrize("first_step", ["s", "min"])
@pytest.mark.parametrize("how", ["held", "let go", "saved", "merged"])
def test_a_short_first_batch_gives_the_windows_of_one_pass(first_step, how):
    first = pd.DataFrame({"t": pd.date_range("2021", periods=600, freq=first_step), "x": 2.0})
    later = hours("2021-01-02", 500)
    dq = DataQuality(keep_rows=0 if how == "let go" else None).append(first)
    if how == "merged":
        dq = reloaded(dq).merge(reloaded(DataQuality(later)))
    else:
        dq = (reloaded(dq) if how == "saved" else dq).append(later)
    expected = pd.concat([first, later]).resample("1D", on="t")["x"].sum()
    assert reloaded(dq).series("sum", "x").to_dict() == expected.to_dict()


def test_a_window_that_was_given_stays():
    assert DataQuality(hours(day(0)), window="1h").append(hours(day(1), 500)).options.window == "1h"


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_first_batch_with_blank_times_does_not_end_the_timeline(is_saved):
    dq = DataQuality().append(pd.DataFrame({"t": [None, None], "x": 1.0}))
    dq = (reloaded(dq) if is_saved else dq).append(hours(day(0), 5))
    assert (dq.series("rows").tolist(), dq.metric("rows")) == ([24] * 5, 122)


@pytest.mark.parametrize("value", [Decimal("1.5"), dt.date(2024, 1, 1)])
def test_text_does_not_mix_with_what_pandas_keeps_as_objects(value):
    typed, text = pd.DataFrame({"x": [value, None]}), pd.DataFrame({"x": [str(value)]})
    for first, second in [(typed, text), (text, typed)]:
        with pytest.raises(dqlab.Error, match="cannot merge"):
            reloaded(DataQuality(first)).append(second)

"""Any metric can mark a region, and what a user watches is kept."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import DataQuality

BAD = pd.Timestamp("2024-01-21")


def orders(days=40, rows=60):
    random, size = np.random.default_rng(0), days * rows
    return pd.DataFrame(
        {
            "at": pd.date_range("2024", periods=size, freq=pd.Timedelta(days=1) / rows),
            "code": [f"AB-{number}" for number in random.integers(10_000, 100_000, size)],
            "cents": 2 * random.integers(100, 5000, size),
        }
    )


def on_bad_day(frame, column, change):
    chosen = frame["at"].dt.floor("D") == BAD
    frame.loc[chosen, column] = change(frame.loc[chosen, column])
    return frame


def flagged(dq):
    return dq.weights.to_frame().query("anomalous").index.tolist()


def odd(values):
    return values % 2 == 1


def odd_share(values):
    return odd(values).mean()


@pytest.mark.parametrize(
    ("change", "metric"),
    [
        (lambda codes: codes.str[:-2], "mean_length"),
        (lambda codes: codes.str.replace("-", "_"), "shape_share"),
        (lambda codes: np.resize(codes[:15], len(codes)), "distinct"),
    ],
)
def test_lengths_shapes_and_distinct_counts_are_watched(change, metric):
    assert not flagged(DataQuality(orders()))
    live = DataQuality(on_bad_day(orders(), "code", change))
    for dq in (live, dqlab.load(live.to_bytes())):
        [region] = dq.anomalies(metrics=metric).to_dict("records")
        assert (region["start"], flagged(dq)) == (BAD, [BAD])
        band = dq.baseline(metric, "code", **region["options"])
        assert band.loc[BAD, "observed"] == pytest.approx(
            live.series(metric, "code", **region["options"])[BAD]
        )
    assert metric in live.explain(BAD, BAD + pd.Timedelta("1D")).to_frame()["metric"].tolist()


@pytest.mark.parametrize("option", [{"outliers": {"cents": odd}}, {"watch": [(odd_share, "cents")]}])
def test_a_users_function_reaches_the_weights_and_outlives_the_rows(option):
    frame = on_bad_day(orders(), "cents", lambda cents: cents + 1)
    assert not flagged(DataQuality(frame))
    live, streamed = DataQuality(frame, **option), DataQuality(window="1D", keep_rows=200, **option)
    for start in range(0, len(frame), 120):
        streamed.append(frame[start : start + 120])
    first, rest = DataQuality(frame[:1800], **option), frame[1800:]
    others = [dqlab.load(live.to_bytes(values=values)) for values in (True, False)]
    others += [streamed, first.merge(DataQuality(rest)), dqlab.load(first.to_bytes()).append(rest)]
    for dq in (live, *others):
        assert flagged(dq) == [BAD]
        assert dq.score().parts["stability"] == pytest.approx(39 / 40)
    assert len(live.explain(BAD, BAD + pd.Timedelta("1D")).to_frame())


def test_a_users_range_is_kept_and_judges_later_batches():
    frame = on_bad_day(orders(), "cents", lambda cents: cents.mask(np.arange(len(cents)) % 4 == 0, 10_001))
    assert not flagged(DataQuality(frame))
    dq = dqlab.load(DataQuality(frame[:600]).configure(outliers={"cents": (None, 10_000)}).to_bytes())
    assert dq.options.outliers == {"cents": (None, 10_000)}
    assert flagged(dq.append(frame[600:])) == [BAD]
    assert not flagged(dq.configure(outliers=None))


def test_any_metric_can_be_asked_for_once():
    dq = DataQuality(on_bad_day(orders(), "cents", lambda cents: cents + 1))
    for found in (
        dq.anomalies(metrics=odd_share, columns="cents"),
        dq.anomalies(metrics=[(odd_share, "cents")]),
    ):
        assert found[["start", "metric", "observed"]].to_numpy().tolist() == [[BAD, "odd_share", 1]]
    assert dq.anomalies(metrics=["max", ("quantile", "cents", {"q": 0.9})]).empty
    assert not flagged(dq)


@pytest.mark.parametrize(
    ("option", "told"),
    [
        ({"watch": [("distnct", "code")]}, "distinct"),
        ({"watch": [("mean", "price")]}, "price"),
        ({"watch": [3]}, "looks like"),
        ({"outliers": {"cents": (5, 1)}}, "Swap"),
        ({"outliers": {"cents": "high"}}, "range or a function"),
    ],
)
def test_a_mistake_is_refused_at_once(option, told):
    with pytest.raises(dqlab.Error, match=told):
        DataQuality(orders(2)).configure(**option)


def test_a_day_of_three_rows_raises_no_alarm_about_shares():
    frame = orders().assign(kind="web")
    frame.loc[::50, "kind"] = "shop"
    frame = on_bad_day(frame, "kind", lambda _: "shop")
    assert len(DataQuality(frame).anomalies(metrics="share")) == 1
    few = frame[(frame["at"] < BAD + pd.Timedelta("70min")) | (frame["at"] >= BAD + pd.Timedelta("1D"))]
    assert DataQuality(few).anomalies(metrics="share").empty


def test_a_small_loss_shows_in_a_column_that_usually_goes_missing_with_another():
    frame, random = orders(rows=1000), np.random.default_rng(1)
    is_cancelled = random.random(len(frame)) < random.uniform(0.01, 0.2, 40).repeat(1000)
    frame = frame.assign(cents=frame["cents"].mask(is_cancelled), tax=frame["cents"].mask(is_cancelled) % 7)
    assert DataQuality(frame).anomalies(metrics="missing_rate").empty
    dq = DataQuality(on_bad_day(frame, "tax", lambda tax: tax.mask(random.random(len(tax)) < 0.05)))
    [region] = dq.anomalies(metrics="missing_rate").to_dict("records")
    assert (region["start"], region["column"]) == (BAD, "tax")
    rates = [dq.series("missing_rate", column)[BAD] for column in ("tax", "cents")]
    assert [region["observed"], region["expected"]] == pytest.approx(rates, abs=0.002)


def test_names_that_come_and_go_are_no_anomalies():
    frame = orders(400, 20).drop(columns="code")
    frame["storm"] = [f"{chr(65 + day % 26)}{chr(97 + day // 26)}x" for day in np.arange(8000) // 40]
    assert DataQuality(frame).anomalies(metrics="share").empty


def test_the_options_can_be_given_back():
    dq = DataQuality(orders(2), by="code", key="at", watch=("max", "cents"), outliers={"cents": odd})
    given = {name: getattr(dq.options, name) for name in ("by", "key", "watch", "outliers")}
    assert DataQuality(orders(2), **given).options == dq.options


def test_a_fall_in_missing_values_is_not_called_the_worst():
    frame = orders()
    is_full = frame["at"].between(BAD, BAD + pd.Timedelta("2D"), inclusive="left")
    frame["cents"] = frame["cents"].where(is_full | (np.arange(len(frame)) % 4 == 0))
    assert "was 0% at its lowest" in DataQuality(frame).anomalies()["message"].item()

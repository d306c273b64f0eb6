"""What a monitor expects, and when it speaks up."""

import numpy as np
import pandas as pd
import pytest
from monitor_helpers import HOURLY, at, during, noisy, steady, watching

import dqlab
from dqlab.baselines.online import widths
from dqlab.baselines.tuning import ONLINE
from dqlab.feeds import simulate


def without(events, *spans):
    return events[~np.any([during(events, *span) for span in spans], axis=0)]


def expected_at(monitor, moment, measure="count", **filters):
    found = monitor.models(measure=measure, start=moment, end=moment + pd.Timedelta("1s"), **filters)
    return found["expected"].item()


@pytest.fixture(scope="module")
def outage():
    """Orders come every 3 s, and from 09:00 to 10:00 of the fourth day only one in fifty."""
    events = steady(3.75, "3s", feed="orders")
    events = events[~during(events, at(3, 9), at(3, 10)) | (events.index % 50 == 0)]
    return watching(events, by="feed", noun="files")


def test_an_outage_is_one_incident_in_plain_words(outage):
    (alert,) = outage.alerts().itertuples()
    assert alert.message == "orders: expected about 1,200 files from 09:00 to 10:00, received 2%"
    assert (alert.start, alert.end, alert.raised_at) == (at(3, 9), at(3, 10), at(3, 10))
    assert (alert.severity, alert.state, alert.measure, alert.observed) == ("critical", "ended", "count", 24)
    assert alert.expected == pytest.approx(1200, rel=0.01)


def test_quality_adds_up_the_tests_and_the_loss(outage):
    (row,) = outage.quality().itertuples()
    tests = outage.models().dropna(subset=["observed", "score"])
    assert (row.group, row.health, row.events) == ("orders", "ok", 90 * 1200 - 1176)
    assert (row.critical, row.major, row.warning, row.status) == (1, 0, 0, 0)
    assert (row.tests, row.alerted) == (len(tests), tests["outlier"].sum())
    assert row.alert_share == row.alerted / row.tests
    hours = (tests["measure"] == "count").sum()
    assert row.completeness == pytest.approx(1 - 1176 / (1200 * hours), abs=1e-4)


def test_a_feed_is_not_ok_at_night_if_it_stopped_by_day():
    events = steady(10.6)
    monitor = watching(events[events["timestamp"].dt.hour.between(8, 17)]).advance(at(11, 2))
    assert (monitor.alerts()["state"].tolist(), monitor.quality()["health"][0]) == (["ended"], "silent")
    assert "1 feed has sent nothing since an outage" in repr(monitor.explore())
    assert monitor.observe(steady(0.25, start=at(11, 8))).quality()["health"][0] == "ok"


def test_a_silent_feed_alerts_when_the_clock_is_advanced():
    monitor = watching(steady(0.25), intervals=["10min", "1h", "3h"])
    assert monitor.quality()["health"].item() == "learning"
    assert monitor.observe(steady(3.75, start=at(0, 6))).alerts().empty
    (alert,) = monitor.advance(at(4, 7)).alerts().itertuples()
    assert (alert.start, alert.end, alert.state) == (at(4), at(4, 7), "open")
    assert alert.raised_at <= at(4, 1)
    assert {"1h", "3h"} <= set(alert.intervals)
    assert monitor.quality()["health"].item() == "critical"
    assert "1 open incident" in repr(monitor)


@pytest.mark.parametrize("does_come", [True, False])
def test_late_data_resolves_the_early_alert(does_come):
    events = steady(3.75).assign(arrival=lambda own: own["timestamp"])
    is_held = during(events, at(3, 9), at(3, 10))
    events.loc[is_held, "arrival"] = at(3, 10, 30)
    events = events if does_come else events[~is_held]
    is_early = events["arrival"] < at(3, 10, 20)
    monitor = watching(events[is_early], arrival="arrival", delays=["5min", "2h"])
    (early,) = monitor.alerts().itertuples()
    assert (early.state, early.raised_at) == ("open", at(3, 10, 5))
    (later,) = monitor.observe(events[~is_early]).alerts().itertuples()
    assert (later.id, later.state) == (early.id, "resolved" if does_come else "ended")
    assert later.revision > early.revision
    assert monitor.alerts(delay="2h").empty == does_come
    assert (monitor.quality()["completeness"].item() == 1) == does_come


@pytest.mark.parametrize("model", ["moving", "decayed"])
def test_after_a_lasting_change_the_alerts_stop(model):
    events = noisy(21, "5min")
    events.loc[during(events, at(14)), "value"] += 100
    monitor = watching(events, values="value", histories=["4D", "28D"], model=model)
    (alert,) = monitor.alerts(severity="major").itertuples()
    assert (alert.start, alert.measure, alert.state) == (at(14), "value.mean", "ended")
    assert alert.end <= at(19)
    assert expected_at(monitor, at(20, 5), "value.mean", history="4D") == pytest.approx(200, rel=0.02)


def test_a_decayed_model_follows_a_trend_more_closely():
    events = noisy(8, "10min")
    events["value"] += events.index / 144 * 10
    moving, decayed = (
        expected_at(watching(events, values="value", model=model), at(7, 12), "value.mean")
        for model in ("moving", "decayed")
    )
    assert moving + 2 < decayed < 175


def test_models_know_the_time_of_day_and_the_weekend():
    events = steady(21)
    stamps = events["timestamp"].dt
    is_busy = stamps.hour.between(8, 17) & (stamps.day_of_week < 5)
    monitor = watching(events[is_busy | (stamps.minute % 6 == 0)], histories=["28D"])
    found = [expected_at(monitor, moment) for moment in (at(16, 12), at(16, 3), at(19, 12))]
    assert found == pytest.approx([60, 10, 10], rel=0.1)
    assert monitor.outliers(start=at(14)).empty


@pytest.mark.parametrize(("transform", "forward"), [("none", np.array), ("log", np.log), ("sqrt", np.sqrt)])
def test_a_transform_sets_the_scale_on_which_values_are_averaged(transform, forward):
    events = steady(5, "1h")
    events["value"] = np.random.default_rng(0).lognormal(8, 1, len(events))
    monitor = watching(events, values="value", transforms={"value": transform})
    expected = monitor.models(measure="value.mean", start=at(4))["expected"]
    levels = pd.Series(forward(events["value"])).groupby(events.index // 24).mean()
    assert forward(expected).mean() == pytest.approx(levels[:4].median(), rel=0.03)


def test_sensitivity_narrows_the_band():
    one, two = (
        watching(noisy(2.5), values="value", sensitivity=own).models(measure="value.mean", start=at(2))
        for own in (0.25, 0.5)
    )
    assert ((two["low"] >= one["low"]) & (two["high"] < one["high"])).all()
    assert len(one) == 11


def test_a_history_of_hours_alerts_within_the_first_day():
    monitor = dqlab.Monitor(histories=["3h"]).observe(steady(1 / 6, "2s")).advance(at(0, 4, 10))
    assert monitor.intervals == ("1min", "5min", "15min")
    (alert,) = monitor.alerts().itertuples()
    assert (alert.raised_at, alert.severity) == (at(0, 4, 1), "critical")


def test_a_daily_event_that_stays_away_is_one_incident_from_when_it_was_due():
    monitor = watching(steady(12, "1D", start=at(0, 2)))
    (alert,) = monitor.advance(at(12, 20)).alerts().itertuples()
    assert (alert.start, alert.state) == (at(12, 2), "open")
    assert "longest_gap" in set(monitor.outliers()["measure"])


def test_a_wait_does_not_date_an_incident_before_the_event_was_due():
    monitor = watching(steady(112, "7D"), intervals=["1D"], histories=["112D"])
    assert monitor.advance(at(117)).alerts()["start"].tolist() == [at(112)]


def test_incidents_that_begin_together_are_linked():
    feeds = [without(steady(5, "2min", feed=name), (at(4, 9), at(4, 11))) for name in "abc"]
    feeds += [without(steady(5, "2min", feed="d"), (at(3, 2), at(3, 4))), steady(5, "2min", feed="e")]
    monitor = watching(pd.concat(feeds), by="feed")
    links = monitor.alerts().set_index("group")["link"]
    assert links.isna().to_dict() == {"d": True, "a": False, "b": False, "c": False}
    assert links.nunique() == 1
    assert monitor.alerts(group="d")["id"].tolist() == [1]


@pytest.mark.parametrize("told_at", [at(8, 13), at(9, 5)])
def test_what_was_called_expected_does_not_alert_again(told_at):
    events = noisy(11, "5min")
    events.loc[during(events, at(8, 9), at(8, 11)) | during(events, at(10, 15), at(10, 17)), "value"] += 60
    found = {}
    for verdict in ("expected", "real"):
        monitor = watching(events[~during(events, told_at)], values="value")
        number = monitor.alerts(severity="major")["id"].item()
        before = monitor.models()
        pd.testing.assert_frame_equal(monitor.feedback(number, verdict).models(), before)
        alerts = monitor.observe(events[during(events, told_at)]).alerts(severity="major")
        found[verdict] = alerts["feedback"].tolist()
    assert found == {"expected": ["expected"], "real": ["real", None]}


def test_what_was_called_real_stays_out_of_the_baselines():
    events = noisy(15, "5min")
    events.loc[during(events, at(9)), "value"] += 100
    found = []
    for is_told in (False, True):
        monitor = watching(events[~during(events, at(9, 12))], values="value")
        if is_told:
            monitor.feedback(monitor.alerts(severity="major")["id"].item(), "real")
        monitor.observe(events[during(events, at(9, 12))])
        found.append(
            (round(expected_at(monitor, at(14, 5), "value.mean"), -1), monitor.alerts()["state"].iloc[-1])
        )
    assert found == [(200, "ended"), (100, "open")]


@pytest.mark.parametrize(("number", "verdict"), [(7, "real"), ("1", "real"), (True, "real"), (1, "fine")])
def test_unknown_feedback_is_refused(outage, number, verdict):
    with pytest.raises(dqlab.Error, match="There is no"):
        outage.feedback(number, verdict)


def test_a_prior_lets_a_feed_that_never_sent_anything_alert():
    priors = [{"group": "orders", "expected": 2400, "per": "1D"}, {"expected": 60}]
    monitor = watching(steady(1 / 12, feed="clicks"), by="feed", priors=priors)
    assert monitor.alerts()["message"].tolist() == [
        "orders: expected about 100 events from 00:00 to 01:00, received none"
    ]


def test_history_takes_over_from_a_prior():
    prior = {"measure": "value.mean", "expected": 500, "spread": 10}
    monitor = watching(noisy(3), values="value", priors=[prior])
    assert monitor.alerts()["raised_at"][0] == at(0, 1)
    assert expected_at(monitor, at(0, 5), "value.mean") == 500
    assert expected_at(monitor, at(2, 5), "value.mean") == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("value", 800, "expected the mean value to be about 100 from 09:00 to 10:00, found 800 (8 times"),
        ("value", None, "30 events had no value from 09:00 to 10:00; next to none is usual"),
        ("name", "ab-12-x", "name was about 3 characters off its usual shape from 09:00 to 10:00"),
        ("code", 503, "30 events had an unusual code, such as 503, from 09:00 to 10:00"),
        ("timestamp", at(9), "30 events had a stamp from the future from 09:00 to 10:00"),
    ],
)
def test_each_trouble_has_its_sentence(column, value, message):
    events = steady(2.5, "2min", value=100.0, name="ab_12", code=200).assign(
        came=lambda own: own["timestamp"]
    )
    troubled = events[during(events, at(2, 9), at(2, 10))].assign(**{column: value})
    kept = events if column == "timestamp" else events.drop(troubled.index)
    rows = pd.DataFrame(kept.to_dict("records") + troubled.to_dict("records"))
    monitor = watching(rows, values=["value", "name"], status="code", arrival="came")
    assert any(own.startswith(message) for own in monitor.alerts()["message"]), monitor.alerts()["message"][0]


@pytest.mark.parametrize(
    ("noun", "one"), [("files", "file"), ("deliveries", "delivery"), ("batches", "batch")]
)
def test_one_event_is_named_in_the_singular(noun, one):
    monitor = dqlab.Monitor(**HOURLY, noun=noun).observe(steady(4, "1h")).advance(at(4, 1))
    assert f"expected about 1 {one} from" in monitor.alerts()["message"].item()


def test_numbers_that_name_a_group_or_a_code_are_spelled_as_given():
    events = steady(2.5, "2min", store=10234, code=0)
    events.loc[during(events, at(2, 9), at(2, 10)), "code"] = 40001
    message = watching(events, by="store", status="code").alerts()["message"].item()
    assert message.startswith("10234: 30 events had an unusual code, such as 40001,")


def test_each_simulated_story_is_one_incident_a_feed():
    simulation = simulate(days=18, feeds=7)
    alerts = simulation.replay().alerts()
    for story in simulation.stories.itertuples():
        is_own = (
            (alerts["group"] == story.feed) & (alerts["end"] > story.start) & (alerts["start"] < story.end)
        )
        assert is_own.sum() == 1, story


@pytest.mark.parametrize("quantile", [0.5, 0.85, 1.0])
def test_bootstrap_ranks_equal_real_resampling(quantile):
    random = np.random.default_rng(0)
    for count, rank in list(enumerate(widths.bootstrap_ranks(28, quantile)))[1::3]:
        resamples = np.sort(random.integers(0, count, (4000, count)))
        estimates = resamples[:, max(round(quantile * count), 1) - 1]
        assert np.mean(estimates < rank) - 0.03 < ONLINE.confidence < np.mean(estimates <= rank) + 0.03

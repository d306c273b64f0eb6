"""A verdict that is cleared leaves the monitor as if it had never been given."""

import pandas as pd
import pytest

import dqlab


def events(first, last):
    return pd.DataFrame({"timestamp": pd.date_range(first, last, freq="2min", inclusive="left")})


def after_an_outage(*verdicts):
    monitor = dqlab.Monitor(intervals="1h", histories="7D", delays="0s")
    monitor.observe(events("2025-03-03", "2025-03-08")).observe(
        events("2025-03-08 03:00", "2025-03-08 12:00")
    )
    for verdict in verdicts:
        monitor.feedback(monitor.alerts()["id"][0], verdict)
    return monitor.observe(events("2025-03-08 12:00", "2025-03-10")).advance("2025-03-10 03:00")


@pytest.mark.parametrize("verdict", ["expected", "real"])
def test_a_cleared_verdict_changes_no_later_model(verdict):
    cleared, unmarked = after_an_outage(verdict, None), after_an_outage()
    assert cleared.alerts()["feedback"].isna().all()
    pd.testing.assert_frame_equal(cleared.models(), unmarked.models())
    assert not after_an_outage("expected").models().equals(unmarked.models())


def test_feeds_clear_a_verdict_too():
    feeds = dqlab.feeds.simulate(days=10, feeds=1).replay()
    number = feeds.alerts()["id"][0]
    assert feeds.feedback(number, "real").feedback(number, None).alerts()["feedback"].isna().all()

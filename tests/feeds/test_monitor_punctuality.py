"""A delivery near the edge of a window is on time on either side of it."""

import numpy as np
import pandas as pd
import pytest

import dqlab


def deliveries(start, every, files=1, lateness=-100, count=45):
    jitter = np.random.default_rng(1).normal(lateness, 100, count).round()
    stamps = pd.date_range(start, periods=count, freq=every) + pd.to_timedelta(jitter, unit="s")
    return pd.DataFrame({"timestamp": stamps.repeat(files)})


@pytest.mark.parametrize("lateness", [-200, -100, 0, 100])
@pytest.mark.parametrize(
    ("start", "every", "files"),
    [
        ("2025-01-01 17:00", "D", 1),
        ("2025-01-01 17:00", "D", 12),
        ("2025-01-01 00:00", "D", 1),
        ("2025-01-01 03:00", "12h", 1),
    ],
)
def test_jitter_raises_no_alert(start, every, files, lateness):
    assert dqlab.Monitor().observe(deliveries(start, every, files, lateness)).alerts().empty


@pytest.mark.parametrize("lateness", [-100, 100, 1800])
def test_a_delivery_that_does_not_come_is_critical_within_an_hour(lateness):
    events = deliveries("2025-01-01 17:00", "D", lateness=lateness).drop(35)
    [alert] = dqlab.Monitor().observe(events).alerts().itertuples()
    assert (alert.severity, alert.raised_at) == ("critical", pd.Timestamp("2025-02-05 18:00"))


def test_the_verdicts_do_not_depend_on_how_often_the_monitor_looks():
    events = deliveries("2025-01-01 17:00", "D", count=16).drop(12)
    whole, stepped = (dqlab.Monitor(intervals=["1h", "1D"]) for _ in range(2))
    for at in range(len(events)):
        stepped.observe(events.iloc[at : at + 1])
        if at < len(events) - 1:
            stepped.advance(events["timestamp"].iloc[at] + pd.Timedelta("40min"))
    pd.testing.assert_frame_equal(stepped.models(), whole.observe(events).models())

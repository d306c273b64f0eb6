"""Small feeds for the monitor's tests, and a comparison of all that two monitors show."""

import numpy as np
import pandas as pd

import dqlab

MONDAY = pd.Timestamp("2024-01-01")
HOURLY = {"intervals": ["1h"], "histories": ["7D"], "delays": ["0s"]}


def at(days=0, hours=0, minutes=0):
    return MONDAY + pd.Timedelta(days=days, hours=hours, minutes=minutes)


def steady(days, every="1min", start=MONDAY, **columns):
    stamps = pd.date_range(start, start + pd.Timedelta(days=days), freq=every, inclusive="left")
    return pd.DataFrame({"timestamp": stamps, **columns})


def noisy(days, every="2min", seed=0):
    """Steady, with a value of about 100."""
    events = steady(days, every)
    return events.assign(value=np.random.default_rng(seed).normal(100, 5, len(events)))


def during(events, start, end=pd.Timestamp("2100-01-01")):  # noqa: B008
    return (events["timestamp"] >= start) & (events["timestamp"] < end)


def traffic(days, daily=400, seed=0):
    """Three feeds in order of arrival. "b" stops for a while, and "c" begins half way."""
    random, n = np.random.default_rng(seed), int(days * daily)
    stamps = MONDAY + pd.to_timedelta(random.integers(0, int(days * 86_400), n), unit="s")
    lags = random.choice([60, 2400, 9000], n, p=[0.8, 0.15, 0.05]) * random.random(n)
    events = pd.DataFrame(
        {
            "timestamp": stamps,
            "arrival": stamps + pd.to_timedelta(lags.astype(int), unit="s"),
            "feed": random.choice(["a", "b", "c"], n),
            "size": np.where(random.random(n) < 0.05, np.nan, random.lognormal(5, 0.5, n).round(1)),
            "name": random.choice(["ab_12.csv", "ab_1234.csv"], n, p=[0.9, 0.1]),
            "status": random.choice([200, 404, 503], n, p=[0.9, 0.06, 0.04]),
        }
    )
    is_lost = (events["feed"] == "c") & (stamps < at(days / 2))
    is_lost |= (events["feed"] == "b") & during(events, at(days * 0.7), at(days * 0.76))
    events.loc[(events["feed"] == "a") & during(events, at(days * 0.85), at(days * 0.88)), "size"] *= 20
    return events[~is_lost].sort_values("arrival", kind="stable", ignore_index=True)


def watching(events, **options):
    return dqlab.Monitor(**HOURLY | options).observe(events)


def assert_alike(one, other):
    for name in ("aggregates", "models", "outliers", "alerts", "quality", "set_aside"):
        frames = getattr(one, name)(), getattr(other, name)()
        pd.testing.assert_frame_equal(*frames, rtol=1e-5, obj=name)
    for name in ("now", "groups", "measures", "intervals", "histories", "delays"):
        assert getattr(one, name) == getattr(other, name)

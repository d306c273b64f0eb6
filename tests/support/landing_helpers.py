"""A landing folder on a clock of the test's own."""

import os

import pandas as pd

from dqlab.feeds.landing.feeds import Feeds

# In the past, so that the real status times of the files play no part.
START = pd.Timestamp("2025-03-03", tz="UTC")
ORDERS = "orders_{time:%Y%m%d_%H%M}_{store}.csv"
MONITOR = "monitor: {intervals: [1h], histories: [7D], delays: [10min]}\n"
PLAIN = f"feeds:\n  orders: {ORDERS}\n  latest: latest.csv\n{MONITOR}"


def at(minutes):
    return START + pd.Timedelta(minutes=minutes)


def order(minutes, store="a"):
    return f"orders_{at(minutes):%Y%m%d_%H%M}_{store}.csv"


class Site:
    def __init__(self, root, text=PLAIN):
        self.root, self.folder, self.config = root, root / "in", root / "feeds.yaml"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.configure(text)

    def configure(self, text):
        self.config.write_text(f"version: 1\nlanding: in\n{text}", encoding="utf-8")
        self.feeds = self.opened()

    def opened(self):
        return Feeds.load(self.config)

    def put(self, name, minutes, content="amount\n1\n"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(path, ns=(at(minutes).value,) * 2)
        return path

    def poll(self, *minutes):
        for moment in minutes:
            self.feeds.poll(at(moment))
        return self

    def counted(self):
        files = self.feeds.files()
        assert self.feeds.quality()["events"].sum() == len(files)
        return files["name"].tolist()

    def arrivals(self):
        return ((self.feeds.files()["arrival"] - START) / pd.Timedelta(minutes=1)).tolist()

    def aside(self):
        return dict(self.feeds.set_aside()[["reason", "count"]].itertuples(index=False))


def traffic(hours, silent=(), each=4):
    """(name, minute of arrival, content) for steady orders."""
    return [
        (order(minute), minute + 1, "amount\n" + f"{100 + minute * 7 % 11}\n" * (20 + minute % 7))
        for minute in range(0, hours * 60, 60 // each)
        if minute // 60 not in silent
    ]


def as_frame(files):
    return pd.DataFrame(
        [(name, len(content), at(minute)) for name, minute, content in files],
        columns=["name", "size", "arrival"],
    )


def assert_same_results(found, expected):
    for table in ("aggregates", "models", "alerts", "quality"):
        pd.testing.assert_frame_equal(getattr(found, table)(), getattr(expected, table)())

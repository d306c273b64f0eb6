"""The Monitor's defaults on the Numenta Anomaly Benchmark: python benchmarks/feed_alerts.py NAB_FOLDER"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from figures import record

import dqlab

FALSE_ALARM = 0.11


def fade(place):
    return -1.0 if place > 3 else 2 / (1 + np.exp(5 * place)) - 1


def points(stamps, windows, raised):
    """The benchmark's standard profile: points, windows hit, windows, and alerts outside any."""
    probation = min(0.15 * len(stamps), 750)
    rows = np.searchsorted(stamps, raised)
    rows = np.sort(rows[(rows >= probation) & (rows < len(stamps))])
    spans = [(stamps.searchsorted(a), stamps.searchsorted(b, side="right") - 1) for a, b in windows]
    spans = [span for span in spans if span[1] >= probation]
    total, hits, is_outside = 0.0, 0, np.ones(len(rows), bool)
    for first, last in spans:
        inside = (rows >= first) & (rows <= last)
        is_outside &= ~inside
        hits += inside.any()
        total += fade(-(last - rows[inside][0] + 1) / (last - first + 1)) / fade(-1) if inside.any() else -1
    for row in rows[is_outside]:
        before = [(row - last) / (last - first) for first, last in spans if last < row]
        total += FALSE_ALARM * (fade(before[-1]) if before else -1)
    return total, hits, len(spans), is_outside.sum()


def results(folder, **options):
    labels, found = json.loads((folder / "windows.json").read_text()), {}
    for path in sorted(folder.glob("*/*.csv")):
        series, name = pd.read_csv(path, parse_dates=["timestamp"]), f"{path.parent.name}/{path.name}"
        alerts = dqlab.Monitor(time="timestamp", values=["value"], **options).observe(series).alerts()
        windows = [tuple(map(pd.Timestamp, window)) for window in labels[name]]
        found[name] = points(pd.DatetimeIndex(series["timestamp"]), windows, alerts["raised_at"])
    return pd.DataFrame(found, index=["points", "hit", "windows", "false"]).T


def score(table):
    return 100 * (table["points"].sum() + table["windows"].sum()) / (2 * table["windows"].sum())


if __name__ == "__main__":
    table = results(Path(sys.argv[1]))
    print(table.round(2).to_string(), table.sum().round(1).to_dict(), f"score {score(table):.1f}", sep="\n")
    record("NAB, default threshold", score(table), "of 100")
    for sensitivity in (0.8, 1.25):
        print(f"sensitivity {sensitivity}: {score(results(Path(sys.argv[1]), sensitivity=sensitivity)):.1f}")

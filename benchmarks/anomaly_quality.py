"""False alarms and recall of dq.anomalies(): python benchmarks/anomaly_quality.py [DATA]

DATA is an optional folder whose series/*.parquet files are measured too.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from figures import record

import dqlab

COLUMNS = {
    "normal": lambda r, n: r.normal(50, 10, n),
    "lognormal": lambda r, n: r.lognormal(0, 1.5, n),
    "student": lambda r, n: r.standard_t(3, n),
    "counts": lambda r, n: r.poisson(0.7, n),
    "rain": lambda r, n: np.where(r.random(n) < 0.9, 0, r.gamma(0.6, 4, n)),
    "two peaks": lambda r, n: r.normal(size=n) + 20 * (r.random(n) < 0.35),
    "gappy": lambda r, n: np.where(r.random(n) < 0.03, np.nan, r.random(n)),
    "flag": lambda r, n: r.random(n) < 0.01,
    "category": lambda r, n: r.choice(list("abcd"), n, p=[0.7, 0.2, 0.08, 0.02]),
}
FAULTS = {
    "40% nulls": lambda day, c, r: day.assign(**{c: day[c].mask(r.random(len(day)) < 0.4)}),
    "5% nulls": lambda day, c, r: day.assign(**{c: day[c].mask(r.random(len(day)) < 0.05)}),
    "unit ×60": lambda day, c, r: day.assign(**{c: day[c] * 60}),
    "20% set to -999": lambda day, c, r: day.assign(**{c: day[c].mask(r.random(len(day)) < 0.2, -999)}),
    "stuck value": lambda day, c, r: day.assign(**{c: day[c].median()}),
    "a quarter of the rows": lambda day, c, r: day.sample(frac=0.25, random_state=r),
    "doubled rows": lambda day, c, r: pd.concat([day, day]),
}


def flags(frame, **options):
    return dqlab.DataQuality(frame, window="1D", **options).weights.to_frame()["anomalous"]


def stationary():
    for days, rows_a_day in [(days, rows) for days in (14, 60, 365) for rows in (2, 20, 500)]:
        flagged = []
        for seed in range(max(1500 // days, 4) if rows_a_day < 500 else max(700 // days, 3)):
            random, rows = np.random.default_rng(seed), days * rows_a_day
            time = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.random(rows) * days, unit="D")
            flagged += flags(
                pd.DataFrame({n: draw(random, rows) for n, draw in COLUMNS.items()}, time)
            ).tolist()
        print(
            f"stationary, {days} days of about {rows_a_day} rows: {np.mean(flagged):.2%} of windows flagged"
        )


def planted(name, frame, time, columns):
    """Each round puts every fault on a day of its own, in a column picked at random."""
    clean, found = flags(frame, time=time), defaultdict(list)
    days = frame[time].dt.floor("D")
    for seed in range(6):
        random = np.random.default_rng(seed)
        chosen = dict(
            zip(random.choice(clean.index[~clean][1:-1], len(FAULTS), replace=False), FAULTS, strict=True)
        )
        faulty = [
            FAULTS[fault](frame[days == day], random.choice(columns), random) for day, fault in chosen.items()
        ]
        flagged = flags(pd.concat([frame[~days.isin(chosen)], *faulty]), time=time)
        for day, fault in chosen.items():
            found[fault].append(flagged[day])
    recall = ", ".join(f"{fault} {sum(hits)}/{len(hits)}" for fault, hits in found.items())
    record(f"{name}: days flagged", clean.mean(), "share")
    record(f"{name}: faults found", np.mean(list(found.values())), "share")
    print(f"{name}: {clean.mean():.1%} of days flagged as it is; found: {recall}")


def main():
    stationary()
    planted(
        "flights",
        dqlab.datasets.load("flights"),
        "time_hour",
        ["dep_delay", "air_time", "distance", "arr_time"],
    )
    planted(
        "weather", dqlab.datasets.load("weather"), "time_hour", ["temp", "humid", "wind_speed", "pressure"]
    )
    for path in sorted(Path(sys.argv[1], "series").glob("*.parquet")) if sys.argv[1:] else ():
        frame = pd.read_parquet(path)
        time = frame.select_dtypes(["datetime", "datetimetz"]).columns[0]
        varied = [label for label in frame.select_dtypes("number") if frame[label].nunique() > 100]
        planted(path.stem, frame, time, varied)


if __name__ == "__main__":
    main()

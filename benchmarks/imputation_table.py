"""Generates the imputers' look-up table, and checks it on series that it has not seen.

Usage: OMP_NUM_THREADS=1 imputation_table.py DATA_FOLDER. With --check in its place, only the check is run.
"""

import itertools
import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels import datasets

import dqlab
from dqlab.imputation import lookup
from dqlab.imputation.evaluation import estimates_of
from dqlab.imputation.pool import POOL
from dqlab.imputation.task import Task

TABLE = Path(lookup.__file__).with_name(lookup.FILE)
MINUTE, HOUR, DAY = 60 * 10**6, 3600 * 10**6, 86_400 * 10**6
ROWS, ROUNDS = 1200, 3
# The share that is missing, and the usual length of a gap.
PATTERNS = {"points": (0.1, 1), "short gaps": (0.25, 5), "long gaps": (0.15, 30)}
# These need an extra, or other columns.
LEFT_OUT = ("gru", "knn", "chained")
CREDIT = {
    "ett_*": "ETDataset (Zhou et al.), CC BY-ND 4.0",
    "electricity": "R package fpp2, GPL",
    "births": "R package mosaicData, GPL",
    "bike_rentals": "UCI Bike Sharing (Fanaee-T and Gama, 2013)",
    "air_passengers, ammonium, heating": "R package imputeTS (Moritz), GPL-3",
    "nab_*": "Numenta Anomaly Benchmark, MIT",
    "weather_*": "nycflights13, CC0",
    "co2, sunspots, gdp": "statsmodels' data sets, public domain",
}


def all_series(data):
    """For each name: the values and their step."""

    def stored(name, column):
        return pd.read_parquet(data / f"{name}.parquet")[column]

    def nab(name):
        return pd.read_csv(data / f"nab/{name}.csv")["value"]

    weather = dqlab.datasets.load("weather").query("origin == 'JFK'").set_index("time_hour").asfreq("h")
    return {
        "ett_load": (stored("series/etth1", "HUFL"), HOUR),
        "ett_oil": (stored("series/etth1", "OT"), HOUR),
        "electricity": (stored("series/vic_elec_halfhourly", "Demand"), 30 * MINUTE),
        "births": (stored("series/us_births_daily", "births"), DAY),
        "bike_rentals": (stored("series/bike_daily", "cnt"), DAY),
        "air_passengers": (stored("imputation/tsAirgap", "truth"), 30 * DAY),
        "ammonium": (stored("imputation/tsNH4", "truth"), 10 * MINUTE),
        "heating": (stored("imputation/tsHeating", "truth"), MINUTE),
        "nab_requests": (nab("realAWSCloudwatch/elb_request_count_8c0756"), 5 * MINUTE),
        "nab_tweets": (nab("realTweets/Twitter_volume_AMZN"), 5 * MINUTE),
        "weather_pressure": (weather["pressure"], HOUR),
        "weather_wind": (weather["wind_speed"], HOUR),
        "co2": (datasets.co2.load_pandas().data["co2"], 7 * DAY),
        "sunspots": (datasets.sunspots.load_pandas().data["SUNACTIVITY"], 365 * DAY),
        "gdp": (datasets.macrodata.load_pandas().data["realgdp"], 91 * DAY),
    }


def hidden_in(truth, share, length, random):
    """Gaps of about `length`, each in a stretch of its own so that they do not join."""
    length = min(length, len(truth) // 15)
    edges = np.linspace(2, len(truth) - 1, max(round(share * len(truth) / length), 2) + 1).astype(int)
    hidden = np.zeros(len(truth), dtype=bool)
    for first, stop in itertools.pairwise(edges):
        size = random.integers((length + 1) // 2, length + length // 2 + 1)
        start = random.integers(first, stop - size)
        hidden[start : start + size] = True
    return hidden & ~np.isnan(truth)


def run(name, task, truth):
    """The mean squared error and the processor time. As in a comparison, the median fills what is left."""
    imputer, start = POOL[name](), time.process_time()
    if imputer.obstacle(task):
        return np.nan, np.nan
    found = estimates_of(imputer.fit(task, 0), task)
    seconds = time.process_time() - start
    found = np.nan_to_num(found, nan=np.nanmedian(task.values))
    return np.mean((found - truth[task.wanted]) ** 2), seconds


def measure(truth, step, pattern, methods, random):
    runs, seen = [], []
    for _ in range(ROUNDS):
        hidden = hidden_in(truth, *pattern, random)
        task = Task.of_series(np.where(hidden, np.nan, truth), step)
        task.wanted[:] = hidden
        seen.append(list(lookup.traits_of(task).values()))
        runs.append([run(name, task, truth) for name in methods])
    losses, seconds = np.array(runs).T
    mean = losses.mean(axis=1)
    figures = {
        "traits": np.median(seen, axis=0),
        "error": np.sqrt(mean / np.nanmin(mean)),
        "seconds": np.median(seconds, axis=1),
        "persistence": losses.std(axis=1, ddof=1) / mean,
    }
    return {name: [None if np.isnan(v) else float(f"{v:.3g}") for v in row] for name, row in figures.items()}


def generate(data):
    methods = [name for name, cls in POOL.items() if cls.numbers and not name.startswith(LEFT_OUT)]
    lines, random = [], np.random.default_rng(0)
    for name, (values, step) in all_series(data).items():
        truth = values.to_numpy(float)[-ROWS:]
        for label, pattern in PATTERNS.items():
            case = {"series": name, "pattern": label} | measure(truth, step, pattern, methods, random)
            lines.append(json.dumps(case, separators=(",", ":")))
        print(f"{name}: {time.process_time():.0f} s so far", flush=True)
    head = {"format": lookup.FORMAT, "credit": CREDIT, "traits": list(lookup.SCALES), "methods": methods}
    fields = [f'"{name}": {json.dumps(value)}' for name, value in head.items()]
    TABLE.write_text("{\n" + ",\n".join([*fields, '"cases": [\n' + ",\n".join(lines) + "\n]"]) + "\n}\n")


def check(online):
    """Each case is looked up in the table without its own series."""
    table, rows = lookup.Benchmarks.of(json.loads(TABLE.read_text())), []
    for at, case in table.cases.iterrows():
        rest = (table.cases["series"] != case["series"]).to_numpy()
        others = lookup.Benchmarks(table.cases[rest], table.methods, table.figures[rest])
        errors = pd.Series(table.figures[at, :, 0], table.methods).dropna()
        errors = errors[[name for name in errors.index if POOL[name].online or not online]]
        chosen = {
            f"looked up for {wish}": lookup.looked_up(others, case, list(errors.index), wish).ranked[
                "method"
            ][0]
            for wish in lookup.TOLERATED
        }
        fixed = ("last", "boosting_online") if online else ("linear", "boosting")
        chosen |= {f"always {name}": name for name in fixed}
        rows.append({how: errors[name] / errors.min() for how, name in chosen.items()})
    found = pd.DataFrame(rows)
    summary = {"geometric mean": np.exp(np.log(found).mean()), "median": found.median(), "worst": found.max()}
    print(f"\nRMSE over the best in hindsight, leaving one series out ({len(found)} cases, online={online})")
    print(pd.DataFrame(summary).round(2).to_string())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if sys.argv[1] != "--check":
        with warnings.catch_warnings(action="ignore"):
            generate(Path(sys.argv[1]))
    check(online=False)
    check(online=True)

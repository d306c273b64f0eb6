"""Replaying 112 days of 100 feeds, beside pandas' groupbys for the aggregates alone."""

import itertools
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from figures import record

import dqlab

INTERVALS = ["5min", "15min", "1h", "1D"]
FEEDS, FILES_A_DAY, DAYS, HOURS_MORE = 100, 50_000, 112, 24
QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]


def monitor():
    return dqlab.Monitor(
        time="time",
        arrival="arrival",
        by=["feed"],
        values=["size"],
        intervals=INTERVALS,
        histories=["14D", "112D"],
        delays=["5min", "1h", "6h"],
    )


def simulated():
    """The simulator's files, topped up with as many of a second run as make the stated number a day."""
    first, second = (
        dqlab.feeds.simulate(days=DAYS + 1, feeds=FEEDS, seed=seed).files[["feed", "time", "arrival", "size"]]
        for seed in (0, 1)
    )
    more = second.sample(FILES_A_DAY * (DAYS + 1) - len(first), random_state=0)
    return pd.concat([first, more]).sort_values("arrival", ignore_index=True)


def groupbys(files):
    """Count, sum, mean, standard deviation, quantiles and MAD, once for each interval, with no delays."""
    for interval in INTERVALS:
        keys = [files["feed"], files["time"].dt.floor(interval)]
        sizes = files["size"].groupby(keys)
        sizes.agg(["count", "sum", "mean", "std"]), sizes.quantile(QUANTILES)
        (files["size"] - sizes.transform("median")).abs().groupby(keys).median()


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def measure(who, path):
    files = pd.read_parquet(path)
    end = files["arrival"].iloc[0].floor("1D") + pd.Timedelta(days=DAYS)
    cuts = files["arrival"].searchsorted(pd.date_range(end, periods=HOURS_MORE + 1, freq="1h"))
    if who == "pandas":
        print(timed(groupbys, files[: cuts[0]]))
        return
    watching = monitor()
    replay = timed(watching.observe, files[: cuts[0]])
    hours = pd.Series([timed(watching.observe, files[a:b]) for a, b in itertools.pairwise(cuts)])
    print(replay, hours.median(), hours.max(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def in_process(*arguments):
    return [float(word) for word in subprocess.check_output([sys.executable, __file__, *arguments]).split()]


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "files.parquet")
        (files,) = in_process("make", path)
        runs = [in_process("pandas", path) + in_process("dqlab", path) for _ in range(3)]
    peer, replay, hour, worst, peak = pd.DataFrame(runs).min()
    print(f"{files:,.0f} files, pandas {peer:.1f} s")
    record("replay", replay / peer, "times pandas' aggregates")
    print(f"replay {replay:.1f} s ({replay / peer:.2f}x), {peak:,.0f} MB")
    print(f"one more hour: median {hour / replay:.1%}, worst of a day {worst / replay:.1%} of the replay")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    elif sys.argv[1] == "make":
        made = simulated()
        made.to_parquet(sys.argv[2])
        print(len(made))
    else:
        measure(*sys.argv[1:])

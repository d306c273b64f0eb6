"""The daily state's speed and size, beside pandas: python benchmarks/window_speed.py"""

from functools import partial

import pandas as pd
import workloads
from figures import record
from workloads import best_of_three, seconds

import dqlab

FIGURES = {"missing_count": "count", "mean": "mean", "variance": "var", "min": "min", "max": "max"}
FIGURES |= {"median": "median", "distinct": "nunique"}


def daily_with_pandas(frame):
    days = frame.groupby(frame.time_hour.dt.floor("D"))
    return days[list(frame.select_dtypes("number"))].agg(list(FIGURES.values()))


def daily_with_dqlab(frame):
    """One series at a time, as a user would ask: the columns do not get to share threads."""
    dq = dqlab.DataQuality(frame, window="1D")
    return [dq.series(metric, label) for label in frame.select_dtypes("number") for metric in FIGURES]


def range_queries(frame):
    dq, months = dqlab.DataQuality(frame, window="1D"), pd.date_range("2015-01-01", periods=25, freq="MS")
    ranges = list(zip(months.astype(str), months[1:].astype(str), strict=False))
    dq.series("mean", "dep_delay")
    took = best_of_three(
        dqlab=lambda: [dq.metric("mean", "dep_delay", start=start, end=end) for start, end in ranges],
        pandas=lambda: [
            frame.dep_delay[(frame.time_hour >= a) & (frame.time_hour < b)].mean() for a, b in ranges
        ],
    )
    each = {name: 1000 * total / len(ranges) for name, total in took.items()}
    print(f"a month's mean: dqlab {each['dqlab']:.2f} ms; pandas {each['pandas']:.1f} ms ({ratio(took)})")


def ratio(took):
    return f"{took['pandas'] / took['dqlab']:.1f}×"


def main():
    large = workloads.flights_x10()
    took = best_of_three(dqlab=partial(daily_with_dqlab, large), pandas=partial(daily_with_pandas, large))
    print(
        f"daily state, flights×10: dqlab {took['dqlab']:.2f} s; pandas {took['pandas']:.2f} s ({ratio(took)})"
    )
    record("daily figures of flights×10", took["pandas"] / took["dqlab"], "times as fast as pandas")
    range_queries(large)
    flights = workloads.flights()
    sizes = [len(dqlab.DataQuality(flights, max_pairs=pairs).to_bytes()) / 1e6 for pairs in (0, 500)]
    record("saved state of flights", sizes[1], "MB")
    print(f"saved daily state of flights: {sizes[0]:.2f} MB, and {sizes[1]:.2f} MB with pairs")
    dq = dqlab.DataQuality(flights)
    print(f"first anomalies() of flights: {seconds(dq.anomalies):.2f} s")
    for weight in (0.5, 0):
        dq.weights.set("2013-02-08", "2013-02-10", weight)
        read = seconds(lambda: dq.metric("mean", "dep_delay", weighted="rows"))
        print(f"a weighted mean after setting a weight to {weight}: {read * 1000:.0f} ms")


if __name__ == "__main__":
    main()

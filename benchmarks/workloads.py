"""The tables that the benchmarks run on, and how they are timed."""

import gc
import time

import numpy as np
import pandas as pd

import dqlab


def flights():
    return dqlab.datasets.load("flights")


def flights_x10():
    year = flights()
    copies = [year.assign(time_hour=year.time_hour + pd.Timedelta(days=364 * n)) for n in range(10)]
    return pd.concat(copies, ignore_index=True)


def wide(rows=3_000_000):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{n}": random.lognormal(size=rows) for n in range(6)})
    return frame.assign(id=np.arange(rows), code=pd.Series(random.integers(0, 2**40, rows)).astype(str))


def pandas_profile(frame):
    return frame.describe(include="all"), frame.nunique(), frame.isna().sum()


def seconds(work):
    gc.collect()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_of_three(**works):
    """The rounds take turns, so that a slow moment of the machine falls on all alike."""
    rounds = [{name: seconds(work) for name, work in works.items()} for _ in range(3)]
    return {name: min(timed[name] for timed in rounds) for name in works}

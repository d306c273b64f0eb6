"""The tables that the benchmarks run on, and how they are timed."""

import gc
import threading
import time

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa

import dqlab


def flights():
    return dqlab.datasets.load("flights")


def flights_x10():
    return flights_of(10 * len(flights()))


def flights_of(rows):
    """Fewer rows than a year's are spread over the year. More are copies, each 364 days later."""
    year = flights()
    if rows <= len(year):
        return year.iloc[np.linspace(0, len(year) - 1, rows).astype(int)].reset_index(drop=True)
    later = (pd.Timedelta(days=364 * n) for n in range(round(rows / len(year))))
    return pd.concat([year.assign(time_hour=year.time_hour + shift) for shift in later], ignore_index=True)


def wide(rows=3_000_000):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{n}": random.lognormal(size=rows) for n in range(6)})
    return frame.assign(id=np.arange(rows), code=pd.Series(random.integers(0, 2**40, rows)).astype(str))


def sensors(rows=20_000, columns=500):
    """Hourly readings that share a daily cycle, with 2% missing."""
    random = np.random.default_rng(0)
    cycle = np.sin(np.arange(rows) * 2 * np.pi / 24)[:, None] * random.random(columns)
    frame = pd.DataFrame(cycle + random.normal(size=(rows, columns))).add_prefix("s")
    frame = frame.mask(random.random(frame.shape) < 0.02)
    return frame.assign(at=pd.date_range("2024-01-01", periods=rows, freq="h"))


def reviews(rows=20_000):
    """Each has a text of its own, of about 1,500 characters in sentences and lines."""
    random = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlcumwfgypb"))
    words = np.array(["".join(random.choice(letters, size)) for size in random.integers(2, 10, 5000)])
    sentences = np.array([" ".join(random.choice(words, 11)).capitalize() + "." for _ in range(5000)])

    def text(count):
        return "\n".join(" ".join(half) for half in np.array_split(random.choice(sentences, count), 2))

    return pd.DataFrame(
        {
            "at": pd.date_range("2024-01-01", periods=rows, freq="20min"),
            "shop": random.choice(["north", "south", "east", "west"], rows),
            "stars": np.where(random.random(rows) < 0.02, np.nan, random.integers(1, 6, rows)),
            "price": random.lognormal(3, size=rows).round(2),
            "title": random.choice(sentences, rows),
            "text": list(map(text, random.integers(2, 40, rows))),
        }
    )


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


def seconds_and_memory(work):
    """Also the process's peak of extra bytes. Memory that it reuses is missed."""
    gc.collect()
    pa.default_memory_pool().release_unused()
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    try:
        return seconds(work), max(sizes) - sizes[0]
    finally:
        done.set()

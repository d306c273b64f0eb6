"""The profile's speed and memory, beside pandas and polars: python benchmarks/profile_speed.py"""

import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import workloads
from figures import record
from workloads import best_of_three, pandas_profile, seconds

import dqlab


def with_polars(frame):
    return frame.describe(), frame.select(pl.all().n_unique())


def with_dqlab(frame):
    return dqlab.DataQuality(frame).profile().to_frame()


def first_profile(name, frame):
    took = best_of_three(
        dqlab=partial(with_dqlab, frame),
        pandas=partial(pandas_profile, frame),
        polars=partial(with_polars, pl.from_pandas(frame)),
    )
    peers = [
        f"{peer} {took[peer]:.2f} s ({took[peer] / took['dqlab']:.1f}×)" for peer in ("pandas", "polars")
    ]
    record(f"first profile of {name}", took["polars"] / took["dqlab"], "times as fast as polars")
    print(f"first profile of {name}: dqlab {took['dqlab']:.2f} s; {'; '.join(peers)}")


def appends(large):
    """Through the accessor, which also looks for edits of the frame. A round appends ten batches."""

    def appender(frame):
        followed, batches = frame.copy(deep=False), [frame.sample(1000, random_state=n) for n in range(10)]
        followed.dq.profile()
        return lambda: [followed.dq.append(batch).profile().to_frame() for batch in batches]

    took = best_of_three(
        large=appender(large), small=appender(workloads.flights()), pandas=partial(pandas_profile, large)
    )
    record("append 1,000 rows and profile", took["large"] * 100, "ms")
    each = took["large"] / 10
    print(
        f"append 1,000 rows and profile: {each * 1000:.1f} ms on flights×10, "
        f"{took['pandas'] / each:.0f}× faster than pandas; "
        f"{took['large'] / took['small']:.2f}× the time on flights"
    )


def extra_memory(path):
    """In a process of its own, which has little freed memory to reuse."""
    frame = pd.read_feather(path)
    with_dqlab(frame.head())
    pa.default_memory_pool().release_unused()
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.is_set():
            sizes.append(process.memory_info().rss)
            time.sleep(0.001)

    threading.Thread(target=watch).start()
    frame.dq.profile()
    done.set()
    extra, size = max(sizes) - sizes[0], frame.memory_usage(deep=True).sum()
    record("extra memory on flights×10", extra / 1e6, "MB")
    print(f"extra memory on flights×10: {extra / 1e6:.0f} MB, {extra / size:.0%} of {size / 1e6:.0f} MB")


def one_row_appends(named, count=100_000):
    """In a process of its own. Each call keeps its row of ten columns."""
    dq, process, took = dqlab.DataQuality(), psutil.Process(), np.zeros(count)
    for number in range(count):
        if number == 100:
            dq.profile()
            before = process.memory_info().rss
        cells = {
            "at": pd.Timestamp("2024") + pd.Timedelta(seconds=number),
            "id": number,
            "user": f"u{number}",
        }
        row = pd.DataFrame([cells | {f"x{n}": number / (n + 1) for n in range(7)}])
        start = time.perf_counter()
        dq.append(row, f"batch {number}" if named else None)
        took[number] = time.perf_counter() - start
    kept, ids = (process.memory_info().rss - before) / count, "with" if named else "without"
    record(f"memory for a one-row append {ids} batch_id", kept, "bytes")
    # Over whole rounds of joining, since most appends join nothing.
    first, last = took[100:4196].mean() * 1000, took[-4096:].mean() * 1000
    print(f"one-row appends {ids} batch_id: {kept:.0f} bytes each; {first:.2f} ms, at the end {last:.2f} ms")


def import_time():
    def importing(modules):
        return min(
            seconds(lambda: subprocess.check_call([sys.executable, "-c", f"import {modules}"])) for _ in "ab"
        )

    took = best_of_three(
        dqlab=partial(importing, "dqlab, pandas, pyarrow"), peers=partial(importing, "pandas, pyarrow")
    )
    record("import dqlab", took["dqlab"] / took["peers"], "times pandas and pyarrow")
    print(f"import dqlab: {took['dqlab'] / took['peers']:.2f}× import pandas, pyarrow")


def main():
    print(
        f"pandas {pd.__version__}, polars {pl.__version__}, pyarrow {pa.__version__}, {pa.cpu_count()} cores"
    )
    large = workloads.flights_x10()
    first_profile("flights×10", large)
    appends(large)
    with tempfile.TemporaryDirectory() as folder:
        large.to_feather(path := Path(folder, "flights.arrow"))
        del large
        subprocess.check_call([sys.executable, __file__, "extra_memory", path])
    first_profile("wide", workloads.wide())
    for named in ("", "named"):
        subprocess.check_call([sys.executable, __file__, "one_row_appends", named])
    import_time()


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2]) if sys.argv[1:] else main()

"""The profile's speed and memory, beside pandas and polars: python benchmarks/profile_speed.py"""

import statistics
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import workloads
from workloads import best_of_three, seconds

import dqlab


def with_pandas(frame):
    return frame.describe(include="all"), frame.nunique(), frame.isna().sum()


def with_polars(frame):
    return frame.describe(), frame.select(pl.all().n_unique())


def with_dqlab(frame):
    return dqlab.DataQuality(frame).profile().to_frame()


def first_profile(name, frame):
    took = best_of_three(
        dqlab=partial(with_dqlab, frame),
        pandas=partial(with_pandas, frame),
        polars=partial(with_polars, pl.from_pandas(frame)),
    )
    peers = [
        f"{peer} {took[peer]:.2f} s ({took[peer] / took['dqlab']:.1f}×)" for peer in ("pandas", "polars")
    ]
    print(f"first profile of {name}: dqlab {took['dqlab']:.2f} s; {'; '.join(peers)}")
    return took["pandas"]


def append_and_profile(frame):
    """Through the accessor, which also looks for edits of the frame. The median of 20 batches."""
    followed = frame.copy(deep=False)
    followed.dq.profile()
    batches = [frame.sample(1000, random_state=seed) for seed in range(20)]
    return statistics.median(seconds(lambda b=b: followed.dq.append(b).profile().to_frame()) for b in batches)


def extra_memory(path):
    """In a process of its own, which has little freed memory to reuse."""
    frame = pd.read_feather(path)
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
    print(f"extra memory on flights×10: {extra / 1e6:.0f} MB, {extra / size:.0%} of {size / 1e6:.0f} MB")


def import_time():
    def importing(modules):
        return min(
            seconds(lambda: subprocess.check_call([sys.executable, "-c", f"import {modules}"])) for _ in "ab"
        )

    took = best_of_three(dqlab=partial(importing, "dqlab"), peers=partial(importing, "pandas, pyarrow"))
    print(f"import dqlab: {took['dqlab'] / took['peers']:.2f}× import pandas, pyarrow")


def main():
    print(
        f"pandas {pd.__version__}, polars {pl.__version__}, pyarrow {pa.__version__}, {pa.cpu_count()} cores"
    )
    large = workloads.flights_x10()
    recompute = first_profile("flights×10", large)
    on_large, on_small = append_and_profile(large), append_and_profile(workloads.flights())
    print(
        f"append 1,000 rows and profile: {on_large * 1000:.1f} ms on flights×10, "
        f"{recompute / on_large:.0f}× faster than pandas; "
        f"{on_large / on_small:.2f}× the {on_small * 1000:.1f} ms on flights"
    )
    with tempfile.TemporaryDirectory() as folder:
        large.to_feather(path := Path(folder, "flights.arrow"))
        del large
        subprocess.check_call([sys.executable, __file__, path])
    first_profile("wide", workloads.wide())
    import_time()


if __name__ == "__main__":
    extra_memory(sys.argv[1]) if sys.argv[1:] else main()

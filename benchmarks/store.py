"""The CPU time of a project's store as it grows: saving a small run, and a load of a million keys.

python benchmarks/store.py
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from dqlab.project.store import CheckResult, NewLoad, Store

START = pd.Timestamp("2020-01-01", tz="UTC")
RESULTS = [
    CheckResult(f"f{n}", f"rule {n}", "metric", ["a"], "error", "passed", 1, 0, 1.5, "The mean is 1.5.", 0, 3)
    for n in range(10)
]
RANDOM = np.random.default_rng(0)


def milliseconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return 1000 * (time.process_time() - start)


def night(store: Store, number: int, keys: int) -> None:
    run = store.start_run(START + pd.Timedelta(days=number))
    load = NewLoad(batch=str(number), status="passed", night=run.time.date(), source=f"{number}.csv")
    hashes = RANDOM.integers(0, 2**64, keys, dtype=np.uint64)
    with store.writing("orders") as writer:
        store.key_holders("orders", "id", hashes)
        writer.save(run, load, RESULTS, keys={"id": hashes})
    store.finish_run(run, 0)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        long, large = (Store(Path(folder, name)) for name in ("long", "large"))
        costs = [milliseconds(partial(night, long, number, 20)) for number in range(10_000)]
        print(f"run 10: {np.median(costs[5:55]):.1f} ms; run 10,000: {np.median(costs[-50:]):.1f} ms")
        costs = [milliseconds(partial(night, large, number, 10**6)) for number in range(10)]
        print(f"a million keys: {costs[1]:.0f} ms after one million, {costs[-1]:.0f} ms after nine")


if __name__ == "__main__":
    main()

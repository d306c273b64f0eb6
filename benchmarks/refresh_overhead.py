"""What the history adds to an append, and the memory over 10,000 appends."""

import gc
import os
import tempfile
import time

import numpy as np
import psutil
from refresh_policies import incremental
from workloads import flights

import dqlab


def tracking(calls, **options):
    dq = dqlab.DataQuality(**options)
    for call in calls:
        dq.track(*call)
    return dq


def history_overhead(days, name, step):
    """On and off take turns at each step, so that a slow moment of the machine falls on both alike."""
    states = {setting: tracking(incremental()) for setting in ("on", "off")}
    seconds = {setting: [] for setting in states}
    for number, day in enumerate(days):
        for setting in list(states)[:: 1 if number % 2 else -1]:
            os.environ["DQLAB_HISTORY"], start = setting, time.perf_counter()
            step(states[setting].append(day))
            if number % 30 == 29:  # The writes count too, although they are in the background.
                states[setting].history._recorder.flush(1)
            seconds[setting].append(time.perf_counter() - start)
    on, off = (np.array(seconds[setting][5:]).reshape(-1, 30).sum(axis=1) for setting in states)
    print(f"{name}: {np.median(off) / 30 * 1000:.1f} ms, and the history adds {np.median(on / off) - 1:.1%}")


def memory(appends=10_000):
    """Batches of 100 rows, drawn from one month."""
    os.environ["DQLAB_HISTORY"] = "on"
    month, random = flights().query("month == 1"), np.random.default_rng(0)
    dq = tracking(incremental(), keep_rows=20_000, window="1D")
    dq.budget, start = 0.01, time.perf_counter()
    for number in range(1, appends + 1):
        dq.append(month.take(random.integers(len(month), size=100))).refresh()
        if number % 1000 == 0:
            gc.collect()
            size, each = psutil.Process().memory_info().rss / 1e6, (time.perf_counter() - start) / 1000
            print(f"after {number:,} appends: {size:.0f} MB, {each * 1000:.1f} ms each", flush=True)
            start = time.perf_counter()
    dq.history.to_frame()
    print(f"the history takes {dq.history.path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["DQLAB_HOME"]:
        days = list(dqlab.datasets.replay("flights"))
        history_overhead(days, "append", lambda dq: None)
        history_overhead(days, "append and a metric", lambda dq: dq.metric("mean", "dep_delay"))
        history_overhead(days, "append and a refresh of 66 metrics", lambda dq: dq.refresh())
        memory()

"""What each tab waits for on a table of 500 columns: python benchmarks/many_columns.py"""

import numpy as np
import pandas as pd
from figures import record
from workloads import seconds

import dqlab

ROWS, COLUMNS = 20_000, 500


def sensors():
    """Hourly readings that share a daily cycle, with 2% missing."""
    random = np.random.default_rng(0)
    cycle = np.sin(np.arange(ROWS) * 2 * np.pi / 24)[:, None] * random.random(COLUMNS)
    frame = pd.DataFrame(cycle + random.normal(size=(ROWS, COLUMNS))).add_prefix("s")
    frame = frame.mask(random.random(frame.shape) < 0.02)
    return frame.assign(at=pd.date_range("2024-01-01", periods=ROWS, freq="h"))


def main():
    dq = dqlab.DataQuality(sensors())
    for name in ("profile", "findings", "anomalies", "suggest", "suggest_fixes"):
        record(f"{name} on 500 columns", took := seconds(getattr(dq, name)), "s")
        print(f"{name:20}{took:5.1f} s", flush=True)
    print(f"{'one missing_pattern':20}{seconds(lambda: dq.missing_pattern(['s0'])):5.1f} s")


if __name__ == "__main__":
    main()

"""What a run with one new load costs after many, against what the tenth did.

    python benchmarks/project_speed.py [--runs 10000] [--every 1D]

All files stay in the folder. Most of the loads are taken in as a backlog. The two projects are then run in
turn, so that both meet the same machine.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import dqlab
from dqlab import rules

CONFIG = "version: 1\ntables:\n  orders: {source: orders/*.parquet, time: at, rules: orders.yaml}\n"
ROWS, TIMED = 500, 9


def send(folder: Path, number: int, every: pd.Timedelta) -> None:
    rng, start = np.random.default_rng(number), pd.Timestamp("1995-01-02") + number * every
    columns = {
        "id": number * ROWS + np.arange(ROWS),
        "at": start + pd.to_timedelta(np.sort(rng.random(ROWS)) * every).floor("s"),
        "channel": rng.choice(["web", "app"], ROWS),
        "price": rng.lognormal(3, 1, ROWS).round(2),
    }
    pd.DataFrame(columns).to_parquet(folder / "orders" / f"{start:%Y%m%dT%H%M}.parquet")


def grown(folder: Path, loads: int, every: pd.Timedelta) -> None:
    (folder / "orders").mkdir(parents=True)
    (folder / "dqlab.yaml").write_text(CONFIG)
    dqlab.Suite([rules.primary_key("id"), rules.between("price", low=0)]).save(folder / "orders.yaml")
    for number in range(loads):
        send(folder, number, every)
    dqlab.Project.load(folder).check().raise_for_failure()


def seconds(folder: Path) -> float:
    start = time.process_time()
    dqlab.Project.load(folder).check().raise_for_failure()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--every", type=pd.Timedelta, default="1D")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as top:
        folders = {runs: Path(top, str(runs)) for runs in (10, given.runs)}
        new, idle = ({runs: list[float]() for runs in folders} for _ in range(2))
        for runs, folder in folders.items():
            grown(folder, runs - 1 - TIMED // 2, given.every)
        for step, (runs, folder) in itertools.product(range(TIMED), folders.items()):
            send(folder, runs - 1 - TIMED // 2 + step, given.every)
            new[runs].append(seconds(folder))
            idle[runs].append(seconds(folder))
    for name, found in (("one new load", new), ("nothing new", idle)):
        early, late = map(statistics.median, found.values())
        print(f"{name}: run 10 takes {1000 * early:.0f} ms, run {given.runs:,} {1000 * late:.0f} ms ({late / early:.2f} times)")


if __name__ == "__main__":
    main()

"""What a run with one new load costs after many, against what the tenth did.

    python benchmarks/project_speed.py [--runs 10000] [--every 1D]

Old files first stay in the folder, and then are moved on. Most of the loads are taken in as a backlog.
The two projects are then run in turn, so that both meet the same machine.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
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


def seconds_of_command(folder: Path) -> float:
    start = os.times()
    code = "from dqlab.cli import main; main()"
    subprocess.run([sys.executable, "-c", code, "check"], cwd=folder, check=True, capture_output=True)
    end = os.times()
    return end.children_user + end.children_system - start.children_user - start.children_system


def compare(case: str, sizes: dict[Path, int], every: pd.Timedelta, timed: Callable[[Path], float]) -> None:
    new, idle = ({folder: list[float]() for folder in sizes} for _ in range(2))
    for step, (folder, size) in itertools.product(range(TIMED), sizes.items()):
        send(folder, size + step, every)
        new[folder].append(timed(folder))
        idle[folder].append(timed(folder))
    for name, found in (("one new load", new), ("nothing new", idle)):
        early, late = (1000 * statistics.median(own) for own in found.values())
        print(f"{case}, {name}: {early:.0f} ms at run 10, and {late:.0f} ms later ({late / early:.2f} times)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--every", type=pd.Timedelta, default="1D")
    given = parser.parse_args()
    cases = {"the command": seconds_of_command, "files stay": seconds, "files are moved on": seconds}
    with tempfile.TemporaryDirectory() as top:
        grown(late := Path(top, "late"), given.runs, given.every)
        for at, (case, timed) in enumerate(cases.items()):
            grown(young := Path(top, case), 10 - TIMED // 2, given.every)
            for file in late.glob("orders/*") if case == "files are moved on" else ():
                file.unlink()
            compare(case, {young: 10 - TIMED // 2, late: given.runs + at * TIMED}, given.every, timed)


if __name__ == "__main__":
    main()

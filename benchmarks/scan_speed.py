"""dqlab.scan beside pyarrow and DuckDB, and on one and two Dask workers.

    python benchmarks/scan_speed.py FOLDER [--copies 100] [--rounds 3] [--only csv|parquet|dask]

It writes about 4.7 GB of files into FOLDER, and uses them again if they are there.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv
from workloads import flights, seconds

import dqlab

PARTITIONS = 10
# Each is timed in a process of its own, after its imports, so that the peak of memory is its own too.
WORKS = {
    "dqlab": ("from dqlab import scan", "scan(path).profile().to_frame()"),
    "pyarrow": ("from pyarrow import csv", "sum(map(len, csv.open_csv(path)))"),
    "DuckDB": ("import duckdb", "duckdb.read_parquet(path).query('t', 'SUMMARIZE t').fetchall()"),
}
TIMER = """
import json, re, sys, time
{}
path, wall, cpu = sys.argv[1], time.perf_counter(), time.process_time()
{}
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, peak]))
"""


def years(numbers):
    year = flights()
    for n in numbers:
        moved = year.assign(time_hour=year.time_hour + pd.Timedelta(days=364 * n))
        yield pa.Table.from_pandas(moved, preserve_index=False).replace_schema_metadata()


def written(path, numbers):
    if not path.exists():
        tables = years(numbers)
        first, unfinished = next(tables), path.with_name(f".{path.name}")
        if path.suffix == ".csv":
            writer = csv.CSVWriter(
                unfinished, first.schema, write_options=csv.WriteOptions(quoting_style="none")
            )
        else:
            writer = pq.ParquetWriter(unfinished, first.schema)
        with writer:
            writer.write(first)
            for table in tables:
                writer.write(table)
        unfinished.rename(path)
    return path


def side_by_side(path, names, rounds):
    """For each: the best time, and the highest peak."""

    def run(name):
        command = [sys.executable, "-c", TIMER.format(*WORKS[name]), str(path)]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])

    runs = [{name: run(name) for name in names} for _ in range(rounds)]
    found = {}
    for name in names:
        (wall, cpu, _), peak = min(one[name] for one in runs), max(one[name][2] for one in runs)
        print(f"{path.name:<22}{name:<9}{wall:7.2f} s  {cpu:7.2f} s of CPU  {peak:5.0f} MB", flush=True)
        found[name] = wall, peak
    return found


def of_csv(folder, copies, rounds):
    small, large = (
        side_by_side(written(folder / f"flights_x{n}.csv", range(n)), ["dqlab", "pyarrow"], rounds)
        for n in (10, copies)
    )
    (wall, peak), streaming = large["dqlab"], large["pyarrow"][0]
    print(f"CSV: peak {peak:.0f} MB (under 550), {peak / small['dqlab'][1]:.2f}× that of x10 (at most 1.3)")
    print(f"CSV: {wall / streaming:.2f}× the time of streaming (at most 1.5)")


def of_parquet(folder, copies, rounds):
    for n in (10, copies):
        found = side_by_side(written(folder / f"flights_x{n}.parquet", range(n)), ["dqlab", "DuckDB"], rounds)
        print(
            f"Parquet x{n}: {found['DuckDB'][0] / found['dqlab'][0]:.2f}× as fast as SUMMARIZE (at least 1.5)"
        )


def on_dask(folder, copies, rounds):
    from distributed import Client, LocalCluster

    parts = folder / "partitions"
    parts.mkdir(exist_ok=True)
    paths = [written(parts / f"{n:03}.csv", [n]) for n in range(min(copies, PARTITIONS))]
    best = {}
    for workers in (1, 2):
        with (
            LocalCluster(
                n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as on,
            Client(on) as client,
        ):
            dqlab.scan(paths[:4], client=client)
            best[workers] = min(seconds(lambda: dqlab.scan(paths, client=client)) for _ in range(rounds))
        print(f"{len(paths)} CSV partitions, {workers} worker(s): {best[workers]:.2f} s", flush=True)
    print(f"Dask: two workers are {best[1] / best[2]:.2f}× as fast as one (at least 1.5)")


if __name__ == "__main__":
    cases = {"csv": of_csv, "parquet": of_parquet, "dask": on_dask}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--copies", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=cases)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    print(f"{os.cpu_count()} cores, pyarrow {pa.__version__}")
    for name in [given.only] if given.only else cases:
        cases[name](given.folder, given.copies, given.rounds)

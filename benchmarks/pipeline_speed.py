"""A select-and-filter pipeline against the same loop written by hand, and two Dask workers against one.

python benchmarks/pipeline_speed.py [--copies 10] [--folder /tmp/somewhere]
"""

import argparse
import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from figures import record
from pyarrow import csv
from workloads import best_of_three, flights

import dqlab
from dqlab.pipelines import steps

COLUMNS = ["carrier", "origin", "dest", "dep_delay", "distance", "time_hour"]
PIPELINE = dqlab.Pipeline([steps.select(COLUMNS), steps.filter("dep_delay > 0")])


def write_inputs(folder, copies):
    year = flights()
    years = [year.assign(time_hour=year.time_hour + pd.Timedelta(days=364 * n)) for n in range(copies)]
    tables = [pa.Table.from_pandas(one, preserve_index=False) for one in years]
    plain = csv.WriteOptions(quoting_style="none")
    (folder / "parts").mkdir()
    for n, table in enumerate(tables):
        csv.write_csv(table, folder / "parts" / f"{n:03}.csv", plain)
    csv.write_csv(pa.concat_tables(tables), folder / "whole.csv", plain)
    pq.write_table(pa.concat_tables(tables), folder / "whole.parquet")


def by_hand(paths, output):
    """It reads only the columns that it needs, but hashes nothing and does not wait for the disk."""
    output.mkdir()
    for path in paths:
        if path.suffix == ".csv":
            batches = csv.open_csv(path, convert_options=csv.ConvertOptions(include_columns=COLUMNS))
        else:
            batches = pq.ParquetFile(path).iter_batches(columns=COLUMNS)
        writer = None
        for batch in batches:
            writer = writer or pq.ParquetWriter(output / f"{path.stem}.parquet", batch.schema)
            writer.write_batch(batch.filter(pc.greater(batch["dep_delay"], 0)))
        writer.close()


def against_the_loop(folder, fresh):
    sources = {
        "CSV partitions": sorted((folder / "parts").iterdir()),
        "one CSV file": [folder / "whole.csv"],
        "one Parquet file": [folder / "whole.parquet"],
    }
    for name, paths in sources.items():
        taken = best_of_three(
            hand=lambda paths=paths: by_hand(paths, fresh()),
            ours=lambda paths=paths: PIPELINE.run(paths, output=fresh(), progress=False),
        )
        ratio = taken["ours"] / taken["hand"]
        record(f"select and filter, {name}", ratio, "times a pyarrow loop")
        print(f"{name}: by hand {taken['hand']:.2f} s, ours {taken['ours']:.2f} s, {ratio:.2f}x (goal 1.3)")


def on_workers(folder, fresh):
    from distributed import Client, LocalCluster

    def cluster(workers):
        own = {"host": "127.0.0.1", "dashboard_address": None}
        own["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        return LocalCluster(n_workers=workers, threads_per_worker=1, **own)

    def run(client):
        PIPELINE.run(folder / "parts", output=fresh(), client=client, progress=False)

    with cluster(1) as small, cluster(2) as large, Client(small) as one, Client(large) as two:
        run(one), run(two)
        taken = best_of_three(one=lambda: run(one), two=lambda: run(two))
    ratio = taken["one"] / taken["two"]
    print(
        f"Dask: one worker {taken['one']:.2f} s, two {taken['two']:.2f} s, {ratio:.2f}x faster (at least 1.5)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--folder", help="Where to put the files for a while.")
    given, numbers = parser.parse_args(), itertools.count()
    folder = Path(tempfile.mkdtemp(dir=given.folder))
    os.environ["DQLAB_HOME"] = str(folder)
    try:
        write_inputs(folder, given.copies)
        for compare in (against_the_loop, on_workers):
            compare(folder, lambda: folder / f"out-{next(numbers)}")
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()

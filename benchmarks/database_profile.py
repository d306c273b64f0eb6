"""A profile inside DuckDB and PostgreSQL, beside hand-written SQL, and the memory that Python takes.

python benchmarks/database_profile.py [--copies 10] [--databases duckdb postgres] [--calls profile findings]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import dqlab

CALLS = {
    "profile": lambda dq: dq.profile(),
    "series": lambda dq: dq.series("mean", "dep_delay"),
    "findings": lambda dq: dq.findings(),
    "anomalies": lambda dq: dq.anomalies(),
    "suggest": lambda dq: dq.suggest(),
    "save": lambda dq: dq.to_bytes(),
}


def load(sandbox, copies):
    """Each copy of the flights is 364 days after the one before."""
    names = list(sandbox.load("one_year", dqlab.datasets.load("flights")).columns)
    later = "time_hour + n * interval '8736 hours' as time_hour"
    columns = ", ".join(later if name == "time_hour" else name for name in names)
    sandbox.execute(
        f"create table flights as select {columns} from generate_series(0, {copies - 1}) copies(n), one_year",
        "vacuum analyze flights" if sandbox.dialect == "postgres" else "checkpoint",
    )
    return names


def by_hand(sandbox, names):
    grouped = [f"select {name}, count(*) from flights group by 1" for name in names]
    start = time.perf_counter()
    for query in ["summarize flights"] if sandbox.dialect == "duckdb" else grouped:
        sandbox.connection.execute(query).fetchall()
    return round(time.perf_counter() - start, 2)


def peak_megabytes():
    status = Path(f"/proc/{psutil.Process().pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def measure(url, calls):
    """In a process of its own. Each call adds to what those before it have read."""
    with dqlab.connect(url) as db:
        db.query("select 1 as n").dq.profile()  # The imports.
        dq = db["flights"].dq
        for name in calls:
            start = time.perf_counter()
            CALLS[name](dq)
            print(json.dumps({name: round(time.perf_counter() - start, 2), "peak MB": peak_megabytes()}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--databases", nargs="+", default=["duckdb", "postgres"])
    parser.add_argument("--calls", nargs="+", default=["profile"], choices=list(CALLS))
    parser.add_argument("--url", help="measure the table `flights` of this database")
    given = parser.parse_args()
    if given.url:
        return measure(given.url, given.calls)
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
    from databases import running_postgres, sandbox_of

    with tempfile.TemporaryDirectory() as folder, running_postgres() as server:
        for dialect in given.databases:
            with sandbox_of(dialect, Path(folder), server) as sandbox:
                names = load(sandbox, given.copies)
                print(dialect, json.dumps({"by hand": by_hand(sandbox, names)}), flush=True)
                if dialect == "duckdb":
                    sandbox.connection.close()  # It locks the file.
                subprocess.run(
                    [sys.executable, __file__, "--url", sandbox.url, "--calls", *given.calls], check=True
                )
    return None


if __name__ == "__main__":
    main()

"""Times every public call and command on six tables, beside the plain pandas, polars or pyarrow way.

    python benchmarks/every_call.py [--scale 10] [--tables flights ...] [--calls profile ...] [--save all.csv]

A time is the best of three rounds, or one round if that takes over two seconds. Imports are paid before.
"""

import argparse
import contextlib
import os
import signal
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import workloads
from calls import CALLS, PLAIN, Case
from figures import record

import dqlab

_LONG_SECONDS = 2


def distinct(rows):
    frame = workloads.wide(rows)
    frame.loc[::50, "x0"] = np.nan
    return frame.assign(at=pd.date_range("2024-01-01", "2025-01-01", periods=rows))


# How each is made, its rows, and its columns: a number with gaps, another number, and the time.
_OF_FLIGHTS = "dep_delay", "distance", "time_hour"
TABLES = {
    "small": (workloads.flights_of, 1_000, _OF_FLIGHTS),
    "flights": (workloads.flights_of, 336_776, _OF_FLIGHTS),
    "flights×10": (workloads.flights_of, 3_367_760, _OF_FLIGHTS),
    "500 columns": (workloads.sensors, 20_000, ("s0", "s1", "at")),
    "distinct": (distinct, 300_000, ("x0", "x1", "at")),
    "long text": (workloads.reviews, 20_000, ("stars", "price", "at")),
}


class TooSlow(BaseException):
    """No `Exception`, so that dqlab's guards let it through."""


@contextlib.contextmanager
def at_most(seconds):
    def give_up(*_):
        raise TooSlow(f"over {seconds} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def best(prepare):
    """Only the first round watches the memory, as that takes some of the time."""
    first, held = workloads.seconds_and_memory(prepare())
    later = [workloads.seconds(prepare()) for _ in range(2 if first < _LONG_SECONDS else 0)]
    return min([first, *later]), held


def timed(call, case, unit, limit):
    try:
        with at_most(limit):
            took, held = best(partial(CALLS[call], case))
    except (TooSlow, RuntimeError, dqlab.Error) as failure:
        return {"note": str(failure)[:100]}
    plain = best(partial(PLAIN[call], case))[0] if call in PLAIN else np.nan
    return {"seconds": took, "profiles": took / unit, "over plain": took / plain, "MB": held / 1e6}


def of_table(table, calls, scale, limit):
    make, rows, columns = TABLES[table]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DQLAB_HOME"] = folder
        case = Case(make(int(rows * scale)), Path(folder), *columns)
        unit = best(lambda: partial(workloads.pandas_profile, case.frame))[0]
        print(f"{table}: {len(case.frame):,} rows; a pandas profile takes {unit:.3g} s", flush=True)
        for call in calls:
            found = timed(call, case, unit, limit)
            shown = (f"{name} {value:.3g}" for name, value in found.items() if name != "note" and value >= 0)
            print(f"  {call:22}{found.get('note') or '; '.join(shown)}", flush=True)
            if "seconds" in found:
                record(f"{call} on {table}", found["profiles"], "pandas profiles")
            yield {"table": table, "call": call, **found}


def import_everything():
    for package in ("altair", "scipy.stats", "sklearn.ensemble", "statsmodels.api", "dqlab.views.explorer"):
        __import__(package)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the rows of every table.")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES), metavar="TABLE")
    parser.add_argument("--calls", nargs="+", choices=CALLS, default=list(CALLS), metavar="CALL")
    parser.add_argument("--skip", nargs="+", choices=CALLS, default=[], metavar="CALL")
    parser.add_argument("--limit", type=int, default=120, help="The seconds after which a call is given up.")
    parser.add_argument("--save", type=Path, help="Also write all figures to this CSV file.")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    import_everything()
    calls = [call for call in given.calls if call not in given.skip]
    found = pd.DataFrame([row for t in given.tables for row in of_table(t, calls, given.scale, given.limit)])
    if given.save:
        found.to_csv(given.save, index=False)
    for figure in ("seconds", "profiles", "over plain"):
        table = found.pivot_table(figure, "call", "table", sort=False)
        print(f"\n{figure}\n{table.to_string(float_format='{:.3g}'.format, na_rep='')}")


if __name__ == "__main__":
    main()

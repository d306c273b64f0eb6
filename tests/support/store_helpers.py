"""Loads for a store, and a small judge of them that can run in a process of its own."""

import datetime as dt
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from dqlab.project.store import CheckResult, NewLoad, Store

START = pd.Timestamp("2026-01-01", tz="UTC")


def day(number):
    return START + pd.Timedelta(days=number)


def result(rule="id must be unique", status="failed", observed=None):
    return CheckResult(
        f"of {rule}", rule, "unique", ["id"], "error", status, 9, 2, observed, "2 of 9 rows break it."
    )


def hashes(*numbers):
    return np.array(numbers, dtype=np.uint64)


def save(store, batch, status="passed", *, table="orders", at=0, results=None, fields=None, **more):
    night = dt.date(2026, 1, 1) + dt.timedelta(days=at)
    load = NewLoad(**{"batch": batch, "status": status, "night": night, "rows": 9, **(fields or {})})
    if results is None:
        results = [result(status=status)] if status in ("passed", "failed") else []
    with store.writing(table) as writer:
        return writer.save(store.start_run(day(at)), load, results, **more)


def keys_of(number):
    return np.arange(number * 3000, (number + 1) * 3000, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def judge_all(path, loads):
    """Every third load fails. The state is a count of those that passed."""
    store = Store(Path(path))
    run = store.start_run(START)
    for number in range(loads):
        with store.writing("orders") as writer:
            if f"{number}.csv" in store.sources("orders"):
                continue
            status, count = "passed" if number % 3 else "failed", int(store.state("orders") or 0)
            load = NewLoad(batch=str(number), status=status, night=START.date(), source=f"{number}.csv")
            state = b"%d" % (count + (status == "passed"))
            writer.save(
                run, load, [result(status=status)], state=state, summary=b"s", keys={"id": keys_of(number)}
            )
    store.finish_run(run, 0)


if __name__ == "__main__":
    print("ready", flush=True)
    sys.stdin.readline()
    judge_all(sys.argv[1], int(sys.argv[2]))

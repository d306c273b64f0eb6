"""The headline figures of a script, for the one table of run.py."""

import json
import os

VARIABLE = "DQLAB_BENCH_FIGURES"


def record(work, value, unit):
    if path := os.environ.get(VARIABLE):
        with open(path, "a", encoding="utf-8") as file:
            print(json.dumps({"work": work, "value": float(value), "unit": unit}), file=file)

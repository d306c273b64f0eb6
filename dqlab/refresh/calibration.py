"""The benchmark that the cost model starts from: every metric on made-up tables of a few sizes."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from dqlab.metrics.definition import BUILT_IN
from dqlab.refresh import costs
from dqlab.refresh.jobs import RULE, Job, MetricJob, RuleJob
from dqlab.state.state import State
from dqlab.table.labels import ColumnKey
from dqlab.validation.rule import make

# The rows of the base, and then the number and the rows of the batches of each step.
_STREAMS = ((500, [(1, 100), (8, 100)]), (100_000, [(1, 100), (1, 20_000), (30, 200)]))
_ROUNDS, _DISTINCT = 3, 1000
_RULES: dict[str, dict[str, object]] = {
    "not_null": {},
    "between": {"low": 0},
    "matches": {"pattern": r"\w+"},
    "unique": {},
}


def _table(rows: int, random: np.random.Generator) -> pd.DataFrame:
    a, b = random.integers(_DISTINCT, size=(2, rows))
    return pd.DataFrame(
        {
            "number": np.where(a % 20, a / 4, np.nan),
            "other": b,
            "text": pd.Series(a).astype(str) + "AB",
            "timestamp": pd.Timestamp("2024-01-01") + pd.to_timedelta(b, unit="h"),
        }
    )


def _jobs() -> Iterator[tuple[str, Job]]:
    for name, metric in BUILT_IN.items():
        options = dict(metric.example)
        if 1 in metric.arities:
            for kind in sorted(metric.kinds & {"number", "text", "timestamp"}):
                yield kind, MetricJob(name, (ColumnKey(kind),), options)
        elif 2 in metric.arities:
            yield "number", MetricJob(name, (ColumnKey("number"), ColumnKey("other")), options)
        else:
            yield "", MetricJob(name, (), options)
    for kind in ("number", "text"):
        yield kind, MetricJob(lambda values: values.nunique(), (ColumnKey(kind),), {})
    for name, arguments in _RULES.items():
        kind = "text" if name == "matches" else "number"
        subject = {"columns": [kind]} if name == "unique" else {"column": kind}
        yield kind, RuleJob(make(name, {**subject, **arguments}))


def _timed(state: State, jobs: list[tuple[str, Job]]) -> Iterator[tuple[tuple[str, str, int, int], float]]:
    store, schema = state.store, state.schema
    for kind, job in jobs:
        width = len(job.columns) or len(schema.keys)
        if (need := job.scan(state)) and any(lag := store.unscanned(need)):
            start = time.perf_counter()
            store.summaries([need])
            seconds = time.perf_counter() - start
            yield (f"scan {need.scanner.name}", kind, lag[0] * width, lag[1] * width), seconds
        start = time.perf_counter()
        job.read(state)
        size = schema.rows * width, len(store.appended.kept) * width
        yield (job.cost_names(schema)[0], kind, *size), time.perf_counter() - start


def _fitted(sizes: np.ndarray, seconds: np.ndarray) -> list[float]:
    """By least relative error. A term that never adds half to the constant is noise."""
    from scipy import optimize

    matrix = np.column_stack([np.ones(len(seconds)), sizes]) / seconds[:, None]
    terms = optimize.nnls(matrix, np.ones(len(seconds)))[0]
    matters = np.append(True, terms[1:] * sizes.max(axis=0) > terms[0] / 2)
    terms[:] = 0
    terms[matters] = optimize.nnls(matrix[:, matters], np.ones(len(seconds)))[0]
    return [float(f"{term:.2g}") for term in terms]


def calibrated(progress: Callable[[], None] = lambda: None) -> str:
    """The text of a file of costs. `progress` is called `STEPS` times."""
    jobs, random = list(_jobs()), np.random.default_rng(0)
    quickest: dict[tuple[str, str], dict[tuple[int, int], float]] = defaultdict(dict)
    for base, steps in _STREAMS * _ROUNDS:
        state = State().synced(_table(base, random))
        for count, rows in [(0, 0), *steps]:
            for _ in range(count):
                state = state.appended(_table(rows, random), None)
            for (name, kind, cells, batches), seconds in _timed(state, jobs):
                known = quickest[name, kind]
                known[cells, batches] = min(seconds, known.get((cells, batches), seconds))
        progress()
    table: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for (name, kind), known in quickest.items():
        table[name][kind] = _fitted(np.array(list(known)), np.array(list(known.values())))
    table[RULE] = table[f"{RULE} unique"]
    lines = ",\n".join(
        f"{json.dumps(name)}: {json.dumps(by_kind)}" for name, by_kind in sorted(table.items())
    )
    return f'{{"format": {costs.FORMAT}, "costs": {{\n{lines}\n}}}}\n'


STEPS = len(_STREAMS) * _ROUNDS

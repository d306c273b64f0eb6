"""Many metrics at once: a profile of every column, and a comparison of pairs."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.meanings.inference import meanings_of
from dqlab.metrics import planner
from dqlab.metrics.measurement import APPROXIMATE, ERROR, Measurement, is_known
from dqlab.metrics.request import MetricRequest, find_metric
from dqlab.metrics.table import labels_of
from dqlab.state.retention import capped_pairs
from dqlab.state.state import State
from dqlab.summaries.request import Columns
from dqlab.table import exact
from dqlab.table.labels import find_column

MetricLike: TypeAlias = str | Callable[..., object]
Metrics: TypeAlias = MetricLike | Iterable[MetricLike]
_SHOWN = ("kind", "missing_count", "missing_rate", "distinct", "min", "median", "mean", "max", "std", "mode")
PROFILE_METRICS = (
    *("kind", "rows", "missing_count", "missing_rate", "distinct", "unique"),
    *("zeros", "negatives", "infinite"),
    *("min", "median", "max", "sum", "mean", "variance", "std", "skewness", "kurtosis", "mode", "entropy"),
)
PAIR_METRICS = (
    *("correlation", "slope", "intercept", "mutual_information"),
    *("less_rate", "equal_rate", "same_sign_rate"),
)
_MOST_NOTES, _PAIRS_SHOWN = 5, 20


def label_index(keys: Columns) -> pd.Index:
    labels = [key.label for key in keys]
    is_nested = labels and all(
        isinstance(label, tuple) and len(label) == len(labels[0]) > 1 for label in labels
    )
    return pd.MultiIndex.from_tuples(labels) if is_nested else pd.Index(labels, tupleize_cols=False)


class _Grid(display.Result):
    """Measurements of some metrics, for each of some columns or pairs."""

    def __init__(self, state: State, subjects: Sequence[Columns], metrics: Metrics, arity: int) -> None:
        listed = [metrics] if isinstance(metrics, str) or not isinstance(metrics, Iterable) else list(metrics)
        found = [find_metric(given, arity, {})[0] for given in listed]
        by_name = {metric.name: metric for metric in found}
        if any(by_name[metric.name].scanner != metric.scanner for metric in found):
            raise errors.BadValue("Two of the metrics have the same name. Use dqlab.define_metric(name=...).")
        requests = [MetricRequest(metric, columns) for metric in by_name.values() for columns in subjects]
        measured = planner.evaluate(state.store, requests)
        self._schema, self._subjects = state.schema, subjects
        self._places = {columns: at for at, columns in enumerate(subjects)}
        self._measured = {
            name: measured[at * len(subjects) : (at + 1) * len(subjects)] for at, name in enumerate(by_name)
        }

    def __len__(self) -> int:
        return len(self._subjects)

    def _find(self, metric: MetricLike, labels: Sequence[Hashable]) -> Measurement:
        name = metric if isinstance(metric, str) else getattr(metric, "name", getattr(metric, "__name__", ""))
        if name not in self._measured:
            raise errors.unknown("metric in this result called", name, self._measured)
        columns = tuple(find_column(label, self._schema.kinds) for label in labels)
        if columns not in self._places:
            raise errors.UnknownName(f"This result does not have {tuple(labels)!r}. Use dq.measure(...).")
        return self._measured[name][self._places[columns]]

    def _values(self) -> dict[str, np.ndarray | pd.Series]:
        marks = [
            ", ".join(name for name, held in self._measured.items() if held[at].status == APPROXIMATE)
            for at in range(len(self))
        ]
        values = {name: as_array([found.value for found in held]) for name, held in self._measured.items()}
        return values | {"approximate": pd.Series(marks, dtype=str)}

    def _texts(self, names: Sequence[str], rows: Sequence[int]) -> dict[str, list[str]]:
        return {name: [_text(name, self._measured[name][at]) for at in rows] for name in names}

    def _notes(self) -> list[str]:
        everything = [found for held in self._measured.values() for found in held]
        notes = list(dict.fromkeys(f.reason for f in everything if f.status == ERROR or f._cause is not None))
        if any(found.status == APPROXIMATE for found in everything):
            notes.insert(0, f"{display.APPROXIMATE} marks an estimate; dq.measure(...) gives its error.")
        return notes[:_MOST_NOTES]


class Profile(_Grid):
    """A table of metrics for every column, as `dq.profile()` gives it."""

    def __init__(self, state: State, metrics: Metrics | None) -> None:
        subjects = [(key,) for key in state.schema.keys]
        super().__init__(state, subjects, PROFILE_METRICS if metrics is None else metrics, 1)
        self._shown = _SHOWN if metrics is None else tuple(self._measured)
        self._meanings = [one.name for one in meanings_of(state).values()] if metrics is None else None

    def measure(self, metric: MetricLike, column: Hashable) -> Measurement:
        """One entry, with its error, status and reason.

        Parameters
        ----------
        metric
            One of the profile's metrics: its name, or the function.
        column
            The column's label.

        Examples
        --------
        >>> pd.DataFrame({"x": [1, 2, 6]}).dq.profile().measure("mean", "x").value
        3.0
        """
        return self._find(metric, [column])

    def to_frame(self) -> pd.DataFrame:
        """A row per column and a column per metric. `approximate` names the row's estimates.

        Unless metrics were chosen, `meaning` says what each column means, as `dq.meanings()` does.
        """
        frame = pd.DataFrame(self._with_meanings(self._values()), index=pd.RangeIndex(len(self)), copy=False)
        frame.index = label_index(self._schema.keys)
        return frame

    def _with_meanings(self, columns: Mapping[str, object]) -> dict[str, object]:
        if self._meanings is None:
            return dict(columns)
        return {"kind": columns["kind"], "meaning": self._meanings, **columns}

    def _heading(self) -> str:
        return f"{display.count(self._schema.rows, 'row')}, {display.count(len(self), 'column')}"

    def _table(self) -> pd.DataFrame:
        names = [display.cell(str(key)) for key in self._schema.keys]
        return pd.DataFrame(
            {"column": names, **self._with_meanings(self._texts(self._shown, range(len(self))))}
        )


def meanings_frame(state: State) -> pd.DataFrame:
    rows = [(m.name, m.detail, m.low, m.high, m.is_given) for m in meanings_of(state).values()]
    types = {"meaning": str, "detail": str, "low": float, "high": float, "given": bool}
    return pd.DataFrame(rows, index=label_index(state.schema.keys), columns=list(types)).astype(types)


class Pairs(_Grid):
    """A table of metrics for pairs of columns, as `dq.pairs()` gives it.

    Attributes
    ----------
    possible
        How many pairs the columns make.
    capped
        Whether `max_pairs` left out some of them.
    """

    def __init__(self, state: State, metrics: Metrics | None) -> None:
        subjects = capped_pairs(state.schema, state.options.max_pairs)
        super().__init__(state, subjects, PAIR_METRICS if metrics is None else metrics, 2)
        self.possible = len(state.schema.keys) * (len(state.schema.keys) - 1) // 2
        self.capped = len(subjects) < self.possible

    def measure(self, metric: MetricLike, a: Hashable, b: Hashable) -> Measurement:
        """One entry, with its error, status and reason.

        Parameters
        ----------
        metric
            One of the result's metrics: its name, or the function.
        a, b
            The columns' labels, in the order that `to_frame` lists them.

        Examples
        --------
        >>> pd.DataFrame({"x": [1, 2, 3], "y": [2, 4, 6]}).dq.pairs().measure("slope", "x", "y").value
        2.0
        """
        return self._find(metric, [a, b])

    def to_frame(self) -> pd.DataFrame:
        """A row per pair: the labels `a` and `b`, their positions, and a column per metric."""
        position = {key: at for at, key in enumerate(self._schema.keys)}
        sides = {name: [pair[side] for pair in self._subjects] for side, name in enumerate("ab")}
        places = {f"{n}_position": pd.Series(map(position.get, keys), dtype=int) for n, keys in sides.items()}
        return pd.DataFrame({name: labels_of(keys) for name, keys in sides.items()} | places | self._values())

    def _heading(self) -> str:
        if self.capped:
            return f"{len(self):,} of {self.possible:,} pairs: the cap was hit. Raise it with max_pairs=."
        return display.count(len(self), "pair")

    def _table(self) -> pd.DataFrame:
        rows = list(range(len(self)))
        if "correlation" in self._measured:
            strength = [
                abs(found.value) if is_known(found) else -1 for found in self._measured["correlation"]
            ]
            rows.sort(key=lambda at: -strength[at])
        rows = rows[:_PAIRS_SHOWN]
        names = {
            n: [display.cell(str(self._subjects[at][side])) for at in rows] for side, n in enumerate("ab")
        }
        return pd.DataFrame(names | self._texts(list(self._measured), rows))

    def _notes(self) -> list[str]:
        more = (
            [f"The first {_PAIRS_SHOWN} are shown; .to_frame() has all."] if len(self) > _PAIRS_SHOWN else []
        )
        return more + super()._notes()


def _text(name: str, found: Measurement) -> str:
    if not is_known(found):
        return found.status if found.status == ERROR else ""
    return (
        display.percent(found.value)
        if name.endswith("_rate") and isinstance(found.value, float)
        else str(found)
    )


def as_array(values: Sequence[object]) -> np.ndarray | pd.Series:
    """Numbers get a numeric dtype, unless a float would round one of them."""
    types = set(map(type, values))
    if types <= {int, float} and all(abs(v) <= exact.LARGEST_SAFE for v in values if isinstance(v, int)):
        return np.array(values, dtype=int if types == {int} else float)
    objects = pd.Series(np.fromiter(values, dtype=object, count=len(values)), dtype=object, copy=False)
    return objects if int in types else objects.infer_objects()

"""The instant choice: what did best on the benchmark cases that are most like a task."""

import functools
import json
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.imputation.case import FEWEST_TO_COMPARE
from dqlab.imputation.pool import POOL
from dqlab.imputation.task import Task

# For each trait, the difference that counts as one unit of distance.
SCALES = {
    "length": 6.0,
    "roughness": 1.5,
    "momentum": 0.35,
    "season": 0.25,
    "spikes": 1.0,
    "share": 4.0,
    "gap": 1.5,
    "gap_in_periods": 0.7,
}
_MOST_ROWS = 2**15
FORMAT, FILE = 1, "lookup.json"
FIGURES = ("error", "seconds", "persistence")
# For each priority, how many times the least error a method may have and still be chosen.
TOLERATED = {"accuracy": 1.0, "speed": 1.5, "persistence": 1.15}
_NEIGHBOURS, _ALL_CASES = 12, 0.3
# Below the first, run times differ by chance. Above the second, a method would not fit the default budget.
_INSTANT, _LONGEST_RUN = 0.01, 10
# With no time column, rows count as a series if their steps vary less than this: 0 is a correlation of 0.5.
_ORDERED = 0.0
_UNCOVERED = "The look-up table does not cover {}, so this is {}. compare_imputers verifies a choice."


def traits_of(task: Task) -> dict[str, float]:
    """None depends on the values' unit. Sizes and ratios are base 2 logarithms.

    `roughness` is the variance of the steps over that of the values, `momentum` how a step goes with the one
    before, `season` how changes go with those a cycle earlier, and `spikes` how heavy the steps' tails are.
    """
    span = task.longest_series
    values = task.values[span][-_MOST_ROWS:]
    values = values / (np.abs(_known(values)).max(initial=0) or 1)
    steps = np.diff(values)
    if len(known_steps := _known(steps)) < 3:
        known_steps = np.diff(_known(values))
    size, spread = np.abs(known_steps), np.var(_known(values)) if len(known_steps) else 0
    lengths = task.runs(task.wanted)[1]
    # The gap that a typical missing value is in.
    gap = float(lengths @ np.log2(lengths) / lengths.sum()) if len(lengths) else 0.0
    seasons = {period: _season(values, period, 2**gap) for period in task.periods}
    period = max(seasons, key=seasons.__getitem__, default=0)
    return {
        "length": float(np.log2(max(span.stop - span.start, 1))),
        "roughness": float(np.log2(max(np.mean(size**2) / spread, 2**-10))) if spread else -10.0,
        "momentum": _correlation(steps, 1),
        "season": seasons.get(period, 0.0),
        "spikes": float(np.log2(np.sqrt(np.mean(size**2)) / size.mean())) if size.any() else 0.0,
        "share": float(np.log2(max(task.wanted.mean(), 0.01))),
        "gap": gap,
        "gap_in_periods": min(2**gap / period, 1.0) if period else 0.0,
    }


def _distances(traits: dict[str, float], others: np.ndarray) -> np.ndarray:
    """To each row of `others`, whose columns are in the order of `SCALES`."""
    own = np.array([traits[name] for name in SCALES])
    return np.sqrt((((others - own) / np.array(list(SCALES.values()))) ** 2).sum(axis=1))


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _season(values: np.ndarray, period: int, gap: float) -> float:
    """Over a stretch like the gaps, as a slow cycle does not help with a single missing value."""
    reach = int(np.clip(gap, 1, max(period // 2, 1)))
    return max(_correlation(values[reach:] - values[:-reach], period), 0.0)


def _correlation(values: np.ndarray, lag: int) -> float:
    both = ~np.isnan(values[lag:] + values[:-lag])
    if both.sum() < 3:
        return 0.0
    a, b = (part[both] - part[both].mean() for part in (values[lag:], values[:-lag]))
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) or np.inf))


@dataclass(frozen=True, eq=False)
class Benchmarks:
    """`figures` has a row for each case, a column for each method, and `FIGURES`; NaN if it did not run."""

    cases: pd.DataFrame
    methods: list[str]
    figures: np.ndarray

    @classmethod
    def of(cls, document: dict[str, Any]) -> "Benchmarks":
        if document.get("format") != FORMAT or document["traits"] != list(SCALES):
            raise errors.BadValue("The look-up table is from another version of dqlab. Install dqlab again.")
        rows = [[case["series"], case["pattern"], *case["traits"]] for case in document["cases"]]
        figures = np.array([[case[name] for name in FIGURES] for case in document["cases"]], dtype=float)
        cases = pd.DataFrame(rows, columns=["series", "pattern", *SCALES])
        return cls(cases, document["methods"], figures.transpose(0, 2, 1))


@functools.cache
def shipped() -> Benchmarks:
    return Benchmarks.of(json.loads(resources.files(__package__).joinpath(FILE).read_text("utf-8")))


@dataclass(frozen=True, eq=False)
class Advice:
    """`ranked` has the methods, best first, and `similar` the cases behind their figures."""

    ranked: pd.DataFrame
    similar: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    @classmethod
    def unmeasured(cls, names: list[str], note: str) -> "Advice":
        ranked = pd.DataFrame({"method": names, **dict.fromkeys(FIGURES, np.nan)})
        return cls(ranked, pd.DataFrame(columns=["series", "pattern", "distance", "best"]), [note])


def checked_priority(priority: object) -> str:
    if not isinstance(priority, str) or priority not in TOLERATED:
        raise errors.unknown("priority", priority, TOLERATED)
    return priority


def recommended(task: Task, priority: str, *, online: bool) -> str:
    """A method that applies to the task."""
    return str(advice(task, priority, online=online).ranked["method"].iloc[0])


def advice(task: Task, priority: str, *, online: bool) -> Advice:
    checked_priority(priority)
    if task.classes:
        names = _rule_of_thumb(task, priority, online)
        return Advice.unmeasured(names, _UNCOVERED.format("categories", "a rule of thumb"))
    if task.known.sum() < FEWEST_TO_COMPARE:
        names = ["last"] if online else ["linear" if task.step else "mean"]
        return Advice.unmeasured(names, "There are too few values to look up, so this is a rule of thumb.")
    if not task.is_ordered:
        names = _rule_of_thumb(task, priority, online)
        return Advice.unmeasured(names, _UNCOVERED.format("tables of separate things", "a rule of thumb"))
    own = traits_of(task)
    if not task.step and own["roughness"] > _ORDERED:
        names = _rule_of_thumb(task, priority, online)
        return Advice.unmeasured(names, _UNCOVERED.format("tables with no time", "a rule of thumb"))
    table = shipped()
    found = looked_up(table, own, _applicable(table.methods, task, online), priority)
    if not task.step:
        found.notes.append(_UNCOVERED.format("tables with no time", "for the rows read as a series"))
    elif task.others.shape[1]:
        found.notes.append(
            "The look-up table has single series. compare_imputers also tries what the other columns tell."
        )
    return found


def looked_up(table: Benchmarks, own: dict[str, float], methods: list[str], priority: str) -> Advice:
    """Each figure is a geometric mean over the cases. The nearest weigh most, and the rest steady it."""
    distances = _distances(own, table.cases[list(SCALES)].to_numpy())
    nearest = np.argsort(distances, kind="stable")[:_NEIGHBOURS]
    figures = table.figures[:, [table.methods.index(method) for method in methods]]
    figures[..., 0] /= np.nanmin(figures[..., 0], axis=1, keepdims=True)
    ran = ~np.isnan(figures[..., 0])
    best = [methods[at] for at in np.nanargmin(figures[nearest, :, 0], axis=1)]
    # Where a method did not run it counts as middling, so that one lucky case cannot carry it.
    figures[..., 0] = np.where(ran, figures[..., 0], np.nanmedian(figures[..., 0], axis=1, keepdims=True))
    shares, nearness = np.full(len(distances), _ALL_CASES / len(distances)), (0.5 + distances[nearest]) ** -2
    shares[nearest] += (1 - _ALL_CASES) * nearness / nearness.sum()
    weights = ~np.isnan(figures) * shares[:, None, None]
    logs = np.nansum(weights * np.log(np.maximum(figures, 1e-6)), axis=0)
    means = np.exp(logs / np.maximum(weights.sum(axis=0), 1e-300))
    ranked = pd.DataFrame({"method": methods, **dict(zip(FIGURES, means.T, strict=True))})[ran.any(axis=0)]
    error = ranked["error"]
    wish = {
        "accuracy": error,
        "speed": ranked["seconds"].clip(_INSTANT),
        "persistence": ranked["persistence"],
    }
    order = np.lexsort((error, wish[priority].where(error <= TOLERATED[priority] * error.min(), np.inf)))
    similar = table.cases.iloc[nearest][["series", "pattern"]].assign(distance=distances[nearest], best=best)
    return Advice(ranked.iloc[order].reset_index(drop=True), similar.reset_index(drop=True))


def _applicable(names: list[str], task: Task, online: bool) -> list[str]:
    imputers = [POOL[name]() for name in names if name in POOL]
    return [
        imputer.name
        for imputer in imputers
        if (imputer.online or not online)
        and not imputer.obstacle(task)
        and (imputer.name in ("linear", "last") or imputer.seconds(task) <= _LONGEST_RUN)
    ]


def _rule_of_thumb(task: Task, priority: str, online: bool) -> list[str]:
    """A learner if there are other columns to learn from, and else a plain guess."""
    plain = ["mean", "median", "running_mean", "last"]
    if task.classes:
        codes = task.values[task.known].astype(np.int64)
        stays = len(codes) > 1 and np.mean(codes[1:] == codes[:-1]) > np.bincount(codes).max() / len(codes)
        plain = ["last", "mode"] if stays else ["mode", "last"]
    learned = ["boosting", "knn", "boosting_online"] if task.others.shape[1] else []
    if not task.is_ordered:
        plain, learned = sorted(plain, key=lambda name: POOL[name].uses_order), ["trees", "knn"]
    return _applicable([*plain, *learned] if priority == "speed" else [*learned, *plain], task, online)

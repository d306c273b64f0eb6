"""A monitor's state as the frames that users read."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dqlab.common import errors
from dqlab.feeds.monitoring.cycles import CycleRecord, ScaleSetting, WindowSpan
from dqlab.feeds.monitoring.events import CODE, ODD_CODE, shape_key, value_key
from dqlab.feeds.monitoring.expectations import model_in
from dqlab.feeds.monitoring.judging import SEVERITIES, JudgedWindows, Rows, rank_of
from dqlab.feeds.monitoring.options import SCALES, length_of, spelled
from dqlab.feeds.monitoring.state import MonitorState
from dqlab.table import times

MOST_ROWS = 20_000_000
_TIMES = ("start", "end", "judged_at", "raised_at", "updated_at", "last_arrival")
_PLACE = ("interval", "history", "delay", "group", "measure", "start", "end", "judged_at")
_TEST = ("observed", "expected", "low", "high", "score")
_CENTRES_AND_SPREADS = ("sum", "mean", "trimmed_mean", "median", "std", "mad")
_OF_NUMBERS = (*_CENTRES_AND_SPREADS, "min", "q05", "q25", "q75", "q95", "max")
_EARLIEST, _LATEST = -(2**62), 2**62


@dataclass(frozen=True)
class ResultFilter:
    """A user's filters. `exact` has the scales, group and measure that were named."""

    exact: dict[str, object]
    start: int
    end: int
    since: int
    severity: int

    @classmethod
    def of(cls, state: MonitorState, **given: object) -> "ResultFilter":
        named = {name: value for name, value in given.items() if value is not None}
        exact: dict[str, object] = {}
        for name in named.keys() & SCALES.keys():
            exact[name] = length = length_of(named[name], name)
            if (known := getattr(state.schedule, SCALES[name], None)) and length not in known:
                raise errors.unknown(name, spelled(length), map(spelled, known))
        if "group" in named:
            exact["group"] = state.roster.find(named["group"])
        if "measure" in named:
            exact["measure"] = measure = named["measure"]
            known = [m.name for own in state.settings[:1] for m in own.measures]
            if not isinstance(measure, str) or (known and measure not in known):
                raise errors.unknown("measure", measure, known)
        bounds = [
            times.bound(named[name], state.roster.zone, name) if name in named else default
            for name, default in (("start", _EARLIEST), ("end", _LATEST), ("since", _EARLIEST))
        ]
        return cls(exact, bounds[0], bounds[1], bounds[2], rank_of(named.get("severity", SEVERITIES[-1])))

    def admits(self, name: str, values: ArrayLike) -> np.ndarray:
        return np.asarray(
            np.asarray(values) == self.exact[name] if name in self.exact else np.ones(np.shape(values), bool)
        )

    def in_time(self, starts: np.ndarray, ends: np.ndarray, delays: int | np.ndarray) -> np.ndarray:
        return np.asarray((ends > self.start) & (starts < self.end) & (ends + delays > self.since))


def _spans(
    state: MonitorState, choice: ResultFilter
) -> Iterator[tuple[ScaleSetting, list[CycleRecord], slice]]:
    for setting, tracks in state.each_track():
        if choice.admits("interval", setting.interval) and choice.admits("delay", setting.delay):
            for page in tracks[-1].pages:
                if page.start + 2 * setting.cycle + setting.delay <= choice.since:
                    continue
                windows = setting.windows(page.start)
                is_chosen = choice.in_time(windows.starts, windows.ends, setting.delay)
                if len(chosen := np.flatnonzero(is_chosen[: page.judged])):
                    yield setting, [own.page(page.start) for own in tracks], slice(chosen[0], chosen[-1] + 1)


def _check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise errors.BadValue(
            f"That is about {rows:,} rows, and the limit is {MOST_ROWS:,}. "
            "Name a group, an interval or a start."
        )


def aggregates(state: MonitorState, choice: ResultFilter) -> pd.DataFrame:
    groups = np.flatnonzero(choice.admits("group", np.arange(len(state.roster.groups))))
    spans, figures = list(_spans(state, choice)), _figures(state)
    _check_rows(sum(span.stop - span.start for *_, span in spans) * len(groups))
    chunks = []
    for setting, pages, span in spans:
        reading = WindowSpan(setting, pages, span)
        window, place = np.nonzero(reading.is_live[groups].T)
        cells = groups[place] * len(reading.starts) + window
        rows = {
            "interval": np.full(len(cells), setting.interval),
            "delay": np.full(len(cells), setting.delay),
        }
        rows |= {"group": groups[place], "start": reading.starts[window], "end": reading.ends[window]}
        rows |= {"judged_at": rows["end"] + setting.delay}
        chunks.append(rows | {name: reading.read(figure).ravel()[cells] for name, figure in figures.items()})
    names = [name for name in _PLACE if name not in ("history", "measure")] + list(figures)
    rows = _together(chunks, names)
    for label in state.options.values:
        missing = rows[f"{label}.missing_count"] = rows["count"] - rows[f"{label}.missing_count"]
        rows[f"{label}.missing_rate"] = missing / np.where(rows["count"] > 0, rows["count"], np.nan)
        if f"{label}.sum" in rows:
            np.nan_to_num(rows[f"{label}.sum"], copy=False)
    return framed(state, rows)


def _figures(state: MonitorState) -> dict[str, str]:
    """Each column of the aggregates, with its name in the sheets."""
    found = {name: name for name in ("count", "late", "future", "gap", "longest_gap")}
    for place, (label, kind) in enumerate(zip(state.options.values, state.roster.kinds, strict=True)):
        if kind == "text":
            found[f"{label}.length"] = f"{value_key(place)} mean"
            found[f"{label}.shape_distance"] = f"{shape_key(place)} mean"
        else:
            found |= {f"{label}.{name}": f"{value_key(place)} {name}" for name in _OF_NUMBERS}
        found[f"{label}.missing_count"] = found[f"{label}.missing_rate"] = f"{value_key(place)} count"
    if (status := state.options.status) is not None:
        unusual = f"{status}.unusual"
        for place, (code,) in enumerate(state.roster.codes):
            name = f"{status}.{code}"
            while name in found or name == unusual:
                name += "_"
            found[name] = f"{CODE} {place}"
        found[unusual] = f"{ODD_CODE} count"
    return found


@np.errstate(all="ignore")
def models(state: MonitorState, choice: ResultFilter) -> pd.DataFrame:
    groups = np.flatnonzero(choice.admits("group", np.arange(len(state.roster.groups))))
    work = []
    for setting, pages, span in _spans(state, choice):
        is_chosen = choice.admits("history", setting.schedule.histories)[:, None]
        is_chosen = is_chosen & choice.admits("measure", [measure.name for measure in setting.measures])
        bounds = itertools.pairwise([*(first for first, _ in pages[-1].models), span.stop])
        for (first, stop), (_, model) in zip(bounds, pages[-1].models, strict=True):
            own = slice(max(first, span.start), min(stop, span.stop))
            if own.start < own.stop and is_chosen.any():
                work.append((setting, pages, own, model, is_chosen))
    _check_rows(
        sum((own.stop - own.start) * int(chosen.sum()) for _, _, own, _, chosen in work) * len(groups)
    )
    chunks = []
    for setting, pages, own, model, is_chosen in work:
        reading = WindowSpan(setting, pages, own)
        judged = JudgedWindows.of(reading, model_in(setting, model))
        chunks.append(judged.rows(groups, is_chosen[..., None, None] & reading.is_live[groups]))
    return framed(state, _in_order(_together(chunks, [*_PLACE, *_TEST, "outlier"])))


def outliers(state: MonitorState, choice: ResultFilter) -> pd.DataFrame:
    chunks = []
    for rows in state.outliers:
        is_chosen = choice.in_time(rows["start"], rows["end"], rows["delay"]) & (
            rows["severity"] <= choice.severity
        )
        for name in choice.exact:
            is_chosen &= choice.admits(name, rows[name])
        chunks.append({name: values[is_chosen] for name, values in rows.items()})
    frame = framed(state, _in_order(_together(chunks, [*_PLACE, *_TEST, "severity", "incident"])))
    return frame.assign(incident=frame["incident"].astype("Int64").mask(frame["incident"] == 0))


def _together(chunks: list[Rows], names: list[str]) -> Rows:
    """Each column is let go as it is joined, so that the rows are not held twice."""
    if not chunks:
        kinds = {"measure": object, "outlier": bool} | dict.fromkeys(_TEST, np.float64)
        return {name: np.zeros(0, kinds.get(name, np.float64 if "." in name else np.int64)) for name in names}
    return {name: np.concatenate([chunk.pop(name) for chunk in chunks]) for name in names}


def _in_order(rows: Rows) -> Rows:
    keys = [
        pd.factorize(rows["measure"], sort=True)[0],
        *(rows[n] for n in ("group", "history", "interval", "delay")),
    ]
    order = np.lexsort([*keys, rows["judged_at"]])
    return {name: values[order] for name, values in rows.items()}


def framed(state: MonitorState, rows: Rows) -> pd.DataFrame:
    columns: dict[str, object] = dict(rows)
    for name, values in rows.items():
        if name in _TIMES:
            columns[name] = times.as_index(values, state.roster.zone)
        elif name in SCALES:
            known = getattr(state.schedule, SCALES[name], ())
            columns[name] = _picked(list(map(spelled, known)), np.searchsorted(known, values))
        elif name in ("group", "severity"):
            columns[name] = _picked(state.roster.labels if name == "group" else list(SEVERITIES), values)
    return pd.DataFrame(columns, copy=False)


def _picked(labels: Sequence[Hashable], places: np.ndarray) -> pd.api.extensions.ExtensionArray:
    return pd.Series(labels, dtype=None if labels else object).array.take(places)

"""The options of a DataQuality, and the choices that "auto" leaves to it."""

import enum
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from dqlab.common import arguments, display, errors
from dqlab.engines.cache import SummaryCache
from dqlab.engines.windowing import SAMPLED_ROWS, check_range_count
from dqlab.state.watching import OutlierRule, WatchedMetric, parse_outliers, parse_watch, saved_rule
from dqlab.summaries.cells import Layout
from dqlab.summaries.request import in_stored_order
from dqlab.summaries.windows import Width
from dqlab.table import kinds, meanings, times
from dqlab.table.column import Column
from dqlab.table.labels import INDEX, ColumnKey, as_key, find_column
from dqlab.table.schema import Schema

AUTO = "auto"
SUMMARIES = ("columns", "windows", "pairs", "duplicates")


class Labels(tuple[Hashable, ...]):
    """Several columns, as `dq.options` gives them. Given back, a plain tuple would be one label."""


class Unchanged(enum.Enum):
    """The default of an option in `configure`, where None is a value like any other."""

    UNCHANGED = enum.auto()

    def __repr__(self) -> str:
        return "<unchanged>"


UNCHANGED = Unchanged.UNCHANGED


@dataclass(frozen=True)
class Options:
    """The options as given, and their defaults. `layout` is what they came to, once there were rows."""

    time: Hashable = AUTO
    window: str = AUTO
    window_rows: int | None = None
    tz: str | None = None
    by: tuple[Hashable, ...] = ()
    key: tuple[Hashable, ...] = ()
    keep_rows: int | None = 1_000_000
    keep_for: str | None = None
    keep_windows: int | None = None
    max_pairs: int = 500
    summaries: tuple[str, ...] = SUMMARIES[:3]
    meanings: tuple[tuple[Hashable, str], ...] = ()
    structure: str = AUTO
    watch: tuple[WatchedMetric, ...] = ()
    outliers: tuple[tuple[Hashable, OutlierRule], ...] = ()
    layout: Layout | None = field(default=None, repr=False)
    # The keys that accepted rules want unique across batches.
    rule_keys: tuple[tuple[ColumnKey, ...], ...] = field(default=(), repr=False)
    # Whether ranges of rows are windows because some have a weight.
    shows_ranges: bool = field(default=False, repr=False)

    def changed(self, given: Mapping[str, object]) -> "Options":
        for name in given.keys() - _PARSERS.keys():
            raise errors.BadType(str(errors.unknown("option", name, _PARSERS)))
        return replace(self, **{name: _PARSERS[name](value, name) for name, value in given.items()})

    def given(self) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(self) if option.name in _PARSERS}

    def saved(self) -> dict[str, object]:
        """Functions go by their names."""
        outliers = tuple((label, saved_rule(rule)) for label, rule in self.outliers)
        return self.given() | {"watch": [one.saved() for one in self.watch], "outliers": outliers}

    @classmethod
    def loaded(cls, saved: dict[str, Any]) -> "Options":
        return replace(cls(**saved), watch=tuple(WatchedMetric(*one) for one in saved.get("watch", ())))

    @property
    def key_columns(self) -> tuple[ColumnKey, ...]:
        return in_stored_order(tuple(map(as_key, self.key)))

    def settled(self, store: SummaryCache, *, keep_choices: bool = True) -> "Options":
        """Checked against the data, with a layout. Earlier automatic choices stand while they can."""
        schema, before = store.schema, self.layout if keep_choices or not store.has_rows else None
        if not schema.rows and not schema.keys:
            return self
        self._check_window_rows(schema)
        time = self._time_column(schema, before, store.has_rows)
        by = tuple(find_column(label, schema.keys) for label in self.by)
        watched = [label for one in self.watch for label in one.columns]
        for label in [*self.key, *dict(self.meanings), *dict(self.outliers), *watched]:
            find_column(label, schema.keys)
        if time is None:
            for name in ("window", "keep_for", "keep_windows") if schema.rows else ():
                if (value := getattr(self, name)) not in (AUTO, None):
                    raise errors.BadValue(f"{name}={value!r} needs a time column. {_time_advice(schema)}")
            return replace(self, layout=Layout(by=by, rows=self.window_rows) if schema.rows else None)
        before = before if before and before.time == time else None
        if not schema.rows:
            return replace(self, layout=None)
        zone = self.tz or schema.types[time].zone or (before.zone if before else _own_zone(store, time))
        if self.window != AUTO:
            width = Width.parse(self.window)
        else:
            width = before.width if before and before.width else _suitable_width(store, time, zone)
        if not before and store.has_rows:
            _check_holds_times(store, time)
        if store.has_rows and self.window != AUTO and not (before and before.width == width):
            _check_window_count(store, time, width, zone)
        return replace(self, layout=Layout(time, width, zone, by))

    def _check_window_rows(self, schema: Schema) -> None:
        if self.window_rows is None:
            return
        for name in ("time", "window"):
            if (value := getattr(self, name)) not in (AUTO, None):
                raise errors.BadValue(
                    f"window_rows= makes windows of rows, and {name}={value!r} of time. Give only one."
                )
        check_range_count(schema.rows, self.window_rows)

    def _time_column(self, schema: Schema, before: Layout | None, has_rows: bool) -> ColumnKey | None:
        if self.time is None or self.window_rows:
            return None
        if self.time != AUTO:
            means_index = self.time in (schema.index_name, "index") and as_key(self.time) not in schema.keys
            return INDEX if means_index and INDEX in schema.types else find_column(self.time, schema.types)
        if before and (not has_rows or before.time in schema.types):
            return before.time
        if INDEX in schema.types:
            return INDEX
        stamps = _timestamp_columns(schema)
        return stamps[0] if len(stamps) == 1 else None


def options_among(arguments: Mapping[str, object]) -> dict[str, object]:
    """Those of a call's ``locals()`` that set an option."""
    return {name: value for name, value in arguments.items() if name in _PARSERS and value is not UNCHANGED}


def _timestamp_columns(schema: Schema) -> list[ColumnKey]:
    return [key for key, kind in schema.kinds.items() if kind == kinds.TIMESTAMP]


def _time_advice(schema: Schema) -> str:
    stamps = [repr(key.label) for key in _timestamp_columns(schema)]
    return "Name one with time=" + (
        f"; these hold timestamps: {display.listing(stamps, 6)}." if stamps else "."
    )


def _sampled_times(store: SummaryCache, time: ColumnKey) -> Column:
    column = store.rows().column(time)
    if column.missing_count:
        column = column.take(np.flatnonzero(column.present()))
    return column.take(np.linspace(0, column.length - 1, min(column.length, SAMPLED_ROWS)).astype(np.int64))


def _own_zone(store: SummaryCache, time: ColumnKey) -> str | None:
    return times.own_zone(_sampled_times(store, time)) if store.has_rows else None


def _suitable_width(store: SummaryCache, time: ColumnKey, zone: str | None) -> Width:
    sampled = times.instants(_sampled_times(store, time), zone) if store.has_rows else np.zeros(0, np.int64)
    return Width.suited_to(sampled)


def _check_window_count(store: SummaryCache, time: ColumnKey, width: Width, zone: str | None) -> None:
    width.check_covers(times.instants(_sampled_times(store, time), zone), zone)


def _check_holds_times(store: SummaryCache, time: ColumnKey) -> None:
    sampled = _sampled_times(store, time)
    if sampled.length and (times.instants(sampled, None) == times.NO_TIME).all():
        example = display.quoted(sampled.slice(0, 1).to_list()[0])
        raise errors.BadType(
            f"The time column {time.label!r} holds values such as {example}, not timestamps or ISO 8601 "
            f"text. Convert it with pandas.to_datetime(...). {_time_advice(store.schema)}"
        )


def _label(value: object, name: str) -> Hashable:
    try:
        hash(value)
    except TypeError:
        raise errors.BadType(f"{name}= takes a column's label, not a {type(value).__name__}.") from None
    return value


def _labels(value: object, name: str) -> tuple[Hashable, ...]:
    """A list is several columns. A tuple is one label, as in pandas."""
    listed = [] if value is None else value if isinstance(value, list | Labels) else [value]
    return tuple(dict.fromkeys(_label(label, name) for label in listed))


def _optional_size(value: object, name: str) -> int | None:
    return None if value is None else arguments.whole_number(value, name, least=1)


def _summaries(value: object, _name: str) -> tuple[str, ...]:
    named = list(value) if isinstance(value, list | tuple | set) else [value]
    for name in named:
        if name not in SUMMARIES:
            raise errors.unknown("summary", name, SUMMARIES)
    return tuple(name for name in SUMMARIES if name in named)


def _meanings(value: object, name: str) -> tuple[tuple[Hashable, str], ...]:
    """Pairs are what `Options.given` hands back."""
    is_pairs = isinstance(value, tuple) and all(isinstance(one, tuple) and len(one) == 2 for one in value)
    if not (value is None or is_pairs or isinstance(value, Mapping)):
        raise errors.BadType(f"{name}= takes a dict such as {{'zip': 'code'}}, not a {type(value).__name__}.")
    given = dict(value) if isinstance(value, Mapping | tuple) else {}
    words = dict.fromkeys([*meanings.NAMES, *meanings.DETAILS])
    for word in given.values():
        if not isinstance(word, str) or word not in words:
            raise errors.unknown("meaning", word, words)
    return tuple(given.items())


_PARSERS: dict[str, Callable[[Any, str], Any]] = {
    "time": _label,
    "window": lambda value, name: (
        AUTO if isinstance(value, str) and value == AUTO else str(Width.parse(value))
    ),
    "tz": lambda value, name: None if value is None else times.zone_name(value),
    "by": _labels,
    "key": _labels,
    "meanings": _meanings,
    "structure": arguments.choice(AUTO, *meanings.STRUCTURES),
    "watch": parse_watch,
    "outliers": parse_outliers,
    "keep_rows": arguments.optional_count,
    "keep_for": lambda value, name: None if value is None else str(Width.parse(value, name)),
    "keep_windows": _optional_size,
    "window_rows": _optional_size,
    "max_pairs": arguments.whole_number,
    "summaries": _summaries,
}

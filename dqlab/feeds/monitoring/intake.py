"""A user's table becomes events, with text and codes held against the usual. The malformed is set aside."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import Levenshtein

from dqlab.common import arguments, display, errors
from dqlab.common.types import TableLike
from dqlab.feeds.monitoring.events import (
    CLOCK_SKEW,
    CODE,
    MOST_CODES,
    MOST_GROUPS,
    ODD_CODE,
    Events,
    GroupRegistry,
    Labels,
    shape_key,
    value_key,
)
from dqlab.feeds.monitoring.options import MonitorOptions
from dqlab.table import kinds, parsing, times
from dqlab.table.column import Column
from dqlab.table.frames import to_table
from dqlab.table.hashing import hash_rows
from dqlab.table.labels import INDEX, ColumnKey, find_column
from dqlab.table.table import Table
from dqlab.table.times import DAY, HOUR, NO_TIME

LONGEST_LEAP = 60 * DAY
_VALUES_THAT_TELL = 16
_LARGEST = 1e18
_STRAY_EVENTS, _STRAY_SHARE = 2, 0.01
_QUANTITIES = (kinds.NUMBER, kinds.BOOLEAN)


@dataclass(frozen=True)
class EventBatch:
    """Where the events have a text's shape, it is a place in `shapes`."""

    roster: GroupRegistry
    events: Events
    shapes: dict[str, list[str]]


class _RowFilter:
    def __init__(self, rows: int, set_aside: dict[str, tuple[int, str]]) -> None:
        self.kept, self.set_aside = np.ones(rows, bool), dict(set_aside)

    def drop(self, unwanted: np.ndarray, reason: str, column: Column | None = None) -> None:
        if len(rows := np.flatnonzero(unwanted & self.kept)):
            example = "" if column is None else display.quoted(column.take(rows[:1]).to_list()[0])
            count, example = self.set_aside.get(reason, (0, example))
            self.set_aside[reason] = count + len(rows), example
            self.kept[rows] = False


def read(data: TableLike, options: MonitorOptions, roster: GroupRegistry, clock: int | None) -> EventBatch:
    table, schema = to_table(data)
    if not table.length:
        return EventBatch(roster, Events(), {})

    def key_of(label: Hashable) -> ColumnKey:
        is_index = label == (schema.index_name or INDEX.label) and ColumnKey(label) not in table.keys
        key = INDEX if is_index and INDEX in schema.types else find_column(label, table.keys)
        if key in schema.problems:
            raise errors.BadValue(schema.problems[key])
        return key

    screen, clocks = _RowFilter(table.length, roster.set_aside), {}
    for label in [options.time] if options.arrival is None else [options.time, options.arrival]:
        clocks[label] = table.column(key_of(label))
    zone = _zone(clocks, options.tz or roster.zone, is_settled=clock is not None)
    time, *others = (_instants(label, column, zone, screen) for label, column in clocks.items())
    arrival = others[0] if others else time
    by = tuple(map(key_of, options.by))
    for key in by:
        screen.drop(~table.column(key).present(), f"{key} is missing")
    _drop_strays(arrival, clock, zone, *list(clocks.items())[-1], screen)

    columns, shapes, found = {}, {}, list(roster.kinds)
    for place, label in enumerate(options.values):
        column = table.column(key_of(label))
        found[place] = found[place] or _kind_of(label, column)
        if found[place] == "text":
            columns[value_key(place)], columns[shape_key(place)], shapes[shape_key(place)] = _text(column)
        else:
            columns[value_key(place)] = _numbers(label, column, screen)

    arrival = arrival if clock is None else np.maximum(arrival, clock)
    is_in_order = screen.kept.all() and bool(np.all(arrival[1:] >= arrival[:-1]))
    rows = np.flatnonzero(screen.kept)
    order: slice | np.ndarray = slice(None) if is_in_order else rows[np.argsort(arrival[rows], kind="stable")]
    rows = np.arange(table.length)[order]
    group, groups = _numbered(table, by, rows, roster.groups, "groups", MOST_GROUPS)
    columns, codes = {name: values[order] for name, values in columns.items()}, roster.codes
    if options.status is not None:
        has_code = table.column(status := key_of(options.status)).present()[order]
        places, listed = _numbered(table, (status,), rows[has_code], codes, "status codes", MOST_CODES)
        columns[CODE], codes = np.full(len(rows), np.nan), listed
        columns[CODE][has_code] = places
    roster = replace(roster, kinds=tuple(found), zone=zone, codes=codes, set_aside=screen.set_aside)
    return EventBatch(roster.with_groups(groups), Events(time[order], arrival[order], group, columns), shapes)


def _zone(clocks: dict[Hashable, Column], known: str | None, *, is_settled: bool) -> str | None:
    own = next(filter(None, map(times.own_zone, clocks.values())), None)
    if own and not known and is_settled:
        raise errors.BadValue(
            "These times have a time zone, but the earlier ones had none. Drop it, or start again with tz=."
        )
    return known or own


def _instants(label: Hashable, column: Column, zone: str | None, screen: _RowFilter) -> np.ndarray:
    if column.type.comparable and not column.type.comparable & {kinds.TEXT, kinds.TIMESTAMP, kinds.INSTANT}:
        raise errors.BadType(
            f"The column {label!r} is of the kind {column.type.kind}, and holds no times. For seconds since "
            "1970, use pandas.to_datetime(..., unit='s')."
        )
    found = times.instants(column, zone)
    screen.drop(~column.present(), f"{label} is missing")
    screen.drop(found == NO_TIME, f"{label} is not a time like 2024-01-31 09:00", column)
    return found


def _drop_strays(
    arrival: np.ndarray,
    clock: int | None,
    zone: str | None,
    label: Hashable,
    column: Column,
    screen: _RowFilter,
) -> None:
    """One mistyped stamp must not move the clock, which would make every later event late."""
    if not screen.kept.any():
        return
    # A time with no zone may be anywhere on earth.
    present = pd.Timestamp.now("UTC").value // 1000 + (CLOCK_SKEW if zone else 15 * HOUR)
    if (np.median(arrival[screen.kept]) if clock is None else clock) <= present:
        screen.drop(arrival > present, f"{label} is in the future", column)
    days, events = np.unique(arrival[screen.kept] // DAY, return_counts=True)
    if clock is not None:
        days, events = np.append(clock // DAY, np.maximum(days, clock // DAY)), np.append(0, events)
    before, total = np.cumsum(events), events.sum()
    few = max(_STRAY_EVENTS, _STRAY_SHARE * total)
    reason = f"{label} is over {LONGEST_LEAP // DAY} days from the rest (after a real pause, call advance)"
    for leap in np.flatnonzero(np.diff(days) > LONGEST_LEAP // DAY):
        if clock is None and before[leap] <= few < total - before[leap]:
            screen.drop(arrival < days[leap + 1] * DAY, reason, column)
        elif total - before[leap] <= few:
            screen.drop(arrival >= days[leap + 1] * DAY, reason, column)


def _kind_of(label: Hashable, column: Column) -> str | None:
    """Numbers that came as text, as from a file with one bad cell, are still numbers."""
    first = column.take(np.flatnonzero(column.present())[:_VALUES_THAT_TELL])
    if not first.length:
        return None
    if first.type.comparable - {*_QUANTITIES, kinds.TEXT, kinds.DURATION}:
        raise errors.BadType(f"values takes numbers and text, and {label!r} is a {first.type.kind} column.")
    text = [pc.utf8_trim_whitespace(part.text()) for part in first.parts if part.family == kinds.TEXT]
    words = sum(int(np.sum(~parsing.is_number(values))) for values in text)
    return "text" if words > first.length / 2 or any(parsing.is_code(v).any() for v in text) else "number"


def _numbers(label: Hashable, column: Column, screen: _RowFilter) -> np.ndarray:
    found, is_blank = np.full(column.length, np.nan), ~column.present()
    for part in column.parts:
        if part.family in (*_QUANTITIES, kinds.DURATION):
            found[part.present()] = part.numbers() / (1e9 if part.family == kinds.DURATION else 1)
        elif part.family == kinds.TEXT:
            text, rows = pc.utf8_trim_whitespace(part.text()), np.flatnonzero(part.present())
            is_number = parsing.is_number(text)
            found[rows[is_number]] = text.filter(is_number).cast(pa.float64()).to_numpy()
            is_blank[rows] = parsing.mask(pc.equal(text, ""))
    screen.drop(~is_blank & ~(np.abs(found) < _LARGEST), f"{label} is not a number within ±1e18", column)
    return found


def _text(column: Column) -> tuple[np.ndarray, np.ndarray, list[str]]:
    if [part.family for part in column.parts] == [kinds.TEXT]:
        text = column.parts[0].text()
    else:
        text = pa.array([str(value) for value in column.to_list() if value is not None], pa.large_string())
    shapes, (lengths, places) = parsing.shapes(text).dictionary_encode(), np.full((2, column.length), np.nan)
    lengths[column.present()], places[column.present()] = pc.utf8_length(text), shapes.indices
    return lengths, places, shapes.dictionary.to_pylist()


def _numbered(
    table: Table,
    keys: tuple[ColumnKey, ...],
    rows: np.ndarray,
    known: tuple[Labels, ...],
    what: str,
    most: int,
) -> tuple[np.ndarray, tuple[Labels, ...]]:
    """Each row's place in the list of values, and that list with the new ones at its end."""
    codes, distinct = pd.factorize(hash_rows(table, keys)[rows])
    places = {values: place for place, values in enumerate(known)}
    firsts = rows[np.searchsorted(np.maximum.accumulate(codes), np.arange(min(len(distinct), most + 1)))]
    columns = [table.column(key).take(firsts).to_list() for key in keys]
    labels = [tuple(_plain(column[at]) for column in columns) for at in range(len(firsts))]
    found = np.array([places.setdefault(label, len(places)) for label in labels], np.int32)
    if len(places) > most:
        raise errors.BadValue(
            f"There are at least {max(len(places), len(distinct)):,} {what} in {', '.join(map(str, keys))}, "
            f"and the limit is {most:,}. Use a column with fewer values. None of these events was taken in."
        )
    return found[codes], tuple(places)


def _plain(given: object) -> Hashable:
    value: Hashable = arguments.scalar(given, "by")
    return int(value) if isinstance(value, float) and value.is_integer() else value


_FADING, _MOST_KEPT = 0.7, 16
Tallies = dict[tuple[str, int], dict[str | int, float]]


@dataclass(frozen=True)
class UsualValues:
    """The commonest shapes and codes, by column and group. Only cycles `before` the `current` count."""

    cycle: int = 0
    before: Tallies = field(default_factory=dict)
    current: Tallies = field(default_factory=dict)

    def in_cycle(self, cycle: int) -> "UsualValues":
        if cycle == self.cycle:
            return replace(self, current={key: dict(seen) for key, seen in self.current.items()})
        before = dict(self.before)
        for key, seen in self.current.items():
            old = before.get(key, {})
            both = {value: _FADING * old.get(value, 0) + seen.get(value, 0) for value in old | seen}
            before[key] = dict(sorted(both.items(), key=lambda item: (-item[1], item[0]))[:_MOST_KEPT])
        return UsualValues(cycle, before)

    def commonest(self, column: str, group: int) -> str | int:
        """In a group's first cycle, it is the first that came."""
        return next(iter(self.before.get((column, group)) or self.current[column, group]))


def against_usual_values(
    usual: UsualValues, events: Events, shapes: dict[str, list[str]], cycle: int
) -> tuple[UsualValues, Events]:
    """A shape becomes its edit distance from the usual one. A code is noted if it is not the usual one."""
    watched: dict[str, list[str]] = shapes | ({CODE: []} if CODE in events.columns else {})
    if not watched or not len(events):
        return usual, events
    columns = {ODD_CODE if name == CODE else name: np.full(len(events), np.nan) for name in watched}
    numbers = events.arrival // cycle
    for start, stop in itertools.pairwise([0, *(np.flatnonzero(np.diff(numbers)) + 1), len(events)]):
        usual = usual.in_cycle(int(numbers[start]))
        for name, listed in watched.items():
            rows = start + np.flatnonzero(~np.isnan(events.columns[name][start:stop]))
            keys = events.columns[name][rows].astype(np.int64) << 32 | events.group[rows]
            of_row, pairs = pd.factorize(keys)
            found = []
            for pair, count in zip(pairs.tolist(), np.bincount(of_row).tolist(), strict=True):
                place, group = divmod(pair, 2**32)
                value = listed[place] if listed else place
                seen = usual.current.setdefault((name, group), {})
                seen[value] = seen.get(value, 0) + count
                found.append(_departure(value, usual.commonest(name, group)))
            columns[ODD_CODE if name == CODE else name][rows] = np.array(found)[of_row]
    return usual, replace(events, columns=events.columns | columns)


def _departure(value: str | int, usual: str | int) -> float:
    if isinstance(value, str):
        return Levenshtein.distance(value, str(usual))
    return -1 if value == usual else value

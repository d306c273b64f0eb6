"""Events as arrays in order of arrival, and the registry of the groups and codes met in them."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from dqlab.baselines.online.arrays import padded
from dqlab.common import display, errors
from dqlab.table.times import MINUTE, NO_TIME

# Clocks differ a little. A stamp that is further ahead of its arrival is from the future.
CLOCK_SKEW = 5 * MINUTE
CODE, ODD_CODE = "code", "odd code"


def _nothing() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Events:
    """`columns` are floats, or NaN for none: each value (of text, its length) and each code's place."""

    time: np.ndarray = field(default_factory=_nothing)
    arrival: np.ndarray = field(default_factory=_nothing)
    group: np.ndarray = field(default_factory=_nothing)
    columns: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.time)

    def take(self, chosen: slice | np.ndarray) -> "Events":
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return Events(self.time[chosen], self.arrival[chosen], self.group[chosen], columns)

    def column(self, name: str) -> np.ndarray:
        return self.columns[name] if name in self.columns else np.full(len(self), np.nan)

    def __add__(self, later: "Events") -> "Events":
        if not len(self) or not len(later):
            return self if len(self) else later
        return Events(
            np.concatenate([self.time, later.time]),
            np.concatenate([self.arrival, later.arrival]),
            np.concatenate([self.group, later.group]),
            {
                name: np.concatenate([self.column(name), later.column(name)])
                for name in self.columns | later.columns
            },
        )

    @property
    def is_from_future(self) -> np.ndarray:
        return np.asarray(self.time > self.arrival + CLOCK_SKEW)


def value_key(place: int) -> str:
    return f"value {place}"


def shape_key(place: int) -> str:
    return f"shape {place}"


def rank_key(key: str) -> str:
    return f"{key} rank"


MOST_GROUPS, MOST_CODES, MOST_CELLS = 1000, 50, 20_000_000
Labels = tuple[Hashable, ...]
NEVER = np.iinfo(np.int64).max
_FILLS = {"born": NEVER, "first": NEVER, "last": NO_TIME, "events": 0, "late": 0}


def _no_groups() -> dict[str, np.ndarray]:
    return {name: np.zeros(0, np.int64) for name in _FILLS}


def _as_name(value: object) -> str:
    """A number that names something is neither rounded nor given commas."""
    return str(value) if isinstance(value, int | float) else display.cell(value)


@dataclass(frozen=True)
class GroupRegistry:
    """Groups and codes are numbered in order of arrival. `kinds` has "text", "number" or None for each value.

    `tallies` has for each group its first event's arrival (born) and time (first), its `last` arrival, and
    how many `events` came, and came too `late`. `set_aside` has a count and an example for each reason.
    """

    kinds: tuple[str | None, ...]
    zone: str | None = None
    groups: tuple[Labels, ...] = ()
    codes: tuple[Labels, ...] = ()
    tallies: dict[str, np.ndarray] = field(default_factory=_no_groups)
    set_aside: dict[str, tuple[int, str]] = field(default_factory=dict)

    def label(self, group: int) -> Hashable:
        values = self.groups[group]
        return values if len(values) > 1 else values[0] if values else None

    @property
    def labels(self) -> list[Hashable]:
        return [self.label(group) for group in range(len(self.groups))]

    def name(self, group: int) -> str:
        return " / ".join(map(_as_name, self.groups[group]))

    def code(self, place: int) -> str:
        return _as_name(self.codes[place][0])

    def find(self, label: object) -> int:
        wanted = label if isinstance(label, tuple) else (label,)
        if not all(map(pd.api.types.is_scalar, wanted)) or wanted not in set(self.groups):
            raise errors.unknown("group", label, self.labels)
        return self.groups.index(wanted)

    def with_groups(self, groups: tuple[Labels, ...]) -> "GroupRegistry":
        tallies = {name: padded(self.tallies[name], len(groups), fill) for name, fill in _FILLS.items()}
        return replace(self, groups=groups, tallies=tallies)

    def expecting(self, groups: int, origin: int) -> "GroupRegistry":
        """The first groups have priors, and are watched from the start even if they send nothing."""
        tallies = {name: values.copy() for name, values in self.tallies.items()}
        tallies["born"][:groups] = tallies["first"][:groups] = origin
        return replace(self, tallies=tallies)

    def having_seen(self, events: Events) -> "GroupRegistry":
        tallies = {name: values.copy() for name, values in self.tallies.items()}
        tallies["events"] += np.bincount(events.group, minlength=len(self.groups))
        np.maximum.at(tallies["last"], events.group, events.arrival)
        new = np.flatnonzero(tallies["born"][events.group] == NEVER)
        firsts = np.full(len(self.groups), len(events))
        np.minimum.at(firsts, events.group[new], new)
        firsts = firsts[groups := np.flatnonzero(firsts < len(events))]
        tallies["born"][groups] = events.arrival[firsts]
        tallies["first"][groups] = np.minimum(events.time[firsts], events.arrival[firsts])
        return replace(self, tallies=tallies)

    def with_late(self, groups: np.ndarray) -> "GroupRegistry":
        late = self.tallies["late"] + np.bincount(groups, minlength=len(self.groups))
        return replace(self, tallies=self.tallies | {"late": late})

    def check_size(self, windows: int) -> None:
        if (cells := len(self.groups) * windows) > MOST_CELLS:
            raise errors.BadValue(
                f"{display.count(len(self.groups), 'group')} with {windows:,} windows each in the longest "
                f"history make {cells:,} cells, and the limit is {MOST_CELLS:,}. Use longer intervals or a "
                "shorter history, or share the groups among several monitors."
            )

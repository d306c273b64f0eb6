"""Events as arrays, in order of arrival."""

from dataclasses import dataclass, field

import numpy as np

from dqlab.table.times import MINUTE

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

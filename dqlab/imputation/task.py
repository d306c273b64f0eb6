"""One column to fill, as every imputer sees it."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dqlab.baselines.seasonality import periods_of
from dqlab.imputation.encoding import Encoded
from dqlab.summaries import ragged

_OF_THE_VALUES = ("known", "group", "periods", "previous", "following", "interpolated", "memo")


class Abandoned(Exception):
    """Raised inside an imputer that nobody waits for any more."""


@dataclass(frozen=True, eq=False)
class Task:
    """Rows are in order of group and then time. Group `g` has those from `bounds[g]` up to `bounds[g + 1]`.

    `values` are NaN where unknown, and only the `wanted` ones need an estimate. With `classes`: codes.
    `times` count usual steps of `step` microseconds; with no time column, they count rows and `step` is 0.
    If it `is_regular`, each row is one step after the last, as absent stamps have rows here too.
    Unless it `is_ordered`, the rows are separate things, and their neighbours tell nothing of them.
    `others` has a column for each feature, with `other_classes` 0 for a number.
    `encodings` lead back to the user's values: those of the column, and then of each feature.
    Known rows that are `held_out` are tested later, so a learner does not take them as examples.
    In a task that was extended by later rows, groups, codes and positions within a group stay the same.
    """

    values: np.ndarray
    wanted: np.ndarray
    times: np.ndarray
    bounds: np.ndarray
    others: np.ndarray
    other_classes: tuple[int, ...] = ()
    classes: int = 0
    step: int = 0
    is_regular: bool = True
    stop: threading.Event = field(default_factory=threading.Event)
    encodings: tuple[Encoded, ...] = ()
    is_ordered: bool = True
    held_out: np.ndarray | None = None

    @classmethod
    def of_series(cls, values: np.ndarray, step: int = 0) -> "Task":
        size = len(values)
        return cls(
            values,
            np.isnan(values),
            np.arange(size, dtype=float),
            np.array([0, size]),
            np.zeros((size, 0)),
            step=step,
        )

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def examples(self) -> np.ndarray:
        """The rows whose values a learner may be trained to give."""
        return np.flatnonzero(self.known if self.held_out is None else self.known & ~self.held_out)

    @cached_property
    def memo(self) -> dict[Hashable, np.ndarray]:
        """What imputers have worked out from these values, for others that need the same."""
        return {}

    def with_holes(self, values: np.ndarray, others: np.ndarray, wanted: np.ndarray) -> "Task":
        """Its groups and periods are not sought again."""
        own = replace(self, values=values, others=others, wanted=wanted)
        vars(own).update(group=self.group, periods=self.periods)
        return own

    def holding_out(self, rows: np.ndarray) -> "Task":
        return replace(self, held_out=rows).reusing(self)

    def reusing(self, twin: "Task") -> "Task":
        """Itself, with all that a task of the same rows and values has worked out so far."""
        vars(self).update({name: vars(twin)[name] for name in _OF_THE_VALUES if name in vars(twin)})
        return self

    @cached_property
    def group(self) -> np.ndarray:
        return ragged.owners(self.bounds)

    @cached_property
    def place(self) -> np.ndarray:
        """Each row's position within its group."""
        return np.arange(len(self)) - self.bounds[self.group]

    @cached_property
    def previous(self) -> np.ndarray:
        """The nearest known row at or before each row, in its group; -1 for none."""
        found = np.maximum.accumulate(np.where(self.known, np.arange(len(self)), -1))
        return np.where(found >= self.bounds[self.group], found, -1)

    @cached_property
    def following(self) -> np.ndarray:
        found = np.minimum.accumulate(np.where(self.known, np.arange(len(self)), len(self))[::-1])[::-1]
        return np.where(found < self.bounds[self.group + 1], found, -1)

    def at(self, rows: np.ndarray) -> np.ndarray:
        return np.where(rows >= 0, self.values[rows], np.nan)

    @cached_property
    def interpolated(self) -> np.ndarray:
        """Linear in time between known values, and level beyond a group's first and last."""
        rows = np.flatnonzero(~self.known)
        a, b = self.previous[rows], self.following[rows]
        a, b = np.where(a < 0, b, a), np.where(b < 0, a, b)
        filled = self.values.copy()
        filled[rows] = self.at(a) + (self.at(b) - self.at(a)) * self.share_between(a, rows, b)
        return filled

    def share_between(self, a: np.ndarray, rows: np.ndarray, b: np.ndarray) -> np.ndarray:
        """How far rows lie from `a` towards `b`. Among equal stamps, half way."""
        span = self.times[b] - self.times[a]
        return np.divide(self.times[rows] - self.times[a], span, out=np.full(len(rows), 0.5), where=span > 0)

    @property
    def series(self) -> list[slice]:
        """The groups that have something to fill, and something to fill it from."""
        wanted, known = (np.bincount(self.group, own) > 0 for own in (self.wanted, self.known))
        return [slice(*self.bounds[at : at + 2].tolist()) for at in np.flatnonzero(wanted & known)]

    @cached_property
    def longest_series(self) -> slice:
        at = int(np.argmax(np.bincount(self.group[self.known], minlength=1)))
        return slice(*self.bounds[at : at + 2])

    @cached_property
    def periods(self) -> tuple[int, ...]:
        """The lengths of its cycles in rows, shortest first."""
        if not self.is_regular or self.classes or not self.known.any():
            return ()
        values = self.interpolated[self.longest_series]
        # A power of two changes no digit, and keeps the squares of very large or small values finite.
        return periods_of(np.ldexp(values, -np.frexp(np.abs(values).max())[1]), self.step)

    def runs(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first row and the length of each run of marked rows within a group."""
        starts = np.flatnonzero(ragged.run_starts(self.group * 2 + mask))
        lengths = np.diff(starts, append=len(self))
        return starts[mask[starts]], lengths[mask[starts]]

    def take(self, chosen: np.ndarray) -> "Task":
        """The rows that a mask marks. Every group stays, though it may be empty."""
        bounds = np.append(0, np.cumsum(chosen))[self.bounds]
        parts = {name: getattr(self, name)[chosen] for name in ("values", "wanted", "times", "others")}
        held_out = None if self.held_out is None else self.held_out[chosen]
        return replace(self, bounds=bounds, held_out=held_out, **parts)

    def check(self) -> None:
        """Slow imputers call this as they go."""
        if self.stop.is_set():
            raise Abandoned

"""The rows of a table that its keys and rules are learned from."""

import contextlib
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.project.suggesting.tuning import TUNING
from dqlab.quality import DataQuality
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.executor import stored_keys

Key = tuple[Hashable, ...]


class Link(NamedTuple):
    """A foreign key."""

    columns: Key
    parent: str
    references: Key
    reason: str


@dataclass
class TableSample:
    """`loads` are the newest ones, oldest first. Of the rows that are not in them, `other_keys` marks which
    of some hashes they have in some columns.

    `key` and `links` start as those that are declared. `summaries` stand in for rows that are gone.
    """

    name: str
    loads: list[pd.DataFrame]
    is_snapshot: bool
    time: str | None = None
    tz: str | None = None
    key: Key = ()
    links: list[Link] = field(default_factory=list)
    is_key_declared: bool = False
    are_links_declared: bool = False
    load_count: int = 1
    summaries: DataQuality | None = None
    other_keys: Callable[[Key, np.ndarray], np.ndarray] | None = None

    @cached_property
    def frame(self) -> pd.DataFrame:
        """With the columns of the newest load."""
        if len(self.loads) == 1:
            return self.loads[0]
        columns = self.loads[-1].columns
        fitting = [
            load if load.columns.equals(columns) else load[columns]
            for load in self.loads
            if load.columns.equals(columns) or (load.columns.is_unique and columns.isin(load.columns).all())
        ]
        with unwarned():
            return pd.concat(fitting, ignore_index=True)

    @cached_property
    def context(self) -> ValidationContext:
        return ValidationContext.of(self.frame, has_header=True)

    @cached_property
    def contexts(self) -> list[ValidationContext]:
        if len(self.loads) == 1:
            return [self.context]
        return [ValidationContext.of(load, has_header=True) for load in self.loads]

    @cached_property
    def labels(self) -> list[Hashable]:
        """Those that name one column, which has values."""
        schema, columns = self.context.schema, self.frame.columns
        usable = [key.label for key in schema.keys if key not in schema.problems and schema.has_values(key)]
        return [label for label in columns[~columns.duplicated(keep=False)] if label in usable]

    def kind(self, label: Hashable) -> str:
        return self.context.schema.kinds[self.context.key(label)]

    def lookup(self, key: Key) -> stored_keys.ForeignKeys:
        """What a foreign key to these columns is held against."""
        held = self.context.shared(("distinct keys", key), lambda: stored_keys.hashes_of(self.context, key))

        def has(hashes: np.ndarray) -> np.ndarray:
            found = pd.Series(hashes).isin(held).to_numpy(copy=True)
            if self.other_keys and not found.all():
                found[~found] = self.other_keys(key, hashes[~found])
            return found

        types = self.context.schema.types
        return stored_keys.ForeignKeys(has, [types[self.context.key(label)].families for label in key])


@dataclass
class FoundTable:
    """A table that `init` has found. `settings` are those of its entry in the config."""

    sample: TableSample
    settings: dict[str, object]


def newest(loads: Iterable[pd.DataFrame]) -> list[pd.DataFrame]:
    """It takes loads from the newest back until there are enough, and gives them oldest first."""
    taken, rows = [], 0
    for load in loads:
        taken.append(load)
        rows += len(load)
        if rows >= TUNING.most_rows or len(taken) >= TUNING.most_loads:
            break
    return taken[::-1]


def keys_in(parts: Callable[[Key], Iterable[pd.DataFrame]]) -> Callable[[Key, np.ndarray], np.ndarray]:
    """For `other_keys`. The parts are read once for each key that is asked for."""
    known: dict[Key, np.ndarray] = {}

    def has(key: Key, hashes: np.ndarray) -> np.ndarray:
        if key not in known:
            contexts = (ValidationContext.of(part, has_header=True) for part in parts(key))
            each = [stored_keys.hashes_of(one, key) for one in contexts if all(map(one.has, key))]
            known[key] = np.concatenate([np.zeros(0, np.uint64), *each])
        return pd.Series(hashes).isin(known[key]).to_numpy()

    return has


@contextlib.contextmanager
def unwarned() -> Iterator[None]:
    """What there is to say of a load is said when it is checked."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def as_text(values: pd.Series) -> pd.Series:
    """pandas would decode bytes, which need not be UTF-8."""
    return values.astype(object).map(str, na_action="ignore").astype(str)

"""The ids of the appended batches, with fingerprints that tell a retry from other rows."""

from collections import ChainMap
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dqlab.common import display, errors
from dqlab.engines.batches import SMALL_TABLE
from dqlab.engines.cache import SummaryCache
from dqlab.state import codec
from dqlab.state.withholding import FEWEST_VALUES
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.cells import Layout
from dqlab.summaries.column import COLUMN
from dqlab.summaries.request import SummaryRequest
from dqlab.summaries.typed import TypedSummary
from dqlab.table.hashing import hash_rows, mix
from dqlab.table.labels import INDEX
from dqlab.table.table import Table, stack

_HASHED = "hashed id"
_ROWS_AT_ONCE, _TABLES_AT_ONCE = 2**15, 32


class Fingerprint(NamedTuple):
    """The same for the same rows, in any order or container. None stands for what was not saved."""

    rows: int | None = None
    digest: int | None = None

    @classmethod
    def of(cls, tables: Sequence[Table]) -> list["Fingerprint"]:
        """Of each. Small tables are hashed far quicker together."""
        if len(tables) > 1 and sum(table.length for table in tables) > _ROWS_AT_ONCE:
            return [*cls.of(tables[: len(tables) // 2]), *cls.of(tables[len(tables) // 2 :])]
        rows, sizes = stack(tables), [table.length for table in tables]
        # Mixed before the sum, or a value could move to another row unnoticed.
        parts = np.split(mix(hash_rows(rows, (*rows.keys, INDEX))), np.cumsum(sizes)[:-1])
        return [cls(len(hashes), int(hashes.sum())) for hashes in parts]

    def may_equal(self, other: "Fingerprint") -> bool:
        return all(None in pair or pair[0] == pair[1] for pair in zip(self, other, strict=True))


@dataclass(frozen=True)
class BatchIds:
    """An id has several fingerprints if merged states used it for different rows.

    The rows of an id in `unhashed` are still held, so hashing them can wait until it is needed. Small
    tables get joined, so they do not wait long. The maps of `hashed` grow from first to last, and
    are never changed, so that an append need not copy them.
    """

    hashed: ChainMap[Hashable, tuple[Fingerprint, ...]] = field(default_factory=ChainMap)
    unhashed: dict[Hashable, Table] = field(default_factory=dict)
    has_hidden_ids: bool = False

    def __contains__(self, batch_id: Hashable) -> bool:
        return batch_id in self.unhashed or self._key(batch_id) in self.hashed

    def _key(self, batch_id: Hashable) -> Hashable:
        is_plain = not self.has_hidden_ids or batch_id in self.hashed
        return batch_id if is_plain else _hidden(batch_id)

    def fingerprints(self, batch_id: Hashable) -> tuple[Fingerprint, ...]:
        if (table := self.unhashed.get(batch_id)) is not None:
            return tuple(Fingerprint.of([table]))
        return self.hashed.get(self._key(batch_id), ())

    def check_retry(self, batch_id: Hashable, table: Table, may_have_had: Callable[[], bool]) -> None:
        """Refuses other rows than the id had before. `may_have_had` decides where no hash was saved."""
        known, [given] = self.fingerprints(batch_id), Fingerprint.of([table])
        if not table.length or given in known or (any(map(given.may_equal, known)) and may_have_had()):
            return
        sizes = "" if known[0].rows is None else f": {known[0].rows:,} then, and {table.length:,} now"
        raise errors.BadValue(
            f"The batch_id {display.quoted(batch_id)} was used before, for other rows{sizes}. Nothing was "
            "changed. Give new rows an id of their own. "
            "To replace a batch, give all the data to dq.sync(data)."
        )

    def added(self, batch_id: Hashable, table: Table) -> "BatchIds":
        ids = BatchIds(self.hashed, self.unhashed | {batch_id: table}, self.has_hidden_ids)
        if len(ids.unhashed) % _TABLES_AT_ONCE:
            return ids
        return ids._hashing({name: own for name, own in ids.unhashed.items() if own.length <= SMALL_TABLE})

    @cached_property
    def without_rows(self) -> "BatchIds":
        return self._hashing(self.unhashed)

    def _hashing(self, tables: dict[Hashable, Table]) -> "BatchIds":
        if not tables:
            return replace(self)
        found = zip(tables, Fingerprint.of(list(tables.values())), strict=True)
        newest: dict[Hashable, tuple[Fingerprint, ...]] = {batch_id: (one,) for batch_id, one in found}
        older = list(self.hashed.maps)
        while older and len(older[0]) <= 2 * len(newest):
            newest = {**older.pop(0), **newest}
        rest = {batch_id: table for batch_id, table in self.unhashed.items() if batch_id not in tables}
        return BatchIds(ChainMap(newest, *older), rest, self.has_hidden_ids)

    def shared_with(self, other: "BatchIds") -> dict[Hashable, Fingerprint]:
        """The ids under which the other has, or may have, the same rows."""
        theirs = other.without_rows.hashed
        if self.has_hidden_ids:
            theirs = theirs | {_hidden(batch_id): known for batch_id, known in theirs.items()}
        return {
            batch_id: own
            for batch_id, known in self.without_rows.hashed.items()
            for own in known
            if any(map(own.may_equal, theirs.get(batch_id) or other.without_rows.fingerprints(batch_id)))
        }

    def merge(self, other: "BatchIds") -> "BatchIds":
        hashed = dict(self.without_rows.hashed)
        for batch_id, known in other.without_rows.hashed.items():
            hashed[batch_id] = tuple(dict.fromkeys([*hashed.get(batch_id, ()), *known]))
        return BatchIds(ChainMap(hashed), {}, self.has_hidden_ids or other.has_hidden_ids)

    def saved(self, *, values: bool) -> list[list[object]]:
        """An id may be a value, and the digest of a few rows could be found by trying values."""
        entries = [
            [batch_id, *one]
            if values
            else [_hidden(batch_id), one.rows, one.digest if (one.rows or 0) >= FEWEST_VALUES else None]
            for batch_id, known in self.without_rows.hashed.items()
            for one in known
        ]
        return sorted(entries, key=repr)

    @classmethod
    def loaded(cls, saved: list[list[Any]] | frozenset[Hashable]) -> "BatchIds":
        """Before format version 3 there was only the set of ids."""
        hashed: dict[Hashable, tuple[Fingerprint, ...]] = {}
        for batch_id, *parts in saved if isinstance(saved, list) else ([one] for one in saved):
            hashed[batch_id] = (*hashed.get(batch_id, ()), Fingerprint(*parts))
        return cls(ChainMap(hashed), {}, any(map(_is_hidden, hashed)))


def check_batch_id(batch_id: object) -> None:
    try:
        hash(batch_id)
        codec.Writer().write(batch_id)
    except TypeError:
        raise errors.BadType(
            f"batch_id must be text, a number, a date, a path or a tuple, not {type(batch_id).__name__}."
        ) from None


def _is_hidden(batch_id: Hashable) -> bool:
    return isinstance(batch_id, tuple) and batch_id[:1] == (_HASHED,)


def _hidden(batch_id: Hashable) -> Hashable:
    if isinstance(batch_id, float) and batch_id.is_integer():
        batch_id = int(batch_id)
    return batch_id if _is_hidden(batch_id) else (_HASHED, codec.digest(batch_id))


def may_contain(store: SummaryCache, layout: Layout, batch: Table) -> bool:
    """Whether a state can have had a batch, as far as its summaries tell. For a lost fingerprint.

    False if the batch has a value that the state lacks, or more rows in all or in some window.
    """
    if batch.length > store.schema.rows or not set(batch.keys) <= set(store.schema.keys):
        return False
    needs = [SummaryRequest(COLUMN, (key,)) for key in batch.keys if key not in store.schema.problems]
    for need, held in store.summaries(needs).items():
        lanes = {} if isinstance(held, Exception) else need.scan(batch).lanes
        if not all(_is_within(lane, held.lane(family)) for family, lane in lanes.items()):
            return False
    if layout.time is None or layout.time not in batch.keys:
        return True
    held = store.summaries([cell_need(layout)])[cell_need(layout)]
    if isinstance(held, Exception):
        return True
    own = cell_need(layout).scan(batch.completed(store.schema.keys, []))
    return all(
        own.content.rows[own.cells.windows == at].sum() <= held.content.rows[held.cells.windows == at].sum()
        for at in np.unique(own.cells.windows)
    )


def _is_within(part: TypedSummary, whole: TypedSummary) -> bool:
    if not part.count[0] or part.count[0] > whole.count[0]:
        return not part.count[0]
    if part.counts and whole.counts and whole.is_whole:
        return bool(np.isin(part.counts.values, whole.counts.values).all())
    if part.tally and whole.tally and not whole.withheld.any():
        return bool(whole.tally.low[0] <= part.tally.low[0] and part.tally.high[0] <= whole.tally.high[0])
    return True

"""The summaries that find repeated rows and identical columns, by 64-bit hashes of every value."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import xxhash

from dqlab.common import errors
from dqlab.summaries import ragged
from dqlab.summaries.request import Aggregator, Columns
from dqlab.table.hashing import hash_rows, hash_values
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.table.table import Table

_GLANCE_ROWS = 64


@dataclass(frozen=True)
class KeySet:
    """The distinct rows' hashes, in rising order. It grows by eight bytes a row.

    If it `has_expired` rows too, it still tells which keys came before, but no longer counts repeats.
    """

    rows: int
    hashes: np.ndarray
    has_expired: bool = False

    @property
    def repeats(self) -> int:
        if self.has_expired:
            raise errors.RowsUnavailable("This needs the rows: some expired after they were let go.")
        return self.rows - len(self.hashes)


@dataclass(frozen=True)
class ColumnFingerprints:
    """Columns with the same class agree in every row. Columns with no values are left out."""

    classes: dict[ColumnKey, int]

    @classmethod
    def of(cls, traits: dict[ColumnKey, Hashable]) -> "ColumnFingerprints":
        numbers: dict[Hashable, int] = {}
        return cls({key: numbers.setdefault(trait, len(numbers)) for key, trait in traits.items()})


class KeysAggregator(Aggregator):
    name = "keys"

    def scan(self, table: Table, columns: Columns) -> KeySet:
        hashes = np.sort(hash_rows(table, columns or (*table.keys, INDEX)))
        return KeySet(table.length, hashes[ragged.run_starts(hashes)])

    def merge(self, sets: Sequence[KeySet]) -> KeySet:
        hashes = np.concatenate([keys.hashes for keys in sets])
        hashes.sort(kind="stable" if len(sets) == 2 else None)  # The stable sort merges runs.
        has_expired = any(keys.has_expired for keys in sets)
        return KeySet(sum(keys.rows for keys in sets), hashes[ragged.run_starts(hashes)], has_expired)

    def entries(self, summary: KeySet) -> int:
        return len(summary.hashes)


KEYS = KeysAggregator()


class FingerprintsAggregator(Aggregator):
    name = "twins"

    def scan(self, table: Table, _columns: Columns) -> ColumnFingerprints:
        columns = {key: column for key in table.keys if (column := table.column(key)).parts}
        glances: dict[ColumnKey, Hashable] = {
            key: (
                column.missing_count,
                hash_values(column.slice(0, min(_GLANCE_ROWS, table.length))).tobytes(),
            )
            for key, column in columns.items()
        }
        alike = Counter(glances.values())
        for key in [key for key, glance in glances.items() if alike[glance] > 1]:
            glances[key] = xxhash.xxh3_128_digest(hash_values(columns[key]).data)
        return ColumnFingerprints.of(glances)

    def merge(self, parts: Sequence[ColumnFingerprints]) -> ColumnFingerprints:
        keys = dict.fromkeys(key for part in parts for key in part.classes)
        return ColumnFingerprints.of({key: tuple(part.classes.get(key) for part in parts) for key in keys})


TWINS = FingerprintsAggregator()

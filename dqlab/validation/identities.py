"""Failing rows, known by their values. Dask may put a partition's rows in another order on each compute."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.summaries.order import row_hashes
from dqlab.table.hashing import mix
from dqlab.validation.context import ValidationContext
from dqlab.validation.rule import Rule

CHANGED = "The data has changed since it was checked. Check it again."


def labels_read(rule: Rule) -> list[Hashable] | None:
    """None stands for all columns."""
    return None if rule._check.reads_all_columns else rule._labels_needed


def identities(
    sheet: ValidationContext, labels: Sequence[Hashable] | None, rows: np.ndarray | None = None
) -> np.ndarray:
    """A hash of each row, or of some. To a rule that reads these columns, rows with one hash are alike."""
    table = sheet.table if rows is None else sheet.table.take(rows)
    hashes = np.zeros(table.length, dtype=np.uint64)
    for key in sheet.schema.keys if labels is None else map(sheet.locate, labels):
        hashes = mix(hashes) + row_hashes(table, key)
    return hashes


class Failures(NamedTuple):
    """One rule's failing rows in one partition: where they were, and the `identities` of their `labels`."""

    labels: list[Hashable] | None
    positions: np.ndarray
    hashes: np.ndarray

    def found_in(self, sheet: ValidationContext) -> np.ndarray:
        """Where they are now. Of rows that are alike the last are taken, as a key keeps its first row."""
        if not len(self.positions) or np.array_equal(
            identities(sheet, self.labels, self.positions), self.hashes
        ):
            return self.positions
        now, wanted = pd.Series(identities(sheet, self.labels)), pd.Series(self.hashes).value_counts()
        alike = now[now.isin(wanted.index)]
        found = alike.index[alike.groupby(alike).cumcount(ascending=False) < alike.map(wanted)]
        if len(found) != len(self.positions):
            raise errors.RowsUnavailable(CHANGED)
        return found.to_numpy()

    def by_whole_rows(self, sheet: ValidationContext) -> "Failures":
        """Then every compute takes the same one of two rows that share a key."""
        positions = self.found_in(sheet)
        return Failures(None, positions, identities(sheet, None, positions))

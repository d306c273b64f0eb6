"""A report on a database's table, which goes back to it for the rows that are asked for."""

import contextlib
from collections.abc import Generator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import errors
from dqlab.engines.sql.table import DatabaseTable
from dqlab.engines.sql.values import frame_of
from dqlab.io.databases import reader
from dqlab.table.schema import Schema
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import WHOLE
from dqlab.validation.executor.database import reading
from dqlab.validation.executor.database.plan import Plan
from dqlab.validation.executor.failing_rows import CHANGED, MOST_GATHERED_BYTES
from dqlab.validation.executor.rule_state import identities, labels_read
from dqlab.validation.executor.verdicts import judge
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.results.report import Report, with_reasons
from dqlab.validation.rule import Rule
from dqlab.validation.sql import marking
from dqlab.validation.sql.rules import RuleSql


class FoundRows(NamedTuple):
    """Failing rows by their positions in the order of the key, and their `identities`."""

    positions: np.ndarray
    hashes: np.ndarray


# How a rule's failing rows are found again: in SQL, by judging each block in a context, or by position.
Finder: TypeAlias = RuleSql | ValidationContext | FoundRows


class DatabaseReport(Report):
    """Rows are indexed by the table's primary key. Where it has none, they are numbered as they come."""

    def __init__(
        self,
        outcomes: Sequence[Outcome],
        rows: int,
        table: DatabaseTable,
        finders: Mapping[Rule, Finder],
        plan: Plan,
    ) -> None:
        super().__init__(outcomes, rows, _no_positions)
        self._source, self._finders, self._plan = table, finders, plan

    @property
    def plan(self) -> Plan:
        """How each rule was checked, and the `.sql` that ran."""
        return self._plan

    def split(self, *, warnings: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The good rows and the bad, fetched into two pandas frames."""
        rows, marks = self._fetched(self._with_rows(self._counted(warnings)), None, only_failing=False)
        is_bad = marks.any(axis=0)
        return rows[~is_bad], rows[is_bad]

    def _with_rows(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        return [one for one in outcomes if one.failing and one.rule in self._finders]

    def _failing(self, chosen: Sequence[Outcome], limit: int | None) -> pd.DataFrame:
        rows, marks = self._fetched(chosen, limit, only_failing=True)
        failing = ((one.rule.name, np.flatnonzero(own)) for one, own in zip(chosen, marks, strict=True))
        return with_reasons(rows, np.arange(len(rows)), failing)

    def _fetched(
        self, chosen: Sequence[Outcome], limit: int | None, *, only_failing: bool
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows, and for each rule a line that marks those which break it."""
        if limit is not None and limit < 0:
            raise errors.BadValue(f"limit must be 0 or more, not {limit}.")
        kept, lines, size, count = [], [], 0, 0
        with contextlib.closing(self._blocks([one.rule for one in chosen], limit, only_failing)) as blocks:
            for batch, marks in blocks:
                wanted = np.flatnonzero(marks.any(axis=0) | (not only_failing))
                wanted = wanted[: None if limit is None else limit - count]
                kept.append(batch.take(wanted))
                lines.append(marks[:, wanted])
                size, count = size + kept[-1].nbytes, count + len(wanted)
                if size > MOST_GATHERED_BYTES:
                    raise errors.RowsUnavailable(
                        f"These rows take over {MOST_GATHERED_BYTES / 2**20:,.0f} MB. Ask for fewer with "
                        "failing_rows(limit=...)."
                    )
                if count == limit:
                    break
        rows = frame_of(reader.joined(kept))
        if key := list(self._source.primary_key):
            rows.index = rows.set_index(key).index.set_names([None] * len(key))
        return rows, np.concatenate(lines, axis=1)

    def _blocks(
        self, rules: Sequence[Rule], limit: int | None, only_failing: bool
    ) -> Generator[tuple[pa.RecordBatch, np.ndarray], None, None]:
        table, start = self._source, 0
        in_sql = [finder for rule in rules if isinstance(finder := self._finders[rule], RuleSql)]
        is_filtered, width = only_failing and len(in_sql) == len(rules), len(table.columns)
        select = marking.marked_rows(in_sql, table, only_failing=is_filtered)
        select = select.limit(limit) if is_filtered and limit is not None else select
        with contextlib.closing(table.batches(select)) as batches:
            for batch in batches:
                rows, flags = batch.select(range(width)), iter(batch.columns[width:])
                marks = np.zeros((len(rules), len(batch)), dtype=bool)
                for line, rule in zip(marks, rules if len(batch) else (), strict=False):
                    if isinstance(finder := self._finders[rule], RuleSql):
                        line[:] = next(flags).to_numpy()
                    else:
                        line[self._found_in(rows, start, rule, finder)] = True
                yield rows, marks
                start += len(batch)
        if start != self._rows and any(isinstance(self._finders[rule], FoundRows) for rule in rules):
            raise errors.RowsUnavailable(CHANGED)

    def _found_in(
        self, rows: pa.RecordBatch, start: int, rule: Rule, finder: ValidationContext | FoundRows
    ) -> np.ndarray:
        if isinstance(finder, ValidationContext):
            found = judge(rule, reading.block_of(rows, finder), WHOLE).rows
            assert found is not None
            return found
        own = slice(*np.searchsorted(finder.positions, [start, start + len(rows)]))
        block, positions = (
            reading.block_of(rows, ValidationContext(None, Schema(), has_header=True)),
            finder.positions[own] - start,
        )
        if not np.array_equal(identities(block, labels_read(rule), positions), finder.hashes[own]):
            raise errors.RowsUnavailable(CHANGED)
        return positions


def _no_positions(_: np.ndarray) -> pd.DataFrame:
    raise errors.RowsUnavailable("A database's rows have no positions. Use failing_rows().")

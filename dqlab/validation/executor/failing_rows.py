"""Reports on files, queries and Dask dataframes, which go back to them for the rows that are asked for.

Dask may put a partition's rows in another order on each compute, so there a row is known by its values.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import errors, parallel
from dqlab.common.types import TableLike
from dqlab.engines.engine import RuleResults
from dqlab.engines.sources import Partitions
from dqlab.engines.tasks import BlockReader, FileTask
from dqlab.table.to_pandas import frame_of
from dqlab.validation.checks.base import CheckScope
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.executor.files import HeldFiles
from dqlab.validation.executor.rule_state import Marked, identities, labels_read
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.results.report import Report, with_reasons
from dqlab.validation.rule import Rule

CHANGED = "The data has changed since it was checked. Check it again."


class Failures(NamedTuple):
    """One rule's failing rows in one partition: where they were, and the `identities` of their `labels`."""

    labels: list[Hashable] | None
    positions: np.ndarray
    hashes: np.ndarray

    def found_in(self, context: ValidationContext) -> np.ndarray:
        """Where they are now. Of rows that are alike the last are taken, as a key keeps its first row."""
        if not len(self.positions) or np.array_equal(
            identities(context, self.labels, self.positions), self.hashes
        ):
            return self.positions
        now, wanted = pd.Series(identities(context, self.labels)), pd.Series(self.hashes).value_counts()
        alike = now[now.isin(wanted.index)]
        found = alike.index[alike.groupby(alike).cumcount(ascending=False) < alike.map(wanted)]
        if len(found) != len(self.positions):
            raise errors.RowsUnavailable(CHANGED)
        return found.to_numpy()

    def by_whole_rows(self, context: ValidationContext) -> "Failures":
        """Then every compute takes the same one of two rows that share a key."""
        positions = self.found_in(context)
        return Failures(None, positions, identities(context, None, positions))


MOST_GATHERED_BYTES = 2**30


class _SourceReport(Report):
    def __init__(self, outcomes: Sequence[Outcome], found: RuleResults[Marked]) -> None:
        super().__init__(outcomes, found.schema.rows, self._rows_at)
        self._starts = np.cumsum([0, *found.rows_by_task])
        self._row_bytes = sum(found.sizes.values()) / max(found.schema.rows, 1)

    def _rows_at(self, positions: np.ndarray) -> pd.DataFrame:
        raise NotImplementedError

    def _check_size(self, rows: int) -> None:
        if rows * self._row_bytes > MOST_GATHERED_BYTES:
            raise errors.RowsUnavailable(
                f"These {rows:,} rows take over {MOST_GATHERED_BYTES / 2**20:,.0f} MB. Ask for "
                "fewer with failing_rows(limit=...), or write them to files with a Pipeline's validate step."
            )

    def _within(self, task: int, positions: np.ndarray) -> slice:
        return slice(*np.searchsorted(positions, self._starts[task : task + 2]))


class FileReport(_SourceReport):
    """Rows are indexed by their positions."""

    def __init__(self, outcomes: Sequence[Outcome], found: RuleResults[Marked], files: HeldFiles) -> None:
        super().__init__(outcomes, found)
        self._files = files

    def _rows_at(self, positions: np.ndarray) -> pd.DataFrame:
        self._check_size(len(positions))
        if self._files.have_changed():
            raise errors.RowsUnavailable(CHANGED)
        jobs, source = [], self._files.source
        for at, task in enumerate(source.tasks()):
            if len(own := positions[self._within(at, positions)]) or not at:
                jobs.append((task, own - self._starts[at], self._starts[at]))
        picked = dict(parallel.each(_picked, jobs, client=source.client))
        return _joined([picked[at] for at in sorted(picked)])


def _picked(job: tuple[FileTask, np.ndarray, int]) -> pd.DataFrame:
    task, positions, first = job
    frames: list[pd.DataFrame] = []
    start = 0
    for batch in BlockReader(task, raw_text=True).batches():
        own = positions[slice(*np.searchsorted(positions, [start, start + len(batch)]))]
        if len(own) or not frames:
            taken = batch.take(own - start)
            frames.append(
                (taken if isinstance(taken, pd.DataFrame) else frame_of(taken)).set_axis(own + first)
            )
        start += len(batch)
        if not len(positions) or start > positions[-1]:
            return _joined(frames)
    if len(positions):
        raise errors.RowsUnavailable(CHANGED)
    return _joined(frames)


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1] or [pd.DataFrame()])


class PartitionReport(_SourceReport):
    """Rows keep their index. `hashes` has the `identities` of each rule's failing rows."""

    def __init__(
        self,
        outcomes: Sequence[Outcome],
        found: RuleResults[Marked],
        source: Partitions,
        hashes: Mapping[Rule, np.ndarray],
    ) -> None:
        super().__init__(outcomes, found)
        self._source, self._hashes = source, hashes

    def split(self, *, warnings: bool = False) -> tuple[TableLike, TableLike]:
        """The good rows and the bad, as two Dask dataframes that are not computed yet."""
        from dask.dataframe import from_delayed

        chosen, tasks = self._with_rows(self._counted(warnings)), self._source.tasks()
        failures = [self._failures(chosen, at) for at in range(len(tasks))]
        if not all(outcome.rule._check.scope is CheckScope.ROW for outcome in chosen):
            wanting = [at for at, own in enumerate(failures) if any(len(one.positions) for one in own)]
            settling = [parallel.task(_settled, tasks[at], self._size(at), failures[at]) for at in wanting]
            for at, own in zip(wanting, parallel.computed(settling, self._source.client), strict=True):
                failures[at] = own
        good, bad = (
            from_delayed(
                [parallel.task(_side, t, self._size(at), failures[at], is_bad) for at, t in enumerate(tasks)],
                self._source.blank,
                verify_meta=False,
            )
            for is_bad in (False, True)
        )
        return good, bad

    def _failing(self, chosen: Sequence[Outcome], limit: int | None) -> pd.DataFrame:
        positions = np.flatnonzero(self._marked(chosen))[:limit]
        self._check_size(len(positions))
        names, jobs = [outcome.rule.name for outcome in chosen], []
        for at, task in enumerate(self._source.tasks()):
            if (wanted := len(positions[self._within(at, positions)])) or not at:
                most = None if limit is None else wanted
                jobs.append(
                    parallel.task(_failing_in, task, self._size(at), self._failures(chosen, at), names, most)
                )
        return _joined(parallel.computed(jobs, self._source.client))

    def _size(self, task: int) -> int:
        return int(self._starts[task + 1] - self._starts[task])

    def _failures(self, outcomes: Sequence[Outcome], task: int) -> list[Failures]:
        found = []
        for outcome in outcomes:
            assert outcome.rows is not None
            own, hashes = self._within(task, outcome.rows), self._hashes[outcome.rule]
            found.append(
                Failures(labels_read(outcome.rule), outcome.rows[own] - self._starts[task], hashes[own])
            )
        return found


def _context_of(frame: pd.DataFrame, rows: int, failures: list[Failures]) -> ValidationContext:
    if len(frame) != rows:
        raise errors.RowsUnavailable(CHANGED)
    return ValidationContext.of(frame if any(len(one.positions) for one in failures) else frame.iloc[:0])


def _settled(frame: pd.DataFrame, rows: int, failures: list[Failures]) -> list[Failures]:
    context = _context_of(frame, rows, failures)
    return [one.by_whole_rows(context) for one in failures]


def _side(frame: pd.DataFrame, rows: int, failures: list[Failures], is_bad: bool) -> pd.DataFrame:
    context, marked = _context_of(frame, rows, failures), np.zeros(rows, dtype=bool)
    for one in failures:
        marked[one.found_in(context)] = True
    return frame.take(np.flatnonzero(marked == is_bad))


def _failing_in(
    frame: pd.DataFrame, rows: int, failures: list[Failures], names: list[str], limit: int | None
) -> pd.DataFrame:
    context = _context_of(frame, rows, failures)
    found = [one.found_in(context) for one in failures]
    positions = np.unique(np.concatenate([np.zeros(0, dtype=np.int64), *found]))[:limit]
    return with_reasons(frame.take(positions), positions, zip(names, found, strict=True))

"""The report on files or a Dask dataframe, which reads them again for the rows that it is asked for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dqlab import errors
from dqlab.constraints.outcome import Outcome
from dqlab.constraints.partial import Partial
from dqlab.constraints.report import Report
from dqlab.state import sources, spreading
from dqlab.state.sources import Files, Source

MOST_GATHERED_BYTES = 2**30


class SourceReport(Report):
    def __init__(self, outcomes: Sequence[Outcome], source: Source, found: Partial) -> None:
        super().__init__(outcomes, found.schema.rows, self._rows_at)
        self._source, self._starts = source, np.cumsum([0, *found.rows_by_task])
        self._row_bytes = sum(found.sizes.values()) / max(found.schema.rows, 1)

    def split(self, *, warnings: bool = False) -> tuple[Any, Any]:
        """A Dask dataframe gives two that are not computed yet, and files give pandas frames."""
        if isinstance(self._source, Files):
            return super().split(warnings=warnings)
        from dask.dataframe import from_delayed

        frame, bad = self._source.frame, np.flatnonzero(self._bad(warnings))
        return tuple(
            from_delayed(
                [spreading.task(_side, job, is_bad) for job in self._jobs(bad, all_tasks=True)],
                frame._meta,
                verify_meta=False,
            )
            for is_bad in (False, True)
        )

    def _jobs(self, positions: np.ndarray, *, all_tasks: bool = False) -> list[Any]:
        """Each task that has some of these rows, with their positions in it and where it starts."""
        cuts, jobs = np.searchsorted(positions, self._starts), []
        for at, task in enumerate(self._source.tasks()):
            own, start = positions[cuts[at] : cuts[at + 1]] - self._starts[at], self._starts[at]
            if len(own) or all_tasks or not at:
                job = (task, own, start, self._starts[at + 1] - start)
                jobs.append(job if isinstance(self._source, Files) else spreading.task(_packed, *job))
        return jobs

    def _rows_at(self, positions: np.ndarray) -> pd.DataFrame:
        if len(positions) * self._row_bytes > MOST_GATHERED_BYTES:
            raise errors.RowsUnavailable(
                f"These {len(positions):,} rows take over {MOST_GATHERED_BYTES / 2**20:,.0f} MB. Ask for "
                "fewer with failing_rows(limit=...), or write them to files with a Pipeline's validate step."
            )
        jobs, client = self._jobs(positions), self._source.client
        if isinstance(self._source, Files):
            picked = dict(spreading.each(_picked, jobs, client=client))
            frames = [picked[at] for at in sorted(picked)]
        else:
            frames = spreading.computed([spreading.task(_picked, job) for job in jobs], client)
        return _joined(frames)


def _packed(*job: Any) -> tuple[Any, ...]:
    return job


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1] or [pd.DataFrame()])


def _side(job: tuple[Any, ...], is_bad: bool) -> pd.DataFrame:
    frame, bad, _, rows = job
    _check_length(len(frame), rows)
    return frame.take(bad if is_bad else np.delete(np.arange(rows), bad))


def _picked(job: tuple[Any, ...]) -> pd.DataFrame:
    """A partition's rows keep their index, and those of files get their positions."""
    task, positions, first, rows = job
    if isinstance(task, pd.DataFrame):
        return _side(job, True)
    frames: list[pd.DataFrame] = []
    start = 0
    for batch in sources.read(task):
        own = positions[slice(*np.searchsorted(positions, [start, start + len(batch)]))]
        if len(own) or not frames:
            taken = batch.take(own - start)
            frames.append(
                (taken if isinstance(taken, pd.DataFrame) else taken.to_pandas()).set_axis(own + first)
            )
        start += len(batch)
        if not len(positions) or start > positions[-1]:
            return _joined(frames)
    _check_length(start, rows)
    return _joined(frames)


def _check_length(found: int, expected: int) -> None:
    if found != expected:
        raise errors.RowsUnavailable("The data has changed since it was checked. Check it again.")

"""What `suggest` learns from: the loads of a table that passed or were approved."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.project import summaries
from dqlab.project.checking import source_of
from dqlab.project.memory import Memory
from dqlab.project.plan import TablePlan, key_name
from dqlab.project.reading import ReadLoad
from dqlab.project.sources.base import LoadSource, StillBeingWritten
from dqlab.project.store import ACCEPTED, Load, Store
from dqlab.project.suggesting import timing
from dqlab.project.suggesting.samples import Key, TableSample, newest, unwarned
from dqlab.project.suggesting.tuning import TUNING


def sample_of(plan: TablePlan, folder: Path, store: Store) -> TableSample | None:
    """None if no load has been accepted. If their rows are gone, it has their summaries instead."""

    def stored_keys(key: Key, hashes: np.ndarray) -> np.ndarray:
        return store.key_holders(plan.name, key_name(key), hashes) > 0

    with store.writing(plan.name) as writer, unwarned():
        if not (loads := store.loads(plan.name, statuses=ACCEPTED, last=TUNING.most_loads)):
            return None
        source = source_of(plan, folder, store, writer)
        try:
            frames = newest(_frames(loads, plan, source, Memory.from_bytes(store.state(plan.name))))
            sample = TableSample(plan.name, frames, source.is_snapshot, plan.config.time, plan.config.tz)
        except errors.Error as error:
            raise errors.BadValue(source.hide(str(error))) from None
        finally:
            source.close()
        if not frames:
            sample.loads, sample.summaries = [pd.DataFrame()], summaries.merged(store, plan.name)
    sample.other_keys, sample.load_count = stored_keys, len(frames or loads)
    sample.time = sample.time or timing.time_column(sample)
    sample.key = tuple(next(iter(plan.own_keys), ()))
    return sample


def _frames(loads: list[Load], plan: TablePlan, source: LoadSource, memory: Memory) -> Iterator[pd.DataFrame]:
    """From the newest back. A source may by now hold other rows than those that passed."""
    for load in reversed(loads):
        try:
            again = (arrival := source.again(load)) and ReadLoad(arrival, plan, memory.history)
        except (errors.Error, StillBeingWritten):
            continue
        is_same = again and again.rows and (again.content == load.content or source.is_cut_by_runs)
        if again and is_same and isinstance(again.data, pd.DataFrame):
            yield again.data

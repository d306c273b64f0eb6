"""What the `app.py` of an exported app calls to open its folder."""

import itertools
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dqlab import quality
from dqlab.engines.appended import Batch
from dqlab.engines.cache import SummaryCache
from dqlab.state.state import State
from dqlab.table import kinds
from dqlab.table.frames import to_table
from dqlab.validation.suite import Suite

BATCHES = "batches"


def open_app(folder: Path) -> quality.DataQuality:
    """The saved state, with its rows if they were exported, and the rules as `rules.yaml` has them now."""
    dq = quality.load(folder / "state.dq")
    if (folder / "rows.parquet").exists():
        paths = [folder / "rows.parquet", *sorted(folder.glob("batches/*.parquet"))]
        dq._holder.change(lambda state: _with_rows(state, list(map(pd.read_parquet, paths))))
    held, rules = list(dq.constraints), list(Suite.load(folder / "rules.yaml"))
    if rules != held:
        dq.reject([rule for rule in held if rule not in rules], remember=False).accept(rules)
    return dq


def _with_rows(state: State, frames: list[pd.DataFrame]) -> State:
    """Not by `sync` and `append`, which would check the rules again, and forget what has expired."""
    batches = state.store.recorded[BATCHES]
    if len(frames) == 1 and batches:
        sizes = [rows for *_, rows in batches]
        cuts = [0, *itertools.accumulate(sizes, initial=len(frames[0]) - sum(sizes))]
        frames = [frames[0].iloc[start:stop] for start, stop in itertools.pairwise(cuts)]
    store = state.store.rebase(*to_table(frames[0]), keep_appended=False)
    for frame, (label, is_named, _) in zip(frames[1:], batches, strict=True):
        table, schema = to_table(frame)
        text = [key for key, kind in store.schema.kinds.items() if kind == kinds.TEXT]
        store = store.append(Batch(table.completed(store.schema.keys, text), schema, label, is_named))
    return replace(state, store=store)


def batches_of(store: SummaryCache) -> list[tuple[object, bool, int]]:
    return [(batch.label, batch.is_named, batch.table.length) for batch in store.appended.kept]

"""Small batches are stored joined. They take little memory, and give the answers that they give apart."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dqlab
from dqlab.engines import batches
from dqlab.state.holder import state_of
from dqlab.table.rewriting import Original, OriginalCells

pytestmark = pytest.mark.filterwarnings("ignore:The behavior of .* concatenation:FutureWarning")
START = pd.Timestamp("2024-01-01")


def batch(number, random=None):
    record = {"at": START + pd.Timedelta(hours=number), "n": number, "x": number / 8, "id": f"u{number}"}
    if random is None:
        return pd.DataFrame([record | {"a": 1, "b": 2.5, "c": "c", "d": True, "e": -number, "f": 0.5}])
    rows = [record | {"kind": "abc"[number % 3]} | ({"late": 1.5} if number > 20 else {})] * (1 + number % 3)
    frame = pd.DataFrame(rows, index=[f"row {number}.{at}" for at in range(len(rows))])
    return frame.assign(**{name: None for name in ("x", "id") if random.random() < 0.2})


def answers(container, options):
    random, dq = np.random.default_rng(0), dqlab.DataQuality(**options)
    given = [container(batch(number, random)) for number in range(70)]
    for number, rows in enumerate(given):
        dq.append(rows, f"batch {number}")
    dq.append(given[3], "batch 3")
    with pytest.raises(dqlab.Error, match="used before"):
        dq.append(given[4], "batch 3")
    store = state_of(dq).store
    kept = [(one.label, one.schema, one.table.starts.tolist()) for one in store.appended.kept]
    values = [[one.table.column(key).to_list() for key in one.table.keys] for one in store.appended.kept]
    frames = [dq.profile().to_frame(), dq.series("mean", "x").to_frame()]
    if dq.has_rows:
        frames += [dq.series("sum", "n", every="batch").to_frame(), Original.of(store.tables()).frame]
    return len(store.appended.kept.tables()), kept, values, frames


@pytest.mark.parametrize("container", [pd.DataFrame, lambda rows: pa.table(rows.reset_index(drop=True))])
@pytest.mark.parametrize(
    "options",
    [{}, {"time": None, "window_rows": 5}, {"keep_rows": 75}, {"window": "1D", "keep_windows": 2}],
    ids=str,
)
def test_joined_batches_answer_as_separate_ones(container, options, monkeypatch):
    monkeypatch.setattr(batches, "_JOINED_EVERY", (16, 4))
    tables, *joined, frames = answers(container, options)
    monkeypatch.setattr(batches, "_JOINED_EVERY", ())
    separate_tables, *separate, separate_frames = answers(container, options)
    assert tables < separate_tables / 2
    assert joined == separate
    for ours, theirs in zip(frames, separate_frames, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)


def test_joining_rounds_no_long_number():
    dq, values = dqlab.DataQuality(), [0.5, *range(2**60 + 1, 2**60 + 20)]
    for value in values:
        dq.append(pd.DataFrame({"id": [value]}))
    assert OriginalCells(state_of(dq).store.tables()).at(dq.columns[0], np.arange(20)) == values


def test_cells_of_a_batch_with_its_columns_in_another_order():
    dq = dqlab.DataQuality(pd.DataFrame({"a": [1], "b": [2]})).append(pd.DataFrame({"b": [4], "a": [3]}))
    assert OriginalCells(state_of(dq).store.tables()).at(dq.columns[0], np.arange(2)) == [1, 3]


@pytest.mark.parametrize("is_named", [False, True])
def test_a_one_row_append_keeps_under_a_kilobyte(is_named, monkeypatch):
    monkeypatch.setattr(batches, "_JOINED_EVERY", (512, 32))  # The real round of 4,096 would take long.
    first, dq = dqlab.DataQuality(), dqlab.DataQuality()
    for number in range(32):  # It fills the libraries' caches.
        first.append(batch(number), number)
    gc.collect()
    tracemalloc.start()
    try:
        arrow = pa.total_allocated_bytes()
        for number in range(512):
            dq.append(batch(number), f"batch {number}" if is_named else None)
        gc.collect()
        kept = tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes() - arrow
    finally:
        tracemalloc.stop()
    assert kept / 512 < 1024
    assert dq.metric("sum", "n") == sum(range(512))

"""Work that many columns or groups share is done once, and documents are not spell-checked."""

import tracemalloc

import numpy as np
import pandas as pd

import dqlab
from dqlab.anomalies import timestamps
from dqlab.detectors import score
from dqlab.metrics import planner
from dqlab.summaries import request
from dqlab.table import rewriting


def counted(monkeypatch, module, name):
    calls, call = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(1) or call(*given))
    return calls


def test_the_labels_of_a_wide_table_are_not_read_for_each_column(monkeypatch):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.choice(["red", "green", None], (60, 30)))
    calls = counted(monkeypatch, rewriting, "keys_of")
    found = dqlab.DataQuality(frame).missing_pattern().to_frame()
    assert found["missing"].tolist() == frame.isna().sum().tolist()
    assert len(calls) <= 2


def test_series_with_the_same_stamps_share_their_spacing(monkeypatch):
    days = pd.date_range("2024", periods=30)
    frame = pd.DataFrame({"day": np.tile(days, 20), "shop": np.repeat(range(20), 30), "sold": 1.5})
    frame = pd.concat([frame.drop(index=[40, 41]), frame.tail(1)])
    dq = dqlab.DataQuality(frame, time="day", by="shop")
    spacings, counts = (
        counted(monkeypatch, timestamps, "spacing_of"),
        counted(monkeypatch, score, "due_lines"),
    )
    found = dq.timestamps()
    assert (found.absent, found.duplicates, found.gaps["group"].tolist()) == (2, 1, [1])
    dq.score(), dq.score()
    assert (len(spacings), len(counts)) == (3, 1)


def test_a_version_of_a_document_is_no_slip():
    def subjects(repeats):
        usual = "the parcel came late " * repeats + "yesterday"
        texts = [usual] * 40 + ["nothing to report"] * 40 + [usual.replace("yesterday", "yesterxay")]
        return set(dqlab.DataQuality(pd.DataFrame({"text": texts})).findings().to_frame()["kind"])

    assert "near_spellings" in subjects(2) - subjects(100)


def test_the_joint_counts_of_all_pairs_are_not_held_at_once(monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2000, (5000, 16)))

    def measured(rows_at_once):
        monkeypatch.setattr(planner, "_ROWS_AT_ONCE", rows_at_once)
        tracemalloc.start()
        try:
            pairs = dqlab.DataQuality(frame).pairs(metrics="mutual_information").to_frame()
            return pairs, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(request, "reuse_freed_memory", lambda: None)  # Its array would be the peak.
    (together, most), (in_turn, less) = measured(10**9), measured(1)
    pd.testing.assert_frame_equal(in_turn, together)
    assert less < most / 2

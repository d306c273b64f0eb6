"""Row order is not time."""

import numpy as np
import pandas as pd
import pytest

import dqlab


def sorted_table(seed, rows=3000):
    """Its last rows are unlike the others, in every way that is watched."""
    random = np.random.default_rng(seed)
    is_late = np.arange(rows) >= 0.93 * rows
    return pd.DataFrame(
        {
            "kind": np.where(is_late, "green", random.choice(["yellow", "Yellow ", "red"], rows)),
            "fare": np.sort(random.lognormal(2, 1, rows)),
            "tip": np.where(is_late, np.nan, random.normal(5, 1, rows)),
        }
    )


def by_way(way, frame, folder, **options):
    if way == "merged":
        parts = [dqlab.DataQuality(frame[at : at + 250], **options) for at in range(0, len(frame), 250)]
        for part in parts[1:]:
            parts[0] = parts[0].merge(part)
        return parts[0]
    if way == "scanned":
        frame.to_parquet(folder / "rows.parquet")
        return dqlab.scan(folder / "rows.parquet", keep_rows=0, **options)
    dq = dqlab.DataQuality(frame, **options)
    return dqlab.load(dq.to_bytes()) if way == "loaded" else dq


WAYS = ["held", "loaded", "merged", "scanned"]


@pytest.mark.parametrize(("seed", "way"), list(enumerate(WAYS)))
def test_shuffling_changes_no_score_weight_anomaly_or_error(seed, way, tmp_path):
    frame = sorted_table(seed)
    ordered, shuffled = by_way(way, frame, tmp_path), dqlab.DataQuality(frame.sample(frac=1, random_state=1))
    assert ordered.score().parts == pytest.approx(shuffled.score().parts, nan_ok=True)
    assert ordered.weights.to_series().tolist() == shuffled.weights.to_series().tolist() == [1]
    with pytest.warns(UserWarning, match="window_rows="):
        assert ordered.anomalies().empty
    errors = [
        [one.message for one in dq.findings(cells=False) if one.severity == "error"]
        for dq in (ordered, shuffled)
    ]
    assert errors[0] == errors[1]


@pytest.mark.parametrize("way", WAYS)
def test_window_rows_makes_ranges_the_windows(way, tmp_path):
    frame = sorted_table(0)
    dq = by_way(way, frame, tmp_path, window_rows=100)
    assert dq.options.window_rows == 100
    assert dq.anomalies(metrics="missing_rate")["end"].tolist() == [3000]
    if way != "merged":
        means = frame["fare"].groupby(np.arange(3000) // 100).mean()
        assert dq.series("mean", "fare").tolist() == pytest.approx(means.tolist())


@pytest.mark.parametrize("keep_rows", [None, 0])
def test_ranges_run_on_across_batches(keep_rows):
    frame = sorted_table(0, 1000)
    dq = dqlab.DataQuality(frame[:130], window_rows=300, keep_rows=keep_rows)
    for at in range(130, 1000, 290):
        dq.append(frame[at : at + 290])
    assert dq.series("rows").to_dict() == {0: 300, 300: 300, 600: 300, 900: 100}


def test_ranges_run_on_across_files(tmp_path):
    frame = sorted_table(0, 1000)
    for at in range(0, 1000, 130):
        frame[at : at + 130].to_parquet(tmp_path / f"{at:04}.parquet")
    assert dqlab.scan(tmp_path, window_rows=300, keep_rows=0).series("rows").tolist() == [300, 300, 300, 100]


def test_window_rows_can_be_changed_while_the_rows_are_held():
    frame = sorted_table(0, 1000)
    dq = dqlab.DataQuality(frame[:600]).append(frame[600:])
    for size, rows in [(None, [600, 400]), (450, [450, 450, 100]), (700, [700, 300]), (None, [600, 400])]:
        assert dq.configure(window_rows=size).series("rows").tolist() == rows
    with pytest.raises(dqlab.RowsUnavailable, match="window_rows"):
        dqlab.load(dq.to_bytes()).configure(window_rows=10)
    with pytest.raises(ValueError, match="Give only one"):
        dq.configure(window_rows=10, window="1D")


@pytest.mark.parametrize("way", ["held", "loaded", "scanned"])
def test_weighting_a_range_makes_ranges_the_windows(way, tmp_path):
    frame = sorted_table(0)
    dq = by_way(way, frame, tmp_path)
    dq.weights.anomalous = 1
    dq.weights.set(0, 1000, 0)
    shared = dqlab.load(by_way(way, frame, tmp_path).to_bytes(values=False))
    shared.weights.set(0, 1000, 0)
    assert shared.weights.to_frame()["by_hand"].equals(dq.weights.to_frame()["by_hand"])
    assert shared.score() > 0
    for own in (dq, dqlab.load(dq.to_bytes())):
        assert own.metric("mean", "fare", weighted="rows") == pytest.approx(frame["fare"][1000:].mean())
    dq.weights.clear()
    assert dq.weights.to_series().tolist() == [1]

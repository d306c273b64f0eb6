"""The missing pattern, the holes that copy it, and the comparison's figures."""

import threading

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from test_impute import wave

import dqlab
from dqlab import DataQuality


def spy(seen, fill=0.0):
    def imputer(values, others):
        seen.append((values.copy(), others.copy()))
        return values.fillna(fill)

    return imputer


def run_lengths(mask):
    edges = np.diff(np.r_[0, np.asarray(mask, int), 0])
    return np.flatnonzero(edges < 0) - np.flatnonzero(edges > 0)


def test_the_pattern_of_a_worked_example():
    x = [1, None, None, 4, 5, 6, None, 8, 9, 10, 11, 12]
    frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=12), "x": x, "y": [0, None, *[0] * 10]})
    pattern = frame.drop(7).dq.missing_pattern()
    gaps = pattern.gaps.query("column == 'x'")
    assert gaps["first"].dt.day.tolist() == [2, 7]
    assert gaps[["length", "absent"]].to_numpy().tolist() == [[2, 0], [2, 1]]
    assert gaps["distance"].tolist()[1] == 3
    assert pattern.together.to_numpy().tolist() == [["x", "y", 1 / 3], ["y", "x", 1]]
    assert pattern.to_frame().loc["y", ["missing", "gaps", "missing_with"]].tolist() == [1, 2, ["x"]]


def test_all_see_the_same_holes_shaped_like_the_gaps_and_never_the_truth():
    frame, _ = wave(3000, missing=0)
    frame["partner"], frame["steady"] = 1.0 + np.arange(3000) % 7, 2.0
    for start in range(50, 3000, 100):
        frame.loc[start : start + 5, ["x", "partner"]] = np.nan
    ours, theirs = [], []
    frame.dq.compare_imputers("x", methods=[spy(ours), spy(theirs)])
    assert len(ours) == len(theirs) >= 3
    rounds = set()
    for (values, others), (same, _) in zip(ours, theirs, strict=True):
        assert values.equals(same)
        hidden = values.isna().to_numpy() & frame["x"].notna().to_numpy()
        assert 0 < hidden.sum() <= 0.055 * frame["x"].count()
        assert np.median(run_lengths(hidden)) == run_lengths(values.isna()).max() == 6
        assert others["partner"].isna().equals(values.isna())
        assert list(others) == ["partner", "steady"]
        assert others["steady"].notna().all()
        rounds.add(hidden.tobytes())
    assert len(rounds) == len(ours)


def test_the_figures_are_those_of_numpy_and_scipy():
    frame, truth = wave(500, missing=0)
    frame.loc[5::20, "x"], seen = np.nan, []
    row = frame.dq.compare_imputers("x", methods=[spy(seen, 10.0)]).to_frame().iloc[0]
    truths = [truth[values.isna().to_numpy() & frame["x"].notna().to_numpy()] for values, _ in seen]
    losses, pooled = [np.mean((own - 10) ** 2) for own in truths], np.concatenate(truths)
    assert row["rounds"] == len(seen) > 3, "few hidden values take more rounds"
    assert row["mse"] == pytest.approx(np.mean(losses)) == row["rmse"] ** 2
    assert row["mae"] == pytest.approx(np.mean([np.abs(own - 10).mean() for own in truths]))
    assert row["persistence"] == pytest.approx(np.std(losses, ddof=1) / np.mean(losses))
    assert row["p_value"] == pytest.approx(stats.ks_2samp(pooled, pooled * 0 + 10, method="asymp").pvalue)
    fair = frame.dq.compare_imputers("x", methods=["random"]).to_frame().iloc[0]
    assert fair["p_value"] > 0.01
    assert fair["kl_divergence"] < 0.4 < 1 < row["kl_divergence"]


def test_losers_leave_early_and_ties_are_told():
    frame, _ = wave(1500)
    comparison = frame.dq.compare_imputers("x", methods=["mean", "linear", lambda x: x.interpolate() + 1e-4])
    table = comparison.to_frame().set_index("method")
    assert comparison.best == table["mse"].idxmin()
    assert set(comparison.tied) == {"linear", "<lambda>"}
    assert "cannot be told apart" in comparison.notes[0]
    assert table.loc["mean", "status"] == "dropped"
    assert table.loc["mean", "rounds"] < table.loc["linear", "rounds"]
    assert table.loc["mean", "rmse"] == pytest.approx(frame["x"].std(), rel=0.35)


def test_categories_are_judged_by_accuracy():
    tags = pd.Series(np.repeat(list("abcabcaaab"), 60)).mask(np.random.default_rng(0).random(600) < 0.1)
    table = (
        pd.DataFrame({"tag": tags}).dq.compare_imputers("tag", methods=["mode", "last", "linear"]).to_frame()
    )
    assert table["method"].tolist() == ["last", "mode", "linear"]
    assert table["accuracy"][:2].tolist() == [pytest.approx(0.99, abs=0.03), pytest.approx(0.5, abs=0.25)]
    assert table["status"][2] == "not applicable"


def test_one_that_fails_or_hangs_does_not_hold_up_the_rest():
    frame, _ = wave()
    release = threading.Event()

    def hangs(values):
        release.wait(60)

    def fails(values):
        raise RuntimeError("no luck")

    comparison = frame.dq.compare_imputers("x", methods=[hangs, fails, lambda x: x, "linear"], budget=1.5)
    release.set()
    table = comparison.to_frame().set_index("method")
    assert table["status"].to_dict() == {
        "linear": "compared",
        "hangs": "too slow",
        "fails": "failed",
        "<lambda>": "failed",
    }
    assert "fails failed: RuntimeError: no luck" in repr(comparison)


@pytest.mark.parametrize("by_keyboard", [False, True])
def test_a_stopped_comparison_keeps_what_it_has(by_keyboard):
    frame, _ = wave()
    cancel, shares = threading.Event(), []

    def progress(share, method):
        shares.append(share)
        if len(shares) == 4:
            cancel.set()
            if by_keyboard:
                raise KeyboardInterrupt

    options = {"progress": progress, "cancel": cancel}
    comparison = frame.dq.compare_imputers("x", methods=["linear", "pchip"], **options)
    assert (comparison.is_complete, comparison.to_frame()["rounds"].tolist()) == (False, [1, 1])
    assert shares == sorted(shares)
    with pytest.raises(dqlab.Error, match="cancelled"):
        frame.dq.impute(cancel=cancel)


def test_a_preview_shows_the_candidates_over_a_gap():
    frame, _ = wave(missing=0)
    frame.loc[[20, 100, 101, 102], "x"] = np.nan
    comparison = DataQuality(frame).compare_imputers("x", methods=["linear", "last"])
    assert comparison.gaps["length"].tolist() == [1, 3]
    shown = comparison.preview()
    np.testing.assert_allclose(shown["linear"].dropna(), frame["x"].interpolate()[100:103])
    assert comparison.preview(0, methods="last")["last"].dropna().to_dict() == {
        frame["at"][20]: frame["x"][19]
    }


def test_a_defined_imputer_joins_the_pool():
    frame, truth = wave(100)
    dqlab.define_imputer(lambda values: truth, name="oracle", online=True)
    assert dqlab.imputers().set_index("method").loc["oracle", "online"]
    assert frame.dq.compare_imputers("x", online=True, budget=2).best == "oracle"


def test_a_rare_huge_miss_does_not_pass_for_a_tie():
    def wild(values):
        filled = values.interpolate(limit_direction="both")
        filled[filled.index[values.isna()][::300]] += 1e4
        return filled

    frame, _ = wave(1500)
    comparison = frame.dq.compare_imputers("x", methods=["linear", wild])
    linear, other = comparison.to_frame()["rmse"]
    assert other > 100 * linear
    assert comparison.tied == ("linear",)

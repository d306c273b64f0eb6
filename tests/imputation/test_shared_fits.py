from collections import Counter

import numpy as np
import pandas as pd
import pytest

from dqlab.imputation.masking import MaskSampler
from dqlab.imputation.pool import POOL
from dqlab.imputation.rounds import planned_rounds
from dqlab.imputation.task import Task
from dqlab.table.times import DAY


def with_gaps(values, share=0.1):
    return np.where(np.random.default_rng(1).random(len(values)) < share, np.nan, values)


@pytest.fixture
def fits(monkeypatch):
    """The number of fits, by method and by rows."""
    counts = Counter()
    for name in ("boosting", "kalman"):

        def fit(self, task, seed, own=POOL[name].fit):
            counts[self.name, len(task)] += 1
            return own(self, task, seed)

        monkeypatch.setattr(POOL[name], "fit", fit)
    return counts


def test_a_batch_holds_out_all_that_its_rounds_hide():
    task = Task.of_series(with_gaps(np.random.default_rng(0).normal(size=500)))
    rounds = planned_rounds(task, MaskSampler(task, np.zeros(500, dtype=bool)), 0)
    assert 1 < sum(one.starts_batch for one in rounds) < len(rounds) / 2
    for one in rounds:
        assert one.held_out[one.holes.rows].all()
        assert one.held_out.sum() <= 0.22 * task.known.sum()


def test_no_learner_finds_anything_in_noise_by_its_shared_fit():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 4)), columns=list("xabc"))
    frame["x"] = with_gaps(frame["x"])
    found = frame.dq.compare_imputers("x", methods=["mean", "boosting", "trees", "chained"], progress=False)
    rmse = found.to_frame().set_index("method")["rmse"]
    assert rmse.min() > 0.97 * rmse["mean"]


def test_rounds_share_their_fits(fits):
    frame = pd.DataFrame({"x": with_gaps(np.random.default_rng(0).normal(size=3000).cumsum())})
    found = frame.dq.compare_imputers("x", methods=["boosting(trees=5)", "kalman"], progress=False)
    assert found.to_frame()["rounds"].max() == 3
    assert fits == {("boosting", 3000): 1, ("kalman", 3000): 1}


@pytest.mark.parametrize(("rival", "winner"), [("chained", "chained"), ("last", "kalman")])
def test_a_slow_model_fills_a_large_table_only_if_a_stretch_speaks_for_it(fits, rival, winner):
    values = np.random.default_rng(0).normal(size=60_000)
    frame = pd.DataFrame({"x": with_gaps(values), "twice": 2 * values})
    result = frame.dq.impute(method=[rival, "kalman"], by_meaning=False, budget=600, progress=False)
    assert result.quality.loc["x", "method"] == winner
    assert (("kalman", 60_000) in fits) == (winner == "kalman")


def test_a_holiday_is_learned_by_its_date_across_leap_years():
    days = pd.date_range("2000-01-01", "2015-12-31")
    is_holiday = (days.day == 25) & (days.month % 2 == 0)
    truth = 20 * np.sin(days.day_of_year.to_numpy() / 58.1) - 10 * is_holiday
    values = np.where(
        is_holiday & (days.year == 2008), np.nan, truth + np.random.default_rng(0).normal(0, 0.1, len(days))
    )
    task = Task.of_series(values, DAY)
    task.times[:] += (days[0] - pd.Timestamp(0)).days
    np.testing.assert_allclose(
        POOL["boosting"](20).fit(task, 0)(task)[task.wanted], truth[task.wanted], atol=1
    )

"""What lowers the score, and what does not."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import DataQuality, rules


def sales():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"city": random.choice(["Boston", "Denver"], 1000), "units": np.arange(1000) % 10})
    frame.loc[::10, "city"] = frame.loc[::10, "city"].str.upper()
    frame.loc[1::20, "city"] = "N/A"
    frame.loc[2::25, "city"] = None
    return frame


def test_parts_and_causes_are_the_same_however_the_rows_came():
    frame, accepted = sales(), [rules.between("units", 0, 7), rules.not_null("units")]
    blank, wrong = frame["city"].isna().sum(), frame["city"].isin(["BOSTON", "DENVER", "N/A"]).sum()
    live, first = DataQuality(frame).accept(accepted), DataQuality(frame[:300]).accept(accepted)
    streamed = DataQuality(keep_rows=300).accept(accepted)
    for start in range(0, 1000, 200):
        streamed.append(frame[start : start + 200])
    loaded = [dqlab.load(live.to_bytes(values=values)) for values in (True, False)]
    grown = [
        first.merge(DataQuality(frame[300:])),
        dqlab.load(first.to_bytes()).append(frame[300:]),
        streamed,
    ]
    for dq in (live, *loaded, *grown):
        score = dq.score()
        parts = [1 - blank / 2000, 1 - wrong / (2000 - blank), (0.8 + 1) / 2]
        assert [score.parts[part] for part in ("completeness", "validity", "rules")] == pytest.approx(parts)
        assert score == pytest.approx(np.prod(parts))
        assert score.causes == live.score().causes
    assert "fails in 200 of 1,000 rows" in score.causes[0]
    assert score.causes[1].startswith(f"city has {wrong} wrong values")
    assert score.causes[2] in repr(score)


def test_a_rule_within_its_tolerance_holds():
    assert (
        DataQuality(sales()).accept(rules.between("units", 0, 7, max_share=0.2)).score().parts["rules"] == 1
    )


def test_unticked_boxes_and_skipped_questions_do_not_lower_it():
    random = np.random.default_rng(0)
    poll = pd.DataFrame(
        {pie: np.where(random.random(300) < 0.3, pie, None) for pie in ("Apple", "Pecan", "Peach")}
    )
    poll["Do you travel?"] = random.choice(["Yes", "No"], 300)
    poll["How far?"] = np.where(poll["Do you travel?"] == "Yes", random.choice(["Near", "Far"], 300), None)
    assert DataQuality(poll).score() == 1


def test_a_weight_of_0_takes_out_the_wrong_spellings_of_its_range():
    frame = pd.DataFrame({"city": ["BOSTON"] * 100 + ["Boston", "Denver"] * 450})
    dq = DataQuality(frame, window_rows=250)
    assert dq.score().parts["validity"] == pytest.approx(0.9)
    dq.weights.set(0, 250, 0)
    assert dq.score() == 1


@pytest.mark.parametrize("windows", [{"window_rows": 250}, {"time": "at"}])
def test_a_weight_of_0_takes_out_the_rows_that_break_a_rule(windows):
    frame = pd.DataFrame({"at": pd.date_range("2024", periods=4).repeat(250), "x": np.arange(1000) % 7})
    frame.loc[500:599, "x"] = 9
    live = DataQuality(frame, **windows).accept(rules.between("x", 0, 6))
    first = DataQuality(frame[:400], **windows).accept(live.constraints)
    for dq in (live, dqlab.load(live.to_bytes()), dqlab.load(first.to_bytes()).append(frame[400:])):
        starts = dq.series("rows").index
        dq.weights.set(starts[0], starts[1], 0)
        assert dq.score().parts["rules"] == pytest.approx(1 - 100 / 750)
        dq.weights.set(starts[2], starts[3], 0)
        assert dq.score().parts["rules"] == 1


def test_parts_can_be_weighted():
    dq = DataQuality(sales())
    score = dq.score(weights={"completeness": 2, "validity": 0})
    assert score == pytest.approx(0.98**2)
    assert len(score.causes) == 1
    with pytest.raises(dqlab.Error, match="validity"):
        dq.score(weights={"valid": 1})
    with pytest.raises(dqlab.Error, match="not negative"):
        dq.score(weights={"validity": -1})


def test_separate_things_are_not_marked_down_for_differing_over_the_years():
    random = np.random.default_rng(0)
    days = pd.date_range("2015", periods=900)[np.arange(900) % 100 < 90].repeat(12)
    things = pd.DataFrame(
        {"released": days, "budget": random.normal(10, 1, len(days)) + 50 * (days.month == 6)}
    )
    dq = DataQuality(things)
    assert (dq.score(), dq.weights.to_series().min()) == (1, 1)
    with pytest.warns(UserWarning, match="separate things"):
        assert dq.anomalies().empty
    assert dq.configure(structure="events").score() < 1


@pytest.mark.parametrize(("closed", "is_marked_down"), [([100], True), (range(20, 360, 33), False)])
def test_closed_days_are_no_gaps_but_an_outage_is(closed, is_marked_down):
    days = pd.date_range("2023", periods=365).delete(list(closed))
    dq = DataQuality(pd.DataFrame({"day": days.repeat(np.random.default_rng(0).poisson(40, len(days)))}))
    assert (dq.score() < 1) == is_marked_down

"""Budgets, policies and the two models, on a clock that only the metrics move."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from refresh_helpers import Rig

import dqlab
from dqlab.metrics.measurement import Measurement
from dqlab.refresh.costs import Cost
from dqlab.refresh.entry import ChangeModel

POLICIES = ["value", "rank", "proportional", "round_robin"]


@pytest.fixture(autouse=True)
def _no_history_and_no_rows(monkeypatch):
    monkeypatch.setenv("DQLAB_HISTORY", "off")
    # The rig's functions ignore their rows, and take as long whatever the size.
    monkeypatch.setattr("dqlab.table.table.Table.to_series", lambda *_: None)
    monkeypatch.setattr("dqlab.refresh.costs.starting_terms", lambda *_: (0.001, 0, 0))


@pytest.mark.parametrize("policy", POLICIES)
def test_what_would_not_fit_is_not_started(policy):
    rig = Rig(1.0, policy)
    for number, cost in enumerate([0.7, 0.6, 0.5, 0.3, 0.2, 0.05]):
        rig.track(f"m{number}", cost)
    rig.start().run(30)
    assert 0.5 < np.mean(rig.spent) <= max(rig.spent) <= 1.0 + 1e-6


def test_rank_goes_by_the_rating_and_may_starve():
    rig = Rig(1.0, "rank").track("cheap", 0.2).track("dear", 0.79).track("wanted", 0.79, importance=3).start()
    assert rig.advance().to_frame()["name"].tolist() == ["wanted(x)", "cheap(x)"]
    assert rig.run(60).ran["dear"] == 0
    rates = rig.dq.tracked().set_index("metric")["rating"]
    assert rates["wanted"] == pytest.approx(-1 + 1 + 3, abs=0.05)
    rig.dq.rating = lambda overhead, change, importance: overhead - importance
    assert rig.advance().to_frame()["name"].tolist() == ["dear(x)", "cheap(x)"]


def test_proportional_runs_each_as_often_as_it_is_rated_within_a_spread():
    rig = Rig(1.0, "proportional")
    for name, importance in {"a": 10, "b": 5, "c": 4, "d": 0.001}.items():
        rig.track(name, 0.9, importance=importance)
    rig.dq.rating = lambda overhead, change, importance: importance
    assert dict(rig.start().run(200).ran) == pytest.approx({"a": 100, "b": 50, "c": 40, "d": 10}, abs=2)


def test_proportional_makes_negative_ratings_positive():
    rig = Rig(1.0, "proportional").track("a", 0.9, importance=1).track("b", 0.9, importance=2)
    rig.dq.rating = lambda overhead, change, importance: -importance
    assert dict(rig.start().run(110).ran) == pytest.approx({"a": 100, "b": 10}, abs=2)


def test_value_spaces_runs_by_the_square_root_of_their_worth():
    rig = Rig(1.0)
    for number in range(4):
        rig.track(f"high{number}", 0.9, 0.0005, importance=9).track(f"low{number}", 0.9, 0.0005)
    ran = rig.start().run(320).ran
    assert ran["high0"] / ran["low0"] == pytest.approx(3, rel=0.2)


def test_value_has_the_least_error_and_starves_nobody():
    def mean_error(policy):
        random, rig, errors = np.random.default_rng(0), Rig(2.0, policy), []
        growths, weights = 0.003 * random.lognormal(0, 2, 24).clip(0, 5), random.choice([1, 1, 5], 24)
        for number, cost in enumerate(random.choice([0.02, 0.3, 1.8], 24)):
            rig.track(f"m{number}", cost, growths[number], weights[number])
        rig.track("constant", 1.5, growth=0, importance=0).start()
        for _ in range(150):
            rig.advance()
            shown = [entry.latest.found.value for entry in rig.dq._tracker.entries[:24]]
            errors.append(weights @ (1 - shown / (1 + growths) ** rig.step))
        return np.mean(errors), len(rig.ran)

    (value, *others), (served, *_) = zip(*map(mean_error, POLICIES), strict=True)
    assert (POLICIES[0], served) == ("value", 25)
    assert value < min(others[0], others[1], 0.65 * others[2])


@pytest.mark.parametrize("policy", POLICIES)
def test_one_that_costs_more_than_the_budget_runs_on_saved_time(policy):
    rig = Rig(1.0, policy).track("huge", 4.0, importance=0.1)
    for number in range(12):
        rig.track(f"m{number}", 0.1)
    runs = rig.start().run(150).dq.refreshes(last=150)
    assert rig.ran["huge"] >= 2
    assert runs["saved_up"].tolist() == (runs["name"] == "huge(x)").tolist()
    assert runs["note"].str.contains("huge(x) takes about 4 s, over the budget", regex=False).any()
    assert np.all(np.cumsum(rig.spent) <= np.arange(1, 151) + 1e-6), "the time is saved first"


def test_time_is_saved_while_the_data_rests():
    rig = Rig(1.0).track("huge", 4.5).start()
    rig.advance()
    assert [rig.dq.refresh().waiting for _ in range(6)] == [1, 1, 1, 1, 0, 0]


def test_an_overrun_is_paid_back_and_a_new_budget_counts_at_once():
    rig = Rig(1.0).track("erratic", lambda step: 9.0 if step == 1 else 0.05, importance=100)
    for number in range(30):
        rig.track(f"m{number}", 0.05)
    rig.start().run(80)
    assert sum(rig.spent) == pytest.approx(80, abs=2)
    assert min(rig.spent) >= 0.45
    rig.dq.budget = 0.22
    assert rig.advance().seconds == pytest.approx(0.2, abs=0.02)
    rig.dq.budget = 0
    assert (rig.advance().seconds, rig.dq.refresh().waiting) == (0, 31)


def test_a_large_debt_starves_nothing_that_fits_the_budget():
    rig = Rig(1.0).track("large", 0.8).track("hung", lambda step: 400 if step == 1 else 0.01)
    rig.start().run(2).ran.clear()
    assert rig.run(63).ran["large"] == 3
    assert max(rig.spent[1:]) <= 1


def test_a_users_policy_orders_them_and_value_stands_in_if_it_fails():
    rig = Rig(1.0, lambda stale: stale["cost"]).track("a", 0.1).track("b", 0.3).track("c", 0.2).start()
    assert rig.advance().to_frame()["name"].tolist() == ["b(x)", "c(x)", "a(x)"]
    for broken in (lambda stale: stale["nothing"], lambda stale: [1]):
        rig.dq.policy = broken
        refresh = rig.advance()
        assert (len(refresh.to_frame()), "The policy failed" in refresh.notes[0]) == (3, True)
        assert rig.dq.refreshes()["policy_failed"].iloc[-1]
        assert rig.dq.tracked()["rating"].isna().all()


def test_a_function_that_raises_is_retried_less_often_and_recovers():
    rig = Rig().track("fine", 0.1)
    tried = []

    def broken(_values):
        tried.append(rig.step)
        return 1 / (rig.step > 20)

    rig.dq.track(broken, "x")
    row = rig.run(20).dq.tracked().iloc[1]
    assert (row["status"], "ZeroDivisionError" in row["reason"], rig.ran["fine"]) == ("error", True, 20)
    assert rig.run(13).dq.tracked()["value"][1] == 1
    assert tried == [1, 3, 7, 15, 31, 32, 33]


def test_age_is_by_the_clock():
    rig = Rig(0).track("a", 2.0).start().run(3)
    rig.seconds += 60
    row = rig.dq.tracked().iloc[0]
    assert (row["age"], row["stale_rows"], row["refreshes"]) == (pd.Timedelta("60s"), 3, 1)
    assert row["cost"] == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize("group", [{}, {"group": 1}])
def test_metrics_that_share_a_scan_pay_for_it_once(monkeypatch, group):
    rig = Rig(1.0)
    rig.dq.configure(by="x")
    summaries = dqlab.engines.cache.SummaryCache.summaries

    def slow(store, needs):
        needs = list(needs)
        rig.seconds += 0.8 * sum(any(store.unscanned(need)) for need in needs if need.columns)
        return summaries(store, needs)

    monkeypatch.setattr("dqlab.engines.cache.SummaryCache.summaries", slow)
    for name in ("mean", "max", "std", "median"):
        rig.dq.track(name, "x", **group)
    runs = rig.start().advance().to_frame()
    assert runs["predicted"].tolist() == pytest.approx([0.8, 0, 0, 0], abs=0.05)
    assert len({price.scan for price in rig.dq._tracker.pricing.latest.values()}) == 1


def test_the_cost_model_learns_a_growing_cost_despite_noise_and_hiccups():
    random, cost, misses = np.random.default_rng(0), Cost((1e-4, 1e-8, 1e-6)), []
    for run in range(60):
        cells, batches = 10_000 * (run + 1), run
        true = 0.004 + 3e-7 * cells
        misses.append(abs(cost.seconds(cells, batches) / true - 1))
        cost.learn(cells, batches, true * random.lognormal(0, 0.1) * (30 if run % 13 == 12 else 1))
    assert np.median(misses[20:]) < 0.1
    assert max(misses[20:]) < 0.4


def test_a_pause_after_a_slow_run_is_not_taken_for_the_cost():
    cost = Cost((1e-4, 0, 0))
    for seconds in [0.001] * 10 + [0.002, 0.2]:
        cost.learn(100, 1, seconds)
    assert cost.seconds(100, 1) < 0.003


@pytest.mark.parametrize(("before", "after", "runs"), [(1, 0.01, 1), (0.01, 1, 2)])
def test_a_lasting_change_of_cost_is_soon_believed(before, after, runs):
    cost = Cost((1e-4, 0, 0))
    for seconds in [before] * 10 + [after] * runs:
        cost.learn(100, 1, seconds)
    assert cost.seconds(100, 1) == pytest.approx(after, rel=0.01)


@pytest.mark.parametrize(
    ("old", "new", "moved"),
    [
        (100, 90, 0.1),
        (1e-9, 0.9e-9, 0.1),
        (0, 0, 0),
        (Decimal(100), Decimal(90), 0.1),
        (-1, 1, 1),
        (np.nan, np.nan, 0),
        (np.nan, 1, 1),
        ("a", "a", 0),
        ("a", "b", 1),
        (pd.Timedelta("4h"), pd.Timedelta("3h"), 0.25),
        (pd.DataFrame({"v": ["a", "b"], "n": [5, 5]}), pd.DataFrame({"v": ["a", "b"], "n": [5, 3]}), 0.1),
        ({"a": 4, "b": 6}, {"b": 6, "a": 3}, 0.1),
        ([1, 2], [1], 1),
        (None, None, 0),
        (object(), np.ones(3), 1),
    ],
)
def test_moves_are_on_one_scale(old, new, moved):
    assert ChangeModel().learn(Measurement(old), Measurement(new), 0.1) == pytest.approx(moved)


def test_the_change_model_learns_each_metrics_rate():
    rig = Rig().track("steady", 0.1, growth=0).track("moving", 0.1, growth=0.01).run(30)
    rig.dq.budget = 0
    steady, moving = rig.run(5).dq.tracked()["change"]
    assert (steady, moving) == pytest.approx((0, 1 - 1.01**-5), abs=0.003)


@pytest.mark.parametrize(
    "policy",
    [
        lambda stale: stale.set_index("name")["cost"],
        lambda stale: dict(zip(stale["name"][::-1], stale["cost"][::-1], strict=True)),
        lambda stale: stale["cost"].sort_values(),
    ],
)
def test_a_users_ratings_go_to_the_metrics_that_they_name(policy):
    rig = Rig(1.0, policy).track("c", 0.2).track("a", 0.1).track("b", 0.3).start()
    assert rig.advance().to_frame()["name"].tolist() == ["b(x)", "c(x)", "a(x)"]


def test_a_rating_is_asked_once_a_refresh_and_a_policy_may_read_the_table():
    rig, asked = Rig(1.0, "proportional").track("a", 0.1).start(), []
    rig.dq.rating = lambda *_: asked.append("rating") or 1
    rig.advance()
    rig.dq.policy = lambda _: asked.append("policy") or rig.dq.tracked()["cost"]
    assert (rig.advance().notes, asked) == ((), ["rating", "policy", "policy"])


def test_metrics_that_fall_overdue_together_do_not_hold_up_a_wanted_one():
    rig = Rig(1.0).track("wanted", 0.6, importance=100)
    for number in range(6):
        rig.track(f"idle{number}", 0.6, growth=0, importance=0)
    runs = rig.start().run(70).dq.refreshes(last=70)
    assert len(rig.ran) == 7
    assert runs.query("name == 'wanted(x)'")["refresh"].diff().max() == 2

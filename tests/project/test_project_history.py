"""What the loads that passed say of the next, with no band in the rule file."""

import importlib.util
import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import rules
from dqlab.project.history import size
from dqlab.project.history.measures import Extent

START = pd.Timestamp("2026-01-05")


def night(number, rows=None, seed=0):
    rng, day = np.random.default_rng([seed, number + 1000]), START + pd.Timedelta(days=number)
    rows = rows or rng.poisson(120 if day.weekday() > 4 else 400)
    at = day + pd.to_timedelta(rng.integers(0, 86_400, rows), "s")
    return pd.DataFrame({"at": at, "price": rng.lognormal(3, 1, rows), "city": rng.choice(["a", "b"], rows)})


class Table:
    def __init__(self, folder, settings="time: at"):
        (folder / "dqlab.yaml").write_text(f"{{version: 1, tables: {{t: {{rules: r.yaml, {settings}}}}}}}")
        dqlab.Suite(rules.not_null("at")).save(folder / "r.yaml")
        self.project, self.names = dqlab.Project.load(folder), itertools.count()

    def faults(self, frame, batch=None, status="failed"):
        run = self.project.check("t", frame, batch_id=batch or f"load {next(self.names)}")
        return run.to_frame().query("is_new and status == @status")["kind"].tolist()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    table = Table(folder := tmp_path_factory.mktemp("history"))
    assert [table.faults(night(number), f"old {number}") for number in range(21) if number != 2] == [[]] * 20
    return (folder / "dqlab.db").read_bytes()


@pytest.fixture
def table(store, tmp_path):
    (tmp_path / "dqlab.db").write_bytes(store)
    return Table(tmp_path)


def shifted(frame, days, share=1):
    return frame.assign(at=frame["at"] + pd.to_timedelta(days * (frame.index < share * len(frame)), "D"))


@pytest.mark.parametrize(
    ("frame", "kinds"),
    [
        (night(26), []),
        (night(2), []),
        (night(-1), []),
        (night(70), []),
        (night(21).assign(new=1), []),
        (night(21, 130), ["usual_size"]),
        (night(26, 400), ["usual_size"]),
        (night(26, 40), ["usual_size"]),
        (shifted(night(21), -364), ["usual_times"]),
        (shifted(night(21), -364, 0.2), ["usual_times"]),
        (shifted(night(21), 364), ["usual_times"]),
        (night(21).eval("price = price * 100"), ["usual_scale"]),
        (night(21).eval("price = price / 10"), ["usual_scale"]),
        (night(21).assign(city=None), ["usual_missing"]),
        (night(21).assign(city=1), ["usual_columns"]),
        (night(21).drop(columns="city"), ["usual_columns"]),
        (night(20)[::-1], ["resent"]),
    ],
)
def test_a_load_is_judged_by_the_earlier_ones(table, frame, kinds):
    assert table.faults(frame) == kinds


def test_last_year_can_be_loaded_if_its_name_says_so(table):
    assert table.faults(night(21), "2026-01-26") == []
    assert table.faults(night(-343), "2025-01-26") == []
    assert table.faults(night(-342), "2026-01-27") == ["usual_times"]
    assert table.faults(night(23), "2026-01-28") == []


def test_a_new_level_needs_one_approval(table):
    def changed(number):
        return night(number, 1600).eval("price = price * 100").drop(columns="city")

    assert table.faults(changed(21)) == ["usual_size", "usual_columns", "usual_scale"]
    table.project.approve("t")
    assert [table.faults(changed(number)) for number in (22, 23, 24)] == [[]] * 3


def test_an_approved_exception_hides_no_later_fault(table):
    def odd(number):
        return night(number, 130).eval("price = price * 100")

    assert table.faults(odd(21)) == ["usual_size", "usual_scale"]
    table.project.approve("t")
    assert [table.faults(night(22)), table.faults(odd(23))] == [[], ["usual_size", "usual_scale"]]


def test_gross_faults_are_caught_in_the_first_week(tmp_path):
    table = Table(tmp_path)
    assert [table.faults(night(number)) for number in (0, 1)] == [[], []]
    assert table.faults(night(2, 130)) == ["usual_size"]
    assert table.faults(night(3).eval("price = price * 100")) == ["usual_scale"]
    assert [table.faults(night(number)) for number in (4, 5, 6)] == [[]] * 3


def test_a_thin_first_load_does_not_fail_its_weekday_for_ever(tmp_path):
    table = Table(tmp_path)
    assert table.faults(night(0, 2)) == []
    assert [table.faults(night(number)) for number in range(1, 16)] == [[]] * 15


def test_a_third_of_a_small_shop_s_rows_is_seldom_missed():
    rng, failed, missed = np.random.default_rng(5), [], []
    for _ in range(4):
        counts = rng.poisson(40 * np.tile([1, 1, 1, 1, 1.3, 1.6, 0.8], 10) * rng.lognormal(0, 0.05, 70))
        loads = [Extent(str(day), int(rows), named=20_458 + day) for day, rows in enumerate(counts)]
        for day in range(14, 70):
            result = size.of_increment(loads[day], loads[:day], is_cut_by_runs=False)
            failed.append(result.status == "failed")
            missed.append(counts[day] // 3 >= result.low)
    assert np.mean(failed) <= 0.01
    assert np.mean(missed) <= 0.02


def test_a_first_load_of_many_weeks_tells_a_night_s_size(tmp_path):
    table = Table(tmp_path)
    assert table.faults(pd.concat(map(night, range(35)))) == []
    assert [table.faults(frame) for frame in (night(35), night(36, 130), night(40))] == [
        [],
        ["usual_size"],
        [],
    ]


def test_hourly_loads_are_quiet_through_the_day(tmp_path):
    table, rng = Table(tmp_path), np.random.default_rng(0)
    for hour in range(0, 9 * 24, 4):
        rows = rng.poisson(300 if 8 <= hour % 24 < 20 else 40)
        at = START + pd.to_timedelta(hour + 4 * rng.random(rows), "h")
        assert table.faults(pd.DataFrame({"at": at})) == []
    assert table.faults(pd.DataFrame({"at": at.repeat(10) + pd.Timedelta("4h")})) == ["usual_size"]


@pytest.mark.parametrize(("setting", "warnings"), [("warning", ["usual_columns"]), ("ignore", [])])
def test_the_history_may_only_warn(tmp_path, setting, warnings):
    table = Table(tmp_path, f"history: {setting}")
    table.faults(night(0))
    assert table.faults(night(1).drop(columns="city"), status="warned") == warnings
    assert table.project.check().passed


def test_a_snapshot_does_not_shrink_or_go_back(tmp_path):
    table = Table(tmp_path, "snapshot: true")
    rows = pd.concat(night(number, 10) for number in range(100))
    assert [table.faults(rows[:stop]) for stop in (900, 910, 920, 930)] == [[]] * 4
    assert table.faults(rows[:300]) == ["usual_size", "usual_times"]
    assert (table.faults(rows[:940]), table.project["t"].metric("rows")) == ([], 940)
    assert table.project.check().passed


def test_a_simulated_shop_is_quiet_and_every_fault_is_caught(tmp_path, monkeypatch):
    file = Path(__file__).parents[2] / "benchmarks" / "nightly_shop.py"
    spec = importlib.util.spec_from_file_location("nightly_shop", file)
    monkeypatch.setitem(sys.modules, spec.name, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    shop = module.Shop(seed=7, size=300, growth=1.5, week=module.WEEKS[0], noise=0.05)
    # The nights 19 and 20 are a weekend.
    tally = module.simulate(shop, tmp_path, 27, dict(enumerate(module.FAULTS, 19)))
    assert (tally.false_alarms, tally.missed, set(tally.caught)) == ([], [], set(module.FAULTS))


def judged_sizes(days, counts, span):
    """Each load's result, and whether a third of it would have failed."""
    earlier = []
    for day, rows in zip(days, counts, strict=True):
        load = Extent(str(day), int(rows), day + 0.2, day + 0.2 + span / 2, day + 0.2 + span)
        result = size.of_increment(load, earlier, is_cut_by_runs=False)
        yield result is not None and result.status == "failed", result is not None and rows // 3 < result.low
        earlier.append(load)


def test_monthly_loads_are_judged_by_their_month_of_the_year():
    months = np.arange("2020-01", "2025-01", dtype="M8[M]").astype("M8[D]").astype(int)
    year = [110, 100, 200, 300, 350, 300, 350, 450, 500, 500, 300, 110]
    counts = np.random.default_rng(0).poisson(np.tile(year, 5) * 3)
    fails, catches = np.array(list(judged_sizes(months, counts, 27))).T
    assert not fails[12:].any()
    assert catches[36:].all()


def test_a_second_saturday_is_judged_before_there_are_seven_loads():
    days = np.datetime64("2026-01-03").astype(int) + np.array([0, 2, 3, 4, 5, 6, 7])
    *_, last = judged_sizes(days, [300, 1000, 1000, 1000, 1000, 1000, 290], 0.6)
    assert last == (False, True)

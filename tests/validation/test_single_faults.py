"""One wrong row never passes suggested rules in silence, however few rows they were learned from."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import rules
from dqlab.pipelines import steps


def orders(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "customer_id": random.integers(1, 90, rows).astype(float),
            "status": random.choice(["paid", "shipped", "open"], rows),
            "qty": random.integers(1, 9, rows),
            "price": random.uniform(5, 60, rows).round(2),
            "v1": random.normal(50, 5, rows),
            "v2": random.gamma(1.5, 10, rows),
            "remark": [f"Left at door {number} as asked" for number in random.integers(0, 10**6, rows)],
        }
    )
    return frame.assign(total=(frame["qty"] * frame["price"]).round(2))


def statuses(report):
    return set(report.to_frame()["status"]) - {"passed"}


@pytest.fixture(scope="module")
def suite():
    return orders(400, 0).dq.suggest()


def test_more_rows_pass_without_a_warning(suite):
    assert not statuses(suite.validate(orders(400, 1)))


@pytest.mark.parametrize(
    ("column", "value"),
    [("v1", 50_000), ("v2", 15_000), ("price", -9), ("customer_id", np.nan)],
)
def test_one_absurd_value_fails(suite, column, value):
    frame = orders(400, 1)
    frame.loc[7, column] = value
    assert "failed" in statuses(suite.validate(frame))


@pytest.mark.parametrize(("column", "value"), [("v1", np.nan), ("status", "lost")])
def test_one_gap_or_new_category_warns_and_many_fail(suite, column, value):
    frame = orders(400, 1)
    frame.loc[7, column] = value
    assert statuses(suite.validate(frame)) == {"warned"}
    frame.loc[:20, column] = value
    assert statuses(suite.validate(frame)) == {"failed"}


def test_a_shifted_sample_and_cut_text_fail(suite):
    frame = orders(400, 1)
    assert not suite.validate(frame.assign(v1=frame["v1"] + 5)).passed
    assert not suite.validate(frame.assign(remark=frame["remark"].str[:12])).passed


def test_dated_rows_may_drift_unless_a_model_is_trained_on_them():
    frame = orders(400, 0).assign(year=np.arange(400) % 5 + 2020)
    assert "drift" not in {rule.kind for rule in frame.dq.suggest()}
    assert "drift" in {rule.kind for rule in frame.dq.suggest(target="status")}


def test_the_sql_of_a_small_table_refuses_an_absurd_value(suite):
    database, frame = sqlite3.connect(":memory:"), orders(50, 1)
    database.executescript(str(suite.to_sql("orders", dialect="sqlite")))
    insert = f"INSERT INTO orders VALUES ({', '.join('?' * frame.shape[1])})"
    database.executemany(insert, frame.astype(object).to_numpy().tolist())
    with pytest.raises(sqlite3.IntegrityError):
        database.executemany(insert, frame.assign(v1=50_000).astype(object).to_numpy().tolist())
    database.close()


def test_a_job_sets_aside_the_row_that_breaks_a_formula(tmp_path):
    frame = orders(50, 1)
    frame.loc[7, "total"] += 1
    frame.to_csv(tmp_path / "orders.csv", index=False)
    step = steps.validate([rules.holds("total == qty * price", tolerance=0.01)])
    job = dqlab.Pipeline([step]).run(tmp_path / "orders.csv", output=tmp_path / "out")
    assert job.quarantine()["remark"].tolist() == [frame.loc[7, "remark"]]


class TestWarnTolerated:
    rule = rules.not_null("a", max_count=1, warn_tolerated=True)

    @pytest.mark.parametrize(("gaps", "expected"), [(0, set()), (1, {"warned"}), (2, {"failed"})])
    def test_status(self, gaps, expected):
        frame = pd.DataFrame({"a": [None] * gaps + [1, 2]})
        assert statuses(dqlab.Suite(self.rule).validate(frame)) == expected

    def test_it_needs_a_tolerance_and_goes_with_it(self):
        assert self.rule.replace(max_count=None) == rules.not_null("a")
        with pytest.raises(ValueError, match="warn_tolerated"):
            rules.not_null("a", warn_tolerated=True)

    def test_dbt_warns_from_the_first_row(self):
        assert "warn_if: '>0'" in str(dqlab.Suite(self.rule).to_dbt("t")).replace('"', "'")
        assert "severity: warn" in str(dqlab.Suite(self.rule.replace(max_share=0.1)).to_dbt("t"))


def loads(days, rows_of):
    random = np.random.default_rng(0)
    return [
        pd.DataFrame({"at": day + pd.to_timedelta(np.sort(random.random(random.poisson(rows_of(day)))), "D")})
        for day in pd.date_range("2024-01-01", periods=days)
    ]


def test_a_month_end_has_its_own_row_count():
    days = loads(121, lambda day: (400 if day.weekday() < 5 else 160) * (2.5 if day.is_month_end else 1))
    suite = pd.concat(days[:110], ignore_index=True).dq.suggest()
    assert all(suite.validate(day).passed for day in days[110:])
    assert not suite.validate(days[120][::3]).passed
    assert not suite.validate(days[120] - pd.Timedelta(days=7)).passed


def test_working_days_do_not_bound_a_weekend():
    days = loads(8, lambda day: 400 if day.weekday() < 5 else 160)
    suite = dqlab.DataQuality(pd.concat(days[:5], ignore_index=True), window="1D").suggest()
    assert all(suite.validate(day).passed for day in days[5:])
    assert not suite.validate(days[7][::3]).passed

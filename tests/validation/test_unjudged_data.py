"""Data that a rule could pass over is judged, and good data still passes."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from rule_helpers import failing, result

import dqlab
from dqlab import DataQuality, Suite, rules
from dqlab.cli import main
from dqlab.io import holding, limits
from dqlab.pipelines import steps
from dqlab.views.constraints import outcomes

DAILY = {"time": "at", "window": "1D"}


def readings(first=0, rows=960):
    ids = np.arange(first, first + rows)
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(15 * ids, unit="min")
    return pd.DataFrame(
        {"id": ids, "at": at, "x": np.random.default_rng(first).normal(100, 5, rows).round(2)}
    )


@pytest.mark.filterwarnings("ignore:.*as missing")
@pytest.mark.parametrize("sign", ["?", " - ", "#REF!"])
def test_a_sign_in_a_foreign_key_is_an_orphan_in_a_file_as_in_a_job(tmp_path, sign):
    cells = ["1", sign, "", "NA", '"1,234,567"', "8", *["2"] * 40]
    file = tmp_path / "in.csv"
    file.write_text("id,shop,kind\n" + "".join(f"{i},{cell},a\n" for i, cell in enumerate(cells)))
    tables = {"shops": pd.DataFrame({"shop": [1, 2, 1_234_567]})}
    rule = rules.foreign_key("shop", "shops", where="kind == 'a'")
    assert failing(rule, file, tables=tables) == [1, 5]
    job = dqlab.Pipeline([steps.validate([rule], tables=tables)])
    job.run(file, output=tmp_path / "out", progress=False, catalogue=False)
    assert sorted(set(range(len(cells))) - set(dqlab.read(tmp_path / "out")["id"])) == [1, 5]


@pytest.mark.filterwarnings("ignore:.*as missing")
def test_a_sign_is_found_in_the_first_of_two_columns_of_one_name(tmp_path):
    (tmp_path / "in.csv").write_text("shop,shop,n\n" + "1,1,0\n" * 20 + "?,1,0\n1,?,0\n")
    assert failing(rules.foreign_key("shop", pd.DataFrame({"shop": [1]})), tmp_path / "in.csv") == [20]


@pytest.mark.parametrize("rows", ["", "1,\n2,\n"])
def test_a_load_with_no_values_does_not_pass_by_its_schema(tmp_path, rows):
    file, suite = tmp_path / "in.csv", Suite([rules.schema(["id", "x"]), rules.between("x", 0, 1)])
    file.write_text(f"id,x\n{rows}")
    report = suite.validate(file)
    assert not report.passed
    assert not json.loads(report.to_json())["passed"]
    assert 'errors="1"' in report.to_junit()
    assert "No rule had any values" in repr(report)
    assert outcomes.verdict(report).endswith("No rule had any values to judge.")
    suite.save(tmp_path / "rules.yaml")
    assert (
        CliRunner().invoke(main, ["check", str(file), "--rules", str(tmp_path / "rules.yaml")]).exit_code == 2
    )
    assert suite[:1].validate(file).passed
    assert (suite + rules.row_count(high=5)).validate(file).passed


def test_the_data_that_a_key_was_learned_from_is_no_new_batch(tmp_path):
    frame = readings()
    frame.to_parquet(tmp_path / "in.parquet")
    dq = DataQuality(frame)
    dq.accept(dq.suggest())
    for same in (frame, frame[::-1], tmp_path / "in.parquet"):
        assert dq.validate(same).passed
    keys = [rule for rule in dq.constraints if rule.kind == "primary_key"]
    for other in (frame[:96], frame.assign(x=frame["x"] + 1)):
        assert len(dq.validate(other, rules=keys).failing_rows()) == len(other)
    assert dq.append(readings(960, 96)).validate(frame).passed
    assert not dq.append(frame).last_report.passed


@pytest.mark.parametrize("per", [DAILY, DAILY | {"rows": 96}])
@pytest.mark.parametrize("time", [pd.NaT, pd.Timestamp("1970-01-01")])
def test_bands_judge_the_rows_in_no_window(per, time):
    good = readings()
    untimed = good["id"] % (5 if "rows" in per or time is pd.NaT else 200) == 0
    good.loc[untimed, "at"] = time if "rows" not in per else pd.NaT
    bad = good.assign(x=good["x"].mask(untimed, 1e6))
    for rule in (rules.metric("mean", "x", low=95, high=105, per=per), rules.drift("x", good, per=per)):
        assert (result(rule, good).status, result(rule, bad).status) == ("passed", "failed")
    assert result(rules.metric("sum", "x", high=11_000, per=per), good).status == "passed"


def test_suggestions_pass_on_data_whose_rows_with_no_time_differ():
    frame = readings(rows=2400).assign(state=np.random.default_rng(0).choice(["paid", "sent"], 2400))
    frame.loc[np.random.default_rng(1).random(2400) < 0.3, ["at", "x", "state"]] = [pd.NaT, np.nan, "sent"]
    suite = DataQuality(frame).suggest()
    assert suite.validate(frame).passed
    on_x = Suite(rule for rule in suite if rule.columns == ("x",))
    assert not on_x.validate(frame.assign(x=frame["x"].mask(frame["id"] % 10 > 0))).passed


@pytest.mark.parametrize(
    ("metric", "value", "status"),
    [("max", np.inf, "failed"), ("min", -np.inf, "failed"), ("max", -np.inf, "passed")],
)
def test_a_bound_on_an_extreme_sees_infinity(tmp_path, metric, value, status):
    frame = pd.DataFrame({"x": [1, value, 3]})
    frame.to_parquet(tmp_path / "in.parquet")
    for data in (frame, tmp_path / "in.parquet"):
        assert result(rules.metric(metric, "x", low=0, high=5), data).status == status


@pytest.mark.parametrize("factor", [100, 0.01, np.nan])
def test_a_drift_rule_sees_a_few_percent_of_cents_or_gaps(factor):
    rule, batch = rules.drift("x", readings()), readings(960)
    assert result(rule, batch).status == "passed"
    batch.loc[::25, "x"] *= factor
    assert result(Suite.from_yaml(Suite(rule).to_yaml())[0], batch).status == "failed"
    assert result(rule.replace(max_distance=0.3), batch).status == "passed"
    saved_earlier = {name: rule.parameters["reference"][name] for name in ("up_to", "counts")}
    assert result(rules.drift("x", saved_earlier), batch).status == "passed"


def test_a_few_rows_of_many_categories_seldom_drift_by_chance():
    random = np.random.default_rng(0)
    whole = DataQuality(pd.DataFrame({"c": random.zipf(1.5, 3000).astype(str)}))
    small = [pd.DataFrame({"c": random.zipf(1.5, 25).astype(str)}) for _ in range(60)]
    assert sum(bool(DataQuality(one).drift(whole)["drifted"].any()) for one in small) <= 1
    assert DataQuality(pd.DataFrame({"c": ["7"] * 25})).drift(whole)["drifted"].all()


def test_a_rule_file_has_the_lowest_version_that_holds_it():
    newer = [
        rules.freshness("at", "1D", tz="Asia/Tokyo"),
        rules.unique("id", across_batches="once accepted"),
        rules.drift("x", readings()),
        DataQuality(readings()).suggest()[0],
    ]
    older = [rules.unique("id", across_batches=True), rules.not_null("x", per=DAILY | {"tz": "Asia/Tokyo"})]
    assert [Suite(rule).to_yaml()[:10] for rule in newer + older] == ["version: 2"] * 4 + ["version: 1"] * 2


def test_the_sample_of_version_2_keeps_its_meaning():
    stored = Suite.load(Path(__file__).parents[1] / "samples" / "rules-v2.yaml")
    [fresh], [drift] = ([rule for rule in stored if rule.kind == kind] for kind in ("freshness", "drift"))
    assert fresh == rules.freshness("at", "36500D", tz="Asia/Tokyo")
    known, new = ([f"{letter}{i % 60}" for i in range(600)] for letter in "ab")
    for codes, status in ((known, "passed"), (known[:570] + [None] * 30, "failed"), (new, "failed")):
        assert result(drift, pd.DataFrame({"code": codes})).status == status


def test_suggest_scans_a_file_that_is_too_large_to_read(tmp_path, monkeypatch):
    for name in ("BYTES", "TIMES"):
        monkeypatch.setattr(limits, f"UNPACKED_{name}", 1)
        monkeypatch.setattr(holding, f"_SUSPECT_{name}", 1)
    monkeypatch.setattr("dqlab.state.scanning._MOST_KEPT_BYTES", 1)
    file = tmp_path / "in.csv.gz"
    file.write_bytes(gzip.compress(readings().to_csv(index=False).encode()))
    with pytest.raises(limits.TooLarge):
        dqlab.read(file)
    done = CliRunner().invoke(main, ["suggest", str(file), "-o", str(tmp_path / "rules.yaml")])
    assert done.exit_code == 0, done.output
    assert rules.not_null("x") in Suite.load(tmp_path / "rules.yaml")

"""A pass means that the data was judged and is good, and every executor of rules gives the same verdict."""

import json
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dqlab
from dqlab import rules
from dqlab.cli import main
from dqlab.pipelines import steps
from dqlab.validation.executor import out_of_core

ROWS = 240
SEEDS = range(6)


def orders(seed):
    """Good rows, in which each kind of fault is planted with even odds."""
    random = np.random.default_rng(seed)
    shop = random.integers(0, 8, ROWS)
    frame = pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "shop": shop,
            "city": [f"city {one}" for one in shop],
            "price": random.integers(100, 900, ROWS) / 4,
            "paid": 300.0,
            "kind": random.choice(["web", "till"], ROWS),
            "note": None,
        }
    )
    faults = {"id": 3, "shop": 99, "city": "elsewhere", "price": 1e4, "paid": None, "kind": "fax"}
    for column, value in faults.items():
        if random.random() < 0.5:
            frame.loc[random.choice(np.arange(10, ROWS), 2, replace=False), column] = value
    return frame.assign(row=np.arange(ROWS))


SHOPS = {"shops": pd.DataFrame({"shop": range(8)})}
# Each rule with the rows that break it, by pandas alone.
ORACLES = {
    rules.unique("id"): lambda f: f["id"].duplicated(),
    rules.foreign_key("shop", "shops"): lambda f: f["shop"] > 7,
    rules.determines("shop", "city", where="shop < 8"): lambda f: (
        (f["city"] == "elsewhere") & (f["shop"] < 8)
    ),
    rules.between("price", 0, 250): lambda f: f["price"] > 250,
    rules.compare("price", "<=", "paid"): lambda f: f["price"] > f["paid"],
    rules.not_null("paid", by="kind"): lambda f: f["paid"].isna(),
    rules.one_of("kind", ["web", "till"]): lambda f: f["kind"] == "fax",
    rules.increasing("id"): lambda f: f["id"].diff() < 0,
}
HARMLESS = [rules.between("price", 0, 1, where="kind == 'post'"), rules.length("note", high=5)]


def written(frame, folder, seed):
    folder.mkdir()
    cuts = [0, *np.sort(np.random.default_rng(seed).choice(np.arange(20, ROWS, 20), 2, replace=False)), ROWS]
    for at in range(3):
        frame[cuts[at] : cuts[at + 1]].to_csv(folder / f"{at}.csv", index=False)
    return folder


def reports_on(frame, suite, tmp_path, seed):
    yield suite.validate(frame, tables=SHOPS)
    yield suite.validate(written(frame, tmp_path / "in", seed), tables=SHOPS)
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        frame.to_sql("orders", connection, index=False)
        yield suite.validate("select * from orders", connection=connection, tables=SHOPS)
    dd = pytest.importorskip("dask.dataframe")
    yield suite.validate(dd.from_pandas(frame, npartitions=2 + seed % 3), tables=SHOPS)


def as_others_read_it(report):
    junit = ElementTree.fromstring(report.to_junit())[0].attrib
    return {
        report.passed,
        json.loads(report.to_json())["passed"],
        junit["failures"] == junit["errors"] == "0",
    }


def exit_status(suite, source, tmp_path):
    suite.save(tmp_path / "rules.yaml")
    SHOPS["shops"].to_csv(tmp_path / "shops.csv", index=False)
    words = [
        "check",
        source,
        "--rules",
        tmp_path / "rules.yaml",
        "--table",
        f"shops={tmp_path / 'shops.csv'}",
    ]
    return CliRunner().invoke(main, list(map(str, words))).exit_code


def job_on(suite, source, tmp_path):
    pipeline = dqlab.Pipeline([steps.validate(suite, tables=SHOPS)])
    return pipeline.run(source, output=tmp_path / "out", progress=False, catalogue=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_memory_files_a_query_dask_and_a_job_give_one_verdict_and_the_same_rows(seed, tmp_path):
    frame, listed = orders(seed), list(ORACLES)
    chosen = [listed[at] for at in np.random.default_rng(seed).choice(len(listed), 1 + seed, replace=False)]
    suite = dqlab.Suite([*chosen, *HARMLESS])
    is_bad = np.logical_or.reduce([ORACLES[rule](frame) for rule in chosen])
    for report in reports_on(frame, suite, tmp_path, seed):
        assert as_others_read_it(report) == {not is_bad.any()}
        for rule in chosen:
            assert list(report.failing_rows(rule)["row"]) == list(frame["row"][ORACLES[rule](frame)])
        assert list(report.split()[0]["row"]) == list(frame["row"][~is_bad])
    assert exit_status(suite, tmp_path / "in", tmp_path) == is_bad.any()
    job_on(suite, tmp_path / "in", tmp_path)
    assert list(dqlab.read(tmp_path / "out")["row"]) == list(frame["row"][~is_bad])


UNABLE = [
    rules.correlation("price", "paid", low=0.5),  # One side is constant.
    rules.no_spikes("kind", 3),
    rules.metric("mean", "city", high=3),
    rules.not_null("id", where="price > 'high'"),
    rules.no_leakage("price", where="row < 20"),
    rules.unique("id", across_batches=True),
    rules.satisfies("not_defined_anywhere", "id"),
]


@pytest.mark.parametrize("seed", range(len(UNABLE)))
def test_a_rule_that_had_rows_and_could_not_judge_them_is_never_a_pass(seed, tmp_path):
    frame = orders(seed).assign(id=np.arange(ROWS), paid=300.0)
    suite = dqlab.Suite([rules.not_null("row"), UNABLE[seed], *HARMLESS])
    for report in reports_on(frame, suite, tmp_path, seed):
        assert as_others_read_it(report) == {False}
        assert list(report.to_frame()["status"]) == ["passed", "error", "not evaluated", "not evaluated"]
    assert exit_status(suite, tmp_path / "in", tmp_path) == 2
    try:
        has_passed = job_on(suite, tmp_path / "in", tmp_path).passed
    except dqlab.Error:
        has_passed = False
    assert not has_passed


def test_rules_with_nothing_to_judge_are_no_pass_on_their_own(tmp_path):
    suite = dqlab.Suite(HARMLESS)
    for report in reports_on(orders(0), suite, tmp_path, 0):
        assert as_others_read_it(report) == {False}
    assert exit_status(suite, tmp_path / "in", tmp_path) == 2


@pytest.mark.parametrize("seed", SEEDS)
def test_data_too_large_to_gather_passes_only_if_it_is_good(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(out_of_core, "MOST_GATHERED_BYTES", 0)
    frame = orders(seed)
    folder = written(frame, tmp_path / "in", seed)
    for rule, breaks in ORACLES.items():
        report = dqlab.Suite([rules.not_null("row"), rule]).validate(folder, tables=SHOPS)
        is_gathered = rule.kind == "increasing" or rule.parameters["by"]
        expected = "error" if is_gathered else "failed" if breaks(frame).any() else "passed"
        assert (report.to_frame()["status"][1], report.passed) == (expected, expected == "passed")
    is_bad = any(breaks(frame).any() for breaks in ORACLES.values())
    assert exit_status(dqlab.Suite(list(ORACLES)), folder, tmp_path) == is_bad

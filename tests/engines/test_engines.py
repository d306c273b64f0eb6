"""Memory, files and Dask are engines that give the same answers, and share one way to accumulate."""

import pickle
import threading

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.common import parallel
from dqlab.engines import sources
from dqlab.engines.accumulator import Accumulator
from dqlab.metrics.request import request_for
from dqlab.state.retention import lasting_needs
from dqlab.summaries.by_cell import cell_need
from dqlab.table.labels import as_key
from dqlab.validation.executor import rule_state
from dqlab.validation.executor.rule_state import BlockRule

CALLS = [
    ("mean", "x"),
    ("median", "x"),
    ("missing_count", "x"),
    ("distinct", "word"),
    ("max_length", "word"),
    ("correlation", "x", "n"),
    ("less_rate", "x", "n"),
    ("mutual_information", "word", "n"),
    ("duplicate_rows", "word", "n"),
    ("duplicate_rows",),
]


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "at": pd.date_range("2024-01-01", periods=600, freq="h"),
            "x": np.where(random.random(600) < 0.1, np.nan, random.normal(size=600)),
            "n": random.integers(0, 5, 600),
            "word": random.choice(["a", "bb", "ccc"], 600),
        }
    )


@pytest.fixture(params=["memory", "batches", "files", "dask"])
def engine(request, frame, tmp_path):
    if request.param == "memory":
        return dqlab.DataQuality(frame)._state.store
    if request.param == "batches":
        dq = dqlab.DataQuality()
        for start in range(0, 600, 200):
            dq.append(frame[start : start + 200])
        return dq._state.store
    if request.param == "dask":
        return sources.Partitions(pytest.importorskip("dask.dataframe").from_pandas(frame, 3), None)
    for start in range(0, 600, 200):
        frame[start : start + 200].to_parquet(tmp_path / f"{start:03}.parquet", index=False)
    return sources.Files(tmp_path, None, {})


def test_engines_give_the_same_summaries(engine, frame):
    dq = dqlab.DataQuality(frame, window="1D")
    for name, *labels in CALLS:
        request = request_for(name, labels, {}, dq._state.schema)
        summary = engine.summaries([request.need])[request.need]
        assert request.read(summary, dq._state.schema).value == pytest.approx(dq.metric(name, *labels)), name
    by_day = cell_need(dq._state.layout, (as_key("x"),))
    assert engine.summaries([by_day])[by_day].content.rows.tolist() == [24] * 25


def test_engines_give_the_same_rule_results(engine, frame):
    rules = [dqlab.rules.not_null("x"), dqlab.rules.between("n", 1, 4), dqlab.rules.unique("word", "n")]
    requests = pickle.loads(pickle.dumps([BlockRule(rule, {}, {}, False, False) for rule in rules]))
    mean = request_for("mean", ["x"], {}, dqlab.DataQuality(frame)._state.schema)
    found = engine.rule_results(requests, [mean.need])
    failing = [frame["x"].isna(), frame["n"] == 0, frame.duplicated(["word", "n"])]
    for rule, marked, expected in zip(rules, found.states, failing, strict=True):
        outcome = rule_state.outcome_of(rule, marked.state, found.schema.rows)
        assert outcome.rows.tolist() == np.flatnonzero(expected).tolist()
    assert sum(found.rows_by_task) == len(frame)
    assert mean.read(found.summaries[mean.need], found.schema).value == pytest.approx(frame["x"].mean())


@pytest.mark.parametrize("kind", ["files", "dask"])
def test_the_public_calls_go_through_the_engine(kind, frame, tmp_path, monkeypatch):
    frame.to_parquet(data := tmp_path / "rows.parquet")
    if kind == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(frame, 3)
    calls = []
    for name in ("summaries", "rule_results", "rows"):
        call = getattr(sources.Source, name)
        monkeypatch.setattr(sources.Source, name, lambda *args, c=call: calls.append(c.__name__) or c(*args))
    assert (data.dq if kind == "dask" else dqlab.scan(data, keep_rows=0)).metric("rows") == 600
    assert dqlab.Suite([dqlab.rules.not_null("n"), dqlab.rules.increasing("at")]).validate(data).passed
    assert calls == ["summaries", "rule_results", "rows"]


def test_engines_give_the_same_rows(engine, frame):
    assert engine.rows([as_key("n")]).to_series(as_key("n")).tolist() == frame["n"].tolist()


def test_requests_are_data_that_can_be_sent(frame):
    state = dqlab.DataQuality(frame, by="word", key="n")._state
    needs = lasting_needs(state.schema, state.options)
    assert pickle.loads(pickle.dumps(needs)) == needs
    assert not any(callable(held) for need in needs for held in vars(need.scanner).values())


def test_few_pieces_wait_to_be_merged(frame):
    state = dqlab.DataQuality(frame)._state
    request, rows = request_for("sum", ["n"], {}, state.schema), state.store.rows()
    accumulator = Accumulator(request.need)
    for start in range(0, 600, 6):
        accumulator.scan(rows.slice(start, start + 6))
        assert len(accumulator.pieces) <= 32
    assert request.read(accumulator.total(), state.schema).value == frame["n"].sum()


def test_a_users_state_may_be_none():
    largest = dqlab.define_metric(
        lambda values: values.max() if values.notna().any() else None,
        name="largest",
        merge=lambda a, b: max((one for one in (a, b) if one is not None), default=None),
    )
    dq = dqlab.DataQuality()
    found = [dq.append(pd.DataFrame({"x": [x]})).metric(largest, "x") for x in (np.nan, 2.0, np.nan, 1.0)]
    assert found == [None, 2, 2, 2]
    assert dq.append(pd.DataFrame({"x": [0.0]})).sync(pd.DataFrame({"x": [5.0]})).metric(largest, "x") == 5


def test_a_part_of_the_data_is_measured_exactly_by_every_call():
    values = np.random.default_rng(0).normal(size=240_000)
    stamps = pd.date_range("2024-01-01", periods=len(values), freq="1min")
    dq = dqlab.DataQuality(pd.DataFrame({"at": stamps, "x": values}), window="1D")
    scope, truth = {"end": "2024-01-02"}, np.median(values[:1440])
    assert dq.metric("median", "x", **scope) == truth
    assert dq.metric("median", "x", weighted="rows", **scope) == truth
    assert dq.series("median", "x").iloc[0] == truth


def test_work_on_a_pools_thread_gets_no_more_threads():
    def threads_used(_):
        return {threading.get_ident(), *parallel.mapped(lambda _: threading.get_ident(), range(8))}

    assert [len(used) for used in parallel.mapped(threads_used, range(4))] == [1] * 4
    assert list(parallel.in_order(abs, range(0, -50, -1), 3)) == list(range(50))


def test_pairs_that_are_summarised_together_match_pandas(frame, monkeypatch):
    monkeypatch.setattr("dqlab.summaries.cells._ROWS_PER_RUN", 100)
    frame = frame.assign(far=frame["x"].fillna(0) + 1e9 * (frame.index % 24 > 0), flat=2.5)
    frame = frame.sample(frac=1, random_state=0)
    dq = dqlab.load(dqlab.DataQuality(frame, window="1D").to_bytes())
    days = [day for _, day in frame.groupby(frame["at"].dt.floor("D"))]
    for a, b in (("x", "n"), ("n", "far"), ("x", "flat")):
        assert dq.series("covariance", a, b).tolist() == pytest.approx([day[a].cov(day[b]) for day in days])
    assert dq.series("correlation", "x", "flat").isna().all()

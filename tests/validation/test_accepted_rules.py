"""The rules that a DataQuality holds: accept, reject, append, save and applicability."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import reloaded

import dqlab
from dqlab import DataQuality, rules
from dqlab.summaries import duplicates

SMALL, PRESENT = rules.between("id", 0, 5), rules.not_null("id")
KEY = rules.unique("id", across_batches=True)


def ids(*values):
    return pd.DataFrame({"id": values})


def status(report):
    return report.to_frame().status.tolist()


def test_accept_and_reject_move_a_rule_and_are_remembered():
    dq = DataQuality(ids(1)).accept([SMALL, PRESENT]).accept(SMALL).reject(SMALL.replace(high=9))
    for held in (
        dq,
        reloaded(dq),
        pickle.loads(pickle.dumps(dq)),
        copy.deepcopy(dq),
        dq.merge(DataQuality()),
    ):
        assert (list(held.constraints), [rule.id for rule in held.rejected]) == ([PRESENT], [SMALL.id])
    assert (list(dq.accept(SMALL).constraints), len(dq.rejected)) == ([PRESENT, SMALL], 0)
    assert not DataQuality().merge(dq).constraints


def test_rules_survive_edits_sync_and_configure():
    frame = ids(1, 2)
    assert frame.dq.accept(SMALL).validate().passed
    frame.loc[1, "id"] = 7
    assert frame.dq.validate().failing_rows().index.tolist() == [1]
    assert frame.dq.configure(keep_rows=5).sync(ids(3)).validate().passed


@pytest.mark.parametrize("container", [pd.DataFrame.copy, pl.from_pandas, lambda f: pa.table(f).to_reader()])
def test_append_checks_the_batch_and_is_not_blocked(container):
    dq = DataQuality(ids(9)).accept([SMALL, rules.satisfies(lambda _: 1 / 0), rules.not_null("gone")])
    assert dq.last_report is None
    report = dq.append(container(ids(1, 7)), batch_id=1).last_report
    assert status(report) == ["failed", "failed", "error", "not evaluated"]
    assert (dq.metric("rows"), report.failing_rows().id.tolist()) == (3, [7])
    assert dq.append(ids(7, 1), batch_id=1).last_report is report


def test_validate_adds_nothing_and_other_rules_leave_the_last_report():
    dq = DataQuality(ids(1)).accept(KEY)
    assert dq.validate(ids(2)).passed
    report = dq.validate(ids(2))
    assert not dq.validate(ids(9), rules=SMALL).passed
    assert (report.passed, dq.last_report is report, dq.metric("rows")) == (True, True, 1)


def test_a_failed_call_changes_nothing():
    def interrupted(values):
        if values.max() > 5:
            raise KeyboardInterrupt
        return True

    dq = DataQuality(ids(1)).accept([KEY, rules.satisfies(interrupted, "id")]).append(ids(2))
    before = dq.revision, dq.constraints, dq.last_report
    for call in (
        lambda: dq.accept([SMALL, "id > 0"]),
        lambda: dq.accept(SMALL, tables={"t": 5}),
        lambda: dq.reject([KEY, None]),
        lambda: dq.validate([1]),
        lambda: dq.append(ids(pd.Timestamp(0))),
        lambda: dq.append(ids(3, 7)),
    ):
        with pytest.raises((dqlab.Error, KeyboardInterrupt)):
            call()
    assert (dq.revision, dq.constraints, dq.last_report) == before
    assert dq.append(ids(3)).last_report.passed


def test_a_report_on_the_rows_held_pickles_and_keeps_no_earlier_one_alive():
    dq = DataQuality(ids(1, 7)).accept(SMALL)
    first = weakref.ref(dq.validate())
    assert pickle.loads(pickle.dumps(dq.validate())).split()[1].id.to_dict() == {1: 7}
    gc.collect()
    assert first() is None


@pytest.mark.parametrize("keep_rows", [None, 0])
@pytest.mark.parametrize(
    "then",
    [
        lambda dq: dq,
        reloaded,
        lambda dq: dq.merge(DataQuality(ids(50).assign(shop="a"))),
        lambda dq: reloaded(dq.configure(max_pairs=3)).merge(reloaded(dq)),
    ],
)
def test_keys_are_unique_across_batches(keep_rows, then):
    dq = DataQuality(keep_rows=keep_rows).accept(rules.primary_key("shop", "id", across_batches=True))
    dq = then(dq.append(ids(1, 2).assign(shop="a")).append(ids(3).assign(shop="a")))
    batch = pd.DataFrame({"shop": list("abaaaa"), "id": [1.0, 1, 4, 4, None, 3]})
    assert dq.append(batch).last_report.failing_rows().index.tolist() == [0, 3, 4, 5]
    assert dq.validate(batch[1:2]).failing_rows().index.tolist() == [1]


def test_a_merge_knows_the_keys_of_both_sides():
    merged = DataQuality(ids(1)).accept(KEY).merge(DataQuality(ids(2)))
    assert merged.validate(ids(1, 2, 3)).failing_rows().id.tolist() == [1, 2]


def test_an_index_can_be_the_key_across_batches():
    frame = ids(1, 2).set_axis(pd.date_range("2024-01-01", periods=2, name="at"))
    dq = DataQuality(keep_rows=0).accept(rules.unique("at", across_batches=True)).append(frame)
    assert status(reloaded(dq).append(frame[1:]).last_report) == ["failed"]


def test_keys_that_are_gone_give_no_pass_and_hide_no_failure():
    late = DataQuality(keep_rows=0).append(ids(1)).accept(KEY)
    for dq in (late, reloaded(DataQuality(ids(1)).accept(KEY), values=False)):
        assert status(dq.validate(ids(1))) == ["error"]
        assert status(dq.validate(ids(2, 2))) == ["failed"]


def test_earlier_keys_are_hashed_once(monkeypatch):
    hashed, real = [], duplicates.hash_rows
    monkeypatch.setattr(
        duplicates, "hash_rows", lambda rows, keys: hashed.append(rows.length) or real(rows, keys)
    )
    dq = DataQuality().accept(KEY)
    for at in range(10):
        dq.append(ids(at))
    assert sum(hashed) <= 10


def test_a_foreign_keys_table_is_not_saved_and_can_be_given_again():
    dq = DataQuality().accept(rules.foreign_key("id", "known"), tables={"known": ids(1)})
    assert status(dq.append(ids(1)).last_report) == ["passed"]
    dq = reloaded(dq)
    assert status(dq.append(ids(1)).last_report) == ["error"]
    assert status(dq.accept([], tables={"known": ids(2)}).append(ids(1)).last_report) == ["failed"]


def test_a_function_is_saved_by_its_name():
    nameless = rules.satisfies(lambda values: values > 0, "id")
    dq = DataQuality().accept(nameless)
    with pytest.raises(dqlab.Error, match="define_rule"):
        dq.to_bytes()
    dq = reloaded(dq.reject(nameless).accept(rules.satisfies("odd", "id")))
    assert status(dq.validate(ids(1))) == ["error"]
    dqlab.define_rule(lambda values: values % 2 == 1, name="odd")
    assert status(dq.validate(ids(1))) == ["passed"]


@pytest.fixture
def weeks():
    """Four weeks from a Monday, with one bad hour on the tenth day. `id` starts again every day."""
    n = np.arange(28 * 24)
    at = pd.date_range("2024-01-01", periods=len(n), freq="h", tz="Europe/Berlin")
    return pd.DataFrame({"at": at, "id": n % 24, "x": np.where(n == 9 * 24, 99, 1.0)})


def failures(dq, rule, **options):
    found = dq.applicability(rule, **options).to_frame()
    assert set(found.status) <= {"passed", "failed"}, found.message.tolist()
    return {scale: np.flatnonzero(own.status == "failed").tolist() for scale, own in found.groupby("scale")}


def test_applicability_at_several_scales(weeks):
    dq, rule = DataQuality(weeks), rules.between("x", 0, 5)
    assert failures(dq, rule) == {"1D": [9], "7D": [1], "1MS": [0]}
    assert failures(dq, rule.replace(max_share=0.01)) == {"1D": [9], "7D": [], "1MS": []}
    assert failures(dq, rules.unique("id"), every=["1D", "1W"]) == {"1D": [], "7D": [0, 1, 2, 3]}
    assert failures(dq, KEY, every="1D") == {"1D": list(range(1, 28))}
    daily = rules.metric("mean", "x", high=2, per={"time": "at", "window": "1D"})
    assert failures(dq, daily) == {"1D": [9], "7D": [1], "1MS": [0]}
    assert "27 of 28" in repr(dq.accept(rule).applicability())


def test_a_rules_window_that_starts_before_the_data_still_shows(weeks):
    weekly = rules.between("x", 0, 5, per={"time": "at", "window": "1W"})
    found = DataQuality(weeks[9 * 24 :]).applicability(weekly, every="1D").to_frame()
    assert found.status[0] == "failed"


def test_applicability_without_rows_says_what_the_summaries_know(weeks):
    dq = reloaded(DataQuality(weeks))
    for rule in (rules.between("x", 0, 5), rules.one_of("x", [1]), rules.metric("max", "x", high=5)):
        assert failures(dq, rule, every="1D") == {"1D": [9]}
    unknown = [
        rules.unique("id"),
        rules.not_null("x", where="id > 1"),
        rules.not_null("x", by="id"),
        PRESENT.replace(column="y"),
    ]
    assert set(dq.applicability(unknown).to_frame().status) == {"not evaluated"}
    with pytest.raises(dqlab.RowsUnavailable):
        dq.validate(rules=SMALL)


def test_a_sketch_does_not_pass_a_rule_on_too_low_a_count():
    dq = reloaded(DataQuality(pd.DataFrame({"at": pd.Timestamp("2024-01-01"), "id": np.arange(5000)})))
    found = dq.applicability(
        [rules.between("id", high=4000, max_count=900), rules.between("id", 0)], every="1D"
    )
    assert found.to_frame().status.tolist() in (["not evaluated", "passed"], ["failed", "passed"])


def test_with_no_time_column_each_batch_is_a_window():
    dq = DataQuality().accept(SMALL)
    assert dq.applicability().to_frame().empty
    dq.append(ids(1)).append(ids(7)).append(ids(2))
    assert failures(dq, SMALL) == failures(reloaded(dq), SMALL) == {"batch": [1]}

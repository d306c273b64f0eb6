"""Long work tells its share done, stops when asked, and leaves nothing half made."""

import threading

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.common import errors
from dqlab.common.progress import listening, stage, steps
from dqlab.detectors.guard import Guard

CALLS = {
    "findings": lambda dq: (str(found := dq.findings(cells=True)), found.skipped, found.cells().to_csv()),
    "fixes": lambda dq: ((fixes := dq.suggest_fixes()).to_yaml(), fixes.notes),
    "rules": lambda dq: ([rule.name for rule in dq.suggest()], dq.suggest().notes),
    "anomalies": lambda dq: dq.anomalies().to_csv(),
}


def dirty():
    random = np.random.default_rng(0)
    level = random.normal(20, 1, 240).round(2)
    level[[30, 90]], level[150], level[200:206] = -999, np.nan, 40
    city = random.choice(["Oslo", "Rome", "Lima"], 240).astype(object)
    city[7] = "ROME "
    at = pd.date_range("2024-01-01", periods=240, freq="1D")
    return dqlab.DataQuality(pd.DataFrame({"at": at, "level": level, "city": city}))


def followed(call, dq, shares, stop_after=None):
    cancel = threading.Event()

    def report(share, _words):
        shares.append(share)
        if len(shares) == stop_after:
            cancel.set()

    with listening(report, cancel):
        return call(dq)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_share_rises_and_a_cancelled_call_changes_no_later_result(call):
    expected, shares = call(dirty()), []
    assert followed(call, dirty(), shares) == expected
    assert shares == sorted(shares)
    assert len(set(shares)) > 3
    assert 0.5 <= shares[-1] <= 1
    for stop_after in np.random.default_rng(1).integers(1, shares.index(shares[-1]), 3):
        dq, seen = dirty(), []
        revision = dq.revision
        with pytest.raises(errors.Stopped):
            followed(call, dq, seen, stop_after)
        assert len(seen) == stop_after
        assert dq.revision == revision
        assert call(dq) == expected


def test_a_guard_does_not_take_a_cancellation_for_a_failure():
    guard, cancel = Guard(), threading.Event()
    cancel.set()
    with pytest.raises(errors.Stopped), listening(False, cancel), guard("Values"):
        list(steps([1]))
    assert guard.failures == []


def test_steps_divide_their_stage_and_outlast_a_failure_within():
    shares, guard = [], Guard()
    with listening(lambda share, _: shares.append(share), threading.Event()), stage(0.5, 1):
        for _ in steps("ab"):
            with guard("Values"):
                for divisor in steps([1, 0, 1, 1]):
                    divmod(1, divisor)
    assert sorted(set(shares)) == [0.5, 0.5625, 0.75, 0.8125]


def test_with_nobody_listening_the_items_are_left_as_they_are():
    items = [1, 2]
    assert steps(items) is items

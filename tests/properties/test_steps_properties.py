"""Whatever is applied, undone and redone, the code gives the data and the user's frame stays as it was."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.quality.steps.history import Steps
from dqlab.quality.steps.step import FillStep, RepairStep
from dqlab.table.labels import ColumnKey

FIXES = [
    {"fix": "trim", "column": "site"},
    {"fix": "blank", "column": "a", "high": 1},
    {"fix": "blank", "column": "b", "low": -1},
    {"fix": "drop_duplicates"},
]


@pytest.mark.parametrize("seed", range(4))
def test_the_code_gives_the_data_after_any_actions(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(40, 2)), columns=["a", "b"]).mask(random.random((40, 2)) < 0.1)
    frame = frame.assign(site=random.choice(["x", "x ", "y"], 40)).iloc[[*range(40), 3]]
    before, steps = frame.copy(), Steps(frame.dq)
    for action in random.choice(["repair", "fill", "fill", "undo", "redo"], 8):
        if action == "repair":
            steps.commit(steps.draft().then(RepairStep(dqlab.Fixes(FIXES[random.integers(len(FIXES))]))))
        elif action == "fill":
            fill = FillStep(
                ColumnKey("ab"[random.integers(2)]), ("mean", "knn")[random.integers(2)], budget=1
            )
            steps.commit(steps.draft().then(steps.as_next(fill)))
        else:
            getattr(steps, action)()
    exec(steps.code, names := {"df": frame})
    pd.testing.assert_frame_equal(names["cleaned"], steps.data)
    pd.testing.assert_frame_equal(frame, before)

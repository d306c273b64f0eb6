"""The comparison by hidden values and the one by a model's score report alike."""

import pandas as pd
from sklearn.linear_model import Ridge

import dqlab


def broken(values):
    raise RuntimeError("no licence\nAsk the vendor.")


def test_both_comparisons_report_a_failure_alike():
    dq = pd.DataFrame({"x": [*range(10), None, *range(11, 60)], "y": range(60)}).dq
    methods = ["linear", broken]
    by_values = dq.compare_imputers("x", methods=methods)
    by_task = dq.compare_imputers_for(Ridge(), "y", methods=methods, folds=3)
    assert (type(by_values), type(by_task)) == (dqlab.Comparison, dqlab.TaskComparison)
    for ranking in (by_values, by_task):
        assert (ranking.best, ranking.tied, ranking.is_complete) == ("linear", ("linear",), True)
        assert ranking.to_frame()[["method", "status", "reason"]].to_numpy().tolist() == [
            ["linear", "compared", ""],
            ["broken", "failed", "RuntimeError: no licence"],
        ]
        assert repr(ranking).count("broken failed: RuntimeError: no licence") == 1

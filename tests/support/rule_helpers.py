"""Short ways to check one rule."""

import dqlab


def report_of(rule, data, **context):
    return dqlab.Suite([rule]).validate(data, **context)


def result(rule, data, **context):
    """The rule's row in the report."""
    return report_of(rule, data, **context).to_frame().iloc[-1]


def failing(rule, data, **context):
    """The index of the rows that break a rule that could be checked."""
    report = report_of(rule, data, **context)
    assert set(report.to_frame()["status"]) <= {"passed", "failed"}, report
    return report.failing_rows().index.tolist()

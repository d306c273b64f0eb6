"""A small project with a night of every kind, for the status page."""

import pandas as pd

import dqlab

HOSTILE = '<img src=x onerror="window.hit=1"></script>'
CONFIG = """version: 1
tables:
  shops: {rules: rules.yaml, history: ignore}
  orders: {rules: rules.yaml, history: ignore}
  clicks: {}
  refunds: {rules: rules.yaml, max_age: 26h}
"""


def night(day):
    return f"2026-01-{day:02}"


def load(project, table, day, qty=(1, 2), size=2):
    frame = pd.DataFrame({"qty": list(qty) * (size // 2), "note": HOSTILE, "password": "hunter2"})
    now = pd.Timestamp(night(day), tz="UTC") + pd.Timedelta("12h")
    return project.check(table, frame.assign(day=day), batch_id=night(day), now=now)


def small_project(folder):
    """Orders pass, are corrected, approved, discarded and warned of, and fail. Refunds stop coming."""
    (folder / "dqlab.yaml").write_text(CONFIG)
    rules = [
        dqlab.rules.between("qty", 1, 987654),
        dqlab.rules.between("qty", 1, 50, severity="warning"),
        dqlab.rules.metric("mean", "qty", low=0, high=1e7),
    ]
    dqlab.Suite(rules).save(folder / "rules.yaml")
    project = dqlab.Project.load(folder)
    for table in project:
        load(project, table, 1)
    load(project, "orders", 2, (1, -5))
    load(project, "orders", 2)
    load(project, "orders", 3, (1, -6))
    project.approve("orders")
    load(project, "orders", 4, (1, -7))
    project.discard("orders")
    load(project, "orders", 5, (1, 60))
    load(project, "orders", 7, (1, -424242))
    project.check(now="2026-01-07 12:30Z")
    return project

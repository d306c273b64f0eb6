"""samples/store-v1.sqlite is a project after three nights, the last of which failed. It may never change."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import dqlab
from dqlab import rules
from dqlab.project.store import OPEN

SAMPLE = Path(__file__).parents[1] / "samples" / "store-v1.sqlite"
RULES = [rules.primary_key("id"), rules.between("qty", 1, 9), rules.metric("mean", "qty", low=1, high=50)]


def write_night(folder, day, first_id, qty):
    rows = "".join(f"{first_id + n},2026-01-{day:02} {n + 8:02}:00,{own}\n" for n, own in enumerate(qty))
    (folder / "orders" / f"2026-01-{day:02}.csv").write_bytes(f"id,at,qty\n{rows}".encode())


def write_project(folder):
    """The files behind the sample."""
    (folder / "orders").mkdir()
    table = "{source: orders/*.csv, time: at, rules: orders.yaml}"
    (folder / "dqlab.yaml").write_text(f"version: 1\ntables: {{orders: {table}}}\n")
    dqlab.Suite(RULES).save(folder / "orders.yaml")
    for day, qty in enumerate([(1, 2, 3), (4, 5, 6), (1, 40, 1)], 1):
        write_night(folder, day, 10 * day, qty)


@pytest.fixture
def project(tmp_path):
    write_project(tmp_path)
    shutil.copy(SAMPLE, tmp_path / "dqlab.db")
    return dqlab.Project.load(tmp_path)


def test_its_results_and_its_failure_are_as_they_were_saved(project):
    store = project.store
    assert store.results("orders", fingerprint=RULES[2].fingerprint)["observed"].tolist() == [2, 5, 14]
    assert store.nights()["status"].tolist() == ["passed", "passed", "failed"]
    assert [(run.time, run.exit_status) for run in store.runs()] == [
        (pd.Timestamp("2026-01-04", tz="UTC"), 1)
    ]
    [load] = store.loads(statuses=OPEN)
    [broken] = [one for one in store.load_results(load.id) if one.status == "failed"]
    assert (broken.fingerprint, broken.sample.positions, broken.sample.values) == (
        RULES[1].fingerprint,
        [1],
        ["40"],
    )
    assert [(one.batch, one.event) for one in store.due_notices("new")] == [("2026-01-03.csv", "failed")]


def test_the_project_goes_on_from_it(project, tmp_path):
    assert not project.check(now="2026-01-04").passed
    assert (len(project.store.loads()), project["orders"].metric("sum", "qty")) == (3, 21)
    project.approve("orders")
    assert project["orders"].metric("sum", "qty") == 63
    write_night(tmp_path, 4, 12, (2, 3, 4))
    assert not project.check(now="2026-01-05").passed
    last = project.store.results("orders", fingerprint=RULES[0].fingerprint).iloc[-1]
    assert (last["status"], last["failing"]) == ("failed", 1)

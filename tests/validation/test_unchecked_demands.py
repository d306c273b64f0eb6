"""What a contract demands and dqlab cannot check shows in every output of a check."""

import json
from xml.etree import ElementTree

import pandas as pd
import pytest
from click.testing import CliRunner

import dqlab
from dqlab import rules
from dqlab.cli.check import check
from dqlab.pipelines import steps

CONTRACT = """apiVersion: v3.1.0
schema:
  - name: orders
    properties: [{name: id, required: true}]
    quality: [{name: no refunds, type: sql, query: SELECT 1, mustBe: 0}]
"""
DEMAND = "no refunds of orders (line 5). dqlab runs no SQL from a file."
pytestmark = pytest.mark.filterwarnings("ignore:.*dqlab does not check")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.yaml").write_text(CONTRACT)
    (tmp_path / "orders.csv").write_text("id\n1\n2\n")
    (tmp_path / "dqlab.yaml").write_text(
        "{version: 1, tables: {orders: {source: orders.csv, rules: c.yaml}}}"
    )


def skipped(junit):
    return [case.get("name") for case in ElementTree.fromstring(junit).iterfind(".//testcase[skipped]")]


def test_a_report_has_them_however_its_suite_was_combined():
    suite, other = dqlab.Suite.load("c.yaml"), rules.unique("id")
    for own in (suite, suite + other, dqlab.Suite(other) + suite, dqlab.Suite([suite, suite]), suite - other):
        report = own.validate(pd.DataFrame({"id": [1]}))
        assert (report.passed, report.unchecked, skipped(report.to_junit())) == (True, (DEMAND,), [DEMAND])
        assert json.loads(report.to_json())["unchecked"] == [DEMAND]
        assert DEMAND in repr(report)
        assert DEMAND in report._repr_html_()


def test_the_command_writes_them(tmp_path):
    done = CliRunner().invoke(check, ["orders.csv", "--rules", "c.yaml", "--json", "r.json"])
    assert (done.exit_code, json.loads((tmp_path / "r.json").read_text())["unchecked"]) == (0, [DEMAND])


def test_a_job_notes_them():
    job = dqlab.Pipeline([steps.validate("c.yaml")]).run("orders.csv", output="out", progress=False)
    assert f"validate: Not checked: {DEMAND}" in job.notes


def test_a_project_keeps_them_with_each_load():
    run = (project := dqlab.Project.load()).check()
    [load] = json.loads(run.to_json())["tables"][0]["loads"]
    assert [one["rule"] for one in load["rules"] if one["status"] == "not evaluated"] == [DEMAND]
    assert (run.passed, skipped(run.to_junit())) == (True, [f"orders.csv: {DEMAND}"])
    assert f"Not checked in orders: {DEMAND}" in repr(run)
    assert project.results().query("kind == 'unchecked'")["rule"].tolist() == [DEMAND]

"""The commands on a table or a query in each database."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dqlab
from dqlab import rules
from dqlab.cli import main
from dqlab.engines.sql import tuning
from dqlab.io.databases.reader import QuerySource


@pytest.fixture
def run(sandbox, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prices = np.where(np.arange(200) % 50, np.arange(200) % 17, np.nan)
    sandbox.load(
        "paid out", pd.DataFrame({"id": np.arange(200), "user": np.arange(200) % 5, "price": prices})
    )
    sandbox.load("users", pd.DataFrame({"id": np.arange(4)}))
    return lambda *given, url=sandbox.url: CliRunner().invoke(main, [*given, "--connection", url])


@pytest.mark.parametrize("source", ["paid out", 'select * from "paid out";'])
def test_the_commands_work_in_the_database(run, source, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_FETCHED_ROWS", 100)
    monkeypatch.setattr(QuerySource, "read", lambda *_: pytest.fail("The rows were streamed."))
    assert "a sample of 200 of the 200 rows" in run("report", source).output
    assert run("report", source, "-o", "report.html").exit_code == 0
    assert "price" in (tmp_path / "report.html").read_text()
    assert run("suggest", source, "-o", "learned.yaml").exit_code == 0
    assert run("check", source, "--rules", "learned.yaml").exit_code == 0
    dqlab.Suite([rules.not_null("price"), rules.foreign_key("user", "users", "id")]).save("own.yaml")
    assert run("check", source, "--rules", "own.yaml", "--json", "out.json").exit_code == 1
    assert [one["failing"] for one in json.loads((tmp_path / "out.json").read_text())["rules"]] == [4, 40]


def test_what_must_be_streamed_takes_a_name_too(run, tmp_path):
    assert run("impute", "paid out", "-o", "filled.csv").exit_code == 0
    assert pd.read_csv(tmp_path / "filled.csv")["price"].count() == 200
    assert "text" in run("report", "users", "--schema", "id=text").output
    assert "3 rows" in run("report", 'select * from "paid out" order by random() limit 3').output


def test_mistakes_are_told_with_no_password(run, sandbox):
    url = sandbox.url.replace("@", ":hunter2@")
    for source, said in (("user", "Did you mean 'users'"), ("select nope from users", "nope")):
        result = run("report", source, url=url)
        assert result.exit_code != 0
        assert (said in result.output, "hunter2" in result.output) == (True, False)

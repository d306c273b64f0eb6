"""The explorer's threads, beside the user's own connection."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import dqlab


def elsewhere(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


@pytest.mark.parametrize("in_memory", [True, False])
def test_sqlite_is_read_from_other_threads(tmp_path, in_memory):
    own = sqlite3.connect(":memory:" if in_memory else tmp_path / "a b?.db")
    own.executescript("create table t (n); insert into t values (1), (2), (7)")
    table = dqlab.connect(own)["t"]
    dq = table.dq.configure(keep_rows=0)
    before = dq.revision
    dq.explore()
    assert elsewhere(lambda: (len(dq.rows("n > 1")), dq.metric("correlation", "n", "n"))) == (2, 1)
    assert dq.revision == before
    own.executescript("insert into t values (9)")
    assert table.refresh().dq.metric("rows") == 4
    assert elsewhere(lambda: len(dq.rows("n > 1"))) == 3
    own.close()


def test_the_user_can_write_while_a_view_reads(sandbox):
    table = sandbox.load("t", pd.DataFrame({"n": [1, 2, 7]}))
    sandbox.execute(*["pragma journal_mode = wal"] * (sandbox.dialect == "sqlite"))
    table.dq.explore()
    with ThreadPoolExecutor(1) as pool:
        snapshot = sandbox.db.snapshot()
        pool.submit(snapshot.__enter__).result()
        assert pool.submit(table.count).result() == 3
        sandbox.execute("insert into t values (9)")
        pool.submit(snapshot.__exit__, None, None, None).result()
    assert table.count() == elsewhere(table.count) == 4


def test_a_temporary_table_is_read_through_the_users_connection(sandbox):
    sandbox.execute("create temporary table own as select 1 as n")
    (table := sandbox.db["own"]).dq.explore()
    assert elsewhere(table.count) == 1


def test_a_report_checks_the_rules_in_the_database(sandbox, tmp_path):
    dq = sandbox.load("t", pd.DataFrame({"n": [1, 2, 7]})).dq.configure(keep_rows=0)
    dq.accept(dqlab.rules.between("n", 0, 5)).export(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert ("The check of all the rows" in page, "a sample of 3 of the 3 rows" in page) == (True, True)


@pytest.mark.parametrize("sandbox", ["postgres"], indirect=True)
def test_a_connection_that_dqlab_opened_is_opened_anew(sandbox):
    sandbox.load("t", pd.DataFrame({"n": [1, 2, 7]}))
    with dqlab.connect(sandbox.url) as db:
        table = db["t"]
        sandbox.execute(
            "select pg_terminate_backend(pid, 5000) from pg_stat_activity "
            "where datname = current_database() and pid <> pg_backend_pid()"
        )
        with pytest.raises(dqlab.Error, match="Cannot read from"):
            table.count()
        assert table.count() == 3
    sandbox.connection.close()
    with pytest.raises(dqlab.Error, match="lost or closed"):
        sandbox.db["t"]

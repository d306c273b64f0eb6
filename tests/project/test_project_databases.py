"""Loads from a table in a database."""

import contextlib
import sqlite3

import pandas as pd
import pytest

import dqlab
from dqlab import rules
from dqlab.engines.sql.table import DatabaseTable

CONFIG = """version: 1
tables:
  payments: {connection: "${SHOP_URL}", table: paid out, time: paid_at, rules: r.yaml}
  kinds: {connection: "sqlite:///shop.db"}
"""


class Database:
    def __init__(self, folder):
        self.folder = folder
        (folder / "dqlab.yaml").write_text(CONFIG)
        dqlab.Suite([rules.unique("id"), rules.between("amount", 0, 100)]).save(folder / "r.yaml")
        self.run('CREATE TABLE "paid out" (id, paid_at, amount); CREATE TABLE kinds AS SELECT 1 AS kind')
        self.project = dqlab.Project.load(folder)

    def run(self, script):
        with contextlib.closing(sqlite3.connect(self.folder / "shop.db")) as db:
            db.executescript(script)

    def add(self, ids, day, amount=5):
        self.run("".join(f'INSERT INTO "paid out" VALUES ({one}, {day}, {amount});' for one in ids))
        return self.project.check()

    @property
    def ids(self):
        dq = self.project["payments"]
        return dq.metric("rows"), dq.metric("sum", "id")


@pytest.fixture(params=["sqlite:///", "sqlite+pysqlite:///"])
def db(request, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_URL", f"{request.param}{tmp_path}/shop.db")
    made = Database(tmp_path)
    assert made.add([1, 2], "'2026-01-05'").tables == {"payments": "passed", "kinds": "unguarded"}
    return made


def test_only_new_rows_are_read(db, monkeypatch):
    sizes, batches = [], DatabaseTable.batches
    monkeypatch.setattr(
        DatabaseTable, "batches", lambda *given: (sizes.append(len(one)) or one for one in batches(*given))
    )
    assert (db.project.check().tables["payments"], sizes) == ("nothing new", [])
    assert (db.add([3, 4, 5], "'2026-01-06'").passed, sizes, db.ids) == (True, [3, 1], (5, 15))


def test_rows_that_come_late_or_tie_or_have_no_time_count_once(db):
    assert db.add([3], "'2026-01-05'").passed
    assert db.add([4], "'2026-01-07'").passed
    db.run('UPDATE "paid out" SET amount = 6 WHERE id = 1')
    assert db.add([5], "'2026-01-02'").passed
    assert db.ids == (5, 15)
    run = db.add([3], "'2026-01-05'")
    assert run.to_frame().query("status == 'failed' and kind == 'unique'")["failing"].tolist() == [1]
    assert "has_times" in db.add([6], "NULL").to_frame().query("status == 'failed'")["kind"].tolist()


@pytest.mark.parametrize(
    ("repair", "ids"),
    [("UPDATE {} SET amount = 5 WHERE id = 3", (4, 10)), ("DELETE FROM {} WHERE id = 3", (3, 7))],
)
def test_a_failed_load_is_corrected_in_the_database(db, repair, ids):
    assert not db.add([3], "'2026-01-06'", 500)
    assert not db.add([4], "'2026-01-07'")
    db.run(repair.format('"paid out"'))
    assert (db.project.check().passed, db.ids) == (True, ids)
    assert db.add([10], "'2026-01-03'").passed
    assert db.ids == (ids[0] + 1, ids[1] + 10)


def test_a_wrong_table_or_time_column_is_an_error_of_that_table(db):
    db.run('ALTER TABLE "paid out" RENAME COLUMN paid_at TO at; DROP TABLE kinds')
    run = db.project.check()
    assert (run.exit_status, run.tables["kinds"]) == (2, "error")
    assert "There is no column 'paid_at'" in repr(run)


def test_a_secret_is_neither_shown_nor_stored(tmp_path, monkeypatch):
    made = Database(tmp_path)
    monkeypatch.delenv("SHOP_URL", raising=False)
    assert "environment variable SHOP_URL" in repr(made.project.check())
    monkeypatch.setenv("SHOP_URL", "nosuchdialect://ann:hunter2@/shop?key=opensesame")
    run = made.project.check()
    assert run.tables == {"payments": "error", "kinds": "unguarded"}
    shown = [repr(run), run.to_json(), pd.DataFrame.to_csv(made.project.results()), repr(made.project.config)]
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("dqlab.db*"))
    assert not any(word in "".join(shown) or word.encode() in stored for word in ("hunter2", "opensesame"))

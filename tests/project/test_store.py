"""A project's store, through its own interface."""

import contextlib
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import store_helpers
from store_helpers import day, hashes, keys_of, result, save

import dqlab
from dqlab import rules
from dqlab.project.store import ACCEPTED, OPEN, SourceVersion, Store, results_of
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.executor.stored_keys import hashes_of


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "dqlab.db")


def sql(store, statement):
    with contextlib.closing(sqlite3.connect(store.path)) as db, db:
        return db.execute(statement).fetchall()


def test_a_report_comes_back_with_its_band_and_a_bounded_sample(store):
    frame = pd.DataFrame({f"c{n}": "x" * 500 for n in range(40)} | {"qty": range(100)}, index=[7] * 100)
    suite = dqlab.Suite([rules.between("qty", 0, 49), rules.metric("mean", "qty", low=1, high=2)])
    load = save(store, "a", "failed", results=results_of(suite.validate(frame)))
    rows, mean = store.load_results(load.id)
    assert (rows.fingerprint, rows.tested, rows.failing) == (suite[0].fingerprint, 100, 50)
    assert rows.sample.positions == list(range(50, 60))
    assert rows.sample.values == ["50", "51", "52", "53", "54"]
    assert (len(rows.sample.columns), rows.sample.columns[-1], len(rows.sample.rows[0][0])) == (
        20,
        "qty",
        120,
    )
    assert (mean.observed, mean.low, mean.high, mean.sample) == (49.5, 1, 2, None)
    assert store.results()[["run", "time", "table", "batch"]].iloc[0].tolist() == [1, day(0), "orders", "a"]


def test_an_edited_rule_starts_a_new_trend(store):
    old, new = (rules.row_count(1, high) for high in (5, 6))
    for at, rule in enumerate([old, old.replace(name="Size"), new]):
        report = dqlab.Suite(rule).validate(pd.DataFrame({"a": range(at + 1)}))
        save(store, str(at), at=at, results=results_of(report))
    assert store.results("orders", fingerprint=old.fingerprint)["observed"].tolist() == [1, 2]
    assert store.results("orders", fingerprint=old.fingerprint, last=1)["observed"].tolist() == [2]
    assert store.results("orders", fingerprint=new.fingerprint)["observed"].tolist() == [3]


def test_keys_and_summaries_count_only_while_their_load_is_accepted(store):
    wanted = hashes(2**64 - 1, 5, 0, 5, 7)
    good = save(store, "a", keys={"id": hashes(5, 2**64 - 1)}, summary=b"a").id
    bad = save(store, "b", "failed", keys={"id": hashes(7)}, summary=b"b").id
    assert store.key_holders("orders", "id", wanted).tolist() == [good, good, 0, good, 0]
    assert store.key_holders("orders", "id", wanted, statuses=OPEN).tolist() == [0, 0, 0, 0, bad]
    assert not store.key_holders("orders", "id", wanted, ignoring=[good]).any()
    assert not store.key_holders("other", "id", wanted).any()
    assert store.summaries("orders") == {good: 1}
    with store.writing("orders") as writer:
        assert writer.approve(bad, replaces=[good]).verdict == "failed"
        with pytest.raises(dqlab.Error, match="needs no approval"):
            writer.approve(bad)
    assert store.key_holders("orders", "id", wanted).tolist() == [0, 0, 0, 0, bad]
    assert (store.summaries("orders"), store.summary(bad), store.summary(good)) == ({bad: 1}, b"b", None)


def test_many_keys_are_found_as_numpy_finds_them(store):
    held, others = np.random.default_rng(0).integers(0, 2**64, (2, 130_000), dtype=np.uint64)
    save(store, "a", keys={"id": held})
    wanted = np.concatenate([others, held[::7]])
    assert np.array_equal(store.key_holders("orders", "id", wanted) > 0, np.isin(wanted, held))


def test_running_ids_are_neighbours_in_the_index(store):
    ids = np.array([1, 2, 3, 999, 1000, 10**6, 10**12])
    for at in np.random.default_rng(0).permutation(len(ids)):
        own = hashes_of(ValidationContext.of(pd.DataFrame({"id": ids[[at]]})), ["id"])
        save(store, str(ids[at]), keys={"id": own})
    in_order = sql(store, "SELECT batch FROM keys JOIN loads ON loads.id = load ORDER BY hash")
    assert [int(batch) for [batch] in in_order] == ids.tolist()


def test_versions_that_replace_each_other_leave_no_keys_behind(store):
    earlier = []
    for number in range(6):
        earlier = [save(store, "all", keys={"id": keys_of(number)}, replaces=earlier).id]
    assert sql(store, "SELECT count(*) FROM keys") == [(3000,)]


def test_a_merged_summary_outlives_the_replacement_of_one_of_its_loads(store):
    loads = [save(store, name, summary=name.encode()).id for name in "abc"]
    with store.writing("orders") as writer:
        writer.merge_summaries(loads[:2], b"ab")
        writer.close([loads[1]])
    assert {store.summary(n): size for n, size in store.summaries("orders").items()} == {b"ab": 2, b"c": 1}


def test_a_night_shows_its_worst_load_and_then_its_correction(store):
    save(store, "a"), save(store, "b", "failed"), save(store, "c"), save(store, "d", table="shops", at=1)
    assert store.nights()[["table", "status", "load", "loads"]].to_numpy().tolist() == [
        ["orders", "failed", 2, 3],
        ["shops", "passed", 4, 1],
    ]
    save(store, "b")
    assert store.nights().loc[0, ["status", "loads", "rows", "corrected"]].tolist() == ["passed", 3, 27, 1]
    assert store.nights(1)["table"].tolist() == ["shops"]
    assert store.loads(statuses=OPEN) == []


def test_the_same_error_is_saved_once(store):
    assert len({save(store, "", "error", fields={"message": "No file."}).id for _ in range(3)}) == 1


def test_a_save_that_fails_changes_nothing(store):
    save(store, "a", state=b"1")
    with pytest.raises(dqlab.Error, match="no load 99"):
        save(store, "b", state=b"2", fields={"source": "b.csv"}, replaces=[99])
    assert (len(store.loads()), store.state("orders"), store.sources("orders")) == (1, b"1", {})


def test_retention_keeps_open_failures_and_all_that_knows_an_old_file(store):
    fields = {"source": "a.csv", "signature": "9", "digest": "d", "content": "c"}
    save(store, "a", fields=fields, keys={"id": hashes(5)}, summary=b"a")
    save(store, "b", "failed", at=1), save(store, "rare", table="shops", at=1), save(store, "c", at=9)
    store.trim(day(5))
    assert store.results()["batch"].tolist() == ["b", "rare", "c"]
    assert store.sources("orders") == {"a.csv": SourceVersion("9", "d")}
    assert [load.batch for load in store.loads("orders", content="c")] == ["a"]
    assert (store.key_holders("orders", "id", hashes(5)).tolist(), store.summary(1)) == ([1], b"a")
    assert [run.id for run in store.runs()] == [4]
    assert store.start_run(day(10)).id == 5


def test_no_secret_is_stored(store):
    url = "postgresql://etl:hunter2@db/shop"
    frame = pd.DataFrame({"a": [None], "api_key": "hunter2", "link": url, "order_key": "k1"})
    found = results_of(dqlab.Suite(rules.not_null("a")).validate(frame))
    load = save(store, "a", "failed", results=found, fields={"source": url, "message": f"Cannot open {url}"})
    assert store.load_results(load.id)[0].sample.rows == [[None, "***", url.replace("hunter2", "***"), "k1"]]
    assert b"hunter2" not in store.path.read_bytes()


def test_a_file_name_that_is_not_utf8_is_known_again(store):
    name = b"caf\xe9.csv".decode(errors="surrogateescape")
    save(store, name, "failed", fields={"source": name})
    assert list(store.sources("orders")) == list(store.sources("orders", [name, "new.csv"])) == [name]
    assert store.sources("orders", []) == {}
    assert [load.batch for load in store.loads("orders", batch=name)] == [name]
    assert store.results()["batch"].tolist() == ["caf\\udce9.csv"]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("PRAGMA user_version = 2", "Upgrade dqlab"),
        ("PRAGMA application_id = 5", "not dqlab's store"),
        ("UPDATE states SET content = x'00'", "damaged: the state of orders"),
        ("UPDATE results SET reading = '[1,'", "damaged"),
        ("UPDATE loads SET night = 'soon'", "damaged"),
    ],
)
def test_a_newer_foreign_or_damaged_file_is_refused(store, statement, words):
    save(store, "a", state=b"1")
    sql(store, statement)
    before = store.path.read_bytes()
    with pytest.raises(dqlab.Error, match=words):
        _ = store.state("orders"), store.results(), store.loads()
    assert store.path.read_bytes() == before


def test_a_file_that_is_no_database_is_left_alone(store):
    store.path.write_text("id,qty\n" * 100)
    with pytest.raises(dqlab.Error, match="damaged"):
        store.start_run(day(0))
    assert store.path.read_text() == "id,qty\n" * 100


def test_a_late_run_takes_no_more_steps_than_an_early_one(store, monkeypatch):
    """SQLite's own count of its steps shows any scan of the history, on any machine."""
    steps, connect = [], sqlite3.connect

    def counting(*given, **options):
        db = connect(*given, **options)
        db.execute("PRAGMA synchronous = OFF")
        db.set_progress_handler(lambda: steps.append(1), 1)
        return db

    def cost(at):
        steps.clear()
        store.loads("orders", statuses=OPEN), store.loads("orders", content=str(at)), store.runs(2)
        store.loads("orders", batch=str(at), last=1), store.loads("orders", last=1)
        store.key_holders("orders", "id", hashes(at))
        save(store, str(at), "failed", at=at, keys={"id": hashes(at)})
        load = save(store, str(at), at=at, keys={"id": hashes(at, at + 10**6, at + 10**7)}, state=b"s")
        store.loads("orders", run=load.run), store.loads("orders", batch=str(at), statuses=ACCEPTED)
        earlier = [one.id for one in store.loads("shops", statuses=ACCEPTED)]
        save(store, "all", table="shops", at=at, keys={"id": hashes(1, 2)}, summary=b"s", replaces=earlier)
        store.summaries("shops")
        store.results(run=load.run), store.results("orders", fingerprint=result().fingerprint, last=3)
        store.mark_told("chat", max((one.id for one in store.due_notices("chat")), default=0))
        store.trim(day(at - 3))
        return len(steps)

    monkeypatch.setattr(sqlite3, "connect", counting)
    costs = [cost(at) for at in range(80)]
    assert np.median(costs[-9:]) <= 1.02 * np.median(costs[5:14])


@contextlib.contextmanager
def judges(store, count, loads):
    """Processes that have loaded, and start on a line."""
    command = [sys.executable, store_helpers.__file__, str(store.path), str(loads)]
    with contextlib.ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(count)]
        try:
            assert all(process.stdout.readline() for process in started)
            yield started
        finally:
            for process in started:
                process.kill()


def assert_each_counts_once(store):
    loads = store.loads()
    passed = [load for load in loads if load.status == "passed"]
    assert [load.batch for load in loads] == [str(number) for number in range(len(loads))]
    assert len(store.results()) == len(store.sources("orders")) == len(loads)
    assert int(store.state("orders") or 0) == len(store.summaries("orders")) == len(passed)
    assert sql(store, "SELECT count(*) FROM keys") == [(3000 * len(loads),)]
    assert len(store.due_notices("chat")) == len(loads) - len(passed)
    assert sql(store, "PRAGMA integrity_check") == [("ok",)]


def test_after_a_kill_nothing_is_lost_or_counted_twice(store):
    journal = store.path.with_name("dqlab.db-journal")
    with judges(store, 4, 10_000) as started:
        for number, process in enumerate(started):
            process.stdin.close()
            # The first dies as the file is made, and the others inside a later transaction.
            time.sleep(0.07 * number)
            while not journal.exists() and process.poll() is None:
                time.sleep(0)
            process.kill()
            process.wait()
            assert_each_counts_once(store)
    store_helpers.judge_all(store.path, total := len(store.loads()) + 3)
    assert len(store.loads()) == total
    assert_each_counts_once(store)


def test_several_writers_judge_each_load_once(store):
    with judges(store, 3, 20) as started:
        for process in started:
            process.stdin.close()
        assert [process.wait() for process in started] == [0, 0, 0]
    assert len(store.loads()) == 20
    assert_each_counts_once(store)

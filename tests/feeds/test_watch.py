"""The journal, and `dqlab watch`."""

import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import until
from landing_helpers import MONITOR, ORDERS, PLAIN, Site, as_frame, assert_same_results, at, order, traffic

import dqlab
from dqlab.cli import main
from dqlab.feeds.landing import journal, results
from dqlab.feeds.landing.feeds import Feeds
from dqlab.feeds.landing.watcher import Watcher
from dqlab.feeds.subscription import subscribe

SAMPLES = Path(__file__).parents[1] / "samples"
READING = f"feeds:\n  orders: {{pattern: '{ORDERS}', contents: {{numbers: amount, rate: 0.1}}}}\n{MONITOR}"
STORY, END = traffic(96, silent=range(80, 84)), 96 * 60


def filled(root, text=PLAIN, files=STORY):
    site = Site(root, text)
    for file in files:
        site.put(*file)
    return site


def said(site, minutes):
    lines = []
    Watcher(site.opened()._poller, lines.append, lines.append).run(once=True, clock=lambda: at(minutes).value)
    return lines


def edit(site, statement):
    with contextlib.closing(sqlite3.connect(site.root / "feeds.state" / journal.FILE)) as db, db:
        return db.execute(statement).fetchall()


# The command itself, on a clock that jumps 8 hours a poll. It forks, so that dqlab is imported only once,
# and each child is sent SIGKILL just before its n-th commit to the journal or the outbox.
KILLED = """
import os, signal, sqlite3, sys, itertools
import pandas as pd
from dqlab.feeds.landing import results, polling
from dqlab.feeds.landing.feeds import Feeds
from dqlab.feeds.landing.watcher import Watcher

results._LEAST_SECONDS, results._WORTH, polling._FILES_AT_ONCE = 0, 1, 150
config, moment, commits = sys.argv[1], pd.Timestamp(sys.argv[2]).value, 0
connect = sqlite3.connect

def doomed(*arguments, **options):
    db = connect(*arguments, **options)
    def trace(statement):
        global commits
        commits += statement == "COMMIT" and db.total_changes > 0
        if commits == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
    db.set_trace_callback(trace)
    return db

sqlite3.connect = doomed
for fatal in itertools.count(1):
    if not (child := os.fork()):
        Watcher(Feeds.load(config)._poller, print, print).run(once=True, clock=lambda: moment)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
        print(fatal - 1)
        sys.exit(status)
"""


def test_kill_9_at_any_commit_gives_the_results_of_an_unbroken_run(tmp_path):
    broken, whole = (filled(tmp_path / name, READING) for name in ("broken", "whole"))
    command = [sys.executable, "-c", KILLED, broken.config, at(END).isoformat()]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    assert int(run.stdout.split()[-1]) >= 5
    whole.poll(END)
    assert broken.counted() == [name for name, _, _ in STORY]
    assert_same_results(broken.feeds.monitor, whole.feeds.monitor)
    assert_same_results(broken.feeds.contents, whole.feeds.contents)
    for topic in ("aggregates", "outliers", "alerts"):
        found, expected = (subscribe(s.feeds._poller.config.published, topic).read() for s in (broken, whole))
        assert len(expected)
        pd.testing.assert_frame_equal(found, expected)


@contextlib.contextmanager
def watching(site):
    command = [sys.executable, "-c", "from dqlab.cli import main; main()", "watch", site.config]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            assert process.stdout.readline().startswith("Watching ")
            yield process
        finally:
            process.kill()


def test_the_command_is_alone_survives_kill_9_and_stops_cleanly(tmp_path):
    def deliver(*names):
        for name in names:
            (site.folder / name).write_text("x")
        until(lambda: set(names) <= set(site.feeds.files()["name"]))

    site = Site(tmp_path, f"every: 20ms\nsettle: 50ms\n{PLAIN}")
    with watching(site):
        deliver("a", "b")
        second = CliRunner().invoke(main, ["watch", str(site.config), "--once"])
        assert (second.exit_code, "Another watcher" in second.output) == (2, True)
        (site.folder / "c").write_text("x")
    with watching(site) as process:
        deliver("d")
        process.send_signal(signal.SIGTERM)
        assert process.stdout.read().endswith("Stopped. The next start goes on from here.\n")
        assert process.wait(60) == 0
    assert CliRunner().invoke(main, ["watch", str(site.config), "--once"]).exit_code == 0
    assert sorted(site.counted()) == ["a", "b", "c", "d"]
    site.folder.rename(tmp_path / "away")
    lost = CliRunner().invoke(main, ["watch", str(site.config), "--once"])
    assert (lost.exit_code, "Cannot read the landing folder" in lost.output) == (2, True)


def test_ctrl_c_stops_between_two_parts_of_a_history(tmp_path, monkeypatch):
    def interrupted(self, entry):
        os.kill(os.getpid(), signal.SIGINT)
        monkeypatch.undo()
        self.apply(entry)

    site = Site(tmp_path, f"settle: 0s\n{PLAIN}")
    for name in "abc":
        (site.folder / name).write_text("x")
    monkeypatch.setattr("dqlab.feeds.landing.polling._FILES_AT_ONCE", 2)
    monkeypatch.setattr(results.Results, "replay", interrupted)
    assert CliRunner().invoke(main, ["watch", str(site.config)]).output.startswith("Stopped.")
    site.feeds.poll()
    assert site.counted() == ["a", "b", "c"]


def test_each_change_of_an_incident_is_said_once_and_feedback_reaches_the_watcher(tmp_path):
    site = filled(tmp_path, files=[*STORY[: 80 * 4], ("Orders-1.csv", 5, "")])
    first = said(site, 80 * 60)
    assert first[0].endswith("for 2 feeds. Counted so far: 321 files.")
    assert first[1:] == [
        "No file has come for latest.",
        "No pattern fits 1 file like Orders-1.csv. The nearest feed is orders.",
    ]
    [line] = said(site, 83 * 60)
    [alert] = site.feeds.alerts().itertuples()
    facts = f"(files incident {alert.id}, from 2025-03-06 08:00)."
    assert line == f"2025-03-06 10:59 {alert.severity.upper()}: {alert.message.rstrip('.')} {facts}"
    assert said(site, 83 * 60 + 1) == []
    watcher, notebook = site.opened(), site.opened()
    with watcher._poller.watching() as outbox:
        notebook.feedback(alert.id, "real")
        with pytest.raises(dqlab.Error, match="Another watcher"):
            notebook.poll()
        watcher._poller.poll(at(83 * 60 + 2).value // 1000, outbox)
    assert subscribe(watcher._poller.config.published, "alerts").read()["feedback"].iloc[-1] == "real"
    assert_same_results(notebook.monitor, watcher.monitor)
    [line] = said(site, 83 * 60 + 3)
    assert "MARKED REAL" in line


def test_each_new_kind_of_unmatched_name_is_said_once(tmp_path):
    site = filled(tmp_path, files=STORY[:3]).poll(60)
    site.put("orders-20250303.csv", 61)
    assert said(site, 65) == ["No pattern fits 1 file like orders-20250303.csv. The nearest feed is orders."]
    site.put("orders-20250304.csv", 66)
    site.put("README", 66)
    assert said(site, 70) == ["No pattern fits 1 file like README."]


def test_a_reader_follows_across_checkpoints_and_an_interrupt(tmp_path, monkeypatch):
    def half(self, entry):
        monkeypatch.undo()
        self.apply(entry)
        raise KeyboardInterrupt

    site = Site(tmp_path).poll(0)
    near, far = site.opened(), site.opened()
    monitor, _ = near.monitor, far.monitor
    for minute in (10, 20, 30):
        site.put(order(minute), minute)
        site.poll(minute + 1).feeds._kept.save()
        assert near.monitor is monitor
    assert edit(site, "SELECT count(*) FROM entries") == [(2,)]
    assert len(far.files()) == 3
    site.put(order(40), 40)
    site.poll(200)
    monkeypatch.setattr(results.Results, "replay", half)
    with pytest.raises(KeyboardInterrupt):
        near.files()
    for reader in (near, far):
        assert_same_results(reader.monitor, site.feeds.monitor)


def test_a_changed_config_judges_the_stored_files_again_and_keeps_feedback(tmp_path):
    site = filled(tmp_path, files=[*STORY, ("stock.csv", 5, "")]).poll(END)
    site.feeds.feedback(site.feeds.alerts()["id"][0], "real")
    site.feeds._kept.save()
    site.feeds._kept.save()
    shutil.rmtree(site.folder)
    site.put("stock_2.csv", END + 1)
    notebook = site.poll(END + 2).feeds

    site.configure(f"every: 5min\n{PLAIN}")
    assert site.poll(END + 3).feeds._kept.current().edition == 0
    site.configure(PLAIN.replace("latest: latest.csv", "stock: stock*").replace("[1h]", "[2h]"))
    assert site.feeds.monitor.intervals == ("1h",)
    with pytest.warns(UserWarning, match="config has changed.*judged again"):
        site.poll(END + 4)
    scales = {"intervals": ["2h"], "histories": ["7D"], "delays": ["10min"]}
    fresh = Feeds.of_patterns({"orders": ORDERS, "stock": "stock*"}, **scales)
    fresh.observe(as_frame([*STORY, ("stock.csv", 5, "")])).poll(at(END - 0.5))
    fresh.feedback(fresh.alerts()["id"][0], "real")
    fresh.observe(as_frame([("stock_2.csv", END + 1, "amount\n1\n")])).poll(at(END + 3.5))
    assert_same_results(notebook.monitor, fresh.monitor)

    before = site.feeds.alerts()
    site.configure(READING.replace("[1h]", "[2h]").replace("\nmonitor", "\n  stock: stock*\nmonitor"))
    with pytest.warns(UserWarning, match="changed. The models of the contents start again"):
        site.poll(END + 5)
    pd.testing.assert_frame_equal(site.feeds.alerts(), before)


def test_the_archive_holds_only_what_keep_says(tmp_path):
    site = Site(tmp_path, f"keep: 2h\n{PLAIN}")
    for hour in range(7):
        site.feeds.observe(as_frame([(order(hour * 60), hour * 60, "")]))._kept.save()
    assert edit(site, "SELECT latest FROM archive") == [(at(hour * 60).value // 1000,) for hour in (3, 4, 5)]


def test_a_failed_write_loses_no_file(tmp_path, monkeypatch):
    def full(self, held, files):
        count(self, held, files)
        raise sqlite3.OperationalError("database or disk is full")

    site = Site(tmp_path).poll(0)
    site.put(order(1), 1)
    count = dqlab.feeds.landing.folder.FileLedger.count
    with monkeypatch.context() as patch:
        patch.setattr("dqlab.feeds.landing.folder.FileLedger.count", full)
        with pytest.raises(dqlab.Error, match="disk is full"):
            site.poll(5)
    assert site.poll(6).arrivals() == [1]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("PRAGMA user_version = 2", "Upgrade dqlab"),
        ("PRAGMA application_id = 0", "not dqlab's"),
        ("UPDATE entries SET note = '1'", "damaged"),
        ("DELETE FROM checkpoint WHERE part = 'recent'", "damaged"),
    ],
)
def test_a_state_that_cannot_be_used_is_refused_and_left_alone(tmp_path, statement, words):
    site = Site(tmp_path).poll(0)
    edit(site, statement)
    before = (path := tmp_path / "feeds.state" / journal.FILE).read_bytes()
    with pytest.raises(dqlab.Error, match=words):
        site.opened().poll(at(5))
    assert path.read_bytes() == before


@pytest.mark.parametrize("is_changed", [False, True])
def test_the_sample_of_the_format_opens_and_goes_on(tmp_path, is_changed, recwarn):
    """It has a checkpoint, an archive with feedback, an entry for stray.txt and a file that waits."""
    site = filled(tmp_path, READING.replace("[1h]", "[2h]" if is_changed else "[1h]"), STORY[-3:])
    (tmp_path / "feeds.state").mkdir()
    shutil.copy(SAMPLES / "journal-v1.sqlite", tmp_path / "feeds.state" / journal.FILE)
    site.put(order(END), END + 1.9)
    assert site.feeds.contents.quality()["events"].sum() > 0
    assert site.poll(END + 3).counted() == [*(name for name, _, _ in STORY), "stray.txt", order(END)]
    assert site.feeds.monitor.alerts()[["start", "feedback"]].to_numpy().tolist() == [[at(80 * 60), "real"]]
    assert len([note for note in recwarn if "config has changed" in str(note.message)]) == is_changed

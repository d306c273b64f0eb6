"""The history recorder, and the calibration."""

import contextlib
import json
import multiprocessing
import os
import shutil
import sqlite3
import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from refresh_helpers import Rig

from dqlab import DataQuality, define_metric, rules
from dqlab.cli import main
from dqlab.common import errors
from dqlab.metrics.definition import BUILT_IN
from dqlab.refresh import costs
from dqlab.refresh import history as storage

SAMPLE = Path(__file__).parents[1] / "samples/history-v1.sqlite"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("DQLAB_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def people():
    return DataQuality(
        pd.DataFrame({"name": ["Secret", "Other"] * 50, "pin": [987654.0, 1.0] * 50}), by="name"
    )


def sample_runs():
    """Those in samples/history-v1.sqlite."""
    dq = people().track("quantile", "pin", q=0.25)
    dq.refresh()
    dq.append(pd.DataFrame({"name": ["Other"] * 10, "pin": [0.5] * 10})).refresh()
    dq.append(pd.DataFrame({"name": ["Other"] * 90, "pin": [0.5] * 90})).refresh()
    dq.metric("share", "name", value="Secret")
    return dq


def assert_are_the_sample_runs(runs):
    assert runs[
        ["source", "metric", "parameters", "columns", "kinds", "rows", "scanned_rows"]
    ].to_numpy().tolist() == [
        ["refresh", "quantile", {"q": 0.25}, ["pin"], ["number"], 100, 100],
        ["refresh", "quantile", {"q": 0.25}, ["pin"], ["number"], 110, 10],
        ["refresh", "quantile", {"q": 0.25}, ["pin"], ["number"], 200, 90],
        ["call", "share", {"value": "<str>"}, ["name"], ["text"], 200, 200],
    ]
    assert runs["moved"].fillna(-1).tolist() == [-1, 0, 0.5, -1]
    assert runs["bytes_read"][:3].tolist() == pytest.approx([800, 80, 720], rel=0.05)
    assert (runs["wall_seconds"] > 0).all()
    assert (runs["cpu_seconds"] >= 0).all()
    assert runs["time"].is_monotonic_increasing


def test_each_run_is_recorded(home):
    history = sample_runs().history
    assert_are_the_sample_runs(runs := history.to_frame())
    assert (runs["versions"][0]["pandas"], runs["hardware"][0]["cores"]) == (pd.__version__, os.cpu_count())
    assert history.path == home / "history.sqlite"
    assert "quantile" in repr(history)
    history.clear()
    assert history.to_frame().empty


def test_version_1_opens_whole_and_takes_more(home):
    home.mkdir()
    shutil.copy(SAMPLE, home / "history.sqlite")
    assert_are_the_sample_runs(people().history.to_frame())
    assert len(sample_runs().history.to_frame()) == 8


def test_no_cell_value_is_stored(home):
    def failing(values, who):
        raise ValueError(values[0])

    dq = (
        people()
        .track("mode", "name")
        .track("max", "pin", group="Secret")
        .track(failing, "name", who="Secret")
    )
    dq.track([rules.one_of("name", ["Secret"]), rules.between("pin", 0, 987654, where={"name": "Secret"})])
    dq.refresh(), dq.profile(), dq.series("share", "pin", value=987654)
    assert len(dq.history.to_frame()) == 7
    assert not any(word in dq.history.path.read_bytes() for word in (b"Secret", b"987654"))


def test_odd_names_stay_text():
    label = "'); DROP TABLE runs; --\ud800\"\\"
    dq = DataQuality(pd.DataFrame([[1]], columns=pd.Index([label], dtype=object)))
    dq.metric("max", label)
    assert dq.history.to_frame()["columns"].tolist() == [[label]]


def test_it_can_be_switched_off(home, monkeypatch):
    monkeypatch.setenv("DQLAB_HISTORY", "off")
    history = sample_runs().history
    assert (history.to_frame().empty, history.path, home.exists()) == (True, None, False)


def test_its_size_is_bounded(monkeypatch):
    monkeypatch.setattr("dqlab.refresh.history.MOST_RUNS", 100)
    dq, sizes = people(), []
    for _ in range(6):
        for _ in range(150):
            dq.metric("rows")
        sizes.append((len(dq.history.to_frame()), dq.history.path.stat().st_size))
    assert sizes[-1][0] == 100
    assert sizes[-1][1] <= 1.1 * sizes[1][1]


def test_a_later_kernel_starts_from_the_recorded_cost():
    Rig().track("slow", 3.0).run(3).dq.history.to_frame()
    assert Rig().track("slow", 3.0).track("new", 3.0).dq.tracked()["cost"].tolist() == pytest.approx(
        [3, 0], abs=0.1
    )


def test_several_processes_write_at_once_and_at_exit():
    script = (
        "import dqlab, pandas\ndq = pandas.DataFrame({'x': [1]}).dq\n"
        "for n in range(41):\n    dq.metric('max', 'x')\n    n % 2 and dq.history.to_frame()"
    )
    kernels = [subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) for _ in range(3)]
    assert [kernel.communicate()[1] for kernel in kernels] == [b""] * 3
    assert len(people().history.to_frame()) == 123


def newer(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(b"not a database" * 99), "not a database"),
        (lambda path: path.write_bytes(SAMPLE.read_bytes()[:5000]), "malformed"),
        (newer, "Upgrade dqlab"),
        # Unlike a mode, this also stops root from writing.
        (lambda path: (path.parent.rmdir(), path.parent.write_text("a file")), "exists"),
    ],
)
def test_an_unusable_file_gives_one_warning_and_is_left_alone(home, spoil, cause):
    home.mkdir()
    spoil(path := home / "history.sqlite")
    before = path.exists() and path.read_bytes()
    with pytest.warns(UserWarning, match=cause) as seen:
        assert [sample_runs().history.to_frame().empty for _ in range(2)] == [True, True]
    assert (len(seen), path.exists() and path.read_bytes()) == (1, before)


def test_a_read_only_folder_is_named_as_the_cause(monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)  # A mode does not stop root.
    with pytest.warns(UserWarning, match="the folder cannot be written"):
        assert sample_runs().history.to_frame().empty


def test_not_even_a_strict_filter_fails_the_call(home):
    home.mkdir()
    (home / "history.sqlite").write_text("not a database" * 99)
    with warnings.catch_warnings(action="error"):
        assert sample_runs().tracked()["value"].tolist() == [0.5]


def test_a_locked_file_gives_one_warning_and_is_tried_again(home, monkeypatch):
    monkeypatch.setattr(storage, "_BRIEF", 0.01)
    home.mkdir()
    with contextlib.closing(sqlite3.connect(home / "history.sqlite", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.warns(UserWarning, match="locked") as seen:
            assert [sample_runs().history.to_frame().empty for _ in range(2)] == [True, True]
    assert (len(seen), len(people().history.to_frame())) == (1, 8)


def test_calibrate_replaces_the_shipped_costs(home, monkeypatch):
    shipped = costs.starting_terms(["mean"], "number")
    monkeypatch.setattr("dqlab.refresh.calibration._STREAMS", ((50, [(1, 10), (2, 50)]),))
    assert CliRunner().invoke(main, ["calibrate"]).exit_code == 0
    document = json.loads((home / "costs.json").read_text())
    assert document["costs"].keys() > set(BUILT_IN)
    assert document["costs"].keys() >= costs._shipped().keys()
    document["costs"]["mean"]["number"] = [7, 0, 0]
    (home / "costs.json").write_text(json.dumps(document))
    assert people().track("mean", "pin").tracked()["cost"][0] == pytest.approx(7, abs=0.5)
    (home / "costs.json").write_text("{")
    assert costs.starting_terms(["mean"], "number") == shipped


def test_a_metric_with_no_benchmark_starts_from_the_cost_of_reading_a_summary(monkeypatch):
    table = {"rows": {"": (3, 0, 0)}, "function": {"": (50, 0, 0)}, "scan column": {"": (0, 0, 0)}}
    monkeypatch.setattr(costs, "_shipped", lambda: table)
    assert people().track("mean", "pin").tracked()["cost"][0] == pytest.approx(3, abs=0.1)
    assert costs.starting_terms(["not shipped"], "number") == (50, 0, 0)


def test_no_option_of_a_users_function_is_stored():
    def quantile(_values, q, k):
        return q, k

    dq = people().track(quantile, "pin", q=987654, k="Secret")
    dq.refresh(), dq.metric(quantile, "pin", q=987654, k="Secret")
    assert dq.history.to_frame()["parameters"].tolist() == [{"k": "<str>", "q": "<int>"}] * 2


def test_a_cost_is_not_taken_from_another_function_of_that_name():
    rig = Rig().track("mean", 3.0).run(3)
    assert Rig().dq.track("mean", "x").tracked()["cost"][0] < 0.1

    define_metric(lambda _: setattr(rig, "seconds", rig.seconds + 60), name="mended")
    rig.dq.untrack("mean(x)").track("mended", "x").refresh()
    define_metric(lambda _: 7, name="mended")
    rig.dq.budget = 0.1
    rig.dq.refresh()
    assert rig.dq.tracked()["value"][0] == 7


@pytest.mark.parametrize(
    "damage", ["wall_seconds = 'x'", "wall_seconds = 1e999", "rows = NULL", "rows = -9e9"]
)
def test_a_damaged_run_gives_one_warning_and_fails_no_call(home, damage):
    sample_runs().history.to_frame()
    with contextlib.closing(sqlite3.connect(home / "history.sqlite", isolation_level=None)) as db:
        db.execute(f"UPDATE runs SET {damage}")
    with pytest.warns(UserWarning, match="damaged") as seen:
        assert sample_runs().tracked()["value"].tolist() == [0.5]
    assert len(seen) == 1


def test_a_lock_is_waited_for_once_by_many_metrics(monkeypatch):
    waits = []

    def locked(_path, _subject, patience):
        waits.append(patience)
        raise errors.FileLocked("locked")

    monkeypatch.setattr(storage, "_WAIT", 3600)
    monkeypatch.setattr(storage, "alike", locked)
    people().track("mean", "pin").track("max", "pin").track("min", "pin")
    assert waits == [storage._HASTY, 0, 0]


def test_a_run_that_comes_during_a_write_is_written_next(monkeypatch):
    dq, own = people(), storage.recorder()
    monkeypatch.setattr(own, "flush", lambda _: dq.metric("rows"))
    own._write_in_the_background()
    assert own._timer is not None


@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_writes_its_own_runs_only(monkeypatch):
    monkeypatch.setattr(storage, "_WAIT", 3600)
    (dq := people()).metric("rows")
    worker = multiprocessing.get_context("fork").Process(target=dq.metric, args=["rows"], daemon=True)
    worker.start()
    worker.join(30)
    assert dq.history.to_frame()["metric"].tolist() == ["rows", "rows"]


def test_a_new_history_is_private_and_another_programs_database_is_left_alone(home):
    storage.write(path := home / "history.sqlite", [], 1)
    assert [one.stat().st_mode & 0o777 for one in (home, path)] == [0o700, 0o600]
    with contextlib.closing(sqlite3.connect(other := home / "other.sqlite")) as db:
        db.execute("CREATE TABLE visits (url)")
    before = other.read_bytes()
    with pytest.raises(errors.BadValue, match="not dqlab's history"):
        storage.write(other, [], 1)
    assert other.read_bytes() == before

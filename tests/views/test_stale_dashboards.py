"""A dashboard whose source has changed, gone or failed says so."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from helpers import until
from view_helpers import drawn

import dqlab
from dqlab import DataQuality, rules
from dqlab.cli import serve
from dqlab.common.files import FileVersions
from dqlab.views.explorer import page
from dqlab.views.gate import Gate, staleness
from dqlab.views.served import guest

FRAME = pd.DataFrame({"x": [1, 2]})


def test_another_writer_makes_a_state_stale_and_its_own_saves_do_not(tmp_path):
    DataQuality(FRAME).save(path := tmp_path / "orders.dq")
    dq, keep = serve._opened(str(path), {})
    dq.append(FRAME).save(path)
    path.write_bytes(path.read_bytes())
    visitor = guest.Guest(Gate(dq, keep=keep))
    assert staleness(visitor.accept(rules.not_null("x"))) == ""
    dqlab.load(path).append(FRAME).save(path)
    assert "orders.dq has changed since it was read" in staleness(visitor)
    path.unlink()
    assert "orders.dq has been removed" in staleness(visitor)


def test_a_new_file_changes_a_folder_and_a_pattern_that_it_matches(tmp_path):
    (tmp_path / "a.csv").write_text("x")
    followers = {name: FileVersions() for name in ("", "*.csv", "*.json", "a.csv")}
    for name, files in followers.items():
        files.follow(tmp_path / name)
    (tmp_path / "b.csv").write_text("x")
    assert [bool(files.source_change()) for files in followers.values()] == [True, True, False, False]


def test_threads_that_append_and_save_one_object_lose_nothing(tmp_path):
    dq, path = DataQuality(), tmp_path / "orders.dq"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: dq.append(FRAME).save(path), range(12)))
    assert dqlab.load(path).metric("rows") == 24


def test_a_replaced_file_keeps_its_group_or_gives_the_new_one_no_more_than_others(tmp_path, monkeypatch):
    DataQuality(FRAME).save(path := tmp_path / "orders.dq")
    others = [4321] if os.geteuid() == 0 else [gid for gid in os.getgroups() if gid != path.stat().st_gid]
    if not others:
        pytest.skip("This user is in one group only.")
    os.chown(path, -1, others[0])
    path.chmod(0o640)
    DataQuality(FRAME).save(path)
    assert (path.stat().st_gid, path.stat().st_mode & 0o777) == (others[0], 0o640)
    monkeypatch.delattr(os, "chown")
    DataQuality(FRAME).save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_policy_or_rating_that_cannot_be_saved_is_named():
    dq = DataQuality(FRAME)
    dq.policy = lambda stale: stale["importance"]
    with pytest.warns(UserWarning, match="Set dq.policy again"):
        assert dqlab.load(dq.to_bytes()).policy == "value"
    dq.policy, dq.rating = "rank", lambda overhead, change, importance: change
    with pytest.warns(UserWarning, match="Set dq.rating again"):
        assert dqlab.load(dq.to_bytes()).policy == "rank"


def test_an_open_page_is_told_that_the_stream_has_failed(monkeypatch):
    def source():
        yield FRAME
        failing.wait(30)
        raise OSError("the feed is down")

    monkeypatch.setattr(page, "SECONDS_BETWEEN_LOOKS", 0.01)
    dq, failing = DataQuality(), threading.Event()
    stream = dq.follow(source())
    until(lambda: stream.batches)
    shown = drawn(guest.Guest(Gate(dq)))
    assert ">Live<" in shown.parts["status"]
    failing.set()
    until(lambda: "Not live" in shown.parts["status"])
    assert "the stream of batches has failed" in shown.parts["header"]

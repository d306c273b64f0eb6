"""A dashboard whose source has changed, gone or failed says so."""

import threading

import pandas as pd

import dqlab
from dqlab import DataQuality, rules
from dqlab.state.origin import Origin
from dqlab.views.gate import Gate, staleness
from dqlab.views.served import guest

FRAME = pd.DataFrame({"x": [1, 2]})


def test_another_writer_makes_a_state_stale_and_its_own_saves_do_not(tmp_path):
    DataQuality(FRAME).save(path := tmp_path / "orders.dq")
    (dq := dqlab.load(path)).append(FRAME).save(path)
    visitor = guest.Guest(
        Gate(dq, keep=lambda changed: path.write_bytes(changed.to_bytes())), lambda work: work()
    )
    assert staleness(visitor.accept(rules.not_null("x"))) == ""
    dqlab.load(path).append(FRAME).save(path)
    assert "orders.dq has changed since it was read" in staleness(visitor)
    path.unlink()
    assert "orders.dq has been removed" in staleness(visitor)


def test_a_new_file_changes_a_folder_and_a_pattern_that_it_matches(tmp_path):
    (tmp_path / "a.csv").write_text("x")
    origins = [Origin.of(tmp_path / name) for name in ("", "*.csv", "*.json", "a.csv")]
    (tmp_path / "b.csv").write_text("x")
    assert [bool(origin.change()) for origin in origins] == [True, True, False, False]


def test_an_open_page_is_told_that_the_stream_has_failed(monkeypatch):
    def source():
        yield FRAME
        raise OSError("the feed is down")

    monkeypatch.setattr(guest, "SECONDS_BETWEEN_LOOKS", 0.01)
    dq, told = DataQuality(), threading.Event()
    assert dq.follow(source()).wait(30)
    visitor = guest.Guest(Gate(dq), lambda work: work())
    stop = visitor.subscribe(told.set)
    assert told.wait(30)
    stop()
    assert "the stream of batches has failed" in staleness(visitor)

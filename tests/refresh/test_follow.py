"""Streams. Nothing here waits for a fixed time."""

import asyncio
import contextlib
import copy
import functools
import itertools
import queue
import threading

import helpers
import pandas as pd
import pytest

import dqlab
from dqlab import DataQuality, rules

LONG = 30
until = functools.partial(helpers.until, patience=LONG)


def batch(value=1, rows=3):
    return pd.DataFrame({"x": [value] * rows, "y": [-value] * rows})


def test_a_replay_ends_with_every_row_and_fresh_values(weather):
    dq = DataQuality().track("mean", "temp").accept(rules.not_null("origin"))
    stream = dq.follow(dqlab.datasets.replay("weather", window="1MS"))
    assert stream.wait(LONG)
    assert (stream.status, stream.batches, dq.metric("rows"), dq.streams) == (
        "finished",
        12,
        len(weather),
        (stream,),
    )
    assert dq.tracked()["value"][0] == pytest.approx(weather["temp"].mean())
    assert dq.last_report.passed


def test_the_flights_replay_by_their_own_days(all_flights):
    sizes = [len(day) for day in dqlab.datasets.replay()]
    assert sizes == all_flights.groupby(["month", "day"]).size().tolist()


def test_a_bad_batch_is_set_aside_and_reported(caplog):
    bad, dq = batch().assign(x="text"), DataQuality()
    stream = dq.follow([batch(), bad, None, ("id", batch()), ("id", batch())])
    assert stream.wait(LONG)
    assert (dq.metric("rows"), stream.refused, stream.to_frame()["number"].tolist()) == (6, 2, [1, 2])
    assert stream.set_aside[0].batch is bad
    assert all("holds numbers" in text for text in (repr(stream), caplog.text))


def test_a_source_that_fails_keeps_what_came():
    def source():
        yield batch()
        raise OSError("the line dropped")

    dq = DataQuality().track("rows")
    (stream := dq.follow(source())).wait(LONG)
    assert (stream.status, dq.tracked()["value"][0]) == ("failed", 3)
    assert "the line dropped" in repr(stream)


def test_pause_resume_stop_and_back_pressure():
    given, dq = [], DataQuality(keep_rows=None).track("rows")

    def endless():
        for number in itertools.count():
            assert dq.metric("rows") == 3 * number, "the last batch is in before the next is asked for"
            given.append(number)
            yield batch()

    stream = dq.follow(endless(), every="1ms")
    until(lambda: stream.batches >= 3)
    stream.pause()
    rows = dq.metric("rows")
    until(lambda: dq.tracked()["value"][0] == rows)
    assert (stream.status, stream.wait(0.02), dq.metric("rows")) == ("paused", False, rows)
    stream.resume()
    until(lambda: dq.metric("rows") > rows)
    stream.stop()
    assert (stream.wait(LONG), stream.status, stream.error) == (True, "stopped", None)
    until(lambda: stream.batches + stream.refused == len(given))
    assert dq.metric("rows") == 3 * stream.batches
    until(
        lambda: not any(thread.name in ("dqlab-stream", "dqlab-source") for thread in threading.enumerate())
    )


def test_a_silent_source_blocks_neither_refreshes_nor_stop():
    line, dq, is_asked = queue.Queue(), DataQuality(batch()).track("rows"), threading.Event()

    def source():
        is_asked.set()
        yield line.get()

    stream = dq.follow(source(), every="1ms")
    until(lambda: is_asked.is_set() and dq.tracked()["value"][0] == 3)
    stream.stop()
    assert stream.wait(LONG)
    line.put(late := batch())
    until(lambda: stream.refused)
    assert (stream.set_aside[0].batch is late, dq.metric("rows")) == (True, 3)


async def drip(count):
    for value in range(count):
        await asyncio.sleep(0)
        yield batch(value)


def test_an_async_source_with_no_event_loop():
    dq = DataQuality()
    assert dq.follow(drip(5)).wait(LONG)
    assert dq.metric("sum", "x") == 30


def test_an_async_source_runs_on_the_callers_loop():
    async def notebook():
        line, dq = asyncio.Queue(), DataQuality()

        async def source():
            while True:
                yield await line.get()

        stream = dq.follow(source())
        with pytest.raises(dqlab.Error, match="await stream"):
            stream.wait()
        await line.put(batch())
        while not stream.batches:
            await asyncio.sleep(0.002)
        stream.stop()
        await stream
        await dq.follow(drip(2))
        return dq.metric("rows"), stream.status

    assert asyncio.run(asyncio.wait_for(notebook(), LONG)) == (9, "stopped")


def test_reads_during_appends_see_whole_batches():
    dq = DataQuality(batch(0, 7), keep_rows=70).track("sum", "x").track("rows")
    stream = dq.follow((batch(value, 7) for value in range(1, 60)), every="1ms")
    while not stream.wait(0):
        profile = dq.profile(metrics=["rows", "sum"]).to_frame()
        count = profile["rows"]["x"] / 7
        assert profile["sum"].tolist() == [7 * count * (count - 1) / 2, -7 * count * (count - 1) / 2]
        dq.tracked()
    sums = dq.versions().query("metric == 'sum'")
    assert sums["value"].tolist() == [7 * n * (n - 1) / 2 for n in sums["version"]]
    assert sums["version"].iloc[-1] == 60


def test_a_scan_that_an_append_overtook_is_not_done_again():
    seen, dq = [], DataQuality().append(batch(1))

    @dqlab.define_metric(merge=lambda a, b: a + b)
    def total(values):
        seen.append(len(values))
        if len(seen) == 1:
            dq.append(batch(10, 2))
        return values.sum()

    assert (dq.metric(total, "x"), dq.metric(total, "x"), seen) == (3, 23, [3, 2])


def test_a_scan_is_not_handed_to_a_copy_that_went_another_way():
    dq = DataQuality().append(batch(1))
    other = copy.copy(dq)
    dq.append(batch(2)), other.append(batch(5))
    assert (dq.metric("sum", "x"), other.metric("sum", "x")) == (9, 18)


@pytest.mark.parametrize(
    ("batches", "every", "words"),
    [
        (batch(), "1s", "not one frame"),
        ("feed.csv", "1s", "iterable of frames"),
        (drip, "1s", "Call it first"),
        ([], "-1s", "not a length of time"),
    ],
)
def test_bad_arguments(batches, every, words):
    with pytest.raises(dqlab.Error, match=words):
        DataQuality().follow(batches, every=every)


def test_a_repeated_id_does_not_count_as_appended():
    stream = DataQuality().follow([("a", batch()), ("a", batch()), None], every="500Y")
    assert stream.wait(LONG)
    assert (stream.status, stream.batches, stream.to_frame()["number"].tolist()) == ("finished", 1, [2])
    assert "1 ignored for a batch_id seen before" in repr(stream)


def test_a_subscriber_can_stop_two_streams():
    dq, go, both = DataQuality(), threading.Event(), threading.Barrier(2)

    def source():
        go.wait(LONG)
        yield from itertools.repeat(batch())

    def enough():
        with contextlib.suppress(threading.BrokenBarrierError):
            both.wait(0.1)  # They meet here only if they can append at once.
        for stream in dq.streams:
            stream.stop()

    streams = [dq.follow(source()), dq.follow(source())]
    dq.subscribe(enough)
    go.set()
    assert [stream.wait(LONG) for stream in streams] == [True, True]
    assert dq.metric("rows") == 3


def test_a_refresh_that_fails_does_not_end_the_stream(monkeypatch, caplog):
    dq = DataQuality().track("rows")
    monkeypatch.setattr(dq._tracker, "refresh", lambda: 1 / 0)
    assert (stream := dq.follow([batch()] * 3, every="1us")).wait(LONG)
    assert (stream.status, stream.batches, "refresh failed" in caplog.text) == ("finished", 3, True)


def test_the_end_of_the_callers_loop_is_named():
    async def script():
        is_asked = asyncio.Event()

        async def source():
            is_asked.set()
            yield await asyncio.Future()

        stream = DataQuality().follow(source())
        await is_asked.wait()
        return stream

    assert (stream := asyncio.run(script())).wait(LONG)
    assert "event loop ends" in repr(stream)

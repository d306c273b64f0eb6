"""What subscribers get is what the monitor says, once, whatever happens in between."""

import contextlib
import io
import shutil
import signal
import sqlite3
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from delivery_helpers import running_redis, running_smtp

import dqlab
from dqlab.feeds.delivery import payload, topics
from dqlab.feeds.delivery.brokers import connect
from dqlab.feeds.delivery.outbox import Outbox, publish
from dqlab.feeds.monitoring.monitor import Monitor
from dqlab.feeds.subscription import subscribe

START, HOUR = pd.Timestamp("2025-03-03", tz="Europe/Berlin"), pd.Timedelta("1h")
# The hours of the monitor's clock: before the outage, within it, and after it.
STAGES = (192, 204, 240)
SAMPLE = Path(__file__).parents[1] / "samples" / "published-v1.sqlite"
SCALES = {"intervals": ["1h", "6h"], "histories": ["3D", "14D"], "delays": ["0s", "2h"]}


@pytest.fixture(scope="module")
def stages():
    """Three copies of one monitor. `orders` is silent from hour 200 to hour 206."""
    times = pd.date_range(START, periods=STAGES[-1] * 60, freq="1min")
    events = pd.DataFrame({"timestamp": times.repeat(2), "feed": ["orders", "clicks"] * len(times)})
    events["bytes"] = np.random.default_rng(0).normal(1000, 50, len(events))
    hours = (events["timestamp"] - START) // HOUR
    events = events[~(hours.between(200, 205) & (events["feed"] == "orders"))]
    monitor, copies = Monitor(time="timestamp", values=["bytes"], by=["feed"], **SCALES), []
    for first, last in zip((0, *STAGES), STAGES, strict=False):
        monitor.observe(events[hours[events.index].between(first, last - 1)]).advance(START + last * HOUR)
        copies.append(Monitor.load(monitor.to_bytes()))
    return copies


@pytest.fixture(scope="module")
def published(stages, tmp_path_factory):
    path = tmp_path_factory.mktemp("published") / "published.sqlite"
    for monitor in stages:
        publish(monitor, path)
    return path


@pytest.fixture
def server(tmp_path, monkeypatch):
    with running_redis(tmp_path, monkeypatch) as running:
        yield running


@pytest.fixture
def path(tmp_path):
    return tmp_path / "published.sqlite"


def assert_same_rows(found, expected):
    def spelled(frame):
        cells = frame[expected.columns].astype(object)
        return sorted(map(str, cells.where(cells.notna(), None).itertuples(index=False, name=None)))

    assert len(expected)
    assert spelled(found) == spelled(expected)


@pytest.mark.parametrize("topic", ["aggregates", "models", "outliers"])
def test_every_row_is_published_once_and_in_order(stages, published, topic):
    found = subscribe(published, topic).read()
    assert_same_rows(found, getattr(stages[-1], topic)())
    assert found["judged_at"].is_monotonic_increasing
    assert set(found["source"]) == {"monitor"}


def test_alerts_come_again_when_they_change_and_quality_with_its_time(stages, published, path):
    alerts = subscribe(published, "alerts", group="orders", severity="major").read()
    assert alerts[["id", "state"]].values.tolist() == [
        [alerts["id"][0], state] for state in ("open", "ended")
    ]
    assert_same_rows(alerts.tail(1), stages[-1].alerts(group="orders", severity="major"))
    quality = subscribe(published, "quality").read()
    assert_same_rows(quality[quality["as_of"] == stages[1].now], stages[1].quality())

    shutil.copy(published, path)
    monitor = Monitor.load(stages[-1].to_bytes())
    assert sum(publish(monitor, path).rows.values()) == 0
    assert publish(monitor.feedback(alerts["id"][0], "real"), path).rows["alerts"] == 1
    assert subscribe(path, "alerts").read()["feedback"].iloc[-1] == "real"


def test_a_subscriber_picks_its_scales(stages, published):
    models, outliers = stages[-1].models(), stages[-1].outliers()
    found = subscribe(published, "models", interval="60min", history="2W", delay=0, group="clicks").read()
    assert_same_rows(
        found, models.query("interval == '1h' & history == '14D' & delay == '0s' & group == 'clicks'")
    )
    found = subscribe(published, "outliers", delay=2 * HOUR, severity="major").read()
    assert_same_rows(found, outliers.query("delay == '2h' & severity in ['critical', 'major']"))
    assert "orders" in set(subscribe(published, "alerts", interval="1h", delay="0s").read()["group"])
    nothing = subscribe(published, "alerts", group="nobody").read()
    assert (len(nothing), "message" in nothing) == (0, True)
    with pytest.raises(dqlab.Error, match=r"no published interval '5min'.* '1h', '6h'"):
        subscribe(published, "alerts", interval="5min")


def test_a_watchers_file_leads_to_its_broker(stages, published, server, tmp_path, monkeypatch):
    monkeypatch.delenv("CHAT_URL", raising=False)
    watched = "version: 1\nlanding: in\nfeeds: {a: 'a_*.csv'}\nnotify: ['${CHAT_URL}']\n"
    (tmp_path / "one.yaml").write_text(watched)
    (tmp_path / "two.yml").write_text(f"{watched}broker: {server.url}")
    publish(stages[0], tmp_path / "two.sqlite", broker=server.url)
    shutil.copytree(published.parent, tmp_path / "one.state")
    assert subscribe(tmp_path / "one.yaml", "quality").read().equals(subscribe(published, "quality").read())
    assert_same_rows(subscribe(tmp_path / "two.yml", "quality").read(), stages[0].quality())


def test_windows_from_before_the_auto_options_settled_are_published(path):
    events, monitor = pd.DataFrame({"timestamp": pd.date_range(START, periods=17, freq="1h")}), Monitor()
    assert not publish(monitor.observe(events[:10]), path).rows["aggregates"]
    publish(monitor.observe(events[10:]), path)
    assert_same_rows(subscribe(path, "aggregates").read(), monitor.aggregates())


def test_a_long_replay_is_taken_in_slices(stages, path, monkeypatch):
    monkeypatch.setattr(topics, "ROWS_IN_SLICE", 1500)
    monkeypatch.setattr(topics, "ROWS_IN_MESSAGE", 400)
    publish({"a": stages[0], "none": None, "new": Monitor()}, path)
    publish({"a": stages[2], "b": stages[2]}, path)
    for source in "ab":
        frames = list(subscribe(path, "models", source=source))
        assert max(map(len, frames)) == 400
        assert_same_rows(pd.concat(frames), stages[2].models())


def test_a_frame_that_was_not_handled_comes_again(published):
    for rows in subscribe(published, "aggregates", name="loader"):
        if rows["sequence"][0] == 2:
            break
    assert set(subscribe(published, "aggregates", name="loader").read()["sequence"]) == {2, 3}
    assert subscribe(published, "aggregates", name="loader").read().empty
    assert set(subscribe(published, "aggregates", name="other").read()["sequence"]) == {1, 2, 3}


@pytest.mark.parametrize("comes_back", ["empty", "older"])
def test_redis_may_restart(stages, path, server, comes_back):
    def read():
        with subscribe(server.url, "aggregates", name="loader") as restarted:
            return restarted.read()

    outbox = Outbox(path, broker=server.url)
    outbox.send(stages[0])
    if comes_back == "older":
        server.client().save()
    outbox.send(stages[1])
    frames = [read()]
    server.kill()
    [problem] = outbox.send(stages[2]).problems
    assert problem.startswith("Cannot reach Redis")
    server.start()
    assert read().empty
    assert outbox.send(stages[2]).problems == []
    assert_same_rows(pd.concat([*frames, read()]), stages[2].aggregates())
    assert all(connect(server.url).read(topic) == connect(path).read(topic) for topic in topics.TOPICS)


def test_following_waits_for_rows_and_for_the_broker(stages, path, server, monkeypatch):
    steps = [lambda: publish(stages[0], path, broker=server.url), server.kill, server.start]
    steps.append(lambda: publish(stages[1], path, broker=server.url))
    monkeypatch.setattr(
        "dqlab.feeds.subscription.time", types.SimpleNamespace(sleep=lambda _: steps.pop(0)())
    )
    frames = subscribe(server.url, "aggregates").follow()
    assert_same_rows(pd.concat([next(frames), next(frames)]), stages[1].aggregates())


KILLED = """
import os, signal, sys
from dqlab.feeds.delivery import brokers, outbox
from dqlab.feeds.monitoring.monitor import Monitor

def dying(function, calls=[]):
    def call(*arguments, **options):
        calls.append(function(*arguments, **options))
        if len(calls) == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return calls[-1]
    return call

for owner, name in [(brokers, "_append"), (brokers.Streams, "publish")]:
    if not os.fork():
        setattr(owner, name, dying(getattr(owner, name)))
        outbox.publish(Monitor.load(sys.argv[1]), sys.argv[2], broker=sys.argv[3])
        os._exit(0)
    print(os.wait()[1])
"""


def test_the_publisher_may_be_killed_while_it_records_and_while_it_relays(stages, path, server, tmp_path):
    publish(stages[0], path, broker=server.url)
    stages[1].save(tmp_path / "monitor")
    command = [sys.executable, "-c", KILLED, tmp_path / "monitor", path, server.url]
    assert subprocess.check_output(command, text=True).split() == [str(signal.SIGKILL.value)] * 2
    assert [connect(server.url).last(topic) for topic in ("models", "quality")] == [2, 1]
    with pytest.warns(UserWarning, match="clock of 'monitor' is behind"):
        assert sum(publish(stages[0], path).rows.values()) == 0
    publish(stages[2], path, broker=server.url)
    for topic in ("aggregates", "models", "outliers"):
        assert_same_rows(subscribe(server.url, topic).read(), getattr(stages[2], topic)())


@pytest.mark.parametrize("kind", ["embedded", "redis"])
def test_retention_is_bounded_and_whoever_missed_rows_is_told(stages, path, kind, request, monkeypatch):
    monkeypatch.setattr(topics, "ROWS_IN_MESSAGE", 100)
    broker = request.getfixturevalue("server").url if kind == "redis" else None
    outbox = Outbox(path, broker=broker, keep_mb=0.03)
    assert outbox.send(stages[0]).problems == []
    newest = subscribe(broker or path, "models", name="slow").read()
    assert 0 < len(newest) < len(stages[0].models())
    assert newest["judged_at"].max() == stages[0].now
    assert any("oldest new models were left out" in text for text in outbox.send(stages[2]).problems)
    sizes = [len(message.payload) for message in connect(broker or path).read("models", limit=999)]
    assert sum(sizes[1:]) < 30_000 <= sum(sizes)
    with pytest.raises(dqlab.RowsUnavailable, match="fell behind"):
        subscribe(broker or path, "models", name="slow").read()
    assert subscribe(broker or path, "models", name="slow").read().equals(subscribe(path, "models").read())


def test_windows_that_the_monitor_forgot_before_they_were_published_are_a_hole(path):
    events = pd.DataFrame({"timestamp": pd.date_range(START, periods=20 * 24, freq="1h")})
    monitor = Monitor(intervals=["6h"], histories=["3D"], delays=["0s"])
    publish(monitor.observe(events[:24]), path)
    with pytest.warns(UserWarning, match="were left out"):
        publish(monitor.observe(events[24:]), path)
    subscription = subscribe(path, "aggregates")
    assert len(subscription.read()) == 3
    with pytest.raises(dqlab.RowsUnavailable):
        subscription.read()
    assert_same_rows(subscription.read(), monitor.aggregates())


def test_a_broker_with_other_feeds_in_it_is_refused_and_nothing_is_lost(stages, path, server, tmp_path):
    shared, backup = server.url, tmp_path / "backup.sqlite"
    publish(stages[0], path, broker=shared)
    shutil.copy(path, backup)
    publish(stages[1], path, broker=shared)
    with pytest.warns(UserWarning, match="another publisher"):
        publish(stages[2], tmp_path / "second.sqlite", broker=shared)
    with pytest.warns(UserWarning, match="restored from a backup"):
        publish(stages[2], backup, broker=shared)
    assert_same_rows(subscribe(shared, "aggregates").read(), stages[1].aggregates())
    server.client().flushall()
    publish(stages[2], backup, broker=shared)
    assert_same_rows(subscribe(shared, "aggregates").read(), stages[2].aggregates())


def test_a_bad_message_costs_no_other_rows(published, path, monkeypatch):
    shutil.copy(published, path)
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE messages SET payload = substr(payload, 1, 2000) WHERE sequence = 2")
    subscription = subscribe(path, "quality")
    assert set(subscription.read()["sequence"]) == {1}
    with pytest.raises(dqlab.Error, match="Message 2 of quality is damaged"):
        subscription.read()
    with monkeypatch.context() as older:
        older.setattr(payload, "VERSION", 0)
        with pytest.raises(dqlab.Error, match="Upgrade dqlab"):
            subscription.read()
    assert set(subscription.read()["sequence"]) == {3}


def test_a_plain_monitor_sends_one_notice_of_an_outage(stages, path):
    with running_smtp() as inbox:
        sent = [publish(monitor, path, notify={"url": inbox.url, "severity": "major"}) for monitor in stages]
    assert [one.notices for one in sent] == [0, 1, 0]
    [alert] = stages[1].alerts(severity="major").itertuples()
    assert inbox.subjects == [f"1 {alert.severity} alert"]
    assert alert.message.rstrip(".") in inbox.lines()[0]
    assert "sent 1 notice" in repr(sent[1])


@pytest.mark.parametrize(
    "groups", [[None, None], ["a", None], [1, "1"], [("a", 1), ("a", None)], [2**70, 0.5], ["\udcff", "a\0b"]]
)
def test_any_group_comes_back_as_it_was(groups):
    sent = pd.DataFrame({"group": pd.Series(groups, dtype=object)})
    assert payload.decode(payload.encode(sent), "")["group"].tolist() == groups


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda path: subscribe(path, "alert"), "Did you mean 'alerts'"),
        (lambda path: subscribe(path, "aggregates", history="7D"), "history does not apply to aggregates"),
        (lambda path: subscribe(path, "models", interval="often"), "not a length of time"),
        (lambda path: subscribe(path, "alerts", severity="bad"), "no severity 'bad'"),
        (lambda path: subscribe(path, "alerts", group=["a", "b"]), "takes one value"),
        (lambda path: subscribe(path, "alerts", name=""), "name must be"),
        (lambda path: subscribe(path, "alerts"), "nothing has been published there"),
        (lambda path: publish(pd.DataFrame(), path), "Expected a Monitor"),
        (lambda path: publish(Monitor(), path, keep_mb=0), "keep_mb must be"),
        (lambda path: publish(Monitor(), path, broker="other.sqlite"), "Leave it out"),
        (lambda path: publish(Monitor(), "redis://127.0.0.1:1"), "goes in broker="),
    ],
)
def test_bad_calls_are_refused(path, call, message):
    with pytest.raises(dqlab.Error, match=message):
        call(path)
    assert not path.exists()


def test_version_1_opens_with_dqlab_and_without(path):
    shutil.copy(SAMPLE, path)
    with contextlib.closing(sqlite3.connect(path)) as db:
        stored = dict(db.execute("SELECT topic, payload FROM messages WHERE sequence = 1"))
    for topic in topics.TOPICS:
        table = pa.ipc.open_stream(io.BytesIO(stored[topic])).read_all()
        assert table.schema.metadata[b"dqlab.version"] == b"1"
        assert subscribe(path, topic).read()["group"].tolist() == table["group"].to_pylist() != []
    [alert] = subscribe(path, "alerts", severity="critical", interval="1h").read().itertuples()
    assert (alert.group, alert.start, alert.observed) == ("orders", START + 200 * HOUR, 0)
    assert subscribe(path, "alerts", name="pager").read().empty

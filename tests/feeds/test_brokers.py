"""One suite for both brokers, and then what is particular to each."""

import concurrent.futures
import contextlib
import sqlite3
import subprocess
import sys
import traceback

import pytest
from delivery_helpers import HOST, free_port, running_redis

import dqlab
from dqlab.common.addresses import Address
from dqlab.feeds.delivery import addresses, brokers
from dqlab.feeds.delivery.brokers import BrokerDown, connect


@pytest.fixture
def server(tmp_path, monkeypatch):
    with running_redis(tmp_path, monkeypatch) as running:
        yield running


@pytest.fixture(params=["embedded", "redis"])
def address(request, tmp_path):
    is_embedded = request.param == "embedded"
    return tmp_path / "new folder" / "b?#.sqlite" if is_embedded else request.getfixturevalue("server").url


@pytest.fixture
def broker(address):
    with contextlib.closing(connect(address)) as opened:
        yield opened


def numbered(*sequences):
    return [(sequence, b"\x00\xff\r\n%d" % sequence) for sequence in sequences]


def test_messages_come_back_in_order_and_topics_are_apart(broker):
    assert (broker.last("a"), broker.read("a")) == (0, [])
    assert broker.publish("a", numbered(*range(1, 13))) == 12
    broker.publish("b", [(1, b""), (2**40, b"x" * 10**6)])
    assert broker.read("a") == numbered(*range(1, 13))
    assert broker.read("a", after=8, limit=3) == numbered(9, 10, 11)
    assert broker.read("a", after=12) == []
    assert broker.read("b") == [(1, b""), (2**40, b"x" * 10**6)]
    assert (broker.last("a"), broker.last("b")) == (12, 2**40)


def test_a_url_that_asks_for_text_still_gives_bytes(server):
    with contextlib.closing(
        connect(f"{server.url}{'&' if '?' in server.url else '?'}decode_responses=True")
    ) as broker:
        assert broker.claim("me") == "me"
        broker.publish("alerts", [(1, b"\xff\x00")])
        assert [tuple(message) for message in broker.read("alerts")] == [(1, b"\xff\x00")]


def test_publishing_again_adds_nothing_twice(broker):
    broker.publish("a", numbered(1, 2, 4))
    assert broker.publish("a", [(2, b"other"), (3, b"too late"), *numbered(4, 5, 5)]) == 5
    assert broker.publish("a", []) == 5
    assert broker.read("a") == numbered(1, 2, 4, 5)


def test_a_topic_that_lost_messages_takes_none_that_follow_them(broker):
    broker.publish("a", numbered(1))
    assert broker.publish("a", numbered(8), after=7) == 1
    assert broker.publish("a", numbered(2), after=1) == 2
    assert broker.read("a") == numbered(1, 2)


def test_trimming_keeps_the_topics_place(broker):
    broker.trim("a", before=5)
    broker.publish("a", numbered(1, 2, 3, 4))
    broker.trim("a", before=3)
    assert broker.read("a") == numbered(3, 4)
    broker.trim("a", before=99)
    broker.publish("a", numbered(1, 2))
    assert broker.read("a") == numbered(4)


def test_cursors_and_the_claim_outlast_the_connection(broker, address):
    assert (broker.publisher(), broker.cursor("a", "zoë's")) == (None, None)
    assert [broker.claim("one"), broker.claim("two")] == ["one", "one"]
    for topic, name, sequence in [("a", "zoë's", 10), ("a", "zoë's", 9), ("a", "new", 0), ("b", "new", 3)]:
        broker.commit(topic, name, sequence)
    with contextlib.closing(connect(address)) as other:
        assert [other.cursor("a", "zoë's"), other.cursor("a", "new"), other.cursor("b", "new")] == [10, 0, 3]
        assert other.publisher() == "one"


def test_racing_publishers_leave_each_message_once(address):
    def race(number):
        with contextlib.closing(connect(address)) as own:
            winner = own.claim(str(number))
            for sequence in range(1, 11):
                own.publish("a", numbered(sequence))
                own.commit("a", "name", sequence)
            return winner, own.read("a"), own.cursor("a", "name")

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(race, range(4)))
    assert results == [(results[0][0], numbered(*range(1, 11)), 10)] * 4


def test_a_process_killed_while_it_writes_leaves_the_file_whole(tmp_path, monkeypatch):
    broker = connect(tmp_path / "b.sqlite")
    broker.publish("a", numbered(1))
    script = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('PRAGMA cache_size = 1');"
        "db.execute(\"INSERT INTO messages VALUES ('a', 2, 9, zeroblob(1000000))\");"
        "print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, broker.path], **pipes) as writer:
        writer.stdout.readline()
        monkeypatch.setattr(brokers, "PATIENCE", 0.01)
        with pytest.raises(BrokerDown, match="locked by another process"):
            broker.publish("a", numbered(2))
        writer.kill()
    broker.publish("a", numbered(2))
    assert broker.read("a") == numbered(1, 2)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "not a database"),
        ("CREATE TABLE mine (x)", "not dqlab's"),
        (f"PRAGMA application_id = {int.from_bytes(b'dqpb')}; PRAGMA user_version = 2", "Upgrade dqlab"),
    ],
)
def test_another_file_is_refused_and_left_alone(tmp_path, script, message):
    path = tmp_path / "other"
    if script is None:
        path.write_text("a,b\n" * 100)
    else:
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.executescript(script)
    before = path.read_bytes()
    with pytest.raises(dqlab.Error, match=message):
        connect(path)
    assert path.read_bytes() == before


def test_redis_that_restarts_is_reached_again_and_prefixes_are_apart(server):
    broker, other = connect(server.url), connect(server.url + "?prefix=other")
    broker.publish("a", numbered(1))
    assert other.last("a") == 0
    assert server.client().xrange("dqlab:a") == [(b"1-0", {b"payload": numbered(1)[0][1]})]
    server.client().save()
    server.kill()
    with pytest.raises(BrokerDown, match=f"Cannot reach Redis at {HOST}:{server.port}") as caught:
        broker.last("a")
    assert isinstance(caught.value, ConnectionError)
    server.start()
    assert (broker.read("a"), other.last("a")) == (numbered(1), 0)


def test_a_wrong_password_is_no_outage(server, monkeypatch):
    monkeypatch.setenv("TEST_REDIS_PASSWORD", "hunter2")
    with pytest.raises(dqlab.Error, match="refused") as caught:
        connect(server.url).last("a")
    assert not isinstance(caught.value, BrokerDown)


@pytest.mark.parametrize(
    "template",
    [
        "redis://:{secret}@{place}",
        "rediss://{place}/0?password={secret}",
        "redis://:{secret}/x@{place}",
        "redis://:{secret}#x@{place}",
        "redis://:{secret}@{place}/zero",
        "redis://:{secret}@{place}?no_such_option=1",
        "reddis://:{secret}@{place}",
        "redis:/:{secret}@{place}",
    ],
)
def test_no_error_shows_the_password(template, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    address = template.format(secret="hunter2", place=f"{HOST}:{free_port()}")
    with pytest.raises(dqlab.Error) as caught:
        connect(address).last("a")
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert not list(tmp_path.iterdir())


def test_secrets_are_filled_in_as_their_place_in_the_url_needs(monkeypatch):
    monkeypatch.setenv("SECRET", "a/b@c&d\n")
    assert Address.fill("x://me:${SECRET}@host/${SECRET}?pass=${SECRET}", "").text == (
        "x://me:a%2Fb%40c%26d@host/a/b@c&d?pass=a%2Fb%40c%26d"
    )
    address = Address.fill("x://me:${SECRET}@host.org/0/TOKEN123", "")
    assert address.hide("No a/b@c&d or\nTOKEN123 on host.org 0.") == "No *** or *** on host.org 0"
    assert "TOKEN123" not in repr(address) + repr(addresses.notice("x://host/TOKEN123"))
    monkeypatch.delenv("SECRET")
    with pytest.raises(dqlab.Error, match="broker needs the environment variable SECRET"):
        connect("${SECRET}")


def test_a_missing_extra_is_named_in_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    with pytest.raises(ImportError, match=r"\A.*`redis` extra.*\Z"):
        connect(f"redis://{HOST}:{free_port()}")

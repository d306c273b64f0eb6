"""The history, the embedded broker and the journal treat their files alike."""

import contextlib
import sqlite3

import pytest

from dqlab.common import errors, files
from dqlab.feeds.delivery.brokers import Embedded
from dqlab.feeds.landing.journal import FILE, Journal
from dqlab.refresh import history


def journal(path):
    with Journal(path.parent, path.parent).open():
        pass


def run(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute(statement)


@pytest.mark.parametrize("use", [journal, Embedded, lambda path: history.write(path, [], 1)])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: run(path, "PRAGMA user_version = 2"), "Upgrade dqlab"),
        (lambda path: run(path, "PRAGMA application_id = 7"), "not dqlab's"),
        (lambda path: (path.unlink(), run(path, "CREATE TABLE mine (x)")), "not dqlab's"),
        (lambda path: path.write_text("no database " * 99), "is damaged"),
    ],
)
def test_an_unusable_file_is_refused_and_left_alone(tmp_path, use, spoil, words):
    use(path := tmp_path / FILE)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(errors.BadValue, match=words):
        use(path)
    assert path.read_bytes() == before


def test_a_lock_has_one_holder_and_is_free_afterwards(tmp_path):
    lock = tmp_path / "one.lock"
    for _ in range(2):
        with files.locked(lock, 0, ""), pytest.raises(errors.FileLocked, match="Busy"):
            files.locked(lock, 0, "Busy.").__enter__()

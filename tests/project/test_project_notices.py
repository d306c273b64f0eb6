"""A project's notices, as a webhook on this machine receives them."""

import pytest
from delivery_helpers import running_webhook
from store_helpers import result, save

from dqlab.project.notices import send_due
from dqlab.project.store import Store

URL = "${TEAM_CHAT}"


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "dqlab.db")


@pytest.fixture
def webhook(monkeypatch):
    with running_webhook(monkeypatch) as running:
        monkeypatch.setenv("TEAM_CHAT", f"json://{running.place}/hooks/s3cr3tt0ken")
        yield running


def heard(store, webhook):
    """The messages of one run."""
    webhook.posts.clear()
    assert send_due(store, [URL]) == []
    return [post["message"] for post in webhook.posts]


def test_a_failure_is_told_once_and_so_is_its_end(store, webhook):
    save(store, "good.csv")
    assert heard(store, webhook) == []
    save(store, "a.csv", "failed")
    assert heard(store, webhook) == [
        'FAILED: orders, load a.csv. Broken: "id must be unique". 2 of 9 rows break it.'
    ]
    assert (webhook.posts[0]["title"], webhook.posts[0]["type"]) == ("dqlab: 1 failure", "failure")
    save(store, "b.csv")
    assert heard(store, webhook) == []
    save(store, "a.csv")
    assert heard(store, webhook) == ['CLEARED: orders, load a.csv. Was broken: "id must be unique".']
    assert heard(store, webhook) == []


def test_a_correction_that_fails_too_is_news_only_if_it_breaks_another_rule(store, webhook):
    save(store, "a.csv", "failed")
    heard(store, webhook)
    save(store, "a.csv", "failed")
    assert heard(store, webhook) == []
    load = save(store, "a.csv", "failed", results=[result("qty must be positive")])
    assert "qty must be positive" in heard(store, webhook)[0]
    with store.writing("orders") as writer:
        writer.approve(load.id)
    assert heard(store, webhook) == ['APPROVED: orders, load a.csv. Was broken: "qty must be positive".']


def test_a_load_that_stays_away_is_told_on_its_first_night_only(store, webhook):
    for at in range(3):
        save(store, "", "missing", at=at, fields={"message": f"No load for {at + 1} days."})
        assert heard(store, webhook) == ([] if at else ["MISSING: orders. No load for 1 days."])


def test_a_backlog_is_one_short_message(store, webhook):
    for number in range(30):
        save(store, f"{number}.csv", "failed", table="all")
        save(store, "a.csv", "failed", table=f"t{number:02}")
    [message] = heard(store, webhook)
    lines = message.splitlines()
    assert lines[0].startswith("FAILED: all, 30 loads (0.csv, 1.csv, 2.csv and 27 more).")
    assert (len(lines), lines[-1][:33]) == (21, "Not listed: 11 failures, in t19, ")


def test_what_was_not_delivered_is_tried_again(store, webhook):
    save(store, "a.csv", "failed"), save(store, "b.csv", "failed")
    webhook.status = 500
    [problem] = send_due(store, [URL])
    assert "will be tried again" in problem
    assert "s3cr3t" not in problem
    save(store, "a.csv")
    webhook.status = 200
    failed, cleared = heard(store, webhook)[0].splitlines()
    assert failed.startswith("FAILED: orders, load b.csv")
    assert cleared.startswith("CLEARED: orders, load a.csv")
    assert b"s3cr3t" not in store.path.read_bytes()


def test_a_new_destination_hears_only_of_open_failures(store, webhook):
    save(store, "a.csv", "failed"), save(store, "b.csv", "failed"), save(store, "a.csv")
    [message] = heard(store, webhook)
    assert ("a.csv" in message, "b.csv" in message) == (False, True)


def test_a_destination_that_cannot_be_used_does_not_stop_the_next(store, webhook):
    save(store, "@everyone.csv", "failed")
    [problem] = send_due(store, ["${NOT_SET_ANYWHERE}", URL, URL])
    assert "NOT_SET_ANYWHERE" in problem
    [post] = webhook.posts
    assert "@\u200beveryone" in post["message"]

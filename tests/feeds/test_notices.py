"""Notices, as a mail server and a webhook receive them. The incidents are scripted."""

import sys
import types

import pandas as pd
import pytest
from aiosmtpd.smtp import AuthResult
from delivery_helpers import HOST, running_smtp, running_webhook

import dqlab
from dqlab.feeds.delivery import addresses
from dqlab.feeds.delivery.brokers import Embedded
from dqlab.feeds.delivery.notices import Destination
from dqlab.feeds.delivery.topics import PublishedMonitor

NOW = pd.Timestamp("2025-03-20 12:00", tz="UTC")
HOUR, DAY = pd.Timedelta("1h"), pd.Timedelta("1D")


@pytest.fixture
def inbox():
    with running_smtp() as running:
        yield running


@pytest.fixture
def webhook(monkeypatch):
    with running_webhook(monkeypatch) as running:
        yield running


@pytest.fixture
def tell(tmp_path):
    """Each call is a restart: only the file is kept."""

    def call(destination, *incidents, now=NOW, wall=None):
        alerts = pd.DataFrame(list(incidents), columns=list(incident(0)), dtype=object)
        source = PublishedMonitor("monitor", types.SimpleNamespace(now=now, alerts=lambda: alerts))
        log = Embedded(tmp_path / "published.sqlite")
        return Destination(addresses.notice(destination), 1).tell([source], log, (wall or now).timestamp)

    return call


def incident(number, severity="major", state="open", *, group=None, at=NOW - HOUR, link=None, feedback=None):
    group = group or f"feed{number}"
    facts = {"id": number, "severity": severity, "state": state, "group": group, "link": link}
    times = dict.fromkeys(("start", "raised_at", "updated_at"), at)
    return facts | times | {"feedback": feedback, "message": f"{group}: expected 100 files, received 2%"}


def test_a_digest_counts_the_severities_and_starts_with_the_worst(tell, inbox):
    found = [incident(1, "status"), incident(2, "critical"), incident(3, "status"), incident(4, "critical")]
    assert tell({"url": inbox.url, "severity": "status"}, *found, incident(5, "major")) is True
    assert inbox.subjects == ["2 critical alerts, 1 major alert, 2 status alerts"]
    assert inbox.lines()[0] == (
        "CRITICAL: feed2: expected 100 files, received 2% (incident 2, from 2025-03-20 11:00+00:00)."
    )
    assert [line.split(": ")[1] for line in inbox.lines()] == ["feed2", "feed4", "feed5", "feed1", "feed3"]


def test_an_incident_is_told_once_and_again_only_if_it_is_worse_or_resolved(tell, inbox):
    life = [
        ("status", "open", False),
        ("warning", "open", True),
        ("warning", "open", False),
        ("critical", "open", True),
        ("major", "open", False),
        ("critical", "ended", False),
        ("critical", "resolved", True),
        ("critical", "resolved", False),
    ]
    assert [tell(inbox.url, incident(1, severity, state)) for severity, state, _ in life] == [
        x[2] for x in life
    ]
    assert inbox.subjects == ["1 warning alert", "1 critical alert", "1 resolved alert"]
    assert "was warning" in inbox.lines(1)[0]
    assert inbox.lines(2)[0].startswith("RESOLVED: feed1")


def test_what_needs_nobody_is_not_told(tell, inbox):
    assert tell(inbox.url) is False
    old = incident(3, state="ended", at=NOW - 2 * DAY)
    assert tell(inbox.url, incident(1, state="resolved"), incident(2, feedback="expected"), old) is False
    assert tell(inbox.url, old | {"feedback": "real", "updated_at": NOW}) is False
    assert inbox.mails == []


def test_linked_incidents_read_as_one(tell, inbox):
    def outage(feeds, state="open"):
        return [incident(n, "critical" if n == 2 else "major", state, link=1) for n in range(1, feeds + 1)]

    assert [tell(inbox.url, *outage(feeds)) for feeds in (3, 4, 5, 7, 8)] == [True, False, False, True, False]
    assert tell(inbox.url, *outage(8, "resolved")[:4], *outage(8)[4:]) is False
    assert tell(inbox.url, *outage(8, "resolved")) is True
    assert inbox.subjects == ["1 critical alert", "1 critical alert", "1 resolved alert"]
    [first], [second] = inbox.lines(0), inbox.lines(1)
    assert first.startswith(
        "CRITICAL: 3 feeds at once (feed2, feed1 and feed3). The worst is feed2: expected"
    )
    assert "7 feeds at once" in second
    assert "spreading" in second


def test_a_first_start_tells_only_of_the_present_and_a_restart_of_all_it_missed(tell, inbox):
    history = [incident(n, state="ended", at=NOW - n * DAY) for n in range(2, 50)]
    tell(inbox.url, *history, incident(60, "critical", at=NOW - 9 * DAY), incident(61, state="ended"))
    missed = [incident(100 + n, state="ended", at=NOW + n * HOUR) for n in range(30)]
    tell(inbox.url, *history, *missed, incident(200, "warning", at=NOW + 4 * DAY), now=NOW + 5 * DAY)
    assert inbox.subjects == ["1 critical alert, 1 major alert", "30 major alerts, 1 warning alert"]
    assert inbox.lines()[0].startswith("WARNING: feed200")
    assert inbox.lines()[20:] == ["Not listed: 11 major alerts."]


def test_history_replayed_in_pieces_makes_few_digests_and_drops_nothing(tell, inbox):
    found = [incident(n, state="ended", at=NOW + n * DAY) for n in range(12)]
    for day in range(12):
        tell(inbox.url, *found[: day + 1], now=NOW + day * DAY, wall=NOW + 30 * DAY)
    tell(inbox.url, *found, now=NOW + 30 * DAY)
    assert inbox.subjects == ["1 major alert"] * 5 + ["7 major alerts"]


def test_each_destination_is_retried_on_its_own_with_longer_waits(tell, inbox, webhook):
    found, chat = incident(1, state="ended"), f"json://{webhook.place}/hook"
    inbox.is_refusing, tried = True, []
    for seconds in (0, 29, 30, 89, 90, 209):
        now = NOW + pd.Timedelta(seconds=seconds)
        assert "will be tried again" in tell(inbox.url, found, now=now)
        tell(chat, found, now=now)
        tried.append(inbox.refusals)
    assert tried == [1, 1, 2, 2, 3, 3]
    inbox.is_refusing = False
    assert [tell(inbox.url, found, incident(2), now=NOW + 3 * DAY) for _ in range(2)] == [True, False]
    assert inbox.subjects == ["2 major alerts"]
    assert [post["title"] for post in webhook.posts] == ["1 major alert"]


def test_names_stay_text(tell, inbox, webhook):
    name = "a\r\nBcc: x@example.org\n\n<b>b</b> <!channel> @channel [c](d) é\udcff"
    for url in (inbox.url, f"json://{webhook.place}", f"mmost://{webhook.place}/token"):
        assert tell(url, incident(1, group=name)) is True
    [mail], [line] = inbox.mails, inbox.lines()
    assert (mail["Subject"], mail["Bcc"]) == ("1 major alert", None)
    assert r"a\r\nBcc: x@example.org\n\n<b>b</b> <!channel> @channel [c](d) é\udcff" in line
    for part in mail.walk():
        assert part.get_content_type() != "text/html" or "<b>" not in part.get_content()
    for text in (webhook.posts[0]["message"], webhook.posts[1]["text"]):
        assert not [live for live in ("@channel", "<", ">", "](", "\nBcc") if live in text]
        assert "@channel" in text.replace("\u200b", "")


def test_secrets_come_from_the_environment_and_are_never_shown_or_stored(
    tell, webhook, monkeypatch, tmp_path
):
    def check(_server, _session, _envelope, _mechanism, login):
        return AuthResult(success=login.password == b"right/p@ss?", handled=False)

    with running_smtp(authenticator=check, auth_require_tls=False) as inbox:
        url = inbox.url.replace("//", "//ops:${MAIL_PASSWORD}@", 1) + "&mode=insecure"
        with pytest.raises(dqlab.Error, match="environment variable MAIL_PASSWORD"):
            tell(url, incident(1))
        monkeypatch.setenv("MAIL_PASSWORD", "hunter2")
        monkeypatch.setenv("CHAT_URL", f"json://{webhook.place}/hunter2")
        webhook.status = 500
        problems = [tell(url, incident(1)), tell("${CHAT_URL}", incident(1))]
        assert "500" in problems[1]
        assert b"hunter2" not in " ".join(problems).encode() + (tmp_path / "published.sqlite").read_bytes()
        monkeypatch.setenv("MAIL_PASSWORD", "right/p@ss?")
        assert tell(url, incident(1), now=NOW + HOUR) is True
        assert inbox.subjects == ["1 major alert"]


@pytest.mark.parametrize(
    ("destination", "message"),
    [
        ("ops@example.org", "needs an Apprise URL"),
        ({"severity": "major"}, "needs an Apprise URL"),
        ({"url": f"json://{HOST}", "level": "major"}, "only the keys url and severity"),
        ({"url": f"json://{HOST}", "severity": "majr"}, "Did you mean 'major'"),
        (f"nosuch://me:hunter2@{HOST}", r"cannot use the URL of destination 1 of notify \(nosuch://\)"),
    ],
)
def test_a_bad_destination_is_refused(tell, destination, message):
    with pytest.raises(dqlab.Error, match=message) as caught:
        tell(destination)
    assert "hunter2" not in str(caught.value)


def test_a_missing_extra_is_named_in_one_line(tell, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(ImportError, match=r"\A.*`notify` extra.*\Z"):
        tell(f"json://{HOST}")

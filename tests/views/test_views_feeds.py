"""The Feeds view with no browser: what it draws, what each action does, and what it lets go."""

import copy
import json
import re
import threading
import weakref
from html import escape, unescape

import numpy as np
import pandas as pd
import pytest
from helpers import is_freed, until
from landing_helpers import MONITOR, ORDERS, Site, traffic
from test_views import HOSTILE, addresses_in, opened, rows_of
from test_views_constraints import text_of
from view_helpers import (
    refresh,
    send,
    started,
)

import dqlab
from dqlab.feeds.landing.feeds import Feeds
from dqlab.feeds.simulation import simulate
from dqlab.views import session
from dqlab.views.feeds.page import FeedsPage
from dqlab.views.gate import Gate

START = pd.Timestamp("2025-03-03", tz="Asia/Tokyo")
HOUR = pd.Timedelta(hours=1)
SCALES = {"intervals": ["1h", "6h"], "histories": ["7D", "14D"], "delays": ["10min", "3h"]}
OUTAGE = START + 130 * HOUR


def events(hours, feeds=("a", "b"), first=0, every="3min"):
    times = pd.date_range(START + first * HOUR, START + (first + hours) * HOUR, freq=every, inclusive="left")
    frame = pd.DataFrame({"timestamp": times.repeat(len(feeds)), "feed": list(feeds) * len(times)})
    return frame.assign(code=204)


def watching(frame, **options):
    return dqlab.Monitor(**{"by": "feed", **SCALES, **options}).observe(frame)


@pytest.fixture(scope="module")
def outage():
    """Ten steady days, but for two hours in which one feed sends only two refused files an hour."""
    frame = events(240, ("a", HOSTILE))
    hit = (frame["feed"] == HOSTILE) & frame["timestamp"].between(OUTAGE, OUTAGE + 2 * HOUR, inclusive="left")
    frame.loc[hit, "code"] = 503
    return watching(frame[~hit | (frame["timestamp"].dt.minute % 30 == 0)], status="code")


@pytest.fixture
def monitor(outage):
    return copy.copy(outage)


class Screen:
    """Does to a page what a browser does."""

    def __init__(self, subject):
        self.replies = []
        self.page = started(lambda scheduler: FeedsPage(Gate(subject), scheduler), self.replies)

    def act(self, name, value="", key=""):
        send(self.page, name, value, key)
        return self

    @property
    def html(self):
        return "".join(self.page.parts[part] for part in self.page.PARTS if part != "chart")

    @property
    def tiles(self):
        found = re.findall(
            r'data-value="(.*?)".*?dq-name">(.*?)</span><span.*?>(.*?)<', self.page.parts["tiles"]
        )
        return {unescape(name): (unescape(key), health) for key, name, health in found}

    @property
    def chosen(self):
        return re.findall(r'value="([^"]*)" selected', self.page.parts["switches"])

    def rows(self, chart=0, kind=None):
        rows = rows_of(json.loads(self.page.parts["chart"])["vconcat"][chart])
        return pd.DataFrame([row for row in rows if row.get("kind") == kind])

    @property
    def points(self):
        return self.rows(kind="point")


@pytest.fixture
def show():
    return Screen


@pytest.mark.parametrize("switches", [("1h", "7D", "10min"), ("6h", "14D", "3h")])
def test_the_chart_is_the_chosen_model(show, monitor, switches):
    screen, scales = show(monitor), dict(zip(("interval", "history", "delay"), switches, strict=True))
    screen.act("feed", screen.tiles[HOSTILE][0])
    for name, value in scales.items():
        screen.act(name, value)
    models = monitor.models(group=HOSTILE, measure="count", **scales).tail(168)
    for name in ("observed", "expected", "low", "high", "outlier"):
        np.testing.assert_allclose(screen.points[name].astype(float), models[name].astype(float))
    assert screen.points["when"].tolist() == models["start"].dt.strftime("%Y-%m-%d %H:%M").tolist()


def test_picking_an_incident_shows_its_outliers_and_status_codes(show, monitor):
    screen = show(monitor).act("interval", "6h").act("measure", "late")
    incident = next(monitor.alerts().itertuples())
    screen.act("incident", key=incident.id)
    assert escape(HOSTILE) in screen.page.parts["switches"]
    assert screen.chosen[:2] == ["count", "1h"]
    [span] = screen.rows(kind="incident").itertuples()
    outliers = screen.points.query(f"outlier and {span.left} < middle < {span.right}")
    hours = ["2025-03-08 10:00", "2025-03-08 11:00"]
    assert outliers[["when", "observed"]].to_numpy().tolist() == [[hour, 2] for hour in hours]
    assert f"2025-03-08 10:00 to 12:00 · incident {incident.id}" in screen.page.parts["incidents"]
    refused = screen.rows(1).query("code == '503'")
    assert refused[["when", "count"]].to_numpy().tolist() == [[hour, 2] for hour in hours]
    assert refused["left"].tolist() == outliers["left"].tolist()
    assert set(screen.rows(1)["code"]) == {"204", "503"}


def test_a_monitor_of_a_column_opens_on_that_column(show):
    assert show(watching(events(3).assign(price=2.5), values=["price"])).chosen[0] == "price.mean"


def test_the_chart_moves_to_both_ends_and_back(show, monitor):
    screen = show(monitor)
    latest = screen.page.parts["chart"]
    assert screen.act("move", "earlier").points["when"][0] == "2025-03-03 00:00"
    assert 'data-value="earlier" disabled' in screen.page.parts["caption"]
    assert screen.act("move", "later").page.parts["chart"] == latest
    assert screen.act("move", "earlier").act("move", "latest").page.parts["chart"] == latest


def test_a_measure_brings_the_scales_at_which_it_is_tested(show, monitor):
    screen = show(monitor).act("interval", "6h").act("delay", "3h").act("measure", "longest_gap")
    assert screen.chosen == ["longest_gap", "1h", "14D", "3h"]
    assert "Try interval 1 hour" in screen.act("interval", "6h").page.parts["caption"]
    for measure in monitor.measures:
        assert len(screen.act("measure", measure).points)


def test_feedback_reaches_the_monitor_and_a_refusal_is_told(show, monitor):
    screen, number = show(monitor), monitor.alerts()["id"][0]
    assert "marked real" in screen.act("feedback", "real", number).page.parts["incidents"]
    assert monitor.alerts()["feedback"][0] == "real"
    assert "That could not be done" in screen.act("feedback", "real", 999).page.parts["problem"]
    assert screen.act("floor", "status").page.parts["problem"] == ""


def test_a_mark_is_cleared_and_each_change_of_it_is_undone_once(show, monitor):
    screen, number = show(monitor), monitor.alerts()["id"][0]

    def mark():
        return monitor.alerts().set_index("id")["feedback"].fillna("")[number]

    for verdict in ("expected", "expected", "real", ""):
        screen.act("feedback", verdict, number)
        assert mark() == verdict
    for depth, earlier in ((3, "real"), (3, "real"), (2, "expected"), (1, "")):
        screen.act("undo", "", f"mark-{depth}")
        assert mark() == earlier
    assert screen.page.parts["marked"] == ""


def test_it_follows_the_monitor_and_keeps_the_users_choice(show, monitor, monkeypatch):
    monkeypatch.setattr(session, "POLL_PAUSE", 0.01)
    screen = show(monitor).act("feed", repr("a")).act("history", "7D")
    assert "No incident is open" in screen.page.parts["lead"]
    monitor.observe(events(3, ("a", "0 new"), first=240))
    until(
        lambda: (
            "1 of 3 feeds has an open incident" in screen.page.parts["lead"]
            and "Live" in screen.page.parts["status"]
        )
    )
    healths = [(name, health) for name, (_, health) in screen.tiles.items()]
    assert healths == [(HOSTILE, "critical"), ("0 new", "learning"), ("a", "ok")]
    assert screen.chosen[2] == "7D"
    assert screen.points.iloc[-1][["when", "observed"]].tolist() == ["2025-03-13 01:00", 20]
    assert show(monitor).points["observed"].iloc[-1] == 0  # A new view starts on the feed in trouble.


def test_a_monitor_that_has_not_changed_is_not_read_again(show, monitor, monkeypatch):
    screen = show(monitor)
    monkeypatch.setattr(dqlab.Monitor, "models", lambda *_, **__: 1 / 0)
    refresh(screen.page)
    assert "dq-failure" not in screen.html
    screen.act("history", "7D")
    assert screen.html.count("dq-failure") == 1  # The chart fails alone.
    assert "ZeroDivisionError" in screen.page.parts["caption"]
    assert len(screen.tiles) == 2


def test_empty_and_learning_states(show):
    monitor = dqlab.Monitor()
    screen = show(monitor)
    assert "No events have arrived yet" in screen.html
    for batch, words in ((events(1)[:3], "The chart starts when"), (events(5, first=1), "expected nothing")):
        monitor.observe(batch)
        refresh(screen.page)
        assert "Still learning" in screen.page.parts["lead"]
        assert words in screen.page.parts["caption"]
    assert list(screen.tiles) == ["all events"]
    assert screen.points["expected"].isna().all()


@pytest.mark.parametrize(
    ("labels", "by"),
    [
        (["a", "b"], "feed"),
        ([1, 2, 30], "feed"),
        (["", " a", "a\nb"], "feed"),
        (["a", "b"], ["feed", "code"]),
    ],
)
def test_each_odd_label_gets_its_own_chart(show, labels, by):
    frame = pd.concat(
        [events(3, [0], every=f"{60 // (at + 1)}min").assign(feed=at) for at in range(len(labels))]
    )
    frame["feed"] = np.array(labels, object)[frame["feed"]]
    screen = show(watching(frame.sort_values("timestamp"), by=by))
    counts = [screen.act("feed", key).points["observed"].tolist() for key, _ in screen.tiles.values()]
    assert sorted(one[0] for one in counts) == list(range(1, len(labels) + 1))
    assert {len(one) for one in counts} == {2}


def test_a_hundred_feeds_can_be_searched_paged_and_saved(show):
    names = [f"feed {number}" for number in range(100)]
    scales = {"intervals": ["6h"], "histories": ["7D"], "delays": ["0s"]}
    priors = [{"group": name, "measure": "count", "expected": 60, "spread": 3, "per": "1h"} for name in names]
    monitor = watching(events(1, names), priors=priors, **scales).advance(START + 12 * HOUR)
    screen = show(monitor)
    assert len(screen.tiles) == 100
    assert "100 of 100 feeds have an open incident" in screen.page.parts["lead"]
    assert len(screen.act("search", "FEED 7").tiles) == 11
    assert "97 to 100 of 100" in screen.act("page", "50").page.parts["incidents"]
    assert screen.act("only", "on").page.parts["incidents"].count("<tr") == 1
    explorer = monitor.explore()
    bundle = explorer._repr_mimebundle_()
    explorer.close()
    assert "The worst 42 of 100 feeds" in bundle["text/html"]
    assert len(json.dumps(bundle)) < 40_000


def test_users_text_stays_text(show, monitor):
    frame = events(3).assign(**{HOSTILE: HOSTILE}).astype({"timestamp": object})
    frame.loc[0, "timestamp"] = HOSTILE
    feeds = Feeds.of_patterns({HOSTILE: "a_*.csv"})
    feeds.observe(pd.DataFrame({"name": ["a_1.csv", f"a_{HOSTILE}"], "size": 1, "arrival": START}))
    for subject in (monitor, watching(frame, values=[HOSTILE], noun=HOSTILE), feeds):
        html = show(subject).html + str(subject.explore()._picture())
        assert escape(HOSTILE) in html
        assert "<img" not in html
        assert "dq-failure" not in html


def test_the_demo_shows_the_renamed_files_beside_their_feed(show):
    simulation = simulate(days=3, feeds=7)
    screen = show(simulation.replay())
    assert set(screen.tiles) == {*simulation.patterns, "unmatched"}
    [row] = re.findall("<tr><td>.*?</tr>", screen.page.parts["leftovers"])
    cells = list(map(text_of, re.split("</td>|<small", row)))
    assert cells[0].startswith("calls-v2_")
    assert str((simulation.files["feed"] == "unmatched").sum()) in cells
    assert "calls" in cells


def test_a_landing_folder_adds_contents_silent_feeds_and_what_was_set_aside(show, tmp_path):
    orders = f"  orders:\n    pattern: {ORDERS}\n    contents: {{numbers: [amount]}}\n"
    site = Site(tmp_path, f"feeds:\n{orders}  latest: latest.csv\n{MONITOR}")
    screen = show(site.opened())  # As in a notebook beside a watcher.
    assert "No files have been seen yet" in screen.html
    for name, minute, content in traffic(60, each=1):
        site.put(
            name,
            minute,
            "other\n1\n" if minute == 61 else content.replace("\n1", "\n91", 99 * (minute > 3400)),
        )
    site.poll(3615, 3616)
    refresh(screen.page)
    assert screen.tiles["latest"][1] == "silent"
    assert "No file of this feed" in screen.act("feed", repr("latest")).page.parts["caption"]
    assert escape(site.feeds.set_aside()["reason"][0]) in screen.page.parts["leftovers"]
    assert "Contents (1 open)" in screen.page.parts["toolbar"]
    assert screen.act("source", "contents").chosen[0] == "amount.mean"
    screen.act("feedback", "expected", site.feeds.contents.alerts()["id"].iloc[-1])
    assert site.opened().alerts().dropna(subset="feedback")["source"].tolist() == ["contents"]


def test_an_unreadable_subject_is_told_and_the_view_recovers(show, monkeypatch):
    screen = show(Feeds.of_patterns({"a": "a_*"}))
    with monkeypatch.context() as patch:
        patch.setattr(Feeds, "monitor", property(lambda _: 1 / 0))
        refresh(screen.page)
        assert "ZeroDivisionError" in screen.page.parts["lead"]
    refresh(screen.page)
    assert "No files have been seen yet" in screen.page.parts["lead"]


def test_the_page_names_no_outside_file(show, monitor):
    assert addresses_in(show(monitor).replies) == {"https://vega.github.io"}


def test_a_closed_widget_stops_polling_and_frees_its_monitor():
    monitor, before = watching(events(3)), set(threading.enumerate())
    widget = monitor.widget()
    assert opened(widget)[-1] == "live"
    [poller] = (one for one in set(threading.enumerate()) - before if one.name == "dqlab-scheduler")
    widget.close()
    until(lambda: not poller.is_alive())
    freed = weakref.ref(monitor)
    del monitor
    assert is_freed(freed)


def test_the_view_of_a_stopped_watcher_is_not_live(tmp_path):
    site = Site(tmp_path)
    for name, minute, content in traffic(2):
        site.put(name, minute, content)
    screen = Screen(site.poll(125).opened())
    assert text_of(screen.page.parts["status"]).strip() == "Not live"
    assert "Nothing has been read since" in screen.page.parts["lead"]
    assert "dq-is-stale" in screen.page.parts["tiles"]
    site.feeds.poll()
    refresh(screen.page)
    assert text_of(screen.page.parts["status"]).strip() == "Live"
    assert "dq-is-stale" not in screen.page.parts["tiles"]


def test_the_view_of_a_saved_monitor_says_when_its_file_has_moved_on(monitor, tmp_path):
    monitor.save(tmp_path / "m.monitor")
    screen = Screen(dqlab.Monitor.load(tmp_path / "m.monitor"))
    assert text_of(screen.page.parts["status"]).strip() == "Live"
    monitor.advance(START + 300 * HOUR).save(tmp_path / "m.monitor")
    refresh(screen.page)
    assert "Not live: m.monitor has changed" in screen.page.parts["status"]

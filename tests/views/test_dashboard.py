"""What a visitor can and cannot change, and how serving refuses. Actions are sent as a browser sends them."""

import json
import re
import socket
import threading
from functools import partial

import pandas as pd
import panel as pn
import pytest
from bokeh.document import Document
from click.testing import CliRunner
from helpers import until
from landing_helpers import Site, as_frame, traffic
from panel.models.esm import DataEvent
from view_helpers import mounted, open_tab, send, settle, started

import dqlab
from dqlab import rules
from dqlab.cli import main, serve
from dqlab.views.constraints.tab import ConstraintsTab
from dqlab.views.gate import Gate
from dqlab.views.refresh.tab import RefreshTab
from dqlab.views.served.guest import Guest

RULE = rules.not_null("a")


@pytest.fixture
def dq():
    frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=4), "a": [1, 2, 3, 4], "g": list("xyxy")})
    return dqlab.DataQuality(frame, window="1D").accept(RULE)


def remove_the_rule(dashboard):
    tab = settle(mounted(ConstraintsTab, Guest(dashboard._gate)))
    send(tab, "section", "accepted")
    send(tab, "reject", key=re.search(r'data-key="(rule-\d+)"', tab.parts["body"])[1])
    return tab


def visited(dashboard, root, model):
    """Opens a page as a browser does, and returns its document and all that it is sent."""
    document, sent = Document(), []
    document.add_root(root)
    document.add_next_tick_callback = lambda deliver: deliver()
    document.callbacks.send_event = lambda event: sent.append(event.data)
    dashboard._process_event(DataEvent(model, json.dumps({"kind": "show"})))
    until(lambda: any('"kind":"live"' in one for one in sent))
    return document, sent


def test_every_document_gets_a_visit_that_ends_with_it(dq):
    dashboard = dq.dashboard()
    app = pn.Column("Mine", dashboard)
    alone, inside = dashboard.get_root(Document()), app.get_root(Document())
    pages = [visited(dashboard, alone, alone), visited(dashboard, inside, inside.children[1])]
    first, second = dashboard._visits.values()
    assert first.page is not second.page
    assert "4 rows × 3 columns" in first.page.parts["header"]
    assert ['"kind": "style"' in sent[0] for _, sent in pages] == [True, False]
    open_tab(first.page, "Refresh")
    assert [any("Nothing is tracked" in one for one in sent) for _, sent in pages] == [True, False]
    for (document, _), left in zip(pages, (1, 0), strict=True):
        for callback in document.session_destroyed_callbacks:
            callback(None)
        until(lambda left=left: len(dq._holder._listeners) == left)
        assert len(dashboard._visits) == left


def test_a_visitors_settings_are_their_own_and_outlast_the_owners_appends(dq):
    gate = Gate(dq, is_open=True)
    one, other, told = Guest(gate), Guest(gate), []
    other.subscribe(lambda: told.append(other.metric("rows")))
    one.weights.set("2024-01-01", "2024-01-03", 0)
    one.configure(by="g")
    dq.append(pd.DataFrame({"at": [pd.Timestamp("2024-01-05")], "a": [8], "g": ["x"]}))
    assert told == [5]
    means = [each.metric("mean", "a", weighted="rows") for each in (one, other, dq)]
    assert means == pytest.approx([5, 3.6, 3.6])
    assert (one.groups, other.groups, dq.groups) == (("x", "y"), (), ())
    dq.weights.anomalous = 0.5
    assert (one.weights.anomalous, other.weights.anomalous) == (0.1, 0.5)


def test_a_visitor_sees_the_owners_tracking_but_steers_only_a_copy(dq):
    guest = Guest(Gate(dq, is_open=False))
    dq.track("sum", "a").refresh()
    assert guest.tracked()["value"].tolist() == [10]
    guest.budget = 0.5
    guest.track("rows").refresh()
    assert guest.tracked()["value"].tolist() == [10, 4]
    assert (len(dq.tracked()), dq.budget) == (1, float("inf"))


def test_a_visitor_cannot_stop_the_owners_stream(dq):
    done = threading.Event()
    stream = dq.follow(iter(done.wait, True), every="1h")
    tab = mounted(RefreshTab, Guest(dq.dashboard()._gate))
    try:
        send(tab, "stop", str(id(stream)))
        assert "has not allowed" in tab.parts["problem"]
        assert stream.status == "running"
    finally:
        done.set()
        stream.stop()


def test_rules_change_only_if_the_owner_allowed_it(dq):
    board = remove_the_rule(dq.dashboard())
    assert "has not allowed" in board.parts["notice"]
    assert "Remove" not in board.parts["body"]
    send(board, "section", "suggested")
    send(board, "tick_all", "on")
    send(board, "accept_ticked")
    assert list(dq.constraints) == [RULE]
    onlooker = Guest(Gate(dq, is_open=False))
    remove_the_rule(dq.dashboard(editable=True))
    assert list(dq.constraints) == list(onlooker.constraints) == []
    with pytest.raises(dqlab.Error, match="True or False"):
        dq.dashboard(editable="no")


def test_an_allowed_change_is_saved_but_never_over_a_newer_file(dq, tmp_path):
    dq.save(path := tmp_path / "state.dq")
    dashboards = [
        served.explore()._dashboard(True, keep)
        for served, keep in (serve._opened(str(path), {}) for _ in "ab")
    ]
    remove_the_rule(dashboards[0])
    assert list(dqlab.load(path).rejected) == [RULE]
    saved = path.read_bytes()
    assert "has changed since it was opened" in remove_the_rule(dashboards[1]).parts["notice"]
    assert (path.read_bytes(), list(dashboards[1]._gate.subject.constraints)) == (saved, [RULE])


@pytest.mark.parametrize("kind", ["monitor", "feeds"])
def test_feedback_is_stored_only_if_the_owner_allowed_it(kind, tmp_path):
    site = Site(tmp_path)
    site.feeds.observe(as_frame(traffic(84, silent=range(78, 82))))
    site.feeds.monitor.save(tmp_path / "monitor.bin")
    file = str(tmp_path / "monitor.bin" if kind == "monitor" else site.config)
    number = str(site.feeds.alerts()["id"].iloc[0])
    for editable in (False, True):
        subject, keep = serve._opened(file, {})
        dashboard = subject.explore()._dashboard(True, keep) if editable else subject.dashboard()
        board = started(partial(dashboard._view._start_visit, dashboard._gate))
        assert ('data-action="feedback"' in board.parts["incidents"]) == editable
        send(board, "feedback", "real", number)
        assert ("has not allowed" in board.parts["problem"]) != editable
        assert ("real" in serve._opened(file, {})[0].alerts()["feedback"].tolist()) == editable


def test_show_listens_on_this_machine_only(dq, monkeypatch):
    monkeypatch.setattr(pn, "serve", lambda _app, **options: options)
    options = dq.dashboard().show()
    assert options["address"] == "127.0.0.1"
    assert options["websocket_origin"] == [f"{host}:{options['port']}" for host in ("127.0.0.1", "localhost")]


def refusal(*arguments):
    result = CliRunner().invoke(main, ["serve", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 2
    [line] = result.output.splitlines()
    return line


def test_a_port_in_use_gets_one_line(dq, tmp_path):
    dq.save(tmp_path / "state.dq")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} on 127.0.0.1 is in use" in refusal(tmp_path / "state.dq", "--port", port)
        with pytest.raises(dqlab.Error, match="is in use"):
            dq.dashboard().show(port=port, threaded=True)


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("state.bin", lambda saved: saved[:-40], "is damaged"),
        ("state.dq", lambda saved: b"x" + saved[1:], "its start is damaged"),
        ("state.dq", lambda saved: b"", "is empty"),
        ("monitor.dqm", lambda saved: dqlab.Monitor().to_bytes()[:-1], "is damaged"),
        ("feeds.yaml", lambda saved: b"version: 1\nfeeds: [", "line"),
    ],
)
def test_a_damaged_file_gets_one_line_and_stays(dq, tmp_path, name, damage, words):
    (path := tmp_path / name).write_bytes(content := damage(dq.to_bytes()))
    line = refusal(path, "--port", 0, "--editable")
    assert name in line
    assert words in line
    assert path.read_bytes() == content

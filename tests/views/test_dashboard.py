"""What a visitor can and cannot change, and how serving refuses. Actions are sent as a browser sends them."""

import itertools
import json
import re
import socket
import threading
from contextlib import ExitStack

import pandas as pd
import panel as pn
import pytest
from bokeh.document import Document
from click.testing import CliRunner
from landing_helpers import Site, as_frame, traffic

import dqlab
from dqlab import rules
from dqlab.cli import main, serve
from dqlab.views.constraints import ConstraintsTab
from dqlab.views.gate import Gate
from dqlab.views.refresh import RefreshTab
from dqlab.views.served.guest import Guest

SERIALS = itertools.count()
RULE = rules.not_null("a")


@pytest.fixture
def dq():
    frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=4), "a": [1, 2, 3, 4], "g": list("xyxy")})
    return dqlab.DataQuality(frame, window="1D").accept(RULE)


def guest_of(gate):
    return Guest(gate, lambda work: work())


def act(board, name, value="", key=""):
    board.action = json.dumps({"name": name, "value": value, "key": key, "id": next(SERIALS)})


def remove_the_rule(dashboard):
    tab = ConstraintsTab(guest_of(dashboard._gate))
    tab.refresh()
    act(tab.board, "section", "accepted")
    act(tab.board, "reject", key=re.search(r'data-key="(rule-\d+)"', tab.board.body)[1])
    return tab.board


def test_every_document_gets_a_visit_that_ends_with_it(dq):
    dashboard = dq.dashboard()
    app = pn.Column("Mine", dashboard)
    alone, inside = dashboard.get_root(Document()), app.get_root(Document())
    first, second = dashboard._visits.values()
    assert first is not second
    assert "4 rows × 3 columns" in alone.children[0].data.picture
    assert (bool(first.page_style), second.page_style) == (True, "")
    first._post = lambda message, buffers=None: None
    first._handle_msg(json.dumps({"kind": "show", "needsScripts": False}))
    first._thread.submit(int).result()
    assert dq._holder._listeners
    dashboard._cleanup(alone)
    first._thread.shutdown()
    assert not dq._holder._listeners
    assert list(dashboard._visits) == [inside.ref["id"]]


def test_a_visitors_settings_are_their_own_and_outlast_the_owners_appends(dq):
    gate = Gate(dq, is_open=True)
    one, other, told = guest_of(gate), guest_of(gate), []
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
    guest = guest_of(Gate(dq, is_open=False))
    dq.track("sum", "a").refresh()
    assert guest.tracked()["value"].tolist() == [10]
    guest.budget = 0.5
    guest.track("rows").refresh()
    assert guest.tracked()["value"].tolist() == [10, 4]
    assert (len(dq.tracked()), dq.budget) == (1, float("inf"))


def test_a_visitor_cannot_stop_the_owners_stream(dq):
    done = threading.Event()
    stream = dq.follow(iter(done.wait, True), every="1h")
    tab = RefreshTab(guest_of(dq.dashboard()._gate))
    try:
        act(tab.board, "stop", str(id(stream)))
        assert "has not allowed" in tab.board.problem
        assert stream.status == "running"
    finally:
        tab.close()
        done.set()
        stream.stop()


def test_rules_change_only_if_the_owner_allowed_it(dq):
    board = remove_the_rule(dq.dashboard())
    assert "has not allowed" in board.notice
    assert "Remove" not in board.body
    act(board, "section", "suggested")
    act(board, "tick_all", "on")
    act(board, "accept_ticked")
    assert list(dq.constraints) == [RULE]
    onlooker = guest_of(Gate(dq, is_open=False))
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
    assert "has changed since it was opened" in remove_the_rule(dashboards[1]).notice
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
        with ExitStack() as teardown:
            board = dashboard._view._start_visit(dashboard._gate, None, threading.RLock(), teardown)
            assert ('data-action="feedback"' in board.incidents) == editable
            act(board, "feedback", "real", number)
            assert ("has not allowed" in board.problem) != editable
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

"""The explorer with no browser: what it writes, when it redraws and what it lets go."""

import json
import re
import subprocess
import sys
import threading
import weakref
from decimal import Decimal
from html import escape

import numpy as np
import pandas as pd
import panel as pn
import pytest
from helpers import is_freed
from panel.io.resources import CDN_DIST

import dqlab
from dqlab.views import bridge, details, follower, page, snapshot

HOSTILE = "<img src=x onerror=alert(1)>"
AWKWARD = {
    "repeated labels": pd.DataFrame([[10, None, 7], [20, 0.5, 8]], columns=["qty", "qty", "day"]),
    "1 and '1'": pd.DataFrame({0: [1.0, 2.0], 1: [5.0, None], "1": ["p", "q"]}),
    "tuple labels": pd.DataFrame({"shop": [1, 1, 2], "n": [1, 2, 5]}).groupby("shop").agg(["min", "max"]),
    "row MultiIndex": pd.DataFrame({"a": [1, None]}, index=pd.MultiIndex.from_tuples([(1, 1), (1, 1)])),
    "odd labels": pd.DataFrame(np.eye(7), columns=["a.b", "c[0]", "it's", "<b>x</b>", "ID", "id", "count"]),
    "two offsets": pd.DataFrame(
        {"time": ["2024-10-27T02:30+02:00", "2024-10-27T02:30+01:00"], "a": [1, None]}
    ),
    "missing times": pd.DataFrame({"time": pd.to_datetime(["2024-01-01", None, "2024-03-01"])}),
    "durations": pd.DataFrame({"a": pd.to_timedelta([1, 5, None], unit="h")}),
    "no values": pd.DataFrame({"a": [None, None], "b": [np.nan, np.nan]}),
    "infinities": pd.DataFrame({"a": [2, np.inf, -np.inf, np.nan, 4], "b": np.inf}),
    "decimals": pd.DataFrame({"a": [Decimal("1.10"), Decimal("2.20"), Decimal("3.30")]}),
    "lists": pd.DataFrame({"a": [["a", "b"], [], None, ["a", "b"]]}),
    "mixed": pd.DataFrame({"a": ["K7", 7, "7", "K7", None]}),
    "nullable": pd.DataFrame({"a": pd.array([4, None, 10, None], dtype="Int64"), "b": [True, False] * 2}),
    "categorical": pd.DataFrame({"a": pd.Categorical([1, 1, 2, None], categories=[1, 2, 3])}),
    "huge": pd.DataFrame({"a": [2**62 + 1, 2**62 + 2, 2**62 + 3], "b": [-1e30, 0.5, 1e30]}),
    "no rows": pd.DataFrame({"a": pd.Series(dtype=float)}),
    "no columns": pd.DataFrame(index=range(3)),
    "one row": pd.DataFrame({"a": [1.5], "b": ["x"]}),
    "constant": pd.DataFrame({"a": [3, 3], "b": pd.array(["x", "x"], dtype="string[python]")}),
}
FORMS = {
    "rows": lambda dq: dq,
    "loaded": lambda dq: dqlab.load(dq.to_bytes()),
    "no values": lambda dq: dqlab.load(dq.to_bytes(values=False)),
}


def html_of(shown):
    browser = shown.tabs[0].browser
    texts = [pane.object for pane in shown.layout.select(pn.pane.HTML)]
    return "".join([*texts, browser.findings, browser.table, browser.detail])


def drawn(dq):
    shown = page.ExplorerPage(dq)
    shown.refresh()
    return shown


def rows_of(chart):
    return json.loads(chart["data"]["values"], parse_constant=pytest.fail)


def opened(widget):
    """Does what a browser does, and returns the list that collects the kinds of the replies."""
    replies = []
    widget.send = lambda message, buffers=None: replies.append(message["kind"])
    widget._handle_custom_msg({"kind": "show", "needsScripts": False}, [])
    return replies


@pytest.fixture
def dq():
    return dqlab.DataQuality(pd.DataFrame({"a": [1.0, 2, None, 4], "b": [2, 4, 5, 9], "c": list("xxyz")}))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", AWKWARD)
def test_every_part_shows_for_an_awkward_frame(name, form):
    dq = FORMS[form](dqlab.DataQuality(AWKWARD[name]))
    html = html_of(drawn(dq)) + str(snapshot.as_html(dq))
    assert "dq-failure" not in html
    assert html.count(f"{len(AWKWARD[name])} row") >= 2
    for position in range(len(dq.columns)):
        text, charts = details.column(dq, position)
        assert "failed" not in text
        assert all(map(rows_of, charts))


def test_columns_that_come_and_go_between_batches(dq):
    dq.append(pd.DataFrame({"b": [0.5], "c": [np.nan], "d": ["new"]}))
    assert "dq-failure" not in html_of(drawn(dq))


def test_big_integers_keep_every_digit():
    assert f"{2**62 + 3:,}" in snapshot.column_table(AWKWARD["huge"].dq)


def test_users_text_is_escaped():
    frame = pd.DataFrame({HOSTILE: [HOSTILE, 7, None], f"{HOSTILE}1": [1, 2, 4], f"{HOSTILE}2": [1, 2, 5]})
    dq = dqlab.DataQuality(frame, by=HOSTILE + "1")
    html = html_of(drawn(dq)) + str(snapshot.as_html(dq))
    assert escape(HOSTILE) in html
    assert "<img src=x" not in html


def test_estimates_are_marked_and_charts_stay_small():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=300_000)})
    dq = dqlab.DataQuality(frame[:150_000]).merge(dqlab.DataQuality(frame[150_000:]))
    assert dq.measure("distinct", "x").status == "approximate"
    assert re.search(r"≈\d{3},\d{3}<", snapshot.column_table(dq))
    assert "approximate distribution" in snapshot.column_table(dq)
    html, [histogram] = details.column(dq, 0)
    assert "Median</dt><dd>≈" in html
    assert "≈" in histogram["title"]
    assert [row["rows"][0] for row in rows_of(histogram)] == ["≈"] * 20


def test_a_chart_of_lengths_is_bounded():
    dq = dqlab.DataQuality(pd.DataFrame({"text": ["x" * length for length in range(1, 400)]}))
    assert max(len(rows_of(chart)) for chart in details.column(dq, 0)[1]) == 50


def test_the_heat_map_says_when_the_cap_was_hit(dq):
    assert "cap" not in details.correlations(dq)[0]
    assert "only 1 of 3 pairs" in details.correlations(dq.configure(max_pairs=1))[0]


def test_a_part_fails_alone(dq, monkeypatch):
    monkeypatch.setattr(dqlab.DataQuality, "pairs", lambda *_, **__: 1 / 0)
    html = html_of(drawn(dq))
    assert html.count("dq-failure") == 1
    assert "ZeroDivisionError" in html
    assert "Values are missing in 1 of 3 columns" in html


def test_the_open_column_is_kept_when_it_moves():
    frame = AWKWARD["1 and '1'"]
    dq = dqlab.DataQuality(frame)
    shown = drawn(dq)
    shown.tabs[0].browser.selected = 2
    dq.sync(frame[[1, "1", 0]])
    shown.refresh()
    assert shown.tabs[0].browser.selected == 1


def test_a_tab_is_drawn_only_while_it_is_open(dq, monkeypatch):
    class Extra:
        def __init__(self, dq):
            self.layout = pn.Column()

        def refresh(self):
            self.layout.append("drawn")

    monkeypatch.setitem(page.TABS, "Extra", Extra)
    shown = drawn(dq)
    assert len(shown.tabs[-1].layout) == 0
    shown.layout.select(pn.Tabs)[0].active = len(page.TABS) - 1
    assert len(shown.tabs[-1].layout) == 1


def test_a_burst_of_appends_is_drawn_seldom_and_to_its_end(dq, monkeypatch):
    monkeypatch.setattr(follower, "SHORTEST_REST", 1)
    seen, done = [], threading.Event()

    def redraw():
        seen.append(dq.metric("rows"))
        if seen[-1] == 34:
            done.set()

    following = follower.Follower(dq, redraw, threading.RLock())
    for _ in range(30):
        dq.append(pd.DataFrame({"a": [1]}))
    assert done.wait(60)
    following.stop()
    assert len(seen) < 15


def test_a_failing_view_does_not_fail_an_append(dq):
    following = follower.Follower(dq, lambda: 1 / 0, threading.RLock())
    assert dq.append(pd.DataFrame({"a": [1]})).metric("rows") == 5
    following.stop()


def test_a_closed_widget_frees_its_page_and_its_data():
    dq = dqlab.DataQuality(pd.DataFrame({"a": [1, None]}))
    widget = dq.widget()
    replies = opened(widget)
    assert replies == ["document"]
    widget.close()
    dq.append(pd.DataFrame({"a": [1]}))
    assert replies == ["document"]
    freed = weakref.ref(dq)
    del dq
    assert is_freed(freed)


def test_the_page_names_no_outside_file(dq):
    link = bridge.Bridge(drawn(dq).layout, print)
    # Newer Panels name the folder of their CDN, which is no file.
    addresses = set(re.findall(r"https?://[^/\"]+", link.document().decode().replace(f'"{CDN_DIST}"', "")))
    link.close()
    assert addresses <= {"https://vega.github.io"}  # A schema's name, which is never fetched.


def test_a_redraw_reaches_the_browser(dq):
    shown, patches = drawn(dq), []
    link = bridge.Bridge(shown.layout, patches.append)
    link.document()
    dq.append(pd.DataFrame({"a": [7]}))
    shown.refresh()
    link.close()
    changed = {event["attr"] for patch in patches for event in json.loads(patch)["events"]}
    assert changed >= {"findings", "table", "detail", "data", "text"}


def test_the_output_is_small_at_500_columns():
    values = np.random.default_rng(0).normal(size=(100, 500))
    explorer = dqlab.DataQuality(pd.DataFrame(values).mask(values > 2)).explore()
    bundle = explorer._repr_mimebundle_()
    explorer.close()
    assert "The first 40 of 500 columns" in bundle["text/html"]
    assert len(json.dumps(bundle)) < 100_000


def test_a_terminal_gets_plain_text_and_imports_stay_light():
    script = """
import sys, pandas as pd, dqlab
assert not {"dqlab.views", "panel", "altair", "ipywidgets"} & set(sys.modules)
from IPython.terminal.interactiveshell import TerminalInteractiveShell
from traitlets.config import Config
shell = TerminalInteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
bundle, _ = shell.display_formatter.format(pd.DataFrame({"a": [1, None, 3]}).dq)
assert list(bundle) == ["text/plain"] and "panel" not in sys.modules
print(bundle["text/plain"])
"""
    text = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "3 rows × 1 column" in text
    assert "a is missing in 1 row" in text


def test_only_correlations_that_are_there_are_called_strong():
    frame = pd.DataFrame({"a": [1, 2, 3, 4] * 5, "b": [1, -1, -1, 1] * 5})
    assert "No two columns are correlated beyond ±0.1." in details.correlations(frame.dq)[0]
    assert "Strongest: a with c (-1.00).<" in details.correlations(frame.assign(c=-frame["a"]).dq)[0]

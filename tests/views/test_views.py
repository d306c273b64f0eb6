"""The explorer with no browser: what it writes, when it redraws and what it lets go."""

import json
import re
import subprocess
import sys
import weakref
from decimal import Decimal
from html import escape

import numpy as np
import pandas as pd
import pytest
from helpers import is_freed, until
from view_helpers import (
    drawn,
    open_tab,
    refresh,
    send,
    settle,
    threads,
)

import dqlab
from dqlab.views import libraries, scheduler, snapshot
from dqlab.views.explorer import page
from dqlab.views.overview import details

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
    return "".join(
        one.parts[name] for one in (shown, *shown.children) for name in one.PARTS if name not in one.CHARTS
    )


def addresses_in(replies):
    return set(re.findall(r"https?://[^/\\\"]+", json.dumps(replies) + libraries.script("widget.js")))


def rows_of(chart):
    return json.loads(chart["data"]["values"], parse_constant=pytest.fail)


def opened(widget):
    """Does what a browser does, and returns the list that collects the kinds of the replies."""
    replies = []
    widget.send = lambda message: replies.append(json.loads(message["json"])["kind"])
    widget._handle_custom_msg({"kind": "show"}, [])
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
    assert snapshot.column_table(dq).count("<tr data-position") == len(dq.columns)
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
    send(shown.tabs["Overview"], "column", 2)
    dq.sync(frame[[1, "1", 0]])
    refresh(shown)
    assert shown.tabs["Overview"].parts["selected"] == "1"


def test_a_tab_is_built_on_its_first_click_and_drawn_only_while_it_is_open(dq):
    shown = drawn(dq)
    assert list(shown.tabs) == ["Overview"]
    open_tab(shown, "Impute")
    before = shown.tabs["Overview"].parts["table"]
    dq.append(pd.DataFrame({"new": [1]}))
    refresh(shown)
    assert (list(shown.tabs), shown.tabs["Overview"].parts["table"]) == (["Overview", "Impute"], before)
    assert ">new<" in open_tab(shown, "Overview").parts["table"]


def test_every_tab_is_named_as_its_slot(dq):
    shown = drawn(dq)
    for title, entry in page.TABS.items():
        assert entry.name == settle(open_tab(shown, title)).NAME
    assert "dq-failure" not in html_of(shown)


def test_a_swap_reaches_every_tab_and_the_page_follows_the_new_data(dq):
    shown, other = drawn(dq), dqlab.DataQuality(pd.DataFrame({"z": [1.0, None]}))
    assert "a lacks" in open_tab(shown, "Impute").parts["lead"].replace("<b>", "").replace("</b>", "")
    shown.workspace.swap(other)
    until(lambda: "2 rows × 1 column" in shown.parts["header"])
    assert "z lacks" in shown.tabs["Impute"].parts["lead"].replace("<b>", "").replace("</b>", "")
    assert ">z<" in open_tab(shown, "Overview").parts["table"]
    other.append(pd.DataFrame({"z": [3.0]}))
    until(lambda: "3 rows" in shown.parts["header"])
    assert (shown.workspace.original, dq._holder._listeners) == (dq, {})


def test_an_action_on_columns_that_have_moved_since_hits_none(dq):
    shown = drawn(dq)
    send(tab := shown.tabs["Overview"], "column", 0)
    seen = tab.parts["edition"]
    dq.sync(pd.DataFrame({"c": ["x"], "b": [1], "a": [1.0]}))
    refresh(shown)
    send(tab, "column", 0, edition=seen)
    assert tab.parts["selected"] == "2"
    send(tab, "column", 0)
    assert tab.parts["selected"] == "0"


def test_an_action_that_arrives_twice_is_done_once(dq, monkeypatch):
    tab, done = drawn(dq).tabs["Overview"], []
    monkeypatch.setattr(tab, "answer", done.append)
    for _ in range(2):
        send(tab, "column", 1, id="same")
    assert len(done) == 1


def test_a_burst_of_appends_is_drawn_seldom_and_to_its_end(dq, monkeypatch):
    monkeypatch.setattr(scheduler, "SHORTEST_REST", 1)
    shown = drawn(dq, replies := [])
    for _ in range(30):
        dq.append(pd.DataFrame({"a": [1]}))
    until(lambda: "34 rows" in shown.parts["header"])
    assert sum("header" in one["parts"] for reply in replies for one in reply.get("components", ())) < 15


def test_a_failing_view_does_not_fail_an_append(dq, monkeypatch):
    shown = drawn(dq)
    monkeypatch.setattr(shown.tabs["Overview"], "refresh", lambda: 1 / 0)
    assert dq.append(pd.DataFrame({"a": [1]})).metric("rows") == 5
    until(lambda: "ZeroDivisionError" in shown.parts["problem"] and "5 rows" in shown.parts["header"])


def test_a_closed_widget_frees_its_page_and_its_data():
    dq = dqlab.DataQuality(pd.DataFrame({"a": [1, None]}))
    widget = dq.widget()
    replies = opened(widget)
    assert replies[-1] == "live"
    widget.close()
    replies.clear()
    dq.append(pd.DataFrame({"a": [1]}))
    until(lambda: not threads())
    assert replies == []
    freed = weakref.ref(dq)
    del dq
    assert is_freed(freed)


def test_the_page_names_no_outside_file(dq):
    drawn(dq, replies := [])
    assert addresses_in(replies) == {"https://vega.github.io"}  # A schema's name, which is never fetched.


def test_a_redraw_sends_the_browser_what_changed_and_no_more(dq):
    shown = drawn(dq, replies := [])
    with shown.scheduler.lock:
        replies.clear()
        dq.append(pd.DataFrame({"a": [7]}))
        refresh(shown)
    changed = {name for reply in replies for one in reply["components"] for name in one["parts"]}
    assert changed >= {"header", "findings", "table", "detail", "column-charts", "missing-values"}
    assert not changed & {"toolbar", "tabs"}


def test_vegas_scripts_are_among_panels_files():
    scripts = libraries.vega_scripts()
    assert list(scripts) == ["vega", "vegaLite", "vegaEmbed"]
    assert all(f".{name}=" in source[:2000] for name, source in scripts.items())


def test_a_page_is_live_before_altair_is_loaded_and_never_loads_panel():
    script = """
import json, sys, threading, pandas as pd, dqlab
charted = threading.Event()
def send(message):
    message = json.loads(message["json"])
    if message["kind"] in ("live", "scripts"):
        print(message["kind"], sorted({"altair", "panel", "bokeh"} & set(sys.modules)))
    if any(one["parts"].get("column-charts") for one in message.get("components", ())):
        charted.set()
widget = pd.DataFrame({"a": [1, None, 3]}).dq.widget()
widget.send = send
widget._handle_custom_msg({"kind": "show"}, [])
assert charted.wait(100)
widget._handle_custom_msg({"kind": "scripts"}, [])
widget.close()
"""
    text = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert text.splitlines() == ["live []", "scripts ['altair']"]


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


def test_a_long_range_of_outliers_is_left_to_the_tooltip():
    dq = pd.DataFrame({"x": [*np.linspace(0.5, 9.5, 400), 790_900.5, 1_040_720.5]}).dq
    bar = rows_of(details.column(dq, 0)[1][0])[-1]
    assert (bar["label"], bar["value"][:7]) == ("2 far out", "790,900")


def test_an_app_with_no_rows_and_a_report_set_outliers_apart(tmp_path):
    dq = pd.DataFrame({"x": [*np.linspace(0.5, 9.5, 200), 9000]}).dq
    dq.export_app(tmp_path / "app")
    app = dqlab.load(next((tmp_path / "app").rglob("*.dq")))
    assert rows_of(details.column(app, 0)[1][0])[-1]["label"] == "1 far out: 9000"
    assert app.metric("histogram", "x").equals(dq.metric("histogram", "x"))
    dq.export(tmp_path / "report.html")
    assert "1 far out: 9000" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_blank_tick_box_is_not_mapped_as_missing():
    frame = pd.DataFrame({"pie": ["Apple", None, None] * 20, "age": [*range(59), None]})
    html, [chart] = details.missing(dqlab.DataQuality(frame, meanings={"pie": "tick box"}))
    assert {cell["y"][6:] for cell in rows_of(chart)} == {"age"}
    assert "1 column of tick boxes" in html


def test_the_table_gives_no_mean_of_an_identifier():
    table = snapshot.column_table(pd.DataFrame({"id": range(1, 101)}).dq)
    assert ">100<" in table
    assert "50.5" not in table

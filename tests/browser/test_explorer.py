"""The explorer in JupyterLab. Every test also fails on a page error or a request that leaves 127.0.0.1."""

import re
import subprocess
import sys

import nbformat
from playwright.sync_api import expect

SMALL = """
frame = pd.DataFrame({"price": [1.0, 2, None, 4], "weight": [2, 4, 5, 9], "place": list("xxyz")})
dq = frame.dq
"""
WIDE = """
values = np.random.default_rng(0).normal(size=(200, 500))
values[7, 300] = 1e6
wide = pd.DataFrame(values).mask(values < -2).add_prefix("c")
"""
HOSTILE = "<img src=x onerror=window.hit=1>"


def names(explorer):
    return explorer.locator(".dq-columns tbody tr:visible td:first-child")


def open_column(explorer, name):
    names(explorer).get_by_text(name, exact=True).click()
    expect(explorer.locator(".dq-detail .dq-heading b")).to_have_text(name)


def chart(explorer, name="column-charts"):
    return explorer.locator(f".dq-{name} svg")


def bars(explorer):
    return chart(explorer).locator(".mark-rect").first.locator("path")


def test_it_follows_every_change_and_keeps_the_users_place(notebook):
    explorer = notebook.explore(1, SMALL + "dq")
    title = explorer.locator(".dq-title")
    explorer.get_by_role("searchbox").press_sequentially("p")
    explorer.get_by_role("columnheader", name="Column").click()
    expect(names(explorer)).to_have_text(["place", "price"])
    open_column(explorer, "place")
    expect(chart(explorer)).to_contain_text('"z"')
    expect(bars(explorer)).to_have_count(3)

    notebook.run(2, 'for _ in range(20): dq.append(pd.DataFrame({"price": [3], "place": ["new"]}))')
    expect(title).to_have_text("24 rows × 3 columns")
    expect(bars(explorer)).to_have_count(4)
    expect(chart(explorer)).to_contain_text('"new"')
    expect(chart(explorer, "missing-values")).to_contain_text("weight")

    notebook.run(2, 'frame.loc[0, "place"] = "edited"')
    expect(chart(explorer)).to_contain_text('"edited"')
    notebook.run(2, "dq.configure(max_pairs=1);")
    expect(explorer).to_contain_text("only 1 of 3 pairs")
    notebook.run(2, 'dq.sync(frame[["place", "price"]].assign(place="synced"));')
    expect(title).to_have_text("4 rows × 2 columns")
    expect(chart(explorer)).to_contain_text('"synced"')

    expect(explorer.get_by_role("searchbox")).to_have_value("p")
    expect(explorer.locator('th[aria-sort="ascending"]')).to_have_text("Column")
    expect(explorer.locator('tr[aria-current="true"]')).to_contain_text("place")


def test_it_follows_while_a_cell_is_still_running(notebook):
    explorer = notebook.explore(1, SMALL + "dq.explore()")
    flag = notebook.path.with_name("go-on")
    wait = f"while not os.path.exists({flag.name!r}): time.sleep(0.05)"
    notebook.start(2, f"import os, time\nfor _ in range(5): dq.append(frame)\n{wait}")
    try:
        expect(explorer.locator(".dq-title")).to_contain_text("24 rows")
    finally:
        flag.touch()
    notebook.finish()


def test_a_widget_sits_in_a_layout_and_typing_fires_no_shortcut(notebook):
    source = "import ipywidgets as w\nw.VBox([w.Label('above'), w.HBox([dq.widget()])])"
    explorer = notebook.explore(1, SMALL + source)
    assert explorer.bounding_box()["width"] > 800
    explorer.get_by_role("searchbox").click()
    notebook.page.keyboard.type("ddabx")
    expect(explorer).to_contain_text("none of 3 match")
    expect(notebook.page.locator(".jp-Notebook .jp-Cell")).to_have_count(3)
    notebook.run(2, "dq.append(frame);")
    expect(explorer.locator(".dq-title")).to_contain_text("8 rows")


def test_users_text_stays_text(notebook):
    labels = [HOSTILE, "a.b", "c[0]", "it's", "$x$"]
    source = f"pd.DataFrame({{n: [1, 2, i, None] for i, n in enumerate({labels})}}).assign(v={labels[:4]}).dq"
    explorer = notebook.explore(1, source)
    expect(names(explorer)).to_have_text([*labels, "v"])
    for label in labels[1:]:
        expect(chart(explorer, "missing-values")).to_contain_text(label)
        expect(chart(explorer, "correlations")).to_contain_text(label)
    open_column(explorer, "v")
    expect(chart(explorer)).to_contain_text("it's")
    bars(explorer).first.hover()
    expect(notebook.page.locator("#vg-tooltip-element")).to_contain_text(HOSTILE)
    expect(notebook.page.locator('img[src="x"], mjx-container')).to_have_count(0)
    assert notebook.page.evaluate("window.hit") is None


def test_it_starts_empty_fits_the_cell_and_takes_the_dark_theme(notebook):
    explorer = notebook.explore(1, SMALL + "dq = dqlab.DataQuality()\ndq")
    expect(explorer).to_contain_text("There are no rows yet")
    notebook.run(2, "dq.append(frame);")
    for name in ("column-charts", "missing-values", "correlations"):
        expect(chart(explorer, name)).to_be_visible()
    assert explorer.evaluate("host => host.clientWidth <= 900 && host.scrollWidth <= host.clientWidth")
    notebook.page.emulate_media(color_scheme="dark")
    light_ink = re.compile(r"rgba?\(255, 255, 255")
    expect(names(explorer).first).to_have_css("color", light_ink)
    expect(chart(explorer).locator("text").first).to_have_css("color", light_ink)
    notebook.page.emulate_media(color_scheme="light")
    expect(names(explorer).first).not_to_have_css("color", light_ink)


def test_a_cleared_output_frees_its_data(notebook):
    notebook.explore(1, SMALL + "display(dq)")
    notebook.command("notebook:clear-all-cell-outputs")
    source = """
import gc, time, weakref
freed = weakref.ref(dq)
del dq, frame
for _ in range(100):
    gc.collect()
    if freed() is None:
        break
    time.sleep(0.2)
freed() is None
"""
    expect(notebook.run(2, source)).to_contain_text("True")


def test_500_columns(notebook):
    explorer = notebook.explore(1, WIDE + "wide.dq")
    expect(explorer.locator('tr[aria-current="true"]')).to_contain_text("c300")
    expect(explorer.locator('tr[aria-current="true"]')).to_be_in_viewport()
    expect(explorer).to_contain_text("of 124,750 pairs")
    explorer.get_by_role("columnheader", name="Max").click()
    expect(names(explorer).first).to_have_text("c300")
    explorer.get_by_role("searchbox").fill("c499")
    open_column(explorer, "c499")
    notebook.save()
    assert notebook.path.stat().st_size < 300_000


def test_it_survives_a_reload_and_leaves_a_snapshot(open_notebook):
    # A kernel of its own, so that the reload need not restore the widgets of all earlier tests.
    notebook = open_notebook("reloaded", [nbformat.v4.new_code_cell() for _ in range(3)])
    notebook.run(0, "import numpy as np, pandas as pd, dqlab")
    notebook.explore(1, SMALL + "dq")
    notebook.reload()
    explorer = notebook.explorer(1)
    open_column(explorer, "place")
    notebook.run(2, 'dq.append(pd.DataFrame({"place": ["later"]}));')
    expect(chart(explorer)).to_contain_text('"later"')
    snapshots = notebook.output(1).locator(".dq-title:visible")
    expect(snapshots).to_have_count(1)

    notebook.restart_kernel()
    expect(explorer).to_contain_text("the kernel was restarted")
    notebook.reload()
    expect(notebook.output(1).get_by_text("model not found")).to_be_attached()
    expect(notebook.output(1).get_by_text("model not found")).to_be_hidden()
    expect(snapshots).to_have_text(["4 rows × 3 columns"])

    command = [sys.executable, "-m", "nbconvert", "--to=html", "--template=basic", notebook.path]
    subprocess.run(command, check=True, capture_output=True)
    exported = notebook.page.context.browser.new_page()
    exported.set_content(notebook.path.with_suffix(".html").read_text())
    expect(exported.locator(".dq-title:visible")).to_have_text(["4 rows × 3 columns"])
    exported.close()


def test_it_goes_live_in_a_browser_too_slow_for_anywidget(notebook):
    late = """
from unittest.mock import patch
from dqlab.views.host import Host
with patch.object(Host, "_esm", "await new Promise((go) => setTimeout(go, 2100));" + Host._esm):
    display(dq)
"""
    expect(notebook.explore(1, SMALL + late).locator(".dq-title")).to_have_text("4 rows × 3 columns")
    notebook.page_errors = [error for error in notebook.page_errors if "Failed to initialize" not in error]


def test_two_views_can_share_a_page(notebook):
    for index in (1, 2):
        notebook.explore(index, SMALL + "dq")
    for index in (1, 2):
        open_column(notebook.explorer(index), "place")


def test_it_works_where_only_the_hosts_own_thread_can_send(notebook):
    as_in_marimo = """
import sys, threading
from unittest.mock import patch
with patch.dict(sys.modules, marimo=sys):
    widget = dq.widget()
send, own = widget.send, lambda: not threading.current_thread().name.startswith("dqlab")
widget.send = lambda message: own() and send(message)
widget
"""
    explorer = notebook.explore(1, SMALL + "import dqlab.views.host\n" + as_in_marimo)
    open_column(explorer, "place")
    expect(chart(explorer)).to_contain_text('"z"')
    notebook.run(2, "dq.append(frame);")
    expect(explorer.locator(".dq-title")).to_contain_text("8 rows")


def test_the_keyboard_moves_between_tabs(notebook):
    explorer = notebook.explore(1, SMALL + "dq")
    explorer.get_by_role("tab", name="Overview").press("End")
    notebook.page.keyboard.press("Enter")
    expect(explorer.get_by_role("tab", selected=True)).to_have_text("Refresh")
    expect(explorer.get_by_role("tabpanel", name="Refresh")).to_be_visible()
    expect(explorer.get_by_text("Nothing is tracked yet")).to_be_visible()
    expect(explorer.locator(".dq-live")).to_be_hidden()


def test_a_click_hits_the_item_that_was_under_the_pointer_once(notebook):
    accept = "dq.accept([dqlab.rules.not_null(name) for name in frame])"
    explorer, mouse = notebook.explore(1, SMALL + accept), notebook.page.mouse
    explorer.get_by_role("tab", name="Constraints").click()
    explorer.locator('[data-action="section"][data-value="accepted"]').click()
    remove = explorer.get_by_role("button", name="Remove")
    expect(remove).to_have_count(3)
    remove.first.click()
    expect(remove).to_have_count(2)
    remove.first.hover()
    mouse.down(click_count=2)  # The second half of a slow double click, on the rule that has moved up.
    mouse.up(click_count=2)
    expect(explorer.locator(".dq-constraints")).to_have_attribute("aria-busy", "false")
    notebook.run(2, "assert [rule.columns[0] for rule in dq.constraints] == ['weight', 'place']")

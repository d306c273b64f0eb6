"""The Impute tab in JupyterLab, from the pointer through to the new frame in the kernel."""

import importlib.util

import pytest
from playwright.sync_api import expect
from test_constraints_tab import HOSTILE, press

# `patient` stands still until the gate opens, so the test decides how long a comparison runs.
READINGS = f"""
import threading
hostile, gate = {HOSTILE!r}, threading.Event()

@dqlab.define_imputer(online=True)
def patient(values):
    gate.wait(120)
    return values.ffill().fillna(0)

frame = pd.DataFrame(
    {{"time": pd.date_range("2024-03-01", periods=240, freq="h"), hostile: np.sin(np.arange(240) / 9)}}
)
frame.loc[[*range(40, 46), 90, 91, 150], hostile] = np.nan
dq = frame.dq
dq
"""


def test_compare_cancel_and_fill(notebook):
    explorer, page = notebook.explore(1, READINGS), notebook.page
    explorer.get_by_text("Impute", exact=True).click()
    expect(explorer.locator(".dq-lead")).to_contain_text(f"{HOSTILE} lacks 9 values")
    expect(explorer.locator(".dq-pattern-part svg")).to_contain_text("2024-03-01")

    explorer.get_by_label("Time budget").select_option(label="300 s")
    press(explorer, "Compare imputers")
    expect(explorer.locator(".dq-progress")).to_contain_text("patient")
    expect(notebook.run(2, "6 * 7")).to_contain_text("42")
    press(explorer, "Cancel")
    expect(explorer.locator(".dq-verdict")).to_contain_text("led when the comparison was stopped")
    expect(explorer.locator(".dq-absences-part")).to_contain_text("patient")

    notebook.run(2, "gate.set()")
    explorer.get_by_label("Time budget").select_option(label="2 s")
    press(explorer, "Compare again")
    expect(explorer.locator(".dq-verdict")).to_contain_text("did best")
    expect(explorer.locator(".dq-error-bar").first).to_be_visible()
    size = page.viewport_size
    page.set_viewport_size(size | {"width": 760})
    assert explorer.locator(".dq-leaders").evaluate("box => box.scrollWidth <= box.clientWidth")
    page.set_viewport_size(size)
    explorer.locator('.dq-leaders tr[data-value="mean"]').click()
    expect(explorer.locator(".dq-tradeoff-part svg")).to_contain_text("mean")
    zoom = explorer.locator(".dq-zoom-part svg")
    expect(zoom).to_contain_text("mean")
    expect(zoom).to_contain_text("03-02")
    press(explorer, "Next")
    expect(zoom).to_contain_text("03-04")

    press(explorer, "with this method")
    expect(explorer.locator(".dq-filled")).to_contain_text("9 filled by mean")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(explorer, "Copy the code")
    expect(explorer.get_by_text("Copied the code.")).to_be_visible()
    code = page.evaluate("navigator.clipboard.readText()")
    notebook.run(2, f"{code}\npd.testing.assert_frame_equal(dq.explore().imputation.data, cleaned)")
    notebook.run(2, "assert (frame[hostile].count(), cleaned[hostile].count()) == (231, 240)")

    notebook.run(2, "frame.loc[0, hostile] = 5")
    expect(explorer.locator(".dq-stale")).to_have_count(1)
    expect(explorer.locator(".dq-halted")).to_contain_text("The data has changed")
    assert page.evaluate("window.hit") is None


# The pool is cut down, so that the network gets its turn on a busy machine too.
WAVE = """
from functools import partialmethod
from unittest import mock
few = partialmethod(dqlab.DataQuality.compare_imputers, methods=["mean", "gru(steps=30)"])
(patch := mock.patch.object(dqlab.DataQuality, "compare_imputers", few)).start()
wave = pd.DataFrame({"level": np.sin(np.arange(400) / 9)}, pd.date_range("2024-03-01", periods=400, freq="h"))
holed = wave.mask((np.arange(400) % 50 == 25)[:, None])
holed.dq
"""


@pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="gru needs the deep extra")
def test_the_gru_imputer_fills_from_its_tab(notebook):
    explorer = notebook.explore(1, WAVE)
    try:
        explorer.get_by_role("tab", name="Impute").click()
        explorer.get_by_label("Time budget").select_option(label="120 s")
        press(explorer, "Compare imputers")
        explorer.locator('.dq-leaders tr[data-value^="gru"]').click()
        expect(explorer.locator(".dq-zoom-part svg")).to_contain_text("gru")
        press(explorer, "with this method")
        expect(explorer.locator(".dq-filled")).to_contain_text("8 filled by gru")
        notebook.run(2, "np.testing.assert_allclose(holed.dq.explore().data, wave, atol=0.05)")
    finally:
        notebook.run(2, "patch.stop();")

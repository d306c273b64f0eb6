"""The Impute tab in JupyterLab, from the pointer through to the new frame in the kernel."""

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
    expect(explorer.get_by_text("Copied.")).to_be_visible()
    code = page.evaluate("navigator.clipboard.readText()")
    assert code == explorer.locator(".dq-filled pre").inner_text()
    notebook.run(2, f"{code}\npd.testing.assert_frame_equal(dq.explore().imputation.data, result.data)")
    notebook.run(2, "assert (frame[hostile].count(), result.data[hostile].count()) == (231, 240)")

    notebook.run(2, "frame.loc[0, hostile] = 5")
    expect(explorer.locator(".dq-stale")).to_have_count(2)
    assert page.evaluate("window.hit") is None

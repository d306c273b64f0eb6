"""The Feeds view in JupyterLab, from a silent feed through its chart to feedback in the kernel."""

from playwright.sync_api import expect
from test_constraints_tab import HOSTILE

WATCHED = f"""
def events(first, last, feeds):
    times = pd.date_range(first, last, freq="3min", inclusive="left")
    return pd.DataFrame({{"timestamp": times.repeat(len(feeds)), "feed": feeds * len(times), "code": 204}})

monitor = dqlab.Monitor(by="feed", status="code", intervals=["1h", "6h"], histories=["7D"], delays=["0s"])
monitor.observe(events("2025-03-03", "2025-03-07", ["!steady", {HOSTILE!r}]))
"""


def test_a_feed_that_falls_silent_is_shown_and_takes_feedback(notebook):
    view, page = notebook.run(1, WATCHED).locator(".dq-host .dq-board"), notebook.page
    chart = view.locator(".dq-chart-part")
    expect(view.locator(".dq-lead")).to_contain_text("No incident is open")
    expect(chart.locator("[class*=observed_marks] > path")).to_have_count(95)
    expect(chart).to_contain_text("204 (≤20)")

    notebook.run(2, 'monitor.observe(events("2025-03-07", "2025-03-07 03:30", ["!steady"]));')
    expect(view.locator(".dq-tile").first).to_have_text(f"{HOSTILE}critical")
    expect(chart.locator("[class*=outliers_marks] > path")).to_have_count(0)
    incident = view.locator(".dq-incidents tr")
    incident.get_by_text("received none").click()
    expect(chart.locator("[class*=outliers_marks] > path")).to_have_count(3)
    ties = chart.locator("[class*=ties_marks] > line")
    expect(ties).to_have_count(3)
    assert ties.first.bounding_box()["height"] > 50
    expect(view.locator(".dq-switches-part")).to_contain_text(HOSTILE)

    view.get_by_label("Interval").select_option("6h")
    expect(chart).to_contain_text("events per 6 hours")
    incident.get_by_role("button", name="Expected").dblclick(delay=120)
    expect(incident).to_contain_text("marked expected")
    notebook.run(2, 'assert monitor.alerts()["feedback"].tolist() == ["expected"]')
    incident.get_by_role("button", name="Clear").press("Enter")
    expect(incident).not_to_contain_text("marked")
    notebook.run(2, 'assert monitor.alerts()["feedback"].isna().all()')
    view.get_by_role("button", name="Undo").dblclick(delay=120)
    expect(view).to_have_attribute("aria-busy", "false")
    notebook.run(2, 'assert monitor.alerts()["feedback"].tolist() == ["expected"]')
    assert view.evaluate("board => board.scrollWidth <= board.clientWidth && board.clientWidth <= 900")
    assert page.evaluate("window.hit") is None
    notebook.save()
    assert notebook.path.stat().st_size < 100_000

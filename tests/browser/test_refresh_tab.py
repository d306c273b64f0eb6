"""The Refresh tab in JupyterLab, from the budget's slider through to what runs in the kernel."""

from playwright.sync_api import expect
from test_constraints_tab import HOSTILE
from test_windows_tab import drag, shown

# `costly` sleeps, so it costs at least 20 ms on any machine: many times the lowest budget.
TRACKED = f"""
import threading, time
hostile = {HOSTILE!r}
batch = pd.DataFrame({{hostile: [1.0, 2.0]}})

def costly(values):
    time.sleep(0.02)
    return values.sum()

def runs_in(refreshes):
    for _ in range(refreshes):
        dq.append(batch).refresh()
    return (dq.refreshes(last=refreshes)["name"] == f"costly({{hostile}})").sum()

def threads():
    return [one for one in threading.enumerate() if one.name in ("dqlab-scheduler", "dqlab-job")]

dq = dqlab.DataQuality(batch).track(costly, hostile).track("rows")
dq
"""


def test_a_lower_budget_refreshes_a_costly_metric_less_often_and_closing_stops_the_tab(notebook):
    explorer, page = notebook.explore(1, TRACKED), notebook.page
    explorer.get_by_text("Refresh", exact=True).click()
    expect(shown(explorer, "Budget")).to_have_text("no limit")
    row = explorer.locator(".dq-tracked tbody tr", has_text=f"costly({HOSTILE})")
    importance = row.get_by_role("textbox")
    importance.fill("2.")
    notebook.start(2, "assert runs_in(10) == 10")
    notebook.finish()
    expect(row.locator("svg")).to_have_text("Ran 10 times")
    expect(explorer.locator(".dq-chart-part svg")).to_contain_text("Time spent against the budget")
    importance.press("End")
    page.keyboard.type("5\n")
    expect(importance).to_have_value("2.5")

    drag(explorer, "Budget", 0)
    page.mouse.up()
    explorer.get_by_label("Keep refreshing").check()
    expect(explorer.locator(".dq-refresh")).to_have_attribute("aria-busy", "false")
    notebook.run(
        2, "assert (dq.budget, dq.tracked()['importance'][0]) == (0.001, 2.5)\nassert runs_in(10) <= 2"
    )
    expect(explorer.locator(".dq-lead")).to_contain_text("1 ms budget")

    notebook.run(2, "dq.append(batch).budget = None")
    expect(shown(explorer, "Budget")).to_have_text("no limit")
    expect(row.locator("td").nth(1)).to_have_text("66")
    expect(importance).to_have_value("2.5")
    assert page.evaluate("window.hit") is None

    row.get_by_role("button", name="Untrack").dblclick(delay=120)
    expect(explorer.locator(".dq-refresh")).to_have_attribute("aria-busy", "false")
    notebook.run(2, "assert dq.tracked()['name'].tolist() == ['rows()']")
    explorer.get_by_role("button", name="Undo").press("Enter")
    expect(row.locator("td").nth(1)).to_have_text("66")
    expect(importance).to_have_value("2.5")

    notebook.run(2, "going = threads()\nassert going")
    notebook.command("notebook:clear-all-cell-outputs")
    notebook.run(2, "for one in going:\n    one.join(50)\ndq.append(batch)\nassert not threads()")

"""The Rows tab in JupyterLab, from a click through to the frame and the rule in the kernel."""

from playwright.sync_api import expect
from test_constraints_tab import HOSTILE, press

ORDERS = f"""
frame = pd.DataFrame(
    {{"price": np.arange(120) % 60 + 1, "city": ["Oslo", "Rome", "Lima"] * 40, "note": {HOSTILE!r}}},
    index=[f"o{{n}}" for n in range(120)],
)
frame.loc["o7", "city"] = "ROME"
view = frame.dq.explore()
view
"""
FILTERED = """
expected = frame.query("price > 50 and city == 'Oslo'").sort_values("price", kind="stable")
pd.testing.assert_frame_equal(view.rows, expected)
assert set(frame.dq.validate().failing_rows().index) == set(expected.index)
"""


def test_from_a_filter_to_the_frame_and_a_rule(notebook):
    explorer, page = notebook.explore(1, ORDERS), notebook.page
    explorer.get_by_role("tab", name="Rows").click()
    tab = explorer.locator(".dq-rows")
    lead, labels = tab.locator(".dq-lead"), tab.locator("tbody th")
    press(tab, "Next")
    expect(labels.first).to_have_text("o50")

    tab.get_by_label("Only flagged rows").check()
    expect(labels).to_have_text(["o7"])
    tab.get_by_role("button", name="expected Rome").press("Enter")
    expect(tab.locator(".dq-detail-part")).to_contain_text("city in row o7")
    press(tab, "Show all rows")

    box = tab.get_by_role("textbox", name="Filter")
    box.fill("prise > 50")
    expect(tab.get_by_role("alert")).to_contain_text("Did you mean 'price'?")
    box.fill("price > 50")
    expect(lead).to_contain_text("20 of 120 rows")
    tab.get_by_role("button", name='"Lima": 8 rows of 40').dblclick()
    expect(tab).to_have_attribute("aria-busy", "false")
    expect(lead).to_contain_text("8 of 120 rows")
    tab.get_by_role("toolbar", name="Filter by city").get_by_role("button").last.focus()
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(tab.locator(".dq-chip")).to_contain_text("Oslo")
    press(tab, "price")
    expect(labels).to_have_text(["o51", "o111", "o54", "o114", "o57", "o117"])

    press(tab, "Forbid such rows")
    expect(tab.locator(".dq-notice-part")).to_contain_text("6 rows break it now")
    notebook.run(2, FILTERED)
    press(tab, "Undo")
    expect(tab.locator(".dq-notice-part")).to_contain_text("Took back")
    notebook.run(2, "assert not frame.dq.constraints")
    assert page.evaluate("window.hit") is None

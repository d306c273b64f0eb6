"""The Rows tab in JupyterLab, from a click through to the frame and the rule in the kernel."""

from playwright.sync_api import expect
from test_constraints_tab import HOSTILE, press
from test_served import open_tab, server, visit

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
    expect(labels.first).to_have_text("o25")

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


READINGS = """
rng = np.random.default_rng(0)
frame = pd.DataFrame(
    {
        "at": pd.date_range("2024-01-01", periods=2400, freq="1h"),
        "level": rng.normal(50, 2, 2400),
        "city": rng.choice(["Oslo", "Rome"], 2400),
    }
)
frame.loc[1200:1223, "level"] += 6
frame.loc[7, "city"], frame.loc[[3, 9], "level"] = "Oslo ", None
frame.dq.configure(window="1D").accept(dqlab.rules.not_null("level"))
frame.dq.validate()
view = frame.dq.explore()
view
"""


def test_a_finding_a_bar_a_region_a_rule_and_a_fix_lead_to_their_rows(notebook):
    explorer = notebook.explore(1, READINGS)

    def turn_to(title):
        explorer.get_by_role("tab", name=title).click()
        return explorer.locator(f".dq-{title.lower()}")

    def check(chip, count, rows):
        expect(explorer.locator(".dq-chip")).to_contain_text(chip)
        expect(explorer.locator(".dq-rows .dq-lead")).to_contain_text(f"{count} of 2,400 rows")
        notebook.run(2, f"assert list(view.rows.index) == list({rows})")

    press(explorer.locator(".dq-findings tr", has_text="level is missing"), "See the rows")
    check("Finding: missing values in level", 2, "[3, 9]")
    turn_to("Overview").locator(".dq-columns tr", has_text="city").click()
    explorer.locator('[data-link="2 top_values 2"]').first.click()
    check('city: "Oslo "', 1, "[7]")
    press(turn_to("Windows").locator(".dq-regions"), "See the rows")
    check("From 2024-02-20", 24, "range(1200, 1224)")
    press(turn_to("Repair").locator(".dq-fix", has_text="city").first, "See the rows")
    check("Changed by the fix", 1, "[7]")
    turn_to("Constraints").get_by_role("button", name="Accepted").click()
    explorer.locator(".dq-constraints").get_by_role("button", name="See the rows").first.click()
    check("Breaking the rule", 2, "[3, 9]")


def test_each_visitor_of_a_dashboard_has_their_own_filter(browser, tmp_path):
    (tmp_path / "orders.csv").write_text("price,city\n" + "".join(f"{n},Oslo\n" for n in range(1, 61)))
    command = ("-c", "from dqlab.cli import main; main()", "serve", "orders.csv", "--port", "0")
    with server(*command, cwd=tmp_path) as url, visit(browser, url) as first, visit(browser, url) as second:
        open_tab(first, "Rows")
        first.get_by_role("textbox", name="Filter").fill("price > 58")
        expect(first.locator(".dq-rows tbody th")).to_have_text(["58", "59"])
        expect(first.get_by_role("button", name="Forbid such rows")).to_have_count(0)
        open_tab(second, "Rows")
        expect(second.locator(".dq-rows tbody th")).to_have_count(25)

"""The explorer's header, and the ways from the Overview and Windows tabs to the rows."""

from playwright.sync_api import expect

TRIPS = """
pickup = pd.date_range("2024-03-01", periods=960, freq="h")
fare = np.random.default_rng(0).normal(20, 2, 960).round(2)
fare[100], fare[480:504] = 9000, np.nan
trips = pd.DataFrame({"pickup": pickup, "dropoff": pickup + pd.Timedelta("9min"), "fare": fare})
dq = dqlab.DataQuality(trips.assign(colour=["green", "yellow", "yellow"] * 320))
"""


def test_the_header_changes_the_options_and_takes_them_back(notebook):
    explorer = notebook.explore(1, TRIPS + "dq")
    change = explorer.locator(".dq-change")
    explorer.get_by_role("button", name="dropoff", exact=True).click()
    expect(change).to_contain_text("Time: dropoff")
    for title, text in [
        ("Window", "1 week"),
        ("Groups", "colour"),
        ("Meaning of", "fare"),
        ("Means", "code"),
    ]:
        explorer.get_by_role("combobox", name=title, exact=True).select_option(label=text)
    expect(explorer.locator(".dq-columns tbody tr").nth(2)).to_contain_text("code")
    read = "o = dq.options; assert (o.time, o.window, o.by, o.meanings) == ('dropoff', '7D', ('colour',), "
    notebook.run(2, read + "{'fare': 'code'})")
    explorer.get_by_role("button", name="Undo this choice").dblclick(delay=200)
    expect(change).to_contain_text("Groups: colour")
    notebook.run(2, read + "{})")
    explorer.get_by_role("button", name="What lowers it").press("Enter")
    expect(explorer.locator(".dq-causes")).to_contain_text("fare is missing in 24 rows")


def test_a_finding_a_bar_and_a_region_lead_to_their_rows(notebook):
    explorer = notebook.explore(1, TRIPS + "dq.configure(time='pickup')")
    keyboard, lead = notebook.page.keyboard, explorer.locator(".dq-rows .dq-lead")

    def shows(count, then):
        expect(lead).to_contain_text(f"{count} of 960 rows")
        explorer.get_by_role("tab", name=then).click()

    finding = explorer.locator(".dq-findings tr", has_text="missing in 24")
    expect(explorer.get_by_role("button", name="See the fix").first).to_be_visible()
    finding.get_by_role("button", name="See the rows").click()
    shows(24, "Overview")
    explorer.locator('.dq-column-charts [role="button"]').first.press("End")
    expect(explorer.get_by_role("button", name="9000: 1. See the rows")).to_be_focused()
    keyboard.press("Enter")
    shows(1, "Overview")
    explorer.locator('.dq-columns tr[aria-current="true"]').press("ArrowDown")
    keyboard.press("Enter")
    explorer.get_by_role("button", name='"green": 320').click()
    shows(320, "Windows")
    explorer.locator(".dq-regions tr", has_text="2024-03-21").get_by_role("button").click()
    shows(24, "Windows")
    explorer.get_by_role("group", name="Timeline").press("Shift+ArrowRight")
    expect(explorer.locator(".dq-range")).to_contain_text("2024-03-21 to 2024-03-22")
    explorer.locator(".dq-weights-part").get_by_role("button", name="See the rows").click()
    shows(48, "Overview")


def test_an_importance_is_read_only_when_it_is_whole(notebook):
    explorer = notebook.explore(1, TRIPS + "dq.track('mean', 'fare')\ndq")
    explorer.get_by_role("tab", name="Refresh").click()
    box = explorer.get_by_role("textbox", name="Importance of")
    box.select_text()
    box.press_sequentially("2,5\n", delay=400)
    expect(explorer.get_by_role("alert").filter(has_text="'2,5'")).to_be_visible()
    notebook.run(2, "assert dq.tracked()['importance'].tolist() == [1]")

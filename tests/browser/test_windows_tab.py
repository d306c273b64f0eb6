"""The Windows tab in JupyterLab, from the pointer through to the value in the kernel."""

import re

from playwright.sync_api import expect

# Three stations, hourly, across a change of the clock. "b" fails on 20 and 21 March, the days 19 and 20.
STATIONS = """
def readings(start, days):
    hours = pd.date_range(start, periods=24 * days, freq="h", tz="America/Los_Angeles")
    frame = pd.DataFrame({"time": hours.repeat(3), "station": list("abc") * len(hours)})
    return frame.assign(level=np.random.default_rng(0).normal(50, 1, len(frame)))

frame = readings("2024-03-01", 60)
frame.loc[frame["time"].dt.day_of_year.isin([80, 81]) & (frame["station"] == "b"), "level"] = np.nan
dq = dqlab.DataQuality(frame, window="1D")
"""
HOSTILE = "<img src=x onerror=window.hit=1>"


def open_tab(notebook, source=STATIONS):
    explorer = notebook.explore(1, source + "\nopened_at = dq.revision\ndq")
    explorer.get_by_text("Windows", exact=True).click()
    expect(windows(explorer).first).to_be_attached()
    return explorer


def windows(explorer):
    return explorer.locator(".plot_marks path")


def timeline(explorer):
    return explorer.locator(".dq-chart-part")


def strip(explorer):
    return timeline(explorer).locator(".mark-area path").last


def figures(explorer):
    return explorer.locator(".dq-metric td")


def shown(explorer, slider):
    return explorer.locator(".dq-slider", has_text=slider).locator("output")


def holds(notebook, explorer, claim):
    """Asserts in the kernel, once it has answered everything that the user did."""
    expect(explorer.locator(".dq-windows")).to_have_attribute("aria-busy", "false")
    notebook.run(2, f"assert {claim}, (dq.weights, dq.options)")


def brush(explorer, first, last):
    windows(explorer).nth(first).hover()
    explorer.page.mouse.down()
    windows(explorer).nth(last).hover(force=True)
    explorer.page.mouse.up()


def drag(explorer, slider, share):
    """Takes a slider to a share of its length, and does not let go."""
    handle = explorer.get_by_role("slider", name=slider)
    handle.hover()
    explorer.page.mouse.down()
    box = handle.bounding_box()
    explorer.page.mouse.move(box["x"] + box["width"] * share, box["y"] + box["height"] / 2, steps=8)


def test_a_region_is_explained_and_a_brushed_range_is_weighted(notebook):
    explorer = open_tab(notebook)
    expect(explorer.locator(".dq-lead")).to_contain_text("2024-03-20 to 2024-03-21")
    expect(timeline(explorer)).to_contain_text("Missing rate of level")
    expect(explorer.locator(".dq-columns-by-time svg")).to_contain_text("level")
    explorer.get_by_role("combobox", name="Metric").select_option("mean")
    expect(timeline(explorer)).to_contain_text("Mean of level")

    explorer.locator(".dq-regions tbody tr").first.click()
    expect(timeline(explorer)).to_contain_text("Missing rate of level")
    expect(explorer.get_by_role("combobox", name="Metric")).to_have_value("missing_rate")
    expect(explorer.locator(".dq-moves")).to_contain_text("station = b holds all")
    expect(explorer.locator(".dq-sample")).to_contain_text("missing")
    holds(notebook, explorer, "dq.revision == opened_at")

    before = strip(explorer).get_attribute("d")
    brush(explorer, 21, 18)
    expect(explorer.locator(".dq-range")).to_contain_text("2024-03-19 to 2024-03-22")
    drag(explorer, "Selected range", 0)
    expect(figures(explorer)).to_have_text(["1.11%", "0%"])
    expect(strip(explorer)).not_to_have_attribute("d", before)
    notebook.page.mouse.up()
    days = "pd.date_range('2024-03-19', '2024-03-22', tz='America/Los_Angeles')"
    holds(notebook, explorer, f"dq.weights.to_frame().by_hand.dropna().to_dict() == dict.fromkeys({days}, 0)")

    explorer.get_by_role("button", name="Zoom in").click()
    expect(windows(explorer)).to_have_count(14)
    brush(explorer, 0, 0)
    expect(explorer.locator(".dq-range")).to_contain_text("2024-03-14:")
    explorer.get_by_role("button", name="Clear").click()
    expect(explorer.locator(".dq-chip")).to_have_count(0)
    holds(notebook, explorer, "dq.weights.to_frame().by_hand.isna().all()")


def test_sliders_and_python_move_each_other(notebook):
    explorer = open_tab(notebook)
    drag(explorer, "Anomaly weight", 1)
    expect(figures(explorer)).to_have_text(["1.11%", "1.11%"])
    notebook.page.mouse.up()
    drag(explorer, "Half-life", 0)
    expect(figures(explorer).last).not_to_have_text("1.11%")
    notebook.page.mouse.up()
    explorer.get_by_role("slider", name="Sensitivity").press("ArrowRight")
    weights = "(dq.weights.anomalous, dq.weights.half_life, dq.weights.sensitivity)"
    holds(notebook, explorer, f"{weights} == (1, pd.Timedelta('1D'), 1.1)")

    changes = """
dq.weights.anomalous = 0.33
dq.weights.decay(half_life="11D")
dq.weights.set("2024-04-01", "2024-04-02", 0.5)
dq.append(readings("2024-04-30 01:00", 5))
changed_at = dq.revision
"""
    notebook.run(2, changes)
    expect(windows(explorer)).to_have_count(66)
    expect(shown(explorer, "Anomaly weight")).to_have_text("0.33")
    expect(explorer.get_by_role("slider", name="Anomaly weight")).to_have_value("7")
    expect(shown(explorer, "Half-life")).to_have_text("11 days")
    expect(explorer.locator(".dq-chip")).to_contain_text("2024-04-01 × 0.5")
    holds(notebook, explorer, "dq.revision == changed_at and dq.weights.anomalous == 0.33")

    explorer.get_by_text("Overview", exact=True).click()
    expect(explorer.locator(".dq-missing-values svg")).to_be_visible()
    expect(explorer.locator(".dq-missing-values svg")).to_contain_text("level")
    notebook.run(2, "dq.weights.decay()")
    explorer.get_by_text("Windows", exact=True).click()
    expect(shown(explorer, "Half-life")).to_have_text("off")


def test_the_offer_of_groups_is_taken_and_users_text_stays_text(notebook):
    renamed = f"frame.replace('b', {HOSTILE!r}).rename(columns={{'level': {HOSTILE!r}}})"
    explorer = open_tab(notebook, STATIONS + f"dq.sync({renamed})")
    explorer.get_by_role("button", name="Group by station").click()
    expect(explorer).to_contain_text("Groups: station")
    expect(explorer.locator(".dq-offer")).to_have_count(0)
    holds(notebook, explorer, "dq.options.by == ('station',)")
    explorer.get_by_role("combobox", name="Group", exact=True).select_option(label=HOSTILE)
    expect(timeline(explorer)).to_contain_text(f'Missing rate of {HOSTILE} in group "{HOSTILE}"')
    expect(figures(explorer).first).to_have_text("3.33%")
    explorer.locator(".dq-regions tbody tr").first.press("Enter")
    expect(explorer.locator(".dq-sample")).to_contain_text(HOSTILE)
    expect(notebook.page.locator('img[src="x"]')).to_have_count(0)
    assert notebook.page.evaluate("window.hit") is None

    assert explorer.evaluate("host => host.clientWidth <= 900 && host.scrollWidth <= host.clientWidth")
    notebook.page.emulate_media(color_scheme="dark")
    expect(timeline(explorer).locator("text").first).to_have_css("color", re.compile(r"rgba?\(255, 255, 255"))
    notebook.page.emulate_media(color_scheme="light")
    notebook.save()
    assert notebook.path.stat().st_size < 100_000


def test_a_short_history_with_no_time_column_warns_only_in_the_tab(notebook):
    explorer = open_tab(notebook, "dq = dqlab.DataQuality(pd.DataFrame({'a': [1, 2]}))")
    expect(explorer.locator(".dq-lead")).to_contain_text("no history to judge")
    expect(explorer.locator(".dq-windows")).to_contain_text("There is no time column")
    before = windows(explorer).count()
    notebook.run(2, "dq.append(pd.DataFrame({'a': [3]}));")  # A warning would fail the cell.
    expect(windows(explorer)).to_have_count(before + 1)

"""The tour, cell by cell, as a reader runs it."""

from pathlib import Path

import nbformat
from playwright.sync_api import expect

CELLS = nbformat.read(Path(__file__).parents[2] / "notebooks" / "tour.ipynb", as_version=4).cells


def test_the_tour_is_stored_without_outputs():
    assert not any(cell.get("outputs") for cell in CELLS)


def test_the_tour_tells_its_story(open_notebook):
    tour = open_notebook("tour", CELLS)
    code = [index for index, cell in enumerate(CELLS) if cell.cell_type == "code"]
    flights, findings, wind, january, appends, metric, users_metric, loaded, *later, track, stream = code

    explorer = tour.explore(flights)
    expect(explorer.locator(".dq-title")).to_have_text("336,776 rows × 19 columns")
    expect(explorer.locator(".dq-correlations svg")).to_contain_text("dep_delay")
    expect(tour.run(findings).locator("tbody tr").first).to_contain_text("1,048")
    expect(tour.run(wind)).to_contain_text("1048.36")

    explorer = tour.explore(january)
    expect(explorer.locator(".dq-findings")).not_to_contain_text("1,048")
    expect(explorer.locator(".dq-missing-values svg")).to_contain_text("2013-01")
    expect(explorer.locator(".dq-missing-values svg")).not_to_contain_text("2013-07")
    tour.run(appends)
    expect(explorer.locator(".dq-title")).to_contain_text("26,115 rows")
    expect(explorer.locator(".dq-missing-values svg")).to_contain_text("2013-07")
    explorer.locator(".dq-findings").get_by_text("1,048").click()
    expect(explorer.locator(".dq-detail .dq-heading")).to_contain_text("wind_speed")

    expect(tour.run(metric)).to_contain_text("26.4")
    expect(tour.run(users_metric)).to_contain_text("2843")
    expect(tour.run(loaded)).to_contain_text("26,115 rows")

    days, regions, explanation, weight, guard, check, rule_file, repair, stations, comparison, filled = later
    explorer = tour.explore(days)
    explorer.get_by_text("Windows", exact=True).click()
    expect(explorer.locator(".dq-lead")).to_contain_text("2013-02-08")
    expect(tour.run(regions).locator("tbody tr").first).to_contain_text("2013-02-08")
    expect(tour.run(explanation)).to_contain_text("missing rate")
    expect(tour.run(weight)).to_contain_text("5.1% of the flights, or 1.")
    expect(explorer.locator(".dq-chip")).to_contain_text("2013-02-08 to 2013-02-09 × 0")

    explorer = tour.explore(guard)
    explorer.get_by_text("Constraints", exact=True).click()
    expect(explorer.locator(".dq-lead")).to_contain_text("rules are suggested")
    expect(tour.run(check)).to_contain_text("1048.36")
    expect(explorer.locator(".dq-lead")).to_contain_text("The last check did not pass")
    expect(tour.run(rule_file)).to_contain_text("wind_speed")

    expect(tour.run(repair)).to_contain_text("13.1")

    explorer = tour.explore(stations)
    expect(tour.run(comparison)).to_contain_text("The best imputer for pressure")
    expect(tour.run(filled)).to_contain_text("Filled 249 values")

    tour.run(track)
    explorer.get_by_text("Refresh", exact=True).click()
    expect(tour.run(stream)).to_contain_text("max(wind_speed)")
    expect(explorer.locator(".dq-stream")).to_contain_text("finished")
    tour.save()
    assert tour.path.stat().st_size < 300_000

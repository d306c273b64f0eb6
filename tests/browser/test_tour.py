"""The start of the tour, as a reader runs it. test_notebooks.py runs all of it, and each tab has its test."""

from pathlib import Path

import nbformat
from playwright.sync_api import expect

CELLS = nbformat.read(Path(__file__).parents[2] / "notebooks" / "tour.ipynb", as_version=4).cells


def test_the_tour_is_stored_without_outputs():
    assert not any(cell.get("outputs") for cell in CELLS)


def test_the_tour_tells_its_story(notebook):
    code = [cell.source for cell in CELLS if cell.cell_type == "code"]
    flights, findings, wind, january, appends, metric, users_metric, loaded, *_ = code

    explorer = notebook.explore(0, flights)
    expect(explorer.locator(".dq-title")).to_have_text("336,776 rows × 19 columns")
    expect(explorer.locator(".dq-correlations svg")).to_contain_text("dep_delay")
    expect(notebook.run(2, findings).locator("tbody tr").first).to_contain_text("1,048")
    expect(notebook.run(2, wind)).to_contain_text("1048.36")

    explorer = notebook.explore(1, january)
    expect(explorer.locator(".dq-findings")).not_to_contain_text("1,048")
    expect(explorer.locator(".dq-missing-values svg")).to_contain_text("2013-01")
    expect(explorer.locator(".dq-missing-values svg")).not_to_contain_text("2013-07")
    notebook.run(2, appends)
    expect(explorer.locator(".dq-title")).to_contain_text("26,115 rows")
    expect(explorer.locator(".dq-missing-values svg")).to_contain_text("2013-07")
    explorer.locator(".dq-findings").get_by_text("1,048").click()
    expect(explorer.locator(".dq-detail .dq-heading")).to_contain_text("wind_speed")

    expect(notebook.run(2, metric)).to_contain_text("26.4")
    expect(notebook.run(2, users_metric)).to_contain_text("2843")
    expect(notebook.run(2, loaded)).to_contain_text("26,115 rows")

    notebook.save()
    assert notebook.path.stat().st_size < 300_000

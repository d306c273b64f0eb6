"""The tour with every click that its text asks for. test_notebooks.py checks the figures of its code."""

from pathlib import Path

import nbformat
from playwright.sync_api import expect
from test_constraints_tab import press

CELLS = nbformat.read(Path(__file__).parents[2] / "notebooks" / "tour.ipynb", as_version=4).cells
CLICKS_GIVE_THE_SAME = """
with warnings.catch_warnings(action="ignore"):
    exec(view.code)
pd.testing.assert_frame_equal(cleaned, view.data)
pd.testing.assert_frame_equal(sales, view.data)
pd.testing.assert_frame_equal(cafes, dqlab.datasets.load("cafes"))
"""


def test_the_tour_is_stored_without_outputs():
    assert not any(cell.get("outputs") for cell in CELLS)


def test_the_tour_tells_its_story(notebook):
    code = [cell.source for cell in CELLS if cell.cell_type == "code"]
    see, _, view, repair, compare, fill, script, guard, new_year, _ = code

    explorer = notebook.explore(0, see)
    expect(explorer.get_by_role("button", name="See the fix").first).to_be_visible()
    press(explorer, "See the rows")
    expect(explorer.locator(".dq-rows")).to_contain_text("3 of 1,464 rows")
    notebook.run(2, "assert cafes.dq.explore().rows['revenue'].tolist() == [79_900, 93_500, 104_720]")
    press(explorer, "Show all rows")
    explorer.get_by_label("Only flagged rows").check()
    expect(explorer.locator(".dq-flag", has_text="Sheffeild").first).to_contain_text("expected Sheffield")

    explorer = notebook.explore(1, view)
    explorer.get_by_role("tab", name="Repair").click()
    explorer.get_by_label("confidence").select_option(label="80%")
    press(explorer, "Tick 4 questions")
    press(explorer, "Apply 5 fixes")
    expect(explorer.locator(".dq-title")).to_contain_text("1,460 rows")
    explorer.get_by_role("tab", name="Impute").click()
    expect(explorer.locator(".dq-impute")).to_contain_text("temperature lacks 62 values")
    # A comparison would take its whole time budget, and test_impute_tab.py has one.
    explorer.get_by_label("Choose a method by").select_option("lookup")
    explorer.locator('.dq-leaders tr[data-value="linear"]').click()
    expect(explorer.locator(".dq-offer-part")).to_contain_text("linear")
    press(explorer, "with this method")
    expect(explorer.get_by_role("region", name="Steps")).to_contain_text("2 steps")
    expect(notebook.run(2, script)).to_contain_text("cleaned = apply_steps(cafes)")
    notebook.run(2, "\n".join([repair, compare, fill]))
    notebook.run(2, CLICKS_GIVE_THE_SAME)

    explorer = notebook.explore(1, guard)
    explorer.get_by_role("tab", name="Constraints").click()
    expect(explorer.locator(".dq-constraints")).to_contain_text("revenue == cups * price")
    expect(notebook.run(2, new_year)).to_contain_text("Station")
    press(explorer, "Last check")
    expect(explorer.locator(".dq-constraints")).to_contain_text("failed")

    notebook.save()
    assert notebook.path.stat().st_size < 300_000

"""The list of steps in JupyterLab: a repair and a fill on one frame, through to its code in the kernel."""

from playwright.sync_api import expect
from test_constraints_tab import press
from test_served import server, visit

WINDS = """
winds = pd.DataFrame({"time": pd.date_range("2024-03-01", periods=200, freq="h"), "site": "Oslo"})
winds["speed"] = np.arange(200) / 8
winds.loc[3, "site"], winds.loc[50, "speed"] = "Oslo ", np.nan
winds.dq
"""
CHECK = """
pd.testing.assert_frame_equal(cleaned, winds.dq.explore().data)
assert (set(cleaned["site"]), cleaned.loc[50, "speed"], winds["speed"].count()) == ({"Oslo"}, 6.25, 199)
"""


def test_a_repair_and_a_fill_are_undone_redone_and_survive_their_cell(notebook):
    explorer, page = notebook.explore(1, WINDS), notebook.page
    steps = explorer.get_by_role("region", name="Steps")
    explorer.get_by_role("tab", name="Repair").click()
    press(explorer, "Apply 1 fix")
    expect(steps).to_contain_text("Trim the spaces around site")
    explorer.get_by_role("tab", name="Impute").click()
    explorer.get_by_label("Choose a method by").select_option("lookup")
    explorer.locator('.dq-leaders tr[data-value="linear"]').press("Enter")
    expect(explorer.locator(".dq-offer-part")).to_contain_text("linear")
    press(explorer, "with this method")
    expect(steps).to_contain_text("2 steps")

    press(steps, "Before")
    expect(explorer.locator(".dq-impute")).to_contain_text("speed lacks 1 value")
    press(steps, "After")
    expect(explorer.locator(".dq-impute")).to_contain_text("nothing to fill")
    steps.get_by_role("button", name="Undo").dblclick(delay=100)
    expect(steps).to_contain_text("1 step.")
    steps.get_by_role("button", name="Redo").press("Enter")
    expect(steps).to_contain_text("2 steps")

    notebook.explore(1, "winds.dq")
    expect(steps).to_contain_text("2 steps")
    notebook.explore(1, WINDS)
    expect(steps).to_contain_text("earlier run of this cell")
    press(steps, "Apply them")
    expect(steps).to_contain_text("2 steps")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(steps, "Copy the code")
    expect(explorer.get_by_text("Copied the code.")).to_be_visible()
    notebook.run(2, page.evaluate("navigator.clipboard.readText()") + CHECK)


def test_each_visitor_of_a_dashboard_has_their_own_steps(browser, tmp_path):
    (tmp_path / "sites.csv").write_text(
        "site,n\n" + "".join(f'"Oslo{" " * (n == 3)}",{n}\n' for n in range(40))
    )
    serve = ("-c", "from dqlab.cli import main; main()", "serve", "sites.csv", "--port", "0")
    with server(*serve, cwd=tmp_path) as url, visit(browser, url) as one, visit(browser, url) as other:
        one.get_by_role("tab", name="Repair").click()
        press(one, "Apply 1 fix")
        expect(one.get_by_role("region", name="Steps")).to_contain_text("for this visit only")
        expect(one.get_by_text("nothing more to repair")).to_be_visible()
        other.get_by_role("tab", name="Repair").click()
        expect(other.get_by_text("1 fix is proposed")).to_be_visible()
        expect(other.get_by_role("region", name="Steps")).to_have_count(0)

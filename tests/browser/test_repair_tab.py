"""The Repair tab in JupyterLab, from a finding through to the new frame in the kernel."""

from playwright.sync_api import expect
from test_constraints_tab import HOSTILE, press

ORDERS = f"""
hostile = {HOSTILE!r}
frame = pd.DataFrame(
    {{
        "price": [f"${{n + 1}}" for n in range(90)],
        "note": [f"{{hostile}} "] + [hostile] * 44 + ["none of that"] * 45,
        hostile: ["Montgomery", "Birmingham"] * 45,
    }}
)
frame.loc[[4, 7], hostile] = ["Montgomxry", "Birminghxm"]
dq = frame.dq
dq
"""
EXPECTED = """
expected = frame.assign(note=frame["note"].str.strip())
expected.loc[4, hostile] = "Mobile"
pd.testing.assert_frame_equal(dq.explore().cleaning.data, expected)
"""


def test_from_a_finding_to_the_cleaned_frame(notebook):
    explorer, page = notebook.explore(1, ORDERS), notebook.page
    press(explorer.locator(".dq-findings tr", has_text="Montgomxry"), "See the fix")
    fix = explorer.locator('.dq-fix[aria-current="true"]')
    expect(fix).to_contain_text(f"Map 2 spellings of {HOSTILE}")
    expect(fix).to_be_in_viewport()

    explorer.get_by_label("Parse price as numbers").uncheck()
    explorer.get_by_label("Questions with a confidence of at least").select_option("0.8")
    press(explorer, "Tick 1 question")
    press(fix, "Edit")
    fix.locator(".dq-entry", has_text="Montgomxry").get_by_label("Becomes").fill("Mobile")
    press(fix.locator(".dq-entry", has_text="Birminghxm"), "Drop")
    press(explorer, "Preview")
    expect(explorer.locator(".dq-verdict-part")).to_contain_text("This would change 2 cells")
    expect(explorer.locator(".dq-changes-part")).to_contain_text("Mobile")
    notebook.run(2, "assert dq.explore().cleaning is None")

    with page.expect_download() as download:
        press(explorer, "Download YAML")
    assert "Montgomxry: Mobile" in download.value.path().read_text()
    explorer.get_by_role("button", name="Apply 2 fixes").dblclick()
    expect(explorer.locator(".dq-cleaned")).to_contain_text("Changed 2 cells")
    notebook.run(2, EXPECTED)
    expect(explorer.locator(".dq-step-list > ol > li")).to_have_count(1)
    explorer.locator(".dq-fix", has_text="Parse price").get_by_role("button", name="See the rows").click()
    expect(explorer.get_by_role("tab", name="Rows")).to_have_attribute("aria-selected", "true")
    assert page.evaluate("window.hit") is None

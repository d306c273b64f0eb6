"""The Constraints tab in JupyterLab, from the pointer through to the rules in the kernel."""

import re

from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=window.hit=1>"
# Thirty days, hourly. The level is 45 to 55, but for three readings of 57 on the tenth day.
READINGS = f"""
from dqlab import rules
hostile = {HOSTILE!r}

def readings(start, days):
    hours = pd.date_range(start, periods=24 * days, freq="h")
    level = np.random.default_rng(0).uniform(45, 55, len(hours))
    return pd.DataFrame({{"time": hours, "level": level, hostile: [hostile, "b"] * 12 * days}})

frame = readings("2024-03-01", 30)
frame.loc[220:222, "level"] = 57.0
dq = dqlab.DataQuality(frame, window="1D")
offered = {{(rule.kind, *rule.columns): rule for rule in dq.suggest()}}
"""


def open_tab(notebook):
    explorer = notebook.explore(1, READINGS + "dq")
    explorer.get_by_text("Constraints", exact=True).click()
    expect(explorer.locator(".dq-rule").first).to_be_visible()
    return explorer


def card(explorer, start):
    name = explorer.page.locator(".dq-name", has_text=re.compile(f"^{re.escape(start)}"))
    return explorer.locator(".dq-rule", has=name)


def press(where, name):
    where.get_by_role("button", name=name).first.click()


def holds(notebook, explorer, claim):
    """Asserts in the kernel, once it has answered everything that the user did."""
    expect(explorer.locator(".dq-constraints")).to_have_attribute("aria-busy", "false")
    notebook.run(2, f"assert {claim}, (list(dq.constraints), list(dq.rejected))")


def test_what_is_ticked_and_edited_is_exactly_what_is_accepted(notebook):
    explorer = open_tab(notebook)
    level, present = card(explorer, "level must be"), card(explorer, "level must not be missing")
    level.get_by_role("checkbox").check()
    present.get_by_role("checkbox").check()
    high = level.get_by_label("To", exact=True)
    high.fill("56")
    expect(level.locator(".dq-tally")).to_have_text("Held in 29 of 30 windows")
    expect(level.locator(".dq-failed")).to_have_attribute("title", "2024-03-10")
    press(level, "Details")
    expect(level.locator(".dq-sample tbody tr")).to_have_count(3)
    expect(level.locator(".dq-sample")).to_contain_text(HOSTILE)

    high.press("End")
    high.press_sequentially("x")
    expect(level.get_by_role("alert")).to_contain_text("'56x'")
    notebook.run(2, "dq.append(readings('2024-03-31', 1));")
    expect(explorer.locator(".dq-stale")).to_be_visible()
    press(explorer, "Suggest again")
    expect(explorer.locator(".dq-stale")).to_have_count(0)
    expect(high).to_have_value("56x")
    expect(present.get_by_role("checkbox")).to_be_checked()

    level.get_by_label("Severity").select_option("warning")
    level.get_by_label("From").fill("40")
    high.fill("")
    high.press_sequentially("58.5")  # The click comes before the pause that would send this.
    press(explorer, "Accept 2 ticked")
    wanted = "rules.not_null('level'), rules.between('level', 40, 58.5, severity='warning')"
    holds(notebook, explorer, f"set(dq.constraints) == {{{wanted}}}")

    press(card(explorer, f'{HOSTILE} must be "'), "Reject")
    holds(notebook, explorer, "list(dq.rejected) == [offered['one_of', hostile]]")
    press(explorer, "Rejected (1)")
    press(explorer, "Accept after all")
    holds(notebook, explorer, "len(dq.constraints) == 3 and not dq.rejected")
    assert notebook.page.evaluate("window.hit") is None


def test_a_rule_from_the_form_is_edited_checked_copied_and_downloaded(notebook):
    explorer, page = open_tab(notebook), notebook.page
    press(explorer, "Add a rule")
    explorer.get_by_label("Rule", exact=True).select_option("one_of")
    explorer.get_by_label("Column", exact=True).select_option(label=HOSTILE)
    explorer.get_by_label("Values", exact=True).fill("b, c")
    expect(explorer.locator(".dq-preview")).to_contain_text("Held in 0 of 30 windows")
    press(explorer, "Add this rule")
    holds(notebook, explorer, "list(dq.constraints) == [rules.one_of(hostile, ['b', 'c'])]")

    notebook.run(2, "dq.accept(rules.not_null('time')).append(readings('2024-03-31', 1));")
    expect(explorer.locator(".dq-lead")).to_contain_text("did not pass: 1 failed, 1 passed")
    press(explorer, "Last check")
    press(explorer, "Details")
    expect(explorer.locator(".dq-sample tbody tr")).to_have_count(12)

    press(explorer, "Accepted (2)")
    card(explorer, HOSTILE).get_by_label("Tolerate").fill("50%")
    expect(card(explorer, HOSTILE)).to_contain_text("Held in 31 of 31 windows")
    press(explorer, "Save")
    press(card(explorer, "time must"), "Remove")
    holds(notebook, explorer, "list(dq.constraints) == [rules.one_of(hostile, ['b', 'c'], max_share=0.5)]")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(explorer, "Copy as Python")
    expect(explorer.get_by_text("Copied 1 accepted rule.")).to_be_visible()
    code = page.evaluate("navigator.clipboard.readText()")
    with page.expect_download() as download:
        press(explorer, "Download YAML")
    assert download.value.suggested_filename == "rules.yaml"
    notebook.run(2, code)
    holds(notebook, explorer, f"suite == dq.constraints == dqlab.Suite.load({str(download.value.path())!r})")
    assert page.evaluate("window.hit") is None


def test_a_double_click_decides_one_rule_and_the_keyboard_keeps_its_place(notebook):
    explorer, page = open_tab(notebook), notebook.page
    first = explorer.locator(".dq-rule").first
    for name, listed in (("Accept", "constraints"), ("Reject", "rejected")):
        first.get_by_role("button", name=name).dblclick(delay=120)
        holds(notebook, explorer, f"len(dq.{listed}) == 1")
    explorer.get_by_role("button", name="Undo").dblclick(delay=120)
    holds(notebook, explorer, "(len(dq.constraints), len(dq.rejected)) == (1, 0)")

    first.get_by_role("checkbox").first.focus()
    page.keyboard.press("Space")
    expect(explorer.get_by_role("button", name="Accept 1 ticked")).to_be_visible()
    gone = first.get_attribute("data-key")
    first.get_by_role("button", name="Accept").press("Enter")
    expect(first).not_to_have_attribute("data-key", gone)
    expect(first.get_by_role("checkbox").first).to_be_focused()
    first.get_by_role("button", name="Filter").press("Enter")
    expect(first.get_by_label("Where", exact=True)).to_be_focused()
    page.keyboard.type("level > 50")
    first.get_by_role("button", name="Accept").press("Enter")
    holds(notebook, explorer, "[r.parameters['where'] for r in dq.constraints] == [None, None, 'level > 50']")


def test_a_foreign_key_to_a_frame_of_the_notebook_leads_to_its_rows(notebook):
    explorer = open_tab(notebook)
    press(explorer, "Add a rule")
    explorer.get_by_label("Rule", exact=True).select_option("foreign_key")
    explorer.get_by_label("Columns", exact=True).select_option(label=HOSTILE)
    notebook.run(2, "known = pd.DataFrame({'word': ['b']})")
    explorer.get_by_label("Other table").select_option("known")
    explorer.get_by_label(f"{HOSTILE} is in").select_option(label="word")
    expect(explorer.locator(".dq-preview")).to_contain_text("Held in 0 of 30 windows")
    explorer.get_by_role("button", name="Add this rule").dblclick(delay=120)
    holds(notebook, explorer, "list(dq.constraints) == [rules.foreign_key(hostile, 'known', 'word')]")
    press(explorer, "Accepted (1)")
    press(card(explorer, HOSTILE), "See the rows")
    expect(explorer.locator(".dq-rows .dq-lead")).to_contain_text("360 of 720 rows")

"""A project's status page in Chromium: as a file, served, and in a notebook."""

import json

import pytest
from playwright.sync_api import expect
from status_helpers import HOSTILE, load, small_project
from store_helpers import save
from test_served import server, visit

import dqlab


@pytest.fixture
def project(tmp_path):
    return small_project(tmp_path)


def cell(page, table, outcome):
    return page.locator(f'.dq-nights tr[data-key="{table}"] td[title="{outcome}"]')


def check_the_way_from_a_failure(page):
    expect(page.locator(".dq-verdict b")).to_have_text("orders is failing; refunds is overdue.")
    expect(page.locator('.dq-nights tr[data-key="orders"] td')).to_have_text([*"✓CA✕!", "", "✕"])
    page.locator(".dq-failing tr", has_text="refunds").press("Enter")
    expect(page.locator(".dq-rule-part")).to_contain_text("No load has come")
    page.locator(".dq-failing tr", has_text="orders").click()
    expect(page.locator(".dq-rows-part td").nth(1)).to_have_text("-424242")
    expect(page.locator(".dq-rows-part")).to_contain_text(HOSTILE)
    expect(page.locator(".dq-chart-part")).to_contain_text("failing rows")
    page.locator(".dq-results tr", has_text="mean").click()
    expect(page.locator(".dq-chart-part .band_marks path")).to_have_count(6)
    page.locator(".dq-nights").press("ArrowLeft")
    expect(cell(page, "orders", "warned")).to_have_attribute("aria-current", "true")
    expect(page.locator(".dq-rows-part td").nth(1)).to_have_text("60")
    for table, rows in (("orders", 8), ("shops", 2)):
        page.locator(".dq-nights").get_by_role("button", name=table).click()
        expect(page.locator(".dq-table-part").get_by_text(f"{rows} rows × 4 columns")).to_be_visible()
        expect(page.locator(".dq-table-part .dq-columns")).to_contain_text("qty")
    page.get_by_role("button", name="Close").click()
    expect(page.locator(".dq-rows-part td").nth(1)).to_have_text("60")


def test_the_file_leads_from_a_failure_to_its_rows_and_grows_old(browser, project, tmp_path):
    project.export(path := tmp_path / "status.html")
    with visit(browser, path.as_uri()) as page:
        page.set_viewport_size({"width": 900, "height": 700})
        check_the_way_from_a_failure(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 900
        page.clock.install(time="2026-01-07T14:30:00Z")
        page.reload()
        expect(page.locator(".dq-lead-part")).to_contain_text("2 hours ago")
        expect(page.locator(".dq-old")).to_be_hidden()
        page.clock.fast_forward(5 * 86_400_000)
        expect(page.locator(".dq-old")).to_be_visible()
        expect(page.locator(".dq-lead-part")).to_contain_text("5 days ago")


def test_the_served_page_follows_runs_and_keeps_its_selection(browser, project, tmp_path):
    command = ["-c", "from dqlab.cli import main; main()", "serve", "--port", "0"]
    with server(*command, cwd=tmp_path) as url, visit(browser, url) as page:
        check_the_way_from_a_failure(page)
        load(project, "shops", 8, (1, -1))
        expect(page.locator(".dq-verdict")).to_contain_text("shops and orders are failing")
        expect(cell(page, "orders", "warned")).to_have_attribute("aria-current", "true")
        cell(page, "shops", "failed").click()
        expect(page.locator(".dq-rows-part td").nth(1)).to_have_text("-1")
        expect(page.get_by_role("button", name="Approve")).to_have_count(0)


def test_the_owner_approves_a_load_in_a_notebook(notebook, project, tmp_path):
    view = notebook.run(1, f"project = dqlab.Project.load({str(tmp_path)!r}); project").locator(".dq-host")
    view.get_by_role("button", name="Approve…").click()
    view.get_by_role("button", name="Approve for good").click()
    expect(view.locator(".dq-verdict b")).to_have_text("refunds is overdue.")
    expect(cell(view, "orders", "approved")).to_have_count(2)
    assert project.status().tables["orders"] == "passed"


def test_the_file_turns_to_earlier_nights_and_finds_a_table_among_many(browser, tmp_path):
    names = [HOSTILE, "__proto__", *(f"table {at}" for at in range(12))]
    (tmp_path / "dqlab.yaml").write_text(json.dumps({"version": 1, "tables": {name: {} for name in names}}))
    project = dqlab.Project.load(tmp_path)
    save(project.store, "old", "failed", table=HOSTILE)
    for at in range(0, 60, 5):
        save(project.store, str(at), table="__proto__", at=at)
    project.export(path := tmp_path / "status.html")
    with visit(browser, path.as_uri()) as page:
        expect(page.locator('.dq-nights td[title="failed"]')).to_have_count(0)
        page.locator(".dq-failing tr").click()
        expect(page.locator(".dq-nights td[aria-current]")).to_have_attribute("title", "failed")
        page.get_by_label("Find a table").fill("PROTO")
        page.get_by_role("button", name="Later").click()
        expect(page.locator(".dq-nights tbody tr:visible th[scope]")).to_have_text(["__proto__"])
        page.locator(".dq-nights").press("End")
        expect(page.locator(".dq-opened")).to_contain_text("25 Feb 2026")
        page.get_by_label("Find a table").fill("nowhere")
        expect(page.get_by_text("No table has that in its name.")).to_be_visible()

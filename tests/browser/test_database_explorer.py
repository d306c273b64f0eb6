"""The explorer on a table that stays in its database: in JupyterLab, and served."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from test_constraints_tab import HOSTILE, press
from test_served import open_tab, server, visit

ORDERS = f"""
import sqlite3
n = np.arange(1200)
at = pd.date_range("2026-01-01", periods=1200, freq="h")
shop = sqlite3.connect(":memory:")
frame = pd.DataFrame({{"id": n, "at": at, "price": np.where(n % 100, n % 60, np.nan), "note": {HOSTILE!r}}})
frame.to_sql("orders", shop, index=False)
view = dqlab.connect(shop)["orders"].dq.configure(keep_rows=0).explore()
view
"""
SAYS = {
    "Overview": "Single cells were checked in a sample of",
    "Windows": "price",
    "Constraints": "price must",
    "Repair": "stay in the database",
    "Impute": "stay in the database",
    "Refresh": "metric",
}


def check_tabs(explorer):
    for name, said in SAYS.items():
        open_tab(explorer, name)
        expect(explorer.locator(f".dq-{name.lower()}").first).to_contain_text(said, timeout=30_000)
        expect(explorer.locator(".dq-working:visible")).to_have_count(0, timeout=30_000)
        expect(explorer.locator(".dq-failure")).to_have_count(0)


def test_every_tab_on_the_users_own_sqlite_connection(notebook):
    explorer = notebook.explore(1, ORDERS)
    check_tabs(explorer)
    open_tab(explorer, "Rows")
    tab = explorer.locator(".dq-rows")
    tab.get_by_role("textbox", name="Filter").fill("price > 57")
    expect(tab.locator(".dq-lead")).to_contain_text("40 of 1,200 rows")
    press(tab, "Next")
    expect(tab.locator("tbody tr")).to_have_count(15)
    press(tab, "Forbid such rows")
    expect(tab).to_contain_text("Accepted")
    notebook.run(2, "assert view.rows['id'].tolist() == frame.query('price > 57')['id'].tolist()")
    explorer.get_by_label("Window", exact=True).select_option("7D")
    open_tab(explorer, "Windows")
    expect(explorer).to_contain_text("windows of 7D")
    notebook.run(2, "view.close(); shop.close()")


@pytest.mark.parametrize("sandbox", ["postgres"], indirect=True)
def test_a_served_table_outlives_a_lost_connection(browser, sandbox, tmp_path):
    n = np.arange(100_100)
    at = pd.Timestamp("2026-01-01") + pd.to_timedelta(n, "min")
    sandbox.load("orders", pd.DataFrame({"id": n, "at": at, "price": np.where(n % 100, n % 60, np.nan)}))
    url = sandbox.url.replace("@", ":hunter2@")
    command = [
        "-c",
        "from dqlab.cli import main; main()",
        "serve",
        "orders",
        "--connection",
        url,
        "--port",
        "0",
    ]
    with server(*command, cwd=tmp_path) as address, visit(browser, address) as page:
        check_tabs(page)
        open_tab(page, "Rows")
        tab = page.locator(".dq-rows")
        tab.get_by_role("button", name="missing: 1,001 rows").click()
        expect(tab.locator(".dq-lead")).to_contain_text("1,001 of 100,100 rows")
        expect(tab).to_have_attribute("aria-busy", "false")
        sandbox.execute(
            "select pg_terminate_backend(pid, 5000) from pg_stat_activity "
            "where datname = current_database() and pid <> pg_backend_pid()"
        )
        press(tab, "Next")
        expect(tab.get_by_role("alert")).to_contain_text("The database did not answer.")
        assert "hunter2" not in page.content()
        open_tab(page, "Rows")
        expect(tab.locator("tbody th").first).to_have_text("25")

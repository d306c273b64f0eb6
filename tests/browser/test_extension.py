"""The JupyterLab extension, used with the mouse and the keyboard."""

import gzip
import re
import shutil
from pathlib import Path

import nbformat
import pandas as pd
from playwright.sync_api import expect

SAMPLES = Path(__file__).parents[1] / "samples"
AWKWARD = """~Ann's "best" sales [1]* \\new é.CSV.gz"""
# Kernels that start in this folder cannot import dqlab.
HIDE_DQLAB = "import os, sys\nif os.getcwd().endswith('bare'): sys.modules['dqlab'] = None\n"


def code_of(path):
    cells = nbformat.read(path, as_version=4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "code")


def close_notebook(page):
    page.evaluate("""async () => {
        const panel = jupyterapp.shell.currentWidget;
        await panel.sessionContext.shutdown();
        panel.dispose();
    }""")


def test_files_open_from_the_menu_and_a_kernel_without_dqlab_is_named(lab, window, monkeypatch):
    folder = lab.root / "it's a folder"
    (folder / "bare").mkdir(parents=True)
    (folder / AWKWARD).write_bytes(gzip.compress(b"price,shop\n1,x\n2,y\n6,z\n"))
    # What the name would match as a glob.
    (folder / AWKWARD.replace("[1]*", "1")).write_bytes(gzip.compress(b"other\n1\n"))
    (folder / "notes.md").write_text("No table.")
    shutil.copy(SAMPLES / "state-v2.dq", folder / "bare" / "saved.dq")
    shutil.copy(SAMPLES / "monitor-v1.dqm", folder / "bare" / "watched.monitor")
    startup = lab.home / "ipython" / "profile_default" / "startup"
    startup.mkdir(parents=True, exist_ok=True)
    (startup / "hide.py").write_text(HIDE_DQLAB)

    page = window.page
    menu = page.locator(".lm-Menu")

    def entry(name):
        return page.locator(".jp-DirListing-itemText").get_by_text(name, exact=True)

    window.command("filebrowser:refresh")
    entry(folder.name).dblclick()
    entry("notes.md").click(button="right")
    expect(menu.get_by_text("Rename")).to_be_visible()
    expect(menu.get_by_text("Open with dqlab")).to_be_hidden()
    page.keyboard.press("Escape")

    window.command("apputils:activate-command-palette")
    page.locator(".lm-CommandPalette-input").fill("dqlab")
    expect(page.locator(".lm-CommandPalette-content")).to_contain_text("New dqlab Notebook")
    page.locator(".lm-CommandPalette-content").get_by_text("Choose a File").click()
    expect(page.locator(".jp-Dialog-header")).to_contain_text("Open with dqlab")
    page.locator(".jp-Dialog").get_by_role("button", name="Cancel").click()
    expect(page.locator(".jp-Dialog")).to_have_count(0)

    entry(AWKWARD).click(button="right")
    menu.get_by_text("Open with dqlab").click()
    expect(page.locator(".dq-host:has(.dq-live) .dq-title")).to_have_text("3 rows × 2 columns")
    assert page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.kernel.name") == "preferred"
    assert "dqlab.scan(" in code_of(folder / "Untitled.ipynb")
    close_notebook(page)

    entry("bare").dblclick()
    entry("saved.dq").click()
    entry("watched.monitor").click(modifiers=["ControlOrMeta"])
    entry("saved.dq").click(button="right")
    menu.get_by_text("Open with dqlab").click()
    expect(page.locator(".jp-RenderedMarkdown")).to_contain_text("dqlab is not installed in this kernel.")
    close_notebook(page)
    # Where dqlab is installed, those cells open both files.
    monkeypatch.chdir(folder / "bare")
    exec(code_of("Untitled.ipynb"), made := {})
    assert made["dq"].metric("rows") == 240
    assert len(made["monitor2"].groups) == 3

    window.command("launcher:create")
    page.locator(".jp-LauncherCard:visible", has_text="dqlab").click()
    expect(page.locator(".jp-RenderedMarkdown")).to_contain_text("dqlab is not installed in this kernel.")
    close_notebook(page)
    exec(code_of("Untitled1.ipynb"), made)
    assert made["dq"].metric("rows") == 26_115


def test_a_file_that_needs_an_option_gets_one_line_and_a_form(lab, window):
    folder = lab.root / "options"
    folder.mkdir()
    (folder / "shops.csv").write_bytes(
        "shop,sales\nCafé,1\nB,2\n\nday,rain,wind\n1,2,3\n4,5,6\n".encode("cp1252")
    )
    with pd.ExcelWriter(folder / "years.xlsx") as book:
        for rows, name in enumerate(["first", 'the "last"'], 2):
            pd.DataFrame({"price": range(rows)}).to_excel(book, sheet_name=name, index=False)
    page = window.page
    page.evaluate("jupyterapp.commands.execute('filebrowser:go-to-path', {path: 'options'}).then(() => null)")
    entries = page.locator(".jp-DirListing-itemText")
    entries.get_by_text("shops.csv").click()
    entries.get_by_text("years.xlsx").click(modifiers=["ControlOrMeta"])
    entries.get_by_text("shops.csv").click(button="right")
    page.locator(".lm-Menu").get_by_text("Open with dqlab").click()

    shops, years = (page.locator(".jp-CodeCell").nth(at) for at in range(2))
    said = shops.locator(".jp-OutputArea")
    expect(said).to_have_text(re.compile(r"^\s*Cannot read shops.csv[^\n]*is not utf-8 text[^\n]*\s*$"))
    expect(years.get_by_label("Sheet")).to_be_visible()
    expect(years).not_to_contain_text("UserWarning")
    shops.get_by_label("Encoding").fill("cp1252")
    page.keyboard.press("Enter")
    expect(said).to_contain_text("several tables")
    expect(said).not_to_contain_text("Traceback")
    shops.get_by_label("Table number").fill("2")
    shops.get_by_role("button", name="Open again").press("Enter")
    expect(shops.locator(".dq-host:has(.dq-live) .dq-title")).to_have_text("2 rows × 3 columns")

    years.get_by_label("Sheet").fill('the "last"')
    years.get_by_role("button", name="Open again").click()
    expect(years.locator(".dq-host:has(.dq-live) .dq-title")).to_have_text("3 rows × 1 column")
    expect(years.get_by_label("Sheet")).to_have_count(0)
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    assert 'scan("shops.csv", encoding="cp1252", table_number=2)' in code_of(folder / "Untitled.ipynb")
    close_notebook(page)

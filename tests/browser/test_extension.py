"""The installed JupyterLab extension, used with the mouse and the keyboard."""

import gzip
import shutil
from pathlib import Path

import nbformat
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

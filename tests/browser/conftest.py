"""A real JupyterLab on 127.0.0.1, and notebooks opened in it with Chromium."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import ipykernel.kernelspec
import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
LIGHTEST = "chromium-headless-shell"
PATIENCE = 60
EXTENSION = Path(__file__).parents[2] / "extensions" / "prebuilt"
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "apputils-extension/themes": {"adaptive-theme": True},
}

expect.set_options(timeout=PATIENCE * 1000)


class Lab:
    """A JupyterLab server that touches nothing outside `home`."""

    def __init__(self, home):
        self.root = home / "notebooks"
        self.root.mkdir()
        self.token = secrets.token_hex(16)
        self.home = home
        for plugin, values in SETTINGS.items():
            path = home / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        # A default that is not the usual one, to tell it from a fixed name.
        ipykernel.kernelspec.write_kernel_spec(home / "data" / "kernels" / "preferred")
        # The checkout's extension, as an editable install holds a copy from the time of installing.
        shutil.copytree(EXTENSION, home / "ahead" / "labextensions" / "dqlab-jupyterlab")
        folders = {
            "JUPYTER_PATH": "ahead",
            "JUPYTER_CONFIG_DIR": "config",
            "JUPYTER_DATA_DIR": "data",
            "JUPYTER_RUNTIME_DIR": "runtime",
            "JUPYTERLAB_SETTINGS_DIR": "settings",
            "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
            "IPYTHONDIR": "ipython",
        }
        options = [
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            "--port=0",
            f"--IdentityProvider.token={self.token}",
            "--MappingKernelManager.default_kernel_name=preferred",
            "--LabApp.expose_app_in_browser=True",
            "--LabApp.extension_manager=readonly",
            "--ServerApp.jpserver_extensions=jupyter_lsp=False",
        ]
        with (home / "server.log").open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "jupyterlab", *options],
                cwd=self.root,
                env=os.environ | {name: str(home / folder) for name, folder in folders.items()},
                stdout=log,
                stderr=log,
            )

    def wait_until_serving(self):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline and self._process.poll() is None:
            # The server writes this page after the file with its port.
            if any(self.home.glob("runtime/jpserver-*-open.html")):
                [info] = self.home.glob("runtime/jpserver-*.json")
                self.url = f"http://127.0.0.1:{json.loads(info.read_text())['port']}"
                return
            time.sleep(0.1)
        pytest.fail(f"JupyterLab did not start:\n{(self.home / 'server.log').read_text()}")

    def stop(self):
        self._process.terminate()
        self._process.wait(PATIENCE)


class Window:
    """A page of the browser, watched for requests to the outside and for failing scripts."""

    def __init__(self, browser):
        self.outside_requests = []
        self.page_errors = []
        # Far from the zones of the data, so that a date read in the browser's own zone is a wrong one.
        self.page = browser.new_page(viewport={"width": 1078, "height": 1900}, timezone_id="Pacific/Auckland")
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.on("request", self._note_request)
        self.page.on("pageerror", lambda error: self.page_errors.append(error.stack or error.message))

    def command(self, name):
        self.page.evaluate("name => jupyterapp.commands.execute(name).then(() => null)", name)

    def check_conduct(self):
        """Since the last check, no request has left 127.0.0.1 and no script has failed."""
        faults = self.outside_requests + self.page_errors
        self.outside_requests, self.page_errors = [], []
        assert faults == []

    def _note_request(self, request):
        address = urlsplit(request.url)
        if address.scheme not in ("data", "blob") and address.hostname != "127.0.0.1":
            self.outside_requests.append(request.url)


class Notebook(Window):
    """A notebook open in the browser, with its own kernel."""

    def __init__(self, lab, browser, name, cells):
        super().__init__(browser)
        self.path = lab.root / f"{name}.ipynb"
        kernel = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), self.path)
        self.page.goto(f"{lab.url}/lab/workspaces/{name}/tree/{self.path.name}?token={lab.token}")
        self._wait_for_kernel()

    def start(self, index, source=None):
        """Run a cell, with new source if given, and do not wait for it."""
        self.page.evaluate(
            """([index, source]) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.deselectAll();
                notebook.activeCellIndex = index;
                if (source !== null) notebook.activeCell.model.sharedModel.setSource(source);
                window.running = jupyterapp.commands.execute("notebook:run-cell");
            }""",
            [index, source],
        )

    def finish(self):
        self.page.evaluate("window.running")
        errors = self.page.locator('[data-mime-type*="jupyter.error"], [data-mime-type*="jupyter.stderr"]')
        assert errors.all_inner_texts() == []

    def run(self, index, source=None):
        """Run a cell to its end, and return its output area."""
        self.start(index, source)
        self.finish()
        return self.output(index)

    def explore(self, index, source=None):
        """Run a cell that shows an explorer, and return the explorer once it is live."""
        self.run(index, source)
        return self.explorer(index)

    def explorer(self, index):
        host = self.output(index).locator(".dq-host")
        expect(host.locator(".dq-live")).to_be_visible()
        expect(host.locator(".dq-waiting")).to_have_count(0)
        return host

    def output(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index).locator(".jp-OutputArea").first

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")

    def reload(self):
        self.save()
        self.page.reload()
        self._wait_for_kernel()

    def restart_kernel(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")

    def close(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.close()

    def _wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        self.page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, (LIGHTEST, *BROWSERS))), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"The browser tests need one of these on PATH: {', '.join(BROWSERS)}")
    with sync_playwright() as playwright:
        # No name resolves, so a request for the internet is recorded but goes nowhere.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", offline])
        yield chromium
        chromium.close()


@pytest.fixture(scope="package")
def lab(browser, tmp_path_factory):
    server = Lab(tmp_path_factory.mktemp("lab"))
    try:
        server.wait_until_serving()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="package")
def shared_notebook(lab, browser):
    cells = [nbformat.v4.new_code_cell() for _ in range(3)]
    opened = Notebook(lab, browser, "shared", cells)
    yield opened
    opened.close()


@pytest.fixture
def notebook(shared_notebook):
    """Three blank cells. The tests share the kernel, because starting one takes seconds."""
    shared_notebook.command("notebook:clear-all-cell-outputs")
    shared_notebook.run(0, "import numpy as np, pandas as pd, dqlab")
    yield shared_notebook
    shared_notebook.check_conduct()


@pytest.fixture
def open_notebook(lab, browser):
    opened = []

    def open_one(name, cells):
        opened.append(Notebook(lab, browser, name, cells))
        return opened[-1]

    yield open_one
    for each in opened:
        each.close()
        each.check_conduct()


@pytest.fixture
def window(lab, browser):
    """JupyterLab with the launcher and the file browser, and no notebook."""
    opened = Window(browser)
    opened.page.goto(f"{lab.url}/lab/workspaces/bare?reset&token={lab.token}")
    expect(opened.page.locator(".jp-Launcher")).to_be_visible()
    yield opened
    opened.page.close()
    opened.check_conduct()

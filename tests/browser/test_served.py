"""`dqlab serve` in Chromium: two visitors, and text that tries to be markup."""

import contextlib
import re
import secrets
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from playwright.sync_api import expect
from test_constraints_tab import HOSTILE

import dqlab
from dqlab.views.served.addresses import free_port


def hostile_quality():
    """Sixty days, of which one is far off."""
    random = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=1440, freq="h")
    frame = pd.DataFrame({"at": times, HOSTILE: random.normal(50, 2, 1440)})
    frame["note"] = random.choice([HOSTILE, "</script><script>window.hit=1</script>"], 1440)
    frame.loc[frame["at"].dt.day_of_year == 40, HOSTILE] += 12
    return dqlab.DataQuality(frame, window="1D").accept(dqlab.rules.one_of("note", [HOSTILE]))


@contextlib.contextmanager
def server(*arguments, cwd):
    """Gives the address that the command prints."""
    command = [sys.executable, *arguments]
    with subprocess.Popen(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as run:
        try:
            said = ""
            while not (found := re.search(r"http://\S+", said)):
                line = run.stdout.readline()
                assert line, said
                said += line
            yield found[0]
        finally:
            run.terminate()
        assert not re.search("Traceback|Warning|ERROR", run.stdout.read())


@contextlib.contextmanager
def visit(browser, url):
    """On leaving: no request went elsewhere, no script failed, and no text became an element."""
    page, requests, faults = browser.new_page(), [], []
    page.set_default_timeout(60_000)
    page.on("request", lambda request: requests.append(urlsplit(request.url)))
    page.on("pageerror", lambda error: faults.append(error.message))
    with contextlib.closing(page):
        page.goto(url)
        yield page
        assert page.evaluate("window.hit") is None
        assert page.locator('img[src="x"]').count() == 0
    remote = [one for one in requests if one.scheme not in ("data", "blob") and one.geturl() != url]
    assert {one.hostname for one in remote} <= {urlsplit(url).hostname}
    assert urlsplit(url).hostname in ("127.0.0.1", None)
    assert faults == []


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def weighted_mean(page):
    return page.locator(".dq-compare .dq-metric td").last


def check_that_the_slider_moves(page, dq):
    """The figure is that of the Python call, and the strip of weights is drawn anew."""
    strip = page.locator(".dq-chart-part .concat_1_marks path").first
    expect(page.locator(".dq-compare .dq-metric th")).to_have_text(f"Mean of {HOSTILE}")
    expect(weighted_mean(page)).to_have_text(str(dq.measure("mean", HOSTILE, weighted="rows")))
    figure, before = weighted_mean(page).inner_text(), strip.get_attribute("d")
    page.get_by_label("Anomaly weight").press("End")
    dq.weights.anomalous = 1
    expect(weighted_mean(page)).to_have_text(str(dq.measure("mean", HOSTILE, weighted="rows")))
    expect(strip).not_to_have_attribute("d", before)
    assert weighted_mean(page).inner_text() != figure
    return figure


def test_each_visitor_has_their_own_sliders_and_none_can_change_the_file(browser, tmp_path):
    dq = hostile_quality()
    dq.save(tmp_path / "state.dq")
    saved = (tmp_path / "state.dq").read_bytes()
    command = ["-c", "from dqlab.cli import main; main()", "serve", "state.dq", "--port", "0"]
    with contextlib.ExitStack() as serving, contextlib.ExitStack() as visits:
        url = serving.enter_context(server(*command, cwd=tmp_path))
        first = visits.enter_context(visit(browser, url))
        first.locator(".dq-live .dq-columns tr", has_text="note").click()
        expect(first.locator(".dq-column-charts")).to_contain_text("<img src=x")
        open_tab(first, "Windows")
        untouched = check_that_the_slider_moves(first, dq)
        with visit(browser, url) as second:
            open_tab(second, "Windows")
            expect(weighted_mean(second)).to_have_text(untouched)
        open_tab(first, "Constraints")
        expect(first.locator(".dq-rule.dq-accepted")).to_contain_text("<img src=x")
        expect(first.get_by_role("button", name="Remove")).to_have_count(0)
        expect(status := first.get_by_text("Live", exact=True)).to_be_visible()
        serving.close()
        expect(first.locator(".dq-stopped")).to_contain_text("the server is gone")
        expect(status).to_be_hidden()
        expect(first.locator(".dq-rule.dq-accepted")).to_be_visible()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"state.dq": saved}


def test_a_dashboard_in_ones_own_app_works_behind_panels_login(browser, tmp_path):
    hostile_quality().save(tmp_path / "state.dq")
    (tmp_path / "app.py").write_text(
        "import dqlab, panel as pn\npn.Column('Our orders', dqlab.load('state.dq').dashboard()).servable()"
    )
    here, password = f"127.0.0.1:{(port := free_port('127.0.0.1', 0))}", secrets.token_hex(8)
    options = ["--address", "127.0.0.1", "--port", str(port), "--allow-websocket-origin", here]
    login = ["--basic-auth", password, "--cookie-secret", secrets.token_hex(32)]
    with (
        server("-m", "panel", "serve", "app.py", *options, *login, cwd=tmp_path),
        contextlib.closing(browser.new_page()) as page,  # Not `visit`: the login page asks for Panel's logo.
    ):
        page.goto(f"http://{here}/app")
        assert "1,440 rows" not in page.content()
        page.locator('[name="username"]').fill("ada")
        page.locator('[name="password"]').fill(password)
        page.locator('[name="password"]').press("Enter")
        expect(page.get_by_text("Our orders")).to_be_visible()
        expect(page.locator(".dq-title")).to_contain_text("1,440 rows")
        open_tab(page, "Constraints")
        expect(page.locator(".dq-rule.dq-accepted")).to_contain_text("<img src=x")

"""The HTML report, and the exported app under `panel serve`, in Chromium."""

from playwright.sync_api import expect
from test_constraints_tab import HOSTILE
from test_served import check_that_the_slider_moves, hostile_quality, open_tab, server, visit

from dqlab.views.served.addresses import free_port


def test_the_report_works_from_its_one_file(browser, tmp_path):
    dq = hostile_quality()
    dq.export(tmp_path / "report.html")
    with visit(browser, (tmp_path / "report.html").as_uri()) as page:
        page.locator(".dq-columns tr", has_text="note").click()
        expect(page.locator(".dq-column-charts")).to_contain_text("Most frequent values")
        tips = []
        for bar in page.locator(".dq-column-charts .mark-rect.role-mark").first.locator("path").all():
            bar.hover()
            tips.append(page.locator("#vg-tooltip-element.visible").inner_text())
        assert any(HOSTILE in tip for tip in tips)
        check_that_the_slider_moves(page, dq)
        expect(page.locator(".dq-compare .dq-score td").last).to_have_text(f"{float(dq.score()):.2%}")
        page.get_by_label("Metric").select_option(label="Row count")
        expect(page.locator(".dq-chart-part")).to_contain_text("Row count")


def test_the_app_runs_without_rows_and_says_where_it_needs_them(browser, tmp_path):
    dq = hostile_quality()
    dq.weights.set("2024-01-01", "2024-01-20", 0)
    dq.export_app(tmp_path)
    here = f"127.0.0.1:{(port := free_port('127.0.0.1', 0))}"
    options = ["--address", "127.0.0.1", "--port", str(port), "--allow-websocket-origin", here]
    with (
        server("-m", "panel", "serve", "app.py", *options, cwd=tmp_path),
        visit(browser, f"http://{here}/app") as page,
    ):
        page.locator(".dq-live .dq-columns tr", has_text="note").click()
        expect(page.locator(".dq-column-charts")).to_contain_text("<img src=x")
        open_tab(page, "Windows")
        check_that_the_slider_moves(page, dq)
        for tab in ("Repair", "Impute"):
            open_tab(page, tab)
            expect(page.get_by_text(f"{tab} needs the rows")).to_be_visible()


def test_the_report_agrees_with_itself_after_back_and_fits_a_phone(browser, tmp_path):
    hostile_quality().export(tmp_path / "report.html")
    (tmp_path / "other.html").write_text("<p>Elsewhere</p>")
    with visit(browser, (tmp_path / "report.html").as_uri()) as page:
        slider, metric, figures = page.get_by_label("Anomaly weight"), page.get_by_label("Metric"), {}

        def shown():
            return (slider.input_value(), metric.input_value()), page.locator(".dq-compare").inner_text()

        figures.update([shown()])
        slider.press("End")
        metric.select_option(label="Row count")
        figures.update([shown()])
        page.goto((tmp_path / "other.html").as_uri())
        page.go_back()
        expect(page.locator(".dq-chart-part svg")).to_be_visible()
        assert shown() in figures.items()

        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        cut = "cells => cells.filter(one => one.scrollWidth > one.clientWidth).map(one => one.textContent)"
        assert page.locator("td").evaluate_all(cut) == []

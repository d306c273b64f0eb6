"""The status page of 100 tables after 1,000 runs: how soon it opens, and the size of its file.

    python benchmarks/status_page.py [--failed 0 0.01 0.5] [--pause 1D] [--browser]

Two loads are really checked, one that passes and one that fails with wide rows. All others are copies of
those in the store. With --browser it is timed in JupyterLab beside `flights.dq`, and as a file, by the
clock. Without it, the times are of the CPU.
"""

import argparse
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import dqlab
from dqlab import rules
from dqlab.views.gate import Gate
from dqlab.views.session import Session
from dqlab.views.status.page import StatusPage

TABLES, RUNS, ROUNDS = 100, 1000, 3
FIRST = pd.Timestamp("2024-01-01", tz="UTC")
RULES = [rules.between(f"amount {at}", 0, 1) for at in range(6)]


def checked_twice(folder: Path) -> dqlab.Project:
    lines = [f"  table_{at}: {{rules: rules.yaml}}" for at in range(TABLES)]
    (folder / "dqlab.yaml").write_text("\n".join(["version: 1", "tables:", *lines]))
    dqlab.Suite(RULES).save(folder / "rules.yaml")
    project, random = dqlab.Project.load(folder), np.random.default_rng(0)
    good = pd.DataFrame(random.random((50, 20)), columns=[f"amount {at}" for at in range(20)])
    for name, load in (("good", good), ("bad", good + 1)):
        project.check("table_0", load, batch_id=name, now=FIRST)
    return project


def grown(folder: Path, failed: float, pause: str = "1D") -> dqlab.Project:
    """`failed` is the share of loads that fail. None of them is ever corrected."""
    project, random = checked_twice(folder), np.random.default_rng(0)
    with closing(sqlite3.connect(project.store.path)) as db, db:
        for run in range(3, RUNS + 3):
            now = FIRST + run * pd.Timedelta(pause)
            stamp, night = now.value // 1000, now.date().isoformat()
            db.execute("INSERT INTO runs VALUES (?, ?, 'check', 0)", (run, stamp))
            for at, fails in enumerate((random.random(TABLES) < failed).tolist()):
                number = db.execute(
                    """INSERT INTO loads SELECT NULL, ?, ?, ?, ?, ?, row_count, source, signature, digest,
                    verdict, status, message, details, content, warnings, 0 FROM loads WHERE id = ?""",
                    (f"table_{at}", str(now), run, stamp, night, 1 + fails),
                ).lastrowid
                db.execute(
                    """INSERT INTO results SELECT ?, place, rule, status, tested, failing, reading, message,
                    iif(? > ?, sample, NULL) FROM results WHERE load = ?""",
                    # Older rows would be in no file, and make the store gigabytes large.
                    (number, run, RUNS - 100, 1 + fails),
                )
        db.execute(
            """INSERT INTO summaries SELECT min(id), loads.table_name, 1, checksum, summaries.content
            FROM loads, summaries WHERE load = 1 AND status = 'passed' AND loads.table_name != 'table_0'
            GROUP BY loads.table_name"""
        )
    return project


def first_drawing(project: dqlab.Project) -> float:
    session, start = Session(lambda own: StatusPage(Gate(project), own), lambda _: None), time.thread_time()
    session.receive({"kind": "show"}, at_once=True)
    took = time.thread_time() - start
    assert session.page is not None
    assert "table_99" in session.page.parts["nights"]
    session.close()
    return took


def in_browser(folder: Path) -> dict[str, float]:
    del sys.argv[1:]  # browser_speed reads them as it is imported.
    import browser_speed as speed

    cells = {
        "flights.dq live": (speed.LOAD, "flights.dq", ".dq-live"),
        "project live": (
            f"import dqlab; it = dqlab.Project.load({str(folder)!r})",
            "it",
            ".dq-toolbar-part p",
        ),
    }
    took: dict[str, list[float]] = {name: [] for name in (*cells, "file")}
    with speed.sync_playwright() as playwright, tempfile.TemporaryDirectory() as home:
        path = next(filter(None, map(speed.shutil.which, (speed.LIGHTEST, *speed.BROWSERS))))
        browser, lab = playwright.chromium.launch(executable_path=path), speed.Lab(Path(home))
        try:
            lab.wait_until_serving()
            for turn in range(ROUNDS):
                for at, (name, (setup, source, goal)) in enumerate(cells.items()):
                    notebook = speed.prepared(lab, browser, f"n{turn}{at}", setup, source)
                    took[name].append(speed.timed(notebook, speed.CELL, {"live": goal})["live"] / 1000)
                    notebook.close()
                with closing(browser.new_page()) as page:
                    page.goto((folder / "status.html").as_uri())
                    page.wait_for_selector(".dq-nights td")
                    took["file"].append(page.evaluate("performance.now()") / 1000)
        finally:
            lab.stop()
    return {name: statistics.median(own) for name, own in took.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--failed", type=float, nargs="+", default=[0, 0.01, 0.5])
    parser.add_argument("--pause", default="1D", help="between two runs")
    parser.add_argument("--browser", action="store_true")
    given = parser.parse_args()
    for failed in given.failed:
        with tempfile.TemporaryDirectory() as folder:
            project, file = grown(Path(folder), failed, given.pause), Path(folder, "status.html")
            start = time.process_time()
            project.export(file)
            took = {"export": time.process_time() - start}
            took["first drawing"] = statistics.median(first_drawing(project) for _ in range(ROUNDS))
            took |= in_browser(Path(folder)) if given.browser else {}
            times = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in took.items())
            print(f"{failed:.0%} of loads failed: {file.stat().st_size / 1e6:.2f} MB; {times}", flush=True)


if __name__ == "__main__":
    main()

"""The Rows tab on flights×10, beside pandas: python benchmarks/rows_speed.py [--browser]

Each figure is the median over new DataQualities, so nothing is cached but what opening the tab leaves. It is
the processor time from an action to the HTML of its rows, and then to that of the distributions too.

With --browser, which needs chromium on PATH, the page's own clock times clicks in JupyterLab, on flights×10
and on 500 columns. A stall is the longest time between two animation frames.
"""

import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pandas as pd
from figures import record

import dqlab
from dqlab.views.component import Action
from dqlab.views.rows.tab import RowsTab
from dqlab.views.scheduler import Scheduler
from dqlab.views.workspace import Workspace

ROUNDS = 3
FILTERS = ("dep_delay > 60", "origin == 'JFK'", "carrier in ['UA', 'AA'] and distance < 500", "distance > 0")
SORTS = ("dep_delay", "tailnum", "time_hour")
TABLES = {
    "flights×10": "pd.concat([dqlab.datasets.load('flights')] * 10, ignore_index=True)",
    "500 columns": "pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 500))).add_prefix('c')",
}
# Each is the element to click, and the part of the tab that must then change.
CLICKS = {
    "next page": ('[data-action="page"]:last-of-type', "tbody"),
    "sort": ('[data-action="sort"][data-value="5"]', "tbody"),
    "bar": ("th:nth-child(7) .dq-bars button:nth-child(4)", "tbody"),
    "later columns": ('[aria-label="Later columns"]', "tbody"),
}
# The score and the flags are worked out once, in the background.
IDLE = "import threading; [one.join() for one in threading.enumerate() if one.name == 'dqlab-job'];"
CLICK = """async (root, [control, part]) => {
  const text = () => root.querySelector(part).textContent;
  const before = text(), began = performance.now();
  let last = began, stall = 0, took = null, drawn = false;
  root.querySelector(control).click();
  while (took === null || root.ariaBusy === "true") {
    await new Promise(requestAnimationFrame);
    const now = performance.now();
    [stall, last] = [Math.max(stall, now - last), now];
    if (drawn) took ??= now - began;
    drawn = text() !== before;
  }
  return [took, stall];
}"""


def cpu_ms(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return 1000 * (time.process_time() - began)


def opened(frame):
    """A tab, and a function that times something on it: until the rows are sent, and until all is."""
    flushes = []
    scheduler = Scheduler(lambda: flushes.append(time.process_time()))
    tab = RowsTab(Workspace(dqlab.DataQuality(frame), scheduler))

    def timed(task, *arguments):
        flushes.clear()
        began = time.process_time()
        scheduler.run(lambda: task(*arguments))
        assert "<tbody><tr>" in tab.parts["table"]
        return 1000 * (flushes[0] - began), 1000 * (flushes[-1] - began)

    return tab, timed


def in_the_kernel():
    frame, times = pd.concat([dqlab.datasets.load("flights")] * 10, ignore_index=True), defaultdict(list)
    for _ in range(ROUNDS):
        tab, timed = opened(frame)
        times["open"].append(timed(tab.refresh))
        times["page"].append(timed(tab.answer, Action("page", "30000")))
        times["search N142"].append(timed(tab.answer, Action("search", "N142")))
        timed(tab.answer, Action("clear"))
        for text in FILTERS:
            times[text].append((*timed(tab.answer, Action("where", text)), cpu_ms(frame.query, text)))
        timed(tab.answer, Action("clear"))
        for label in SORTS:
            ours = timed(tab.answer, Action("sort", str(frame.columns.get_loc(label))))
            times[f"sort by {label}"].append((*ours, cpu_ms(frame.sort_values, label)))
        times["sorted page"].append(timed(tab.answer, Action("page", "30000")))
    print(f"{len(frame):,} rows, ms{'rows':>36}{'with bars':>11}{'pandas':>11}")
    for name, rounds in times.items():
        medians = list(map(statistics.median, zip(*rounds, strict=True)))
        print(f"{name:<43}" + "".join(f"{one:>11,.0f}" for one in medians))
        if name in ("page", FILTERS[0], f"sort by {SORTS[0]}"):
            record(f"Rows tab, flights×10: {name}", medians[0], "ms")


def in_the_browser():
    import nbformat
    from playwright.sync_api import expect, sync_playwright

    sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "browser"))
    from conftest import BROWSERS, LIGHTEST, Lab, Notebook

    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as home:
        path = next(filter(None, map(shutil.which, (LIGHTEST, *BROWSERS))))
        browser, lab = (
            playwright.chromium.launch(executable_path=path, args=["--disable-gpu"]),
            Lab(Path(home)),
        )
        try:
            lab.wait_until_serving()
            notebook = Notebook(lab, browser, "rows", [nbformat.v4.new_code_cell() for _ in range(2)])
            for name, source in TABLES.items():
                view = notebook.explore(0, f"import numpy as np, pandas as pd, dqlab; df = {source}; df.dq")
                view.get_by_role("tab", name="Rows").click()
                tab = view.locator(".dq-rows")
                expect(tab.locator(".dq-bars button").first).to_be_visible()
                notebook.run(1, IDLE)
                for action, aim in CLICKS.items():
                    if tab.locator(aim[0]).count():
                        took, stalls = zip(*(tab.evaluate(CLICK, aim) for _ in range(5)), strict=True)
                        print(
                            f"{name}, {action}: {statistics.median(took):.0f} ms, stall {max(stalls):.0f} ms"
                        )
            notebook.close()
        finally:
            lab.stop()


if __name__ == "__main__":
    in_the_browser() if "--browser" in sys.argv else in_the_kernel()

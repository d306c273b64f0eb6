"""The explorer on flights in JupyterLab, beside a bare widget and skrub: python benchmarks/browser_speed.py

Needs chromium on PATH, and skrub for the comparison. Each round has a new kernel and a new page, and has run
`import dqlab` or `import skrub` and loaded the frame. The page's own clock runs from the command or the click
to the animation frame after the one in which the result is visible.
"""

import importlib.util
import os
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "browser"))
from conftest import BROWSERS, LIGHTEST, Lab, Notebook

ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 3
REST_MS = 1000
LOAD = "import dqlab; flights = dqlab.datasets.load('flights')"
# The least that a live view can be: an anywidget that asks for the findings and the profile as HTML.
BARE = """
import anywidget

class Bare(anywidget.AnyWidget):
    _esm = '''export default { render({ model, el }) {
      model.on("msg:custom", (html) => (el.innerHTML = html));
      model.send({});
    } };'''

def answer(widget, *_message):
    tables = flights.dq.findings(cells=False), flights.dq.profile()
    widget.send("".join(table.to_frame().to_html() for table in tables))

bare = Bare()
bare.on_msg(answer)
bare
"""
# What each tab shows once its work is done.
RESULTS = {
    "Windows": ".dq-chart-part svg",
    "Constraints": ".dq-rules",
    "Repair": ".dq-lead",
    "Impute": ".dq-pattern-part svg",
    "Refresh": ".dq-lead",
    "Overview": ".dq-column-charts",
}

STOPWATCH = """() => {
  window.all = (root, selector) => {
    const inner = [root, ...root.querySelectorAll("*")].filter((el) => el.shadowRoot);
    return [...root.querySelectorAll(selector), ...inner.flatMap((el) => all(el.shadowRoot, selector))];
  };
  window.shows = (root, selector) =>
    all(root, selector).some((el) => el.checkVisibility({ visibilityProperty: true }) && el.clientHeight);
  window.output = () => document.querySelectorAll(".jp-Cell .jp-OutputArea")[1];
  window.time = async (act, goals) => {
    const frame = () => new Promise(requestAnimationFrame);
    const began = performance.now();
    const took = {};
    let last = began, stall = 0, met = [];
    act();
    while (Object.keys(goals).some((name) => !(name in took))) {
      await frame();
      const now = performance.now();
      if (now - began > 120_000) throw new Error(`Only these were seen: ${Object.keys(took)}`);
      for (const name of met) took[name] = now - began;
      [stall, last] = [Math.max(stall, now - last), now];
      met = Object.keys(goals).filter((name) => !(name in took) && goals[name]());
    }
    return { ...took, "longest freeze": stall };
  };
}"""
CELL = """(goals) => {
  jupyterapp.shell.currentWidget.content.activeCellIndex = 1;
  const checks = Object.entries(goals).map(([name, selector]) => [name, () => shows(output(), selector)]);
  return time(() => jupyterapp.commands.execute("notebook:run-cell"), Object.fromEntries(checks));
}"""
TAB = """([name, result]) => {
  const tab = all(output(), '[role="tab"]').find((one) => one.textContent === name);
  const body = tab.getRootNode().getElementById(tab.getAttribute("aria-controls"));
  const goals = { answer: () => shows(body, ".dq, .dq-empty"), result: () => shows(body, result) };
  return time(() => tab.click(), goals);
}"""
COLUMN = """(position) => {
  const [box] = all(output(), ".dq-column-charts");
  const before = box.textContent;
  const click = () => all(output(), '.dq-columns [aria-current="false"]')[position].click();
  return time(click, { chart: () => box.textContent !== before });
}"""
SLIDER = """(stop) => {
  const [slider] = all(output(), 'input[data-action="anomalous"]');
  const board = slider.closest(".dq-board");
  const figures = () => board.querySelector(".dq-weights-part table").textContent;
  const chart = () => [...board.querySelectorAll(".dq-chart-part .mark-area path")].at(-1).getAttribute("d");
  const before = [figures(), chart()];
  const move = () => {
    slider.value = stop;
    for (const type of ["input", "change"]) slider.dispatchEvent(new Event(type, { bubbles: true }));
  };
  return time(move, { figures: () => figures() !== before[0], chart: () => chart() !== before[1] });
}"""


def prepared(lab, browser, name, setup, source):
    notebook = Notebook(lab, browser, name, [nbformat.v4.new_code_cell(cell) for cell in (setup, source)])
    notebook.run(0)
    notebook.page.evaluate(STOPWATCH)
    return notebook


def timed(notebook, script, argument):
    notebook.page.wait_for_timeout(REST_MS)
    return notebook.page.evaluate(script, argument)


def explorer(lab, browser, name):
    notebook = prepared(lab, browser, name, LOAD, "flights.dq")
    goals = {"first paint": ".dq table", "live": ".dq-live", "charts": "svg.marks"}
    yield "flights.dq", timed(notebook, CELL, goals)
    # The search for wrong cells follows in the background, while a user reads the findings.
    notebook.output(1).get_by_text("once the data rests").first.wait_for(state="hidden")
    for position in (5, 8, 15):
        yield "a column's chart", timed(notebook, COLUMN, position)
    for visit in ("first", "again"):
        for tab, result in RESULTS.items():
            yield f"{tab} tab, {visit}", timed(notebook, TAB, [tab, result])
    timed(notebook, TAB, ["Windows", RESULTS["Windows"]])
    for stop in (10, 20, 0):
        yield "weight slider", timed(notebook, SLIDER, stop)
    notebook.close()


def bare_widget(lab, browser, name):
    notebook = prepared(lab, browser, name, LOAD, BARE)
    yield "a bare widget", timed(notebook, CELL, {"live": "table"})
    notebook.close()


def table_report(lab, browser, name):
    notebook = prepared(lab, browser, name, f"import skrub; {LOAD}", "skrub.TableReport(flights, verbose=0)")
    yield "skrub.TableReport", timed(notebook, CELL, {"first paint": "table"})
    notebook.close()


def main():
    subjects = [explorer, bare_widget, *([table_report] if importlib.util.find_spec("skrub") else [])]
    seen = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        os.environ["DQLAB_HISTORY"] = "off"
        path = next(filter(None, map(shutil.which, (*BROWSERS, LIGHTEST))))
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        lab = Lab(Path(home))
        try:
            lab.wait_until_serving()
            for turn in range(ROUNDS):
                for subject in subjects:
                    for what, took in subject(lab, browser, f"{subject.__name__}{turn}"):
                        for name, milliseconds in took.items():
                            seen[what][name].append(milliseconds)
        finally:
            lab.stop()
    print(f"Milliseconds: the median of {ROUNDS} rounds, and the worst")
    for what, took in seen.items():
        figures = (f"{name} {statistics.median(each):,.0f} ({max(each):,.0f})" for name, each in took.items())
        print(f"{what:24}{'; '.join(figures)}")


if __name__ == "__main__":
    main()

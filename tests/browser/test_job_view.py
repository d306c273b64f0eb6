"""The Job view in JupyterLab: a job over flights, its charts, its quarantine and a second run."""

from playwright.sync_api import expect
from test_constraints_tab import HOSTILE

from dqlab import datasets

RUNS = f"""
from dqlab.pipelines import steps
hostile = {HOSTILE!r}
flights = pd.read_parquet("flights.parquet").assign(**{{hostile: hostile}})

def run(longest):
    return dqlab.Pipeline([
        steps.filter("air_time > 0", name="flown"),
        steps.validate([dqlab.rules.between("air_time", 0, longest)], name="plausible"),
        steps.histogram("air_time", bins=12, low=0, high=600),
        steps.histogram(hostile),
        steps.aggregate({{"flights": "rows()"}}, by="carrier", input="flown"),
    ], name=f"under{{longest}}", max_quarantine_share=0.2).run(
        flights, output=f"under{{longest}}", progress=False
    )

earlier, job = run(400), run(300)
job
"""


def test_a_job_is_shown_paged_and_compared(notebook, lab):
    flights = datasets.load("flights")[["carrier", "air_time"]].head(5000)
    flights.to_parquet(lab.root / "flights.parquet")
    times = flights["air_time"]
    out, long, unflown = (times <= 300).sum(), times[times > 300], times.isna().sum()

    view = notebook.run(1, RUNS).locator(".dq-host .dq-board")
    chart = view.locator(".dq-chart-part")
    expect(view.locator(".dq-lead")).to_have_text(
        f"5,000 rows in = {out:,} out + {unflown} filtered + {len(long)} quarantined."
    )
    expect(view.get_by_alt_text("reads flown")).to_have_count(2)
    # Each bar has a clear one behind it, for the pointer.
    expect(chart.locator(".mark-rect.role-mark > path")).to_have_count(2 * 13)
    expect(chart).to_contain_text(HOSTILE)

    view.locator(".dq-graph").get_by_title("plausible", exact=True).click()
    expect(chart).to_contain_text("step plausible")
    expect(chart).to_contain_text("Memory held by Arrow")

    view.get_by_role("button", name="Quarantine").click()
    view.get_by_role("button", name="Next").click()
    first = view.locator(".dq-rows tbody tr").first.locator("td")
    expect(first.nth(2)).to_have_text(str(long.index[10]))
    expect(first.last).to_have_text(HOSTILE)

    view.get_by_role("button", name="Compare").click()
    view.get_by_label("Other run").select_option(view.locator("[value^=under400]").get_attribute("value"))
    expect(view.locator(".dq-verdict")).to_contain_text(f"{(long <= 400).sum()} fewer rows")
    expect(view.locator(".dq-statistics")).to_contain_text("air_time")
    assert view.evaluate("board => board.scrollWidth <= board.clientWidth && board.clientWidth <= 900")
    assert notebook.page.evaluate("window.hit") is None
    notebook.save()
    assert notebook.path.stat().st_size < 100_000

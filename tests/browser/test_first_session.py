"""A first session on the sample data: an explorer follows a year of appends, and the notebook stays small."""

from playwright.sync_api import expect

FLIGHTS = """
import dqlab

flights = dqlab.datasets.load("flights")
flights.dq
"""
FINDINGS = """
weather = dqlab.datasets.load("weather")
weather.dq.findings()
"""
WIND = 'weather.nlargest(3, "wind_speed")[["origin", "time_hour", "wind_speed", "wind_gust"]]'
JANUARY = """
january = weather[weather["month"] == 1]
dq = dqlab.DataQuality(january)
dq.explore()
"""
APPENDS = """
import time

later = weather[weather["month"] > 1]
for _, week in later.groupby(later["time_hour"].dt.day_of_year // 7):
    dq.append(week)
    time.sleep(0.15)
"""
METRIC = 'dq.metric("quantile", "wind_speed", q=0.99)'
USERS_METRIC = """
@dqlab.define_metric(merge=lambda a, b: a + b)
def freezing_hours(temp):
    return int((temp <= 32).sum())


dq.metric(freezing_hours, "temp")
"""
LOADED = """
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "weather.dq"
    dq.save(path)
    loaded = dqlab.load(path)

loaded.profile()
"""


def test_an_explorer_follows_the_weather_and_the_calls_agree(notebook):
    explorer = notebook.explore(0, FLIGHTS)
    expect(explorer.locator(".dq-title")).to_have_text("336,776 rows × 19 columns")
    expect(explorer.locator(".dq-correlations svg")).to_contain_text("dep_delay")
    expect(notebook.run(2, FINDINGS).locator("tbody tr").first).to_contain_text("1,048")
    expect(notebook.run(2, WIND)).to_contain_text("1048.36")

    explorer = notebook.explore(1, JANUARY)
    expect(explorer.locator(".dq-findings")).not_to_contain_text("1,048")
    expect(explorer.locator(".dq-missing-values svg")).to_contain_text("2013-01")
    expect(explorer.locator(".dq-missing-values svg")).not_to_contain_text("2013-07")
    notebook.run(2, APPENDS)
    expect(explorer.locator(".dq-title")).to_contain_text("26,115 rows")
    expect(explorer.locator(".dq-missing-values svg")).to_contain_text("2013-07")
    explorer.locator(".dq-findings").get_by_text("1,048").click()
    expect(explorer.locator(".dq-detail .dq-heading")).to_contain_text("wind_speed")

    expect(notebook.run(2, METRIC)).to_contain_text("26.4")
    expect(notebook.run(2, USERS_METRIC)).to_contain_text("2843")
    expect(notebook.run(2, LOADED)).to_contain_text("26,115 rows")

    notebook.save()
    assert notebook.path.stat().st_size < 300_000

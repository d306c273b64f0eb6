"""The Job view with no browser: what it draws, what each action does, and how it fails."""

import json
import re
import shutil
import weakref
from html import escape

import numpy as np
import pandas as pd
import pytest
from helpers import is_freed
from test_views import HOSTILE, opened, rows_of
from test_views_constraints import text_of
from view_helpers import send, started

import dqlab
from dqlab import rules
from dqlab.pipelines import Catalogue, Job, steps
from dqlab.pipelines.manifest import Manifest
from dqlab.views.job import page, reading
from dqlab.views.job.page import COMPARE, QUARANTINE, RUNNING, VALUES, JobPage

FRAME = pd.DataFrame({"n": range(100), "x": np.arange(100) + 0.123456, HOSTILE: [HOSTILE, " b"] * 50})


def run(listed, folder, frame=FRAME, catalogue=False, **settings):
    pipeline = dqlab.Pipeline(listed, **settings)
    return pipeline.run(frame, output=folder / "out", progress=False, catalogue=catalogue)


def checked(most):
    return [
        steps.filter("n >= 10", name="recent"),
        steps.validate([rules.not_null("n"), rules.between("x", 0, most)], name="sane"),
        steps.histogram("n", bins=[0, 20, 40, 60]),
        steps.histogram(HOSTILE),
        steps.validate([rules.one_of(HOSTILE, [" b"])], name="side", input="recent"),
    ]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return run(checked(75), tmp_path_factory.mktemp("job"), outputs=["sane"])


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    listed = [*checked(50), steps.derive({"y": "n * 2"}, input="sane", name="more")]
    return run(listed, tmp_path_factory.mktemp("other"), FRAME[:90], outputs=["more"])


@pytest.fixture(autouse=True)
def own_catalogue(tmp_path, monkeypatch):
    monkeypatch.setenv("DQLAB_HOME", str(tmp_path / "home"))


class Screen:
    """Does to a page what a browser does."""

    def __init__(self, *jobs):
        self.page = started(lambda scheduler: JobPage(scheduler, *jobs))

    def act(self, name, value=""):
        send(self.page, name, value)
        return self

    @property
    def html(self):
        return "".join(self.page.parts[part] for part in self.page.PARTS if part != "chart")

    @property
    def charts(self):
        return {
            own["title"]["text"]: own for own in json.loads(self.page.parts["chart"])["vconcat"][0]["concat"]
        }

    def table(self, name):
        body = re.search(f'dq-{name}">.*?<tbody>(.*?)</tbody>', self.html)[1]
        rows = (re.findall("<td.*?</td>", row) for row in body.split("</tr>")[:-1])
        return [[text_of(cell).strip() for cell in row] for row in rows]


def test_the_sentence_leads_and_the_graph_has_each_steps_rows(job):
    screen = Screen(job)
    assert "<b>100 rows in = 65 out + 10 filtered + 25 quarantined.</b>" in screen.page.parts["lead"]
    assert [row[1:4] for row in screen.table("graph")] == [
        ["source read", "100", ""],
        ["recent filter", "90", "10 filtered"],
        ["writtensane validate", "65", "25 quarantined"],
        ["histogram", "65", ""],
        ["histogram_2", "65", ""],
        ["side validate", "45", "45 quarantined"],
    ]
    assert "Quarantine (70)" in screen.page.parts["tabs"]


@pytest.mark.parametrize("seed", range(5))
def test_each_line_of_a_graph_of_30_steps_leads_back_to_the_step_that_is_read(seed):
    random = np.random.default_rng(seed)
    wiring = [([], "0")]
    wiring += [
        (list(map(str, random.integers(at, size=random.integers(1, 3)))), str(at)) for at in range(1, 31)
    ]
    places = reading.places(wiring)
    for at, (inputs, _) in enumerate(wiring):
        assert places[at].lane not in places[at].passing
        for name, lane in zip(inputs, places[at].inputs, strict=True):
            above = next(up for up in reversed(range(at)) if lane not in places[up].passing)
            assert (str(above), places[above].lane, places[above].is_read) == (name, lane, True)


def test_the_users_histograms_are_numpys(job):
    charts = Screen(job).charts
    assert [row["size"] for row in rows_of(charts["n"])] == [*np.histogram(range(10, 75), [0, 20, 40, 60])[0]]
    assert charts["n"]["title"]["subtitle"] == "step histogram, 14 outside"
    assert [(row["value"], row["size"]) for row in rows_of(charts[HOSTILE])] == [(HOSTILE, 33), (" b", 32)]


def test_picking_a_step_shows_its_batches_and_the_jobs_memory(job):
    charts = Screen(job).act("timing", "sane").charts
    filled = {title: [row["value"] for row in rows_of(own) if row["size"]] for title, own in charts.items()}
    assert filled["Rows per batch"] == ["64 to under 128"]
    assert filled["Errors per batch (rows quarantined)"] == ["16 to under 32"]
    assert len(filled["Time per batch"]) == len(filled["Memory held by Arrow"]) == 1


def test_the_quarantine_is_read_only_as_far_as_the_page(job, monkeypatch):
    read, whole = [], Job.quarantine
    monkeypatch.setattr(
        Job, "quarantine", lambda *a, **k: (found := whole(*a, **k), read.append(len(found)))[0]
    )
    screen = Screen(job).act("tab", QUARANTINE)
    assert [row[1:] for row in screen.table("reasons")] == [["side", "45"], ["sane", "25"]]
    assert screen.table("rows")[0][2:] == ["75", "75.123456", "75", '" b"']
    assert [row[2] for row in screen.act("page", 1).table("rows")] == list(map(str, range(85, 95)))
    assert "21 to 25 of 25" in screen.act("page", 99).html
    assert screen.act("quarantined", "side").table("rows")[0][2:] == ["10", "10.123456", HOSTILE, "10"]
    assert read == [10, 20, 25, 10]


def test_two_runs_are_compared(job, other):
    screen = Screen(job, other)
    assert "This run wrote 25 more rows. They differ in definition and inputs." in text_of(screen.html)
    paired = {row[0]: row[1:4] for row in screen.table("paired")}
    assert (paired["sane"], paired["more"]) == (["65", "40", "+25"], ["no step", "40", ""])
    differences = {tuple(row[:2]): row[2:] for row in screen.table("differences")}
    assert re.findall("<b>(.*?)</b>", screen.page.parts["body"].split("What differs")[-1])[-2:] == [
        "75}]",
        "50}]",
    ]
    assert differences["Definition", "more"][0] == "none"
    assert differences["Output", "more"] == ["none", "4 columns"]
    assert [part for part, _ in differences].count("Input") == 1
    ours, theirs = FRAME["n"][10:75], FRAME["n"][10:50]
    assert screen.table("statistics")[0] == [
        "n",
        "0%",
        f"{ours.nunique()}{theirs.nunique()}",
        f"{ours.mean():g}{theirs.mean():g}",
        "10",
        f"{ours.max()}{theirs.max()}",
    ]
    assert "Only in the other run: y." in screen.html
    assert "25 fewer rows" in repr(other.explore(against=job))
    assert "the very same files" in job.explore(against=job)._picture()


def test_the_other_run_is_picked_from_the_catalogue_and_a_long_scan_waits(job, other, monkeypatch):
    monkeypatch.setattr(page, "FEW_ROWS", 100)
    Catalogue().add(job)
    screen = Screen(job).act("tab", COMPARE)
    assert "has no other run" in screen.html
    Catalogue().add(other)
    assert re.findall('<option value="(.*?)"', screen.act("tab", COMPARE).html) == ["", other.key]
    assert "25 more rows" in screen.act("other", other.key).html
    assert "dq-statistics" not in screen.html
    assert len(screen.act("columns").table("statistics")) == 2
    assert "That could not be done" in screen.act("other", "deleted").page.parts["problem"]
    assert "25 more rows" in screen.html


def test_users_text_stays_text(job, other):
    # A pipeline refuses such a name for a step, but anyone can write a manifest.
    held = json.dumps(job.manifest).replace('"side"', json.dumps(HOSTILE)).replace(job.key, HOSTILE)
    edited = Job(Manifest.model_validate_json(held), job.output)
    screen = Screen(edited, other).act("quarantined", HOSTILE)
    pages = [screen.act("tab", tab).html for tab in (VALUES, RUNNING, QUARANTINE, COMPARE)]
    for html in [*pages, edited.explore(against=other)._picture(), other.explore(against=edited)._picture()]:
        assert escape(HOSTILE) in html
        assert "<img src=x" not in html
        assert "dq-failure" not in html


def test_a_damaged_or_moved_output_leaves_what_the_manifest_holds(job, other, tmp_path):
    copy = Job.load(shutil.copytree(job.output, tmp_path / "copy"))
    for path in copy.output.rglob("*.parquet"):
        path.unlink()
    screen = Screen(copy, other)
    assert "The columns cannot be shown" in screen.html
    assert "The rows cannot be shown" in screen.act("tab", QUARANTINE).html
    copy.output.rename(tmp_path / "moved")
    assert "no longer there" in screen.act("tab", QUARANTINE).page.parts["more"]
    assert len(screen.table("reasons")) == 2
    assert "Job.load(folder)" in screen.page.parts["lead"]
    assert "no longer in" in screen.act("tab", COMPARE).page.parts["more"]


@pytest.mark.parametrize("rows", [0, 3])
def test_a_job_with_little_to_show_says_so(tmp_path, rows):
    screen = Screen(run([steps.select(["n"])], tmp_path, FRAME[:rows]))
    assert "The slowest step is" in screen.html
    assert "no histogram" in screen.act("tab", VALUES).html
    assert "No row was quarantined" in screen.act("tab", QUARANTINE).html
    assert "dq-failure" not in screen.html


def test_a_failed_rule_is_said_beside_the_sentence(tmp_path):
    lead = Screen(run([steps.validate([rules.metric("mean", "x", high=1)])], tmp_path)).page.parts["lead"]
    assert "Not every rule held" in lead
    assert "Failed: " in lead


def test_the_ways_in(job, other):
    bundle = job._repr_mimebundle_()
    assert bundle["text/plain"] == repr(job)
    assert job.account in bundle["text/html"]
    assert "<svg" not in bundle["text/html"]
    with pytest.raises(dqlab.Error, match="against takes a Job, not str"):
        job.explore(against=other.key)
    own = Job.load(job.output)
    widget, freed = own.widget(against=other), weakref.ref(own)
    assert "25 more rows" in widget.picture
    assert opened(widget)[-1] == "live"
    widget.close()
    del own
    assert is_freed(freed)

"""The examples in the docs run, and the docs name everything that is public."""

import re
from pathlib import Path

import pytest

import dqlab
import dqlab.feeds
from dqlab import cli
from dqlab.detectors.finding import KINDS
from dqlab.metrics.definition import BUILT_IN

ROOT = Path(__file__).parents[2]
PAGES = [
    "README.md",
    "docs/how-to/extend.md",
    *(
        f"docs/reference/{name}.md"
        for name in (
            "state",
            "metrics",
            "time",
            "anomalies",
            "weights",
            "rules",
            "suggestions",
            "rule-files",
            "imputation",
            "imputer-choice",
            "refresh",
            "history",
            "repair",
            "monitor",
            "feeds",
            "subscribing",
            "feeds-view",
            "files",
            "values",
            "scanning",
            "pipelines",
            "jobs",
            "job-view",
            "dashboards",
        )
    ),
]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples), {"dqlab": dqlab})


def test_every_public_name_is_documented():
    words = set(
        re.findall(r"\w+", " ".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/**/*.md")))
    )
    owners = (dqlab.DataQuality, dqlab.DataQuality().weights, dqlab.Monitor)
    members = [name for owner in owners for name in dir(owner) if name[0] != "_"]
    assert {
        *dqlab.__all__,
        *dqlab.feeds.__all__,
        *dqlab.pipelines.__all__,
        *BUILT_IN,
        *KINDS,
        *members,
    } <= words


def test_the_reference_lists_every_public_name():
    words = set(re.findall(r"\w+", (ROOT / "docs/reference/index.md").read_text(encoding="utf-8")))
    classes = [dqlab.DataQuality, dqlab.Suite, dqlab.Fixes, dqlab.Monitor, dqlab.feeds.Feeds, dqlab.Pipeline]
    classes += [dqlab.pipelines.Job, dqlab.pipelines.Catalogue]
    members = [name for owner in classes for name in dir(owner) if name[0] != "_"]
    public = {*dqlab.__all__, *dqlab.feeds.__all__, *dqlab.pipelines.__all__, *members, *cli.main.commands}
    assert public - words == set()


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []

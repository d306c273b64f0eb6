"""The examples in the docs run, and the docs name everything that is public."""

import re
from pathlib import Path

import pytest

import dqlab
import dqlab.feeds
from dqlab.findings.finding import KINDS
from dqlab.metrics.definition import BUILT_IN

ROOT = Path(__file__).parent.parent
PAGES = [
    "README.md",
    *(
        f"docs/{name}.md"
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
            "scanning",
            "pipelines",
            "jobs",
            "job-view",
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
        re.findall(r"\w+", " ".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md")))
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

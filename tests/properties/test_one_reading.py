"""The reader, the findings, has_type, cast and repair agree on what text means."""

import numpy as np
import pandas as pd
import pytest
from file_helpers import columns_of
from pipeline_helpers import frame_of

import dqlab
from dqlab import rules
from dqlab.pipelines import steps

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MARKERS = ["-", "--", "?", ".", ":", "\\N", "NA", "N/A", "#N/A", "NULL", "NaN", "None", "#DIV/0!", "#REF!"]


def assert_all_read(texts, expected, kind, folder, marker, **options):
    frame = pd.DataFrame({"id": range(len(texts) + 1), "v": [*texts, marker]})
    frame.to_csv(folder / "in.csv", sep=";", index=False)
    dq = dqlab.DataQuality(frame)
    job = dqlab.Pipeline([steps.cast({"v": kind}, **options)]).run(
        frame, output=folder / "out", catalogue=False
    )
    for found in (dqlab.read(folder / "in.csv"), frame_of(job), dq.clean(dq.suggest_fixes()).data):
        assert columns_of(found)["v"] == [*expected, None]
    noun = "numbers" if kind == "number" else "dates"
    assert set(dq.findings(cells=False).to_frame()["kind"]) == {f"{noun}_as_text", "disguised_missing"}
    suite = dqlab.Suite([rules.has_type("v", kind, parse=True)])
    assert suite.validate(frame[:-1]).passed
    assert not suite.validate(frame.assign(v=[*texts, "k.A."])).passed


@pytest.mark.parametrize("seed", range(14))
def test_numbers_in_any_spelling(seed, tmp_path):
    random = np.random.default_rng(seed)
    values = (random.lognormal(7, 3, 30) * random.choice([1, -1], 30)).round(2).tolist()
    thousands, decimal = [",.", ".,", " ,", "'.", "\u00a0,", " ."][seed % 6]
    negative = ["-{}", "({})", "{}-", "−{}"][seed % 4]
    digits = [f"{abs(value):,.2f}".translate({ord(","): thousands, ord("."): decimal}) for value in values]
    texts = [negative.format(text) if value < 0 else text for text, value in zip(digits, values, strict=True)]
    assert_all_read(texts, values, "number", tmp_path, MARKERS[seed], decimal=decimal)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%y",
        "%Y %b %d",
        "%d %b %y",
        "%A, %B %d, %Y",
        "%m/%d/%Y %I:%M %p",
    ],
)
def test_dates_in_any_spelling(spelling, tmp_path):
    random = np.random.default_rng(len(spelling))
    days = pd.Timestamp("1985-01-01") + pd.to_timedelta(random.integers(0, 14_000, 30), "D")
    day_first = spelling.startswith("%d")
    marker = random.choice(MARKERS)
    assert_all_read(
        list(days.strftime(spelling)), list(days), "timestamp", tmp_path, marker, day_first=day_first
    )

"""Whatever characters a column holds, its text is checked, and alike in any order and storage."""

import numpy as np
import pandas as pd
import pytest
from helpers import appended, reloaded

from dqlab import DataQuality

PIECES = [
    *"aAzZ09 -/,?&;#\\(.{}\t\xa0éÈÃ©í_\ufffd\x8e\x1f中İß٣",
    "&amp;",
    "&#0;",
    "2-Sep",
    "0.21875",
    "1E+15",
]
PIECES += ["Unknown", "None", "{cells}", r"\u005c", "tt0", "@x.org"]
KINDS = ["garbled_text", "escaped_text", "lost_zeros", "spreadsheet_damage", "odd_values", "spellings"]


def said(frame):
    findings = DataQuality(frame).findings()
    assert not findings.skipped
    cells = findings.cells().query("kind in @KINDS")
    return {(kind, value, due) for kind, value, due in cells[["kind", "value", "expected"]].to_numpy()}


@pytest.mark.parametrize("seed", range(12))
def test_any_text_is_checked_alike_and_never_changed_unasked(seed):
    random = np.random.default_rng(seed)
    usual = [["north", "south", "east"] * 300, [f"AB-{n:05}" for n in range(900)], []][seed % 3]
    odd = ["".join(random.choice(PIECES, random.integers(1, 5))) for _ in range(16)]
    frame = pd.DataFrame({"zip code": [*usual, *odd]})
    assert said(frame) == said(frame[::-1].astype("category")) == said(frame.astype(object))
    fixes = frame.dq.suggest_fixes()
    assert not fixes.notes
    changes = frame.dq.clean(fixes).changes.dropna(subset="new")
    assert changes["new"].tolist() == [old.strip() for old in changes["old"]]


def test_made_up_codes_and_other_styles_are_found_alike_when_shuffled_split_or_loaded():
    rows = range(200, 400)
    frame = pd.DataFrame(
        {
            "phone": [f"{n}-555-{n + 1000}" if n % 8 else f"{n}555{n + 1000}" for n in rows],
            "email": [f"user{n}@example.org" if n % 10 else "none@example.org" for n in rows],
            "town": ["<b>Reno</b>" if n % 50 == 1 else "Reno" if n % 2 else "Boston" for n in rows],
            "temp": [20 + n * 37 % 200 / 50 + 273.15 * (n % 9 == 0) for n in rows],
        }
    )
    whole = {(one.kind, one.message) for one in DataQuality(frame).findings(cells=False)}
    assert {kind for kind, _ in whole} == {"odd_values", "default_value", "escaped_text", "wrong_unit"}
    shuffled = frame.sample(frac=1, random_state=0)
    for dq in (DataQuality(shuffled), appended(shuffled, 7), reloaded(DataQuality(frame))):
        assert {(one.kind, one.message) for one in dq.findings(cells=False)} == whole

"""Python's values, as database drivers give them, into Arrow."""

import datetime as dt
import zoneinfo

import pytest

from dqlab.io.types import cells

MIDNIGHT = dt.datetime(2024, 1, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Oslo"))


@pytest.mark.parametrize("value", [MIDNIGHT, [MIDNIGHT], {"at": MIDNIGHT}])
def test_times_keep_their_instant_after_pandera_is_imported(value, monkeypatch):
    monkeypatch.setenv("PYARROW_IGNORE_TIMEZONE", "1")
    assert cells.array_of([value, None], "at").to_pylist() == [value, None]

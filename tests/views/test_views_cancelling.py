"""Each tab with long work shows its share done, and its Cancel stops the work."""

import re
import threading

import numpy as np
import pandas as pd
import pytest
from helpers import until
from view_helpers import mounted, send, settle

import dqlab
from dqlab.common.progress import ProgressBar
from dqlab.views.constraints.tab import ConstraintsTab
from dqlab.views.repair.tab import RepairTab
from dqlab.views.rows.tab import RowsTab
from dqlab.views.windows.tab import WindowsTab

BAR = r'<progress[^>]* value="0\.[2-9]'


@pytest.mark.parametrize(
    ("kind", "share", "cancel", "again", "result"),
    [
        (ConstraintsTab, BAR, "cancel", ["learn"], "are suggested"),
        (RepairTab, BAR, "cancel", ["suggest"], 'class="dq-fix"'),
        (WindowsTab, BAR, "cancel", ["judge"], "Sensitivity"),
        (RowsTab, r"Checking cells… [2-9]\d%", "check_cells", ["check_cells", "on"], "Only flagged rows"),
    ],
)
def test_cancel_stops_the_work_and_it_can_be_tried_again(monkeypatch, kind, share, cancel, again, result):
    gate, late, report = threading.Event(), [], ProgressBar.report

    def held(bar, *told):
        report(bar, *told)
        if bar.stage[0] >= 0.21:
            late.append(told)
            gate.wait(60)

    def shows(pattern):
        return re.search(pattern, "".join(tab.parts.values()))

    monkeypatch.setattr(ProgressBar, "report", held)
    monkeypatch.setattr("dqlab.views.windows.tab.MANY_CELLS", 10)
    frame = pd.DataFrame(
        {
            "at": pd.date_range("2024-01-01", periods=120, freq="1D"),
            "price": np.arange(120.0) % 7,
            "city": ["Oslo", "Rome", "Lima"] * 39 + ["Oslo", "ROME", "Lima"],
        }
    )
    tab = mounted(kind, dqlab.DataQuality(frame))
    until(lambda: shows(share))
    send(tab, cancel)
    gate.set()
    settle()
    assert len(late) == 1
    assert not shows(share)
    assert not shows(result)
    send(tab, *again)
    until(lambda: shows(result))

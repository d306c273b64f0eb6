"""Precision, recall and F1 of the cells that findings point at. Usage: conflicting_sources.py DATA_FOLDER

Cells are compared with the clean table by position. A finding that only says that a column holds numbers
or dates as text is left out.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from figures import record

import dqlab


def detection(folder):
    dirty, clean = (
        pd.read_csv(folder / f"{side}.csv", dtype=str, keep_default_na=False) for side in ("dirty", "clean")
    )
    is_wrong, is_flagged = dirty.to_numpy(object) != clean.to_numpy(object), np.zeros(dirty.shape, bool)
    cells = dqlab.DataQuality(dirty).findings().cells()
    cells = cells[~cells["kind"].isin(["numbers_as_text", "dates_as_text"])]
    is_flagged[cells["row"], dirty.columns.get_indexer(cells["column"])] = True
    precision, recall = is_wrong[is_flagged].mean(), is_flagged[is_wrong].mean()
    f1 = 2 * precision * recall / (precision + recall)
    record(f"{folder.name}: F1 of wrong cells", f1, "share")
    print(f"{folder.name}: precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}")


if __name__ == "__main__":
    for name in ("flights", "hospital", "beers"):
        detection(Path(sys.argv[1]) / "dirty" / name)

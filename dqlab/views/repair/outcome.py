"""A cleaning with all that the tab shows of it, read on the job's thread so that drawing is quick."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import display
from dqlab.table.labels import ColumnKey
from dqlab.views import wording

if TYPE_CHECKING:
    from dqlab.quality import DataQuality
    from dqlab.repair.cleaning import Cleaning
    from dqlab.repair.fixes import Fixes

ALL, DROPPED = -2, -1
PAGE = 40


class CleaningPane:
    """`shown` is the position of the column whose changes are listed, or ALL, or DROPPED."""

    def __init__(self, dq: "DataQuality", fixes: "Fixes", revision: int) -> None:
        self.fixes, self.revision = fixes, revision
        self.result = result = dq.clean(fixes)
        self.dropped = result.dropped
        changes = result.changes
        changes["position"] = changes["position"].fillna(DROPPED)
        # The columns take turns, so that the first page has some of each.
        turns = changes.groupby("position").cumcount().to_numpy()
        self.changes = changes.take(np.argsort(turns, kind="stable"))
        self.cells = len(changes) - len(self.dropped)
        self.counts = changes["position"].astype(int).value_counts().to_dict()
        self.names = wording.names([ColumnKey(label) for label in self._take([]).columns])
        self.shown, self.page = ALL, 0
        self.moved: pd.DataFrame | None = None
        self.scores, self.parts, self.notes = "", "", list(result.notes)
        try:
            before, after = (
                display.APPROXIMATE * score.approximate + (display.percent(score) or "none")
                for score in (result.score_before, result.score_after)
            )
            self.scores = f"stays at {after}" if before == after else f"goes from {before} to {after}"
            self.parts = _moved_parts(result)
            self.moved = result.moved
        except Exception as error:  # The frame is good without them.
            self.notes.append(f"The score and the distances could not be read: {error}")

    def listed(self) -> pd.DataFrame:
        return self.changes if self.shown == ALL else self.changes[self.changes["position"] == self.shown]

    def rows(self, changes: pd.DataFrame) -> list[tuple[object, ...]]:
        """Each change's row as it is afterwards, or as it was if it is dropped."""
        is_kept = (changes["position"] != DROPPED).to_numpy(bool)
        places = changes["row"].to_numpy()[is_kept]
        frame = self._take((places - np.searchsorted(self.dropped, places)).tolist())
        kept = frame.itertuples(index=False, name=None)
        return [next(kept) if own else old for own, old in zip(is_kept, changes["old"], strict=True)]

    def _take(self, places: list[int]) -> pd.DataFrame:
        data = self.result.data
        if isinstance(data, pd.DataFrame):
            return data.iloc[places]
        table = pa.table(data)
        # Slices, because `take` has no kernel for the string views of polars.
        rows = pa.concat_tables([table.slice(0, 0), *(table.slice(at, 1) for at in places)])
        frame: pd.DataFrame = rows.to_pandas(ignore_metadata=True)
        return frame


def _moved_parts(result: "Cleaning") -> str:
    """They tell why a repair can lower the score."""
    before, after = (
        score.to_frame()["value"].map(display.percent) for score in (result.score_before, result.score_after)
    )
    moved = [part for part, old in before.items() if old and after.get(part) not in (old, None, "")]
    return ", ".join(f"{part} {before[part]} → {after[part]}" for part in moved)

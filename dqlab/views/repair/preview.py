"""What the ticked fixes do: the columns that they move, and the changed cells with what differs in them."""

import numbers
import re
from collections.abc import Container
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import display
from dqlab.table.labels import ColumnKey
from dqlab.views import wording

if TYPE_CHECKING:
    from dqlab.repair.cleaning import Cleaning
    from dqlab.repair.fixes import Fixes
    from dqlab.views.workspace import Revision

ALL, DROPPED = -2, -1
_MOST_MOVED = 200
_LONGEST, _MARGIN = 30, 10
_SPACES = re.compile(r"^ +| +$| {2,}")


class RepairPreview:
    """A cleaning with all that the tab shows of it, read on the job's thread so that drawing is quick.

    `shown` is the position of the column whose changes are listed, or ALL, or DROPPED.
    """

    def __init__(self, result: "Cleaning", fixes: "Fixes", revision: "Revision") -> None:
        self.fixes, self.revision = fixes, revision
        self.result = result
        self.dropped = result.dropped
        changes = result.changes
        changes["position"] = changes["position"].fillna(DROPPED)
        # The columns take turns, so that the first page has some of each.
        turns = changes.groupby("position").cumcount().to_numpy()
        self.changes = changes.take(np.argsort(turns, kind="stable"))
        self.counts = changes["position"].astype(int).value_counts().to_dict()
        self.names = wording.names([ColumnKey(label) for label in self._take([]).columns])
        self.shown, self.page = ALL, 0
        self.moved, self.notes = pd.DataFrame(), list(result.notes)
        self.scores: list[str] = []
        self.parts: list[str] = []
        try:
            self._compare()
        except Exception as error:  # The frame is good without them.
            self.notes.append(f"The score and the distances could not be read: {error}")

    def _compare(self) -> None:
        scores = self.result.score_before, self.result.score_after
        self.scores = [
            (display.APPROXIMATE if score.approximate else "") + (display.percent(score) or "none")
            for score in scores
        ]
        # The parts tell why a repair can lower the score.
        before, after = (score.to_frame()["value"].map(display.percent) for score in scores)
        changed = [part for part, old in before.items() if old and after.get(part) not in (old, None, "")]
        self.parts = [f"{part} {before[part]} → {after[part]}" for part in changed]
        moved = self.result.moved.reset_index(drop=True)
        moved = moved[(moved["changed"] > 0) | (moved["jensen_shannon"] > 0)]
        self.moved = moved.sort_values(["jensen_shannon", "changed"], ascending=False).head(_MOST_MOVED)

    def listed(self) -> pd.DataFrame:
        return self.changes if self.shown == ALL else self.changes[self.changes["position"] == self.shown]

    def choices(self) -> list[tuple[int, str]]:
        names = {DROPPED: "dropped rows", **dict(enumerate(self.names))}
        return [
            (ALL, "all columns"),
            *((at, f"{names[at]} ({n:,})") for at, n in sorted(self.counts.items())),
        ]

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


def plain(value: object) -> str:
    """Numbers are not rounded or grouped: they may be codes, and a change may be small."""
    if isinstance(value, numbers.Real):
        return str(value) if isinstance(value, numbers.Integral) else f"{float(value):.12g}"
    return display.cell(value)


def pieces(text: str, other: object) -> list[tuple[str, bool]]:
    """A text in pieces, each with whether it differs from the `other` text. A long one is cut around that.

    >>> pieces("Oslo ", "Oslo")
    [('Oslo', False), ('␣', True)]
    >>> pieces(" Oslo ", "Oslo")
    [('␣', True), ('Oslo', False), ('␣', True)]
    """
    skip = 0
    differing: Container[int] = ()
    if isinstance(other, str):
        start = _shared(text, other)
        if max(len(text), len(other)) > _LONGEST and start > _LONGEST - _MARGIN:
            skip = start - _MARGIN
        if other == text.strip():
            differing = {*range(len(text) - len(text.lstrip())), *range(len(text.rstrip()), len(text))}
        elif text == other.strip():
            differing = ()
        elif len(text) == len(other):
            differing = [at for at in range(start, min(len(text), skip + _LONGEST)) if text[at] != other[at]]
        else:
            differing = range(start, len(text) - _shared(text[start:][::-1], other[start:][::-1]))
    stop = min(skip + _LONGEST, len(text))
    visible = _SPACES.sub(lambda spaces: "␣" * len(spaces[0]), text)
    found = [("…", False)] if skip else []
    for differs, run in groupby(range(skip, stop), differing.__contains__):
        found.append((display.printable("".join(visible[at] for at in run)), differs))
    return [*found, ("…", False)] if stop < len(text) else found


def _shared(a: str, b: str) -> int:
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))

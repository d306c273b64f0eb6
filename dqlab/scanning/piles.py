"""Summaries that wait to be merged, so that each value is copied only a few times in all."""

from collections.abc import Sequence
from typing import Any

from dqlab.state.by_cell import CellSummary
from dqlab.state.column import ColumnSummary
from dqlab.state.duplicates import KeySet
from dqlab.state.joint import Joint
from dqlab.state.need import Need
from dqlab.state.stamps import Stamps
from dqlab.state.text import TextSummary

# In entries. A merge has a fixed cost, so small summaries wait for a few dozen others.
_LIGHTEST, _WORTH_MERGING = 256, 8192


class Pile:
    """It merges once the later pieces outweigh the first, so it holds at most about twice a summary."""

    def __init__(self, need: Need, pieces: Sequence[Any] = ()) -> None:
        self.need, self._pieces = need, list(pieces)
        self._held, self._waiting = sum(map(_weight, pieces)), 0

    @property
    def is_outgrown(self) -> bool:
        """A summary that gave up stays None, whatever is added."""
        return bool(self._pieces) and self._pieces[0] is None

    def add(self, piece: Any) -> None:
        self._pieces = [None] if piece is None else [*self._pieces, piece]
        self._waiting += _weight(piece)
        if self._waiting >= max(self._held, _WORTH_MERGING):
            self.total()

    def total(self) -> Any:
        if len(self._pieces) > 1 or self._waiting:
            self._pieces = [self.need.merge(self._pieces)]
            self._held, self._waiting = _weight(self._pieces[0]), 0
        return self._pieces[0]


def _weight(summary: Any) -> int:
    match summary:
        case CellSummary():
            return _weight(summary.content) + 2 * len(summary.cells)
        case ColumnSummary():
            return _LIGHTEST + sum(len(lane.counts.values) for lane in summary.lanes.values() if lane.counts)
        case TextSummary():
            return _weight(summary.shapes)
        case Stamps():
            return _LIGHTEST + len(summary.seen.values)
        case Joint():
            return _LIGHTEST + len(summary.counts)
        case KeySet():
            return len(summary.hashes)
    return _LIGHTEST

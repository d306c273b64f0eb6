"""What a step makes of one batch: the rows that go on, and why others go to quarantine."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa


class Reasons:
    """Why rows of a batch go to quarantine."""

    def __init__(self, rows: int) -> None:
        self.is_bad, self._texts = np.zeros(rows, dtype=bool), np.full(rows, "", dtype=object)
        self.counts: Counter[str] = Counter()

    def add(self, positions: np.ndarray, reason: str) -> None:
        if len(positions):
            self._texts[positions[self.is_bad[positions]]] += "; "
            self._texts[positions] += reason
            self.is_bad[positions] = True
            self.counts[reason] += len(positions)

    def texts(self) -> pa.Array:
        return pa.array(self._texts[self.is_bad], pa.string())


@dataclass
class Effect:
    """`batch` goes on. `kept` marks its rows among those that came; None means all, or that it is unknown.

    `counts` are added up over the job, and given to the step's `report`. Of the `messages` with one key, the
    first in the order of the rows is kept.
    """

    batch: pa.RecordBatch
    kept: pa.Array | None = None
    reasons: Reasons | None = None
    counts: Mapping[str, int] = field(default_factory=dict)
    messages: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def sifted(
        cls,
        batch: pa.RecordBatch,
        reasons: Reasons,
        dropped: np.ndarray | bool = False,
        counts: Mapping[str, int] | None = None,
    ) -> "Effect":
        """`batch` still has every row that came."""
        if not (is_out := reasons.is_bad | dropped).any():
            return cls(batch, counts=counts or {})
        kept = pa.array(~is_out)
        return cls(batch.filter(kept), kept, reasons if reasons.counts else None, counts or {})

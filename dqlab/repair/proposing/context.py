"""What the proposers share: the columns as the fixes so far have left them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.repair.cleaning import original_of, state_like
from dqlab.repair.effects import Copies
from dqlab.repair.fix import Fix
from dqlab.repair.step import make
from dqlab.repair.working_frame import WorkingFrame
from dqlab.state.state import State
from dqlab.table import kinds
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.validation import arguments

_CODED = (kinds.TEXT, kinds.CATEGORY, kinds.MIXED, kinds.NUMBER, kinds.BOOLEAN)
_FEWEST_ALIKE, _MOSTLY = 3, 0.6
LIKELY = 0.9


def is_presumed(fix: Fix) -> bool:
    """Whether the search goes on as if the fix were right."""
    return not fix.question or fix.confidence >= LIKELY


class CodedColumn(NamedTuple):
    """Each row's code, or -1 if it is missing; and each code's value and count."""

    codes: np.ndarray
    values: pd.Index
    counts: np.ndarray


class ProposalContext:
    def __init__(self, state: State) -> None:
        self.slate, self.options, self.kinds = (
            WorkingFrame.of(original_of(state).frame),
            state.options,
            state.schema.kinds,
        )
        self.copies, self.origin = Copies(self.slate), object()
        self.fixes: list[Fix] = []
        self.notes: list[str] = []
        self._state: tuple[WorkingFrame, State] = self.slate, state
        # `numbers_state` is from after the parsing, and from before extreme values are blanked.
        self.first_state = self.numbers_state = state
        self._coded: dict[ColumnKey, tuple[pd.Series, CodedColumn | None]] = {}
        self._words: dict[ColumnKey, tuple[CodedColumn, pd.Series]] = {}
        self.keys = [
            key for key in self.slate.columns if key in self.kinds and key not in state.schema.problems
        ]

    @property
    def state(self) -> State:
        if self._state[0] is not self.slate:
            self._state = self.slate, state_like(self.slate.to_frame(), self.options)
        return self._state[1]

    def coded(self, key: ColumnKey) -> CodedColumn | None:
        values = self.slate.columns[key]
        if self.kinds[key] not in _CODED:
            return None
        if key not in self._coded or self._coded[key][0] is not values:
            try:
                codes, distinct = pd.factorize(values)
                self._coded[key] = (
                    values,
                    CodedColumn(codes, distinct, np.bincount(codes + 1, minlength=len(distinct) + 1)[1:]),
                )
            except TypeError:  # Lists among the text.
                self._coded[key] = values, None
        return self._coded[key][1]

    def words(self, key: ColumnKey) -> pd.Series:
        """The count of each text in a column, the commonest first."""
        if self.kinds[key] in (kinds.NUMBER, kinds.BOOLEAN) or (coded := self.coded(key)) is None:
            return pd.Series([], dtype=int)
        if key not in self._words or self._words[key][0] is not coded:
            counts = pd.Series(
                coded.counts, pd.Index(coded.values.tolist(), dtype=object, tupleize_cols=False)
            )
            counts = counts[
                np.fromiter((isinstance(value, str) for value in counts.index), bool, len(counts))
            ]
            self._words[key] = coded, counts.sort_values(ascending=False, kind="stable")
        return self._words[key][1]

    def propose(
        self, kind: str, reason: str, confidence: float, finding: str, question: str = "", **given: Any
    ) -> bool:
        """Later proposers see its result, if it is presumed right. One that changes nothing is left out.

        `question` says what is in doubt. With none, `asking` still asks about all but changes of form.
        """
        after, effect = self.copies.applied(step := make(kind, given), self.slate)
        if effect.failure:
            self.notes.append(f"Left out: {step.sentence()}. {effect.failure}")
        reason, question = display.printable(reason), display.printable(question)
        fix = Fix(step, reason, float(confidence), question, finding, effect, _origin=self.origin)
        if effect.count and not (question and fix in self.fixes):
            self.fixes.append(fix)
            self.slate = after if is_presumed(fix) else self.slate
        return bool(effect.count)

    def unexplained(self, suspects: np.ndarray, apart_from: Sequence[ColumnKey]) -> np.ndarray:
        """The suspect rows, less those that fill a group of another column, as slips do not."""
        left = suspects.copy()
        for key in self.keys if suspects.sum() >= _FEWEST_ALIKE else ():
            if key not in apart_from and (coded := self.coded(key)) is not None:
                rows = np.flatnonzero(suspects & (coded.codes >= 0))
                codes, own, counts = np.unique(coded.codes[rows], return_inverse=True, return_counts=True)
                is_real = (counts >= _FEWEST_ALIKE) & (counts >= _MOSTLY * coded.counts[codes])
                left[rows[is_real[own]]] = False
        return left


def label_of(key: ColumnKey) -> Any:
    return INDEX.label if key == INDEX else arguments.label(key, "column")

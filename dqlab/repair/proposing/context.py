"""The fixes that are made from defects, and then from the table that these leave."""

from dqlab.common import display
from dqlab.detectors.defect import Defect, is_presumed
from dqlab.detectors.guard import Guard
from dqlab.detectors.search import CellSearch, state_like
from dqlab.repair.effects import Copies, FixEffect
from dqlab.repair.fix import Fix
from dqlab.repair.step import FixStep, make
from dqlab.state.state import State


class ProposalContext:
    """`frame` has the columns as the fixes so far leave them, if they are presumed right."""

    def __init__(self, search: CellSearch) -> None:
        self.search, self.frame, self.options = search, search.frame, search.first_state.options
        self.copies, self.guard, self._origin = Copies(search.given), Guard(), object()
        self.fixes: list[Fix] = []
        self.notes: list[str] = []

    @property
    def state(self) -> State:
        if self.frame is self.search.frame:
            return self.search.state
        return state_like(self.frame.to_frame(), self.options)

    def mend(self, defect: Defect) -> None:
        kind, column, arguments = defect.remedy
        step = make(kind, {"column": column, **arguments})
        if all(step.parameters[name] == value or not value for name, value in arguments.items()):
            # The detector has worked this very step out already.
            effect = FixEffect([(defect.key, defect.old, defect.new)])
            self.copies.remember(step, defect.before, defect.after, effect)
        _, effect = self.copies.applied(step, defect.before)
        finding = defect.claim.kind if defect.claim else ""
        self._add(step, effect, defect.reason, defect.confidence, finding, defect.question)

    def propose(
        self, kind: str, reason: str, confidence: float, finding: str, question: str = "", **given: object
    ) -> None:
        """`question` says what is in doubt. With none, `asking` still asks about all but changes of form."""
        after, effect = self.copies.applied(step := make(kind, given), self.frame)
        self._add(step, effect, reason, confidence, finding, question)
        if is_presumed(question, confidence):
            self.frame = after

    def _add(
        self, step: FixStep, effect: FixEffect, reason: str, confidence: float, finding: str, question: str
    ) -> None:
        if effect.failure:
            self.notes.append(f"Left out: {step.sentence()}. {effect.failure}")
        if effect.count:
            reason, question = display.printable(reason), display.printable(question)
            self.fixes.append(Fix(step, reason, confidence, question, finding, effect, _origin=self._origin))

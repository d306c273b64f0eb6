"""From what the proposers presume to what is offered.

Here every fix that changes more than a cell's form becomes a question, whoever proposed it. And each is made
independent, so that it changes the cells that it shows whichever others are applied.
"""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal

from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.cells import placeholders
from dqlab.detectors.defect import is_presumed
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.repair import running
from dqlab.repair.cell_steps import Blank, ParseNumber, Trim
from dqlab.repair.effects import Copies, FixEffect, FixTask
from dqlab.repair.fix import Fix
from dqlab.repair.proposing.proposals import ProposalContext
from dqlab.repair.step import FixStep

_QUESTIONS = {
    "map": "Are these spellings of {column} slips, and not values of their own?",
    "correct": "Are these cells of {column} wrong, and not real exceptions?",
    "blank": "Are these values of {column} faults, and not real?",
    "clip": "Should these values of {column} be replaced by the bound?",
    "blank_spikes": "Are the spikes in {column} faults, and not real?",
    "drop_duplicates": "Are equal rows copies, and not separate cases?",
    "collapse": "Should there be one row for each key?",
    "parse_number": "{column} can be read as numbers in several ways. Is this the right one?",
    "parse_date": "{column} can be read as dates in several ways. Is this the right one?",
}
_OF_ONE_CELL = {
    "map": "Is this spelling in {column} a slip, and not a value of its own?",
    "correct": "Is this cell of {column} wrong, and not a real exception?",
    "blank": "Is this value of {column} a fault, and not real?",
    "clip": "Should this value of {column} be replaced by the bound?",
    "blank_spikes": "Is the spike in {column} a fault, and not real?",
}


class Presumed:
    """The steps that the proposers went on from, by their column."""

    def __init__(self) -> None:
        self._steps: dict[Hashable, list[tuple[int, FixStep]]] = defaultdict(list)
        self._places = itertools.count()

    @classmethod
    def of(cls, context: ProposalContext) -> "Presumed":
        presumed = cls()
        for fix, is_applied in _with_markers_in_parses(context.fixes, context.copies):
            if is_applied:
                presumed.add(fix)
        return presumed

    def add(self, fix: Fix) -> None:
        if fix.column is not None:
            self._steps[fix.column].append((next(self._places), fix._step))

    def choices(self, step: FixStep) -> list[tuple[FixStep, ...]]:
        """The sets of them that a later step may assume, the smallest first."""
        column = step.parameters.get("column")
        labels = () if step.parses else self._steps if column is None else set(step.labels)
        earlier = [
            one for _, one in sorted(entry for label in labels for entry in self._steps.get(label, ()))
        ]
        of_form = [one for one in earlier if one.parses or isinstance(one, Trim) or _listed(one)]
        of_its_column = [one for one in earlier if one in of_form or one.labels[0] == column]
        return list({len(own): tuple(own) for own in (of_form, of_its_column, earlier)}.values())


def offered(context: ProposalContext) -> Iterator[Fix]:
    copies, given = context.copies, context.copies.given
    presumed = Presumed()
    for fix, is_applied in _with_markers_in_parses(context.fixes, copies):
        if not isinstance(fix._effect, FixEffect):  # A question that is independent already.
            yield fix
            continue
        task, after, effect = _independent(fix._step, fix._effect, presumed, copies)
        if is_applied:
            presumed.add(fix)
        left = running.unparsed(fix._step, after)
        running.finished(given, after, [effect])
        if not effect.count:
            continue
        fix = dataclasses.replace(fix, _step=_exact(fix._step, after), _assumed=task.assumed, _effect=effect)
        if left is not None and len(left):
            shown = display.listing([display.quoted(value) for value in left.unique()], 3)
            question = f"{fix.column} stays text unless other fixes mend {shown}. Should the rest be parsed?"
            question = f"{fix.question} {question}".strip()
            yield dataclasses.replace(fix, question=question, confidence=min(fix.confidence, chances.EVEN))
        elif fix.question or _changes_only_form(fix, context.fixes, given):
            yield fix
        else:
            yield dataclasses.replace(fix, question=display.printable(_question(fix, given)))


def _question(fix: Fix, given: WorkingFrame) -> str:
    words = _listed(fix._step) or fix.parameters.get("missing") or []
    plain = placeholders.plain_in(given.read(fix.column), words) if words else []
    if doubtful := [display.quoted(word) for word in words if word not in plain]:
        return f"Does {display.listing(doubtful, 4, 'or')} stand for a missing value in {fix.column}?"
    questions = _QUESTIONS | _OF_ONE_CELL if fix.count == 1 else _QUESTIONS
    return questions.get(fix.kind, "Should this be done?").format(column=fix.column)


def _changes_only_form(fix: Fix, proposed: Sequence[Fix], given: WorkingFrame) -> bool:
    step = fix._step
    if isinstance(step, Blank):
        return step.low is None and step.high is None and _are_plain(step.values, fix, given)
    if step.parses:
        readings = sum(bool(other._step.parses) and other.column == fix.column for other in proposed)
        is_scaled = isinstance(step, ParseNumber) and set((step.units or {}).values()) - {1}
        return readings == 1 and not is_scaled and _are_plain(step.parameters["missing"], fix, given)
    return isinstance(step, Trim)


def _are_plain(values: Sequence[object] | None, fix: Fix, given: WorkingFrame) -> bool:
    return not values or placeholders.plain_in(given.read(fix.column), values) == list(values)


def _with_markers_in_parses(fixes: Sequence[Fix], copies: Copies) -> Iterator[tuple[Fix, bool]]:
    """A parse takes over its column's padding and markers, so that it needs no other fix to leave no text.

    Also says whether the search went on from each fix.
    """
    last_parse = {fix.column: at for at, fix in enumerate(fixes) if fix._step.parses}
    tidying: dict[Hashable, list[Fix]] = defaultdict(list)
    for at, fix in enumerate(fixes):
        if at < last_parse.get(fix.column, 0) and (fix.kind == "trim" or _listed(fix._step)):
            tidying[fix.column].append(fix)
    parses, absorbed = {}, set()
    for at, fix in enumerate(fixes):
        if fix._step.parses and (own := tidying[fix.column]):
            parses[at] = parse = _folded(fix, own)
            left = running.unparsed(parse._step, copies.after([parse._step]))
            # What is safe on its own need not wait for the answer to a question.
            if (
                (left is None or not len(left))
                and not parse.question
                and _changes_only_form(parse, fixes, copies.given)
            ):
                absorbed.add(fix.column)
    for at, fix in enumerate(fixes):
        if fix.column not in absorbed or fix not in tidying[fix.column]:
            yield parses.get(at, fix), is_presumed(fix.question, fix.confidence)


def _folded(parse: Fix, tidying: Sequence[Fix]) -> Fix:
    words = list(dict.fromkeys(word for fix in tidying for word in _listed(fix._step)))
    return dataclasses.replace(
        parse,
        _step=parse._step.edited({"missing": words}),
        question=" ".join(fix.question for fix in (parse, *tidying) if fix.question),
        confidence=min(fix.confidence for fix in (parse, *tidying)),
    )


def _listed(step: FixStep) -> list[object]:
    return (step.values or []) if isinstance(step, Blank) and step.low is None and step.high is None else []


def _independent(
    step: FixStep, proposed: FixEffect, presumed: Presumed, copies: Copies
) -> tuple[FixTask, WorkingFrame, FixEffect]:
    """It assumes as few of the earlier fixes as give the result that its proposer saw."""
    for assumed in presumed.choices(step):
        _, after, effect = copies.alone(task := FixTask(step, assumed))
        if effect.matches(proposed):
            break
    return task, after, effect


def _exact(step: FixStep, after: WorkingFrame) -> FixStep:
    """Notes the decimals of numbers that a float cannot hold, and of times finer than a microsecond."""
    if not step.parses or (values := after.read(step.labels[0]).dropna()).dtype.kind == "f":
        return step
    if values.dtype.kind == "M":
        return step.edited({"exact_decimals": 9}) if values.dt.nanosecond.any() else step
    if values.dtype.kind == "i":
        return step.edited({"exact_decimals": 0}) if values.abs().max() > 2**53 else step
    if not len(values) or not all(isinstance(value, Decimal) for value in values):
        return step
    return step.edited({"exact_decimals": max(1, *(-value.as_tuple().exponent for value in values))})

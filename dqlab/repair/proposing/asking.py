"""From what the proposers presume to what is offered.

Here every fix that changes more than a cell's form becomes a question, whoever proposed it. And each is made
independent, so that it changes the cells that it shows whichever others are applied.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from decimal import Decimal

from dqlab import display
from dqlab.repair import running
from dqlab.repair.cell_steps import Blank, ParseNumber, Trim
from dqlab.repair.fix import Fix
from dqlab.repair.proposing import markers
from dqlab.repair.proposing.bench import Bench, is_presumed
from dqlab.repair.slate import Slate
from dqlab.repair.step import Step

_QUESTIONS = {
    "map": "Are these spellings of {column} slips, and not values of their own?",
    "correct": "Are these cells of {column} wrong, and not real exceptions?",
    "blank": "Are these values of {column} wrong, so that they should be blanked?",
    "clip": "Should these values of {column} be replaced by the bound?",
    "blank_spikes": "Are the spikes in {column} faults, and not real?",
    "drop_duplicates": "Are equal rows copies, and not separate cases?",
    "collapse": "Should there be one row for each key?",
    "parse_number": "Should {column} be read in this way?",
    "parse_date": "Should {column} be read in this way?",
}
_PARTLY_PARSED = 0.5


def offered(bench: Bench) -> Iterator[Fix]:
    copies = running.Copies(given := Slate.of(bench.slate.source))
    presumed: list[Step] = []
    for fix, is_applied in _with_markers_in_parses(bench.fixes, given):
        task, after, effect = _independent(fix, presumed, copies)
        presumed += [fix._step] if is_applied and fix.column is not None else []
        left = running.unparsed(fix._step, after)
        running.finished(given, after, [effect])
        if not effect.count:
            continue
        fix = dataclasses.replace(fix, _step=_exact(fix._step, after), _assumed=task.assumed, _effect=effect)
        if left is not None and len(left):
            shown = display.listing([display.quoted(value) for value in left.unique()], 3)
            question = f"{fix.column} stays text unless other fixes mend {shown}. Should the rest be parsed?"
            question = f"{fix.question} {question}".strip()
            yield dataclasses.replace(fix, question=question, confidence=min(fix.confidence, _PARTLY_PARSED))
        elif fix.question or _changes_only_form(fix, bench.fixes, given):
            yield fix
        else:
            question = _QUESTIONS.get(fix.kind, "Should this be done?").format(column=fix.column)
            yield dataclasses.replace(fix, question=display.printable(question))


def _changes_only_form(fix: Fix, proposed: Sequence[Fix], given: Slate) -> bool:
    step = fix._step
    if isinstance(step, Blank):
        return step.low is None and step.high is None and _are_plain(step.values, fix, given)
    if step.parses:
        readings = sum(bool(other._step.parses) and other.column == fix.column for other in proposed)
        is_scaled = isinstance(step, ParseNumber) and set((step.units or {}).values()) - {1}
        return readings == 1 and not is_scaled and _are_plain(step.parameters["missing"], fix, given)
    return isinstance(step, Trim)


def _are_plain(values: Sequence[object] | None, fix: Fix, given: Slate) -> bool:
    return not values or markers.plain_in(given.read(fix.column), values) == list(values)


def _with_markers_in_parses(fixes: Sequence[Fix], given: Slate) -> Iterator[tuple[Fix, bool]]:
    """A parse takes over its column's padding and markers, so that it needs no other fix to leave no text.

    Also says whether the search went on from each fix.
    """
    last_parse = {fix.column: at for at, fix in enumerate(fixes) if fix._step.parses}
    folded = {
        at: fix
        for at, fix in enumerate(fixes)
        if at < last_parse.get(fix.column, 0) and (fix.kind == "trim" or _listed(fix._step))
    }
    parses, absorbed = {}, set()
    for at, fix in enumerate(fixes):
        if not fix._step.parses:
            continue
        own = {place: one for place, one in folded.items() if one.column == fix.column}
        words = list(dict.fromkeys(word for one in own.values() for word in _listed(one._step)))
        asked = [one.question for one in (fix, *own.values()) if one.question]
        parses[at] = parse = dataclasses.replace(
            fix,
            _step=fix._step.edited({"missing": words}),
            question=" ".join(asked),
            confidence=min(one.confidence for one in (fix, *own.values())),
        )
        # What is safe on its own need not wait for the answer.
        left = (
            running.unparsed(parse._step, running.applied(parse._step, given, running.Effect()))
            if own
            else None
        )
        if left is None or not len(left):
            is_asked = bool(asked) or not _changes_only_form(parse, fixes, given)
            absorbed |= {
                place for place, one in own.items() if not is_asked or (one.question and not fix.question)
            }
    for at, fix in enumerate(fixes):
        if at not in absorbed:
            yield parses.get(at, fix), is_presumed(fix)


def _listed(step: Step) -> list[object]:
    return (step.values or []) if isinstance(step, Blank) and step.low is None and step.high is None else []


def _independent(
    fix: Fix, presumed: Sequence[Step], copies: running.Copies
) -> tuple[running.Task, Slate, running.Effect]:
    """It assumes as few of the earlier fixes as give the result that its proposer saw."""
    step, tried = fix._step, None
    labels = step.labels if fix.column is not None else [one.labels[0] for one in presumed]
    earlier = [] if step.parses else [one for one in presumed if one.labels[0] in labels]
    of_form = [one for one in earlier if one.parses or isinstance(one, Trim) or _listed(one)]
    of_its_column = [one for one in earlier if one in of_form or one.labels[0] == fix.column]
    for assumed in (of_form, of_its_column, earlier):
        if assumed != tried:
            task, tried = running.Task(step, tuple(assumed)), assumed
            _, after, effect = copies.alone(task)
            if effect.matches(fix._effect):
                break
    return task, after, effect


def _exact(step: Step, after: Slate) -> Step:
    """Notes the decimals of numbers that a float cannot hold."""
    if not isinstance(step, ParseNumber) or (values := after.read(step.column).dropna()).dtype.kind == "f":
        return step
    if values.dtype.kind == "i":
        return step.edited({"exact_decimals": 0}) if values.abs().max() > 2**53 else step
    if not len(values) or not all(isinstance(value, Decimal) for value in values):
        return step
    return step.edited({"exact_decimals": max(1, *(-value.as_tuple().exponent for value in values))})

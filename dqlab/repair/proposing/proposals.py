"""The fixes that are made from defects, and then from the rows and ranges that these leave."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from dqlab.common import arguments, display
from dqlab.detectors import chances
from dqlab.detectors.bounds import outwards
from dqlab.detectors.cell_findings import disagreeing
from dqlab.detectors.defect import Defect, is_presumed
from dqlab.detectors.detect import survey
from dqlab.detectors.guard import Guard
from dqlab.detectors.remedies import recipes
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.detectors.search import CellSearch, SeriesLayout, label_of, state_like
from dqlab.repair.effects import Copies, FixEffect, FixTask, PostponedEffect
from dqlab.repair.fix import Fix
from dqlab.repair.step import FixStep, make
from dqlab.state.state import State
from dqlab.summaries.duplicates import KEYS
from dqlab.summaries.request import SummaryRequest
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey, as_key
from dqlab.validation.executor.needs import needs_of
from dqlab.validation.rule import Rule

# The share of the range within which a value is just outside.
_NEARLY = 0.1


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
        """`question` says what is in doubt. With none, all but changes of form are still asked about."""
        after, effect = self.copies.applied(step := make(kind, given), self.frame)
        self._add(step, effect, reason, confidence, finding, question)
        if is_presumed(question, confidence):
            self.frame = after

    def ask(self, task: FixTask, count: int, reason: str, question: str) -> None:
        """A question about so many cells, which is independent already. Its step is not run yet."""
        if count:
            effect = PostponedEffect(count, task, self.copies.given)
            reason, question = display.printable(reason), display.printable(question)
            self.fixes.append(
                Fix(task.step, reason, chances.EVEN, question, "", effect, task.assumed, self._origin)
            )

    def _add(
        self, step: FixStep, effect: FixEffect, reason: str, confidence: float, finding: str, question: str
    ) -> None:
        if effect.failure:
            self.notes.append(f"Left out: {step.sentence()}. {effect.failure}")
        if effect.count:
            reason, question = display.printable(reason), display.printable(question)
            self.fixes.append(Fix(step, reason, confidence, question, finding, effect, _origin=self._origin))


def duplicates(context: ProposalContext, series: SeriesLayout | None) -> None:
    """They are looked for in the mended rows, as a trimmed or parsed cell can make two rows equal."""
    state = context.state
    has_repeats = not state.schema.problems and state.store.summary(SummaryRequest(KEYS)).repeats
    found = state.remembered(survey) if has_repeats else ()
    copies = next((one for one in found if one.kind == "duplicate_rows"), None)
    if copies and not _levels_tell_apart(context.frame):
        confidence = chances.EQUAL_ROWS if copies.question else chances.COPY_OF_A_NAMED_ROW
        confidence = chances.COPY_OF_A_KEY if context.options.key else confidence
        context.propose("drop_duplicates", copies.message, confidence, copies.kind, copies.question)
    if context.options.key:
        _collapse(context, list(context.options.key), "duplicate_keys", "")
    elif series and (series.repeated or series.groups):
        groups = f" and {display.listing(list(map(str, series.groups)))}" if series.groups else ""
        _collapse(
            context,
            [*series.groups, series.time],
            "duplicate_times",
            f"Should there be one row for each time{groups}?",
        )


def _levels_tell_apart(frame: WorkingFrame) -> bool:
    """Whether rows that are equal in their columns differ in the index's named levels, such as a station."""
    index = frame.source.index[frame.rows]
    levels = [
        pd.Series(index.get_level_values(at), frame.rows)
        for at, name in enumerate(index.names)
        if name is not None
    ]
    columns = [*frame.columns.values(), *frame.stamps]
    return bool(levels) and recipes.codes_of(columns + levels).max() > recipes.codes_of(columns).max()


def _collapse(context: ProposalContext, key: list[Hashable], finding: str, question: str) -> None:
    rows, split = disagreeing(context.frame, key)
    if len(rows):
        choices = {label_of(column): _choice(context, column) for column in split}
        differing = (
            f"They disagree on {display.listing(list(map(str, split)), 6)}." if split else "They agree."
        )
        reason = f"{len(rows):,} rows share their key with another. {differing}"
        chance = chances.SHARED_TIME if question else chances.SHARED_KEY
        context.propose("collapse", reason, chance, finding, question, key=key, choices=choices)


def _choice(context: ProposalContext, key: ColumnKey) -> str:
    """Whole numbers may be codes, whose mean would be another code."""
    values = context.frame.columns[key]
    is_number = context.search.parsed_state.schema.kinds[key] == kinds.NUMBER
    return "mean" if is_number and np.any(values.dropna().astype(float) % 1) else "mode"


def outside_the_rules(context: ProposalContext, rules: Sequence[Rule]) -> None:
    """A value that is just outside is clipped. One that is far outside says nothing, and is blanked."""
    for rule in rules:
        limits = dict((needs := needs_of(rule)).comparisons)
        if not limits or not limits.keys() <= {">=", "<="} or rule.has_tolerance or needs.is_filtered:
            continue
        ends = {
            "low" if sign == ">=" else "high": end for sign, end in limits.items() if arguments.is_number(end)
        }
        if len(ends) < len(limits) or (key := as_key(rule.columns[0])) not in context.search.keys:
            continue
        values = pd.to_numeric(context.frame.columns[key], errors="coerce").astype(float)
        inside = values.clip(ends.get("low"), ends.get("high"))
        margin = _NEARLY * float(inside.max() - inside.min())
        if not np.isfinite(margin):
            continue
        wide = {
            name: outwards(end + (side := 1 if name == "high" else -1) * margin, side, margin)
            for name, end in ends.items()
        }
        reason, chance = f"It was accepted that {rule}.", chances.OUTSIDE_A_RULE
        context.propose("blank", f"{reason} These are far outside.", chance, "", "", column=key, **wide)
        context.propose("clip", f"{reason} These are just outside.", chance, "", "", column=key, **ends)

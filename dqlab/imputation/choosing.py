"""`impute`: for each column a method is chosen or verified, and then fitted on all that is known."""

from collections.abc import Mapping

import numpy as np

from dqlab.common import display, errors
from dqlab.common.errors import naming_option
from dqlab.common.types import Columns
from dqlab.imputation import case as cases
from dqlab.imputation import comparison, lookup, methods
from dqlab.imputation.case import Case, ImputeOptions
from dqlab.imputation.evaluation import Evaluation, ImputerRecord
from dqlab.imputation.filling import FittedImputer, failure_note
from dqlab.imputation.methods import Methods, MethodsByColumn
from dqlab.imputation.pool import Imputer
from dqlab.imputation.ranking import FAILED, TOO_SLOW, UNFIT
from dqlab.imputation.time_budget import Cancelled, TimeBudget
from dqlab.imputation.workspace import Workspace, keys_for
from dqlab.state.state import State
from dqlab.summaries.column import COLUMN
from dqlab.summaries.request import SummaryRequest
from dqlab.table.labels import ColumnKey

# The share of the budget that is planned with, as the frame has still to be written.
_PLANNED = 0.85
_LEAST_ACCURACY = 0.1
# The seconds from which "auto" tries the heavy methods too.
_AMPLE_BUDGET = 60


def _wanted(
    state: State,
    space: Workspace,
    columns: Columns | None,
    method: Methods | MethodsByColumn,
    options: ImputeOptions,
) -> dict[ColumnKey, Methods]:
    """Each column to fill, with its method."""
    by_column = {}
    if isinstance(method, Mapping):
        by_column = dict(zip(keys_for(state, list(method)), method.values(), strict=True))
        method = methods.AUTO
    if columns is not None or by_column:
        keys = list(by_column) if columns is None else keys_for(state, columns)
        if both := [key for key in keys if key in options.exclude]:
            raise errors.BadValue(f"{both[0]} is excluded, so it cannot be filled too.")
    else:
        adds = options.add_rows and bool(np.any(space.arrangement.rows < 0))
        keys = [
            key
            for key in state.schema.keys
            if space.table.column(key).missing_count or (adds and key in space.kinds)
        ]
    return {key: by_column.get(key, method) for key in keys if key not in options.exclude}


def choose(
    state: State,
    space: Workspace,
    columns: Columns | None,
    method: Methods | MethodsByColumn,
    options: ImputeOptions,
    timer: TimeBudget,
) -> list[FittedImputer]:
    wanted, choices = _wanted(state, space, columns, method, options), []
    for given in wanted.values() if isinstance(method, Mapping) else [method]:
        methods.named_imputers(given, space, online=options.online)  # A bad name is refused at once.
    state.store.summaries(SummaryRequest(COLUMN, (key,)) for key in wanted)  # One pass, for their meanings.
    for key, given in wanted.items():
        cases.prepare(space, key, methods.named_imputers(given, space, online=options.online))
    is_named = columns is not None or isinstance(method, Mapping)
    with timer:
        for at, (key, given) in enumerate(wanted.items()):
            timer.stage = (at / len(wanted), (at + 1) / len(wanted))
            seconds = max(timer.left - (1 - _PLANNED) * timer.budget, 0.1 * timer.budget) / (len(wanted) - at)
            obstacle = cases.why_not(state, space, key)
            if obstacle := obstacle or ("" if is_named else cases.why_only_if_named(space, key)):
                choices.append(FittedImputer(key, notes=[obstacle]))
            else:
                choices.append(_choose(state, space, key, given, options, timer, seconds, is_named))
        timer.report(1, "")
    return choices


def _imputers(
    space: Workspace, case: Case, method: Methods, options: ImputeOptions, budget: float
) -> list[Imputer]:
    if isinstance(method, str) and method == methods.LOOKUP:
        method = lookup.recommended(case.task, "accuracy", online=options.online)
    if not (isinstance(method, str) and method == methods.AUTO):
        return methods.listed_imputers(method, space, case.columns, online=options.online)
    return [
        one
        for one in methods.candidates(None, case.task, space, case.columns, online=options.online)
        if (options.online or one.can_win(case.task)) and (budget >= _AMPLE_BUDGET or not one.is_heavy)
    ]


def _choose(
    state: State,
    space: Workspace,
    key: ColumnKey,
    method: Methods,
    options: ImputeOptions,
    timer: TimeBudget,
    seconds: float,
    is_named: bool,
) -> FittedImputer:
    case = Case.of(state, space, key, options, methods.named_imputers(method, space, online=options.online))
    imputers = _imputers(space, case, method, options, timer.budget)
    is_enough = case.task.known.sum() >= cases.FEWEST_TO_COMPARE
    if len(imputers) > 1 and not is_enough:
        why = f"{key} has too few observed values to choose a method, so it stays missing. Give "
        return FittedImputer(key, notes=[naming_option(why, "method=", ".")])
    sampler = case.sampler() if is_enough and options.verifies else None
    evaluation = Evaluation(case.task, sampler, imputers, options.seed, to_choose=True)
    evaluation.run(timer, seconds)
    if evaluation.ending in ("cancelled", "interrupted"):
        raise (
            KeyboardInterrupt
            if evaluation.ending == "interrupted"
            else errors.Stopped("The imputation was cancelled.")
        )
    entry = evaluation.leader or _unverified(evaluation, case, is_named)
    if entry is None:
        return FittedImputer(key, notes=[_why_none(evaluation, key)])
    figures = comparison.figures_of(entry, evaluation.leader)
    if not is_named and len(imputers) > 1 and figures["accuracy"] < _LEAST_ACCURACY:
        why = (
            f"The best method for {key} was right for {display.percent(figures['accuracy'])} of the hidden "
            "values, so it is only filled if named."
        )
        return FittedImputer(key, notes=[why])
    if case.caution:
        errors.warn(case.caution)
    timer.report(1, str(entry.imputer))
    try:
        filler = timer.run(lambda task: entry.imputer.fit(task, options.seed), case.task)
    except Cancelled:
        raise errors.Stopped("The imputation was cancelled.") from None
    except Exception as cause:
        return FittedImputer(key, notes=[failure_note(key, entry.imputer, cause)])
    found = comparison.Comparison(str(key), [], (space, case, evaluation))
    notes = [*case.notes, *filter(None, [case.caution]), *(f"{key}: {note}" for note in found.notes)]
    if slow := [
        str(e.imputer)
        for e in evaluation.entries
        if e.status == TOO_SLOW and e is not entry and not e.imputer.is_heavy
    ]:
        notes.append(f"{key}: Too slow for the budget: {display.listing(slow)}. One of them may do better.")
    return FittedImputer(
        key, entry.imputer, filler, case.features, case.limits, entry.attempts, figures, notes
    )


def _why_none(evaluation: Evaluation, key: ColumnKey) -> str:
    [entry, *others] = evaluation.entries
    if not others and entry.status == UNFIT:
        return f"{key} stays missing, as {entry.imputer} does not apply. {entry.reason}"
    reasons = [f"{entry.imputer}: {entry.reason}" for entry in evaluation.entries if entry.status == FAILED][
        :3
    ]
    why = " ".join([f"{key} stays missing, as no method could be verified.", *reasons])
    if any(entry.status == TOO_SLOW for entry in evaluation.entries):
        return naming_option(f"{why} Time ran out; raise ", "budget=", ".")
    return why


def _unverified(evaluation: Evaluation, case: Case, is_named: bool) -> ImputerRecord | None:
    """A method that the user named is used even if there is too little data, or time, to verify it."""
    [entry, *others] = evaluation.entries
    if not others and entry.status == UNFIT and is_named:
        raise errors.BadValue(f"{entry.imputer} cannot fill {case.key}. {entry.reason}")
    if others or entry.status in (UNFIT, FAILED):
        return None
    case.notes.append(
        f"The error of {entry.imputer} on {case.key} is not verified: too few values, or too little time."
    )
    return entry

"""Proposing fixes. Each proposer sees the columns as the earlier fixes leave them."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from dqlab.common import errors
from dqlab.repair.fixes import Fixes
from dqlab.repair.proposing import (
    amounts,
    asking,
    dates,
    dependencies,
    fd_exceptions,
    rows,
    series,
    spellings,
    text,
    values,
)
from dqlab.repair.proposing.context import ProposalContext
from dqlab.state.state import State
from dqlab.validation.rulebook import book_of

_MOST_ROUNDS = 3


def _attempt(bench: ProposalContext, subject: str, proposer: Callable[..., Any], *given: Any) -> Any:
    try:
        with np.errstate(all="ignore"):
            return proposer(bench, *given)
    except Exception as cause:  # One awkward column must not stop the others.
        bench.notes.append(f"{subject} were not checked: {errors.reason(cause)}")
        return None


def _each(
    bench: ProposalContext, subject: str, proposer: Callable[..., None], *given: Any, keys: Any = None
) -> None:
    for key in bench.keys if keys is None else keys:
        _attempt(bench, f"{subject} in {key}", proposer, key, *given)


def examined(state: State) -> ProposalContext:
    """All that the data alone shows. The findings read this too."""
    bench = ProposalContext(state)
    if not state.schema.rows:
        return bench
    _each(bench, "Placeholders", text.placeholders)
    _each(bench, "Placeholders", values.plain_stand_ins)
    _each(bench, "Spaces", text.padding)
    _each(bench, "Spellings", text.case)
    _each(bench, "Spellings", spellings.misspelled_units)
    for _ in range(_MOST_ROUNDS):  # A key that was corrected can settle more cells.
        before, search = bench.slate, dependencies.DependencySearch(bench)
        _attempt(bench, "Dependencies", dependencies.outvoted, search)
        _each(bench, "Spellings", spellings.near_spellings, search)
        if bench.slate is before:
            break
    _each(bench, "Dependencies", fd_exceptions.loners, search)
    _each(bench, "Dates", dates.dates)
    _each(bench, "Numbers", amounts.amounts)
    bench.numbers_state = bench.state
    _each(bench, "Extreme values", values.out_of_range)
    if found := _attempt(bench, "Series", series.series_in):
        _each(bench, "Spikes and flat runs", series.glitches_in, found, keys=series.measured(bench, found))
    return bench


def suggest_fixes(state: State) -> Fixes:
    bench = copy.copy(state.remembered(examined))
    bench.fixes, bench.notes, bench.copies = list(bench.fixes), list(bench.notes), bench.copies.copy()
    if state.schema.rows:
        found = _attempt(bench, "Series", series.series_in)
        _attempt(bench, "Accepted ranges", values.outside_the_rules, book_of(state).accepted)
        _attempt(bench, "Duplicates", rows.duplicates, found)
        _attempt(bench, "Gaps", series.fillings, found)
    fixes = Fixes(asking.offered(bench))
    fixes._remarks = tuple(dict.fromkeys([*state.schema.problems.values(), *bench.notes]))
    return fixes

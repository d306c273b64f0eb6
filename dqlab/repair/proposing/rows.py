"""Rows that repeat, or that share a key."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.cell_findings import disagreeing
from dqlab.detectors.detect import survey
from dqlab.detectors.remedies import recipes
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.detectors.search import SeriesLayout, label_of
from dqlab.repair.proposing.context import ProposalContext
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey

_NEARLY_ALL, _MOST_COPIES, _SPARSEST_IDS, _FEW_REPEATED = 0.8, 4, 10, 0.1


def duplicates(context: ProposalContext, series: SeriesLayout | None) -> None:
    """In a table of a few coarse columns, rows are bound to repeat. The findings know when they are not."""
    has_repeats = any(found.kind == "duplicate_rows" for found in context.state.remembered(survey))
    if (has_repeats or context.options.key) and not _levels_tell_apart(context.frame):
        is_sure = bool(context.options.key or (series and series.repeated <= _FEW_REPEATED)) or _has_an_id(
            context
        )
        question = (
            ""
            if is_sure
            else "No column tells the rows apart. Are equal rows copies, and not separate cases?"
        )
        context.propose(
            "drop_duplicates",
            "Each equals an earlier row.",
            0.95 if context.options.key else 0.8 if is_sure else 0.5,
            "duplicate_rows",
            question,
        )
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


def _has_an_id(context: ProposalContext) -> bool:
    columns = [*context.frame.columns.values(), *context.frame.stamps]
    different = recipes.codes_of(columns).nunique()
    return len(context.frame.rows) <= _MOST_COPIES * different and any(
        recipes.codes_of([values]).nunique() >= _NEARLY_ALL * different and not _holds_amounts(values)
        for values in columns
    )


def _holds_amounts(values: pd.Series) -> bool:
    """Prices differ from row to row too. Ids are whole, and lie close together or are equally long."""
    if not pd.api.types.is_numeric_dtype(values := values.dropna().infer_objects()):
        return False
    own = values.to_numpy(float)
    is_dense = np.ptp(own) <= _SPARSEST_IDS * len(own)
    return bool(np.any(own % 1)) or not (is_dense or len(f"{own.min():.0f}") == len(f"{own.max():.0f}") > 4)


def _collapse(context: ProposalContext, key: list[Hashable], finding: str, question: str) -> None:
    rows, split = disagreeing(context.frame, key)
    if len(rows):
        choices = {label_of(column): _choice(context, column) for column in split}
        differing = (
            f"They disagree on {display.listing(list(map(str, split)), 6)}." if split else "They agree."
        )
        reason = f"{len(rows):,} rows share their key with another. {differing}"
        context.propose(
            "collapse", reason, 0.6 if question else 0.8, finding, question, key=key, choices=choices
        )


def _choice(context: ProposalContext, key: ColumnKey) -> str:
    """Whole numbers may be codes, whose mean would be another code."""
    values = context.frame.columns[key]
    is_number = context.search.parsed_state.schema.kinds[key] == kinds.NUMBER
    return "mean" if is_number and np.any(values.dropna().astype(float) % 1) else "mode"

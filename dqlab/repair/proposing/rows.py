"""Rows that repeat, or that share a key."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.detect import survey
from dqlab.repair import recipes
from dqlab.repair.proposing.context import ProposalContext, label_of
from dqlab.repair.proposing.series import Series
from dqlab.repair.working_frame import WorkingFrame
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey

_NEARLY_ALL, _MOST_COPIES, _SPARSEST_IDS, _FEW_REPEATED = 0.8, 4, 10, 0.1


def disagreeing(slate: WorkingFrame, key: Sequence[Any]) -> tuple[pd.Index, dict[ColumnKey, pd.Index]]:
    """The rows that share a key, and for each column those among whom it has several values."""
    codes = recipes.key_codes([slate.read(label) for label in key])
    codes, found = codes[codes.duplicated(keep=False)], {}
    for column, values in slate.columns.items() if len(codes) else ():
        own = values.loc[codes.index].dropna()
        if (
            len(own)
            and (
                is_split := recipes.codes_of([own]).groupby(codes.loc[own.index]).transform("nunique") > 1
            ).any()
        ):
            found[column] = own.index[is_split]
    return codes.index, found


def duplicates(bench: ProposalContext, series: Series | None) -> None:
    """In a table of a few coarse columns, rows are bound to repeat. The findings know when they are not."""
    has_repeats = any(found.kind == "duplicate_rows" for found in bench.state.remembered(survey)._found)
    if (has_repeats or bench.options.key) and not _levels_tell_apart(bench.slate):
        is_sure = bool(bench.options.key or (series and series.repeated <= _FEW_REPEATED)) or _has_an_id(
            bench
        )
        question = "No column tells the rows apart. Are equal rows copies, and not separate cases?" * (
            not is_sure
        )
        bench.propose(
            "drop_duplicates",
            "Each equals an earlier row.",
            0.95 if bench.options.key else 0.8 if is_sure else 0.5,
            "duplicate_rows",
            question,
        )
    if bench.options.key:
        _collapse(bench, list(bench.options.key), "duplicate_keys", "")
    elif series and (series.repeated or series.groups):
        question = (
            "Should there be one row for each time"
            + f" and {display.listing(list(map(str, series.groups)))}" * bool(series.groups)
        )
        _collapse(bench, [*series.groups, series.time], "duplicate_times", f"{question}?")


def _levels_tell_apart(slate: WorkingFrame) -> bool:
    """Whether rows that are equal in their columns differ in the index's named levels, such as a station."""
    index = slate.source.index[slate.rows]
    levels = [
        pd.Series(index.get_level_values(at), slate.rows)
        for at, name in enumerate(index.names)
        if name is not None
    ]
    columns = [*slate.columns.values(), *slate.stamps]
    return bool(levels) and recipes.codes_of(columns + levels).max() > recipes.codes_of(columns).max()


def _has_an_id(bench: ProposalContext) -> bool:
    columns = [*bench.slate.columns.values(), *bench.slate.stamps]
    different = recipes.codes_of(columns).nunique()
    return len(bench.slate.rows) <= _MOST_COPIES * different and any(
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


def _collapse(bench: ProposalContext, key: list[Any], finding: str, question: str) -> None:
    rows, split = disagreeing(bench.slate, key)
    if len(rows):
        choices = {label_of(column): _choice(bench, column) for column in split}
        differing = (
            f"They disagree on {display.listing(list(map(str, split)), 6)}." if split else "They agree."
        )
        reason = f"{len(rows):,} rows share their key with another. {differing}"
        bench.propose(
            "collapse", reason, 0.6 if question else 0.8, finding, question, key=key, choices=choices
        )


def _choice(bench: ProposalContext, key: ColumnKey) -> str:
    """Whole numbers may be codes, whose mean would be another code."""
    values = bench.slate.columns[key]
    is_number = bench.numbers_state.schema.kinds[key] == kinds.NUMBER
    return "mean" if is_number and np.any(values.dropna().astype(float) % 1) else "mode"

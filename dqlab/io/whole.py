"""A source read to its end, so that the types rest on every value, unless it is too large to hold."""

import contextlib
import functools
from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors, parallel
from dqlab.io import holding, opening
from dqlab.io.file_part import with_partition
from dqlab.io.formats.arrow import UNNAMED_LEVEL
from dqlab.io.opening import Opened
from dqlab.io.parts import SkipKind, Skipped
from dqlab.io.types import cells, guessing, plan, planning
from dqlab.table.parsing.arrays import only
from dqlab.table.parsing.spelling import Spelling

_LISTED = 3


@dataclass(frozen=True)
class Whole:
    """By position: `text` has the parsed cells of a file to rewrite, and `misfits` those that did not fit."""

    name: str
    table: pa.Table
    text: dict[int, pa.ChunkedArray]
    misfits: dict[int, pa.ChunkedArray]
    spellings: dict[int, Spelling]
    metadata: dict[bytes, bytes] | None
    has_own_types: bool
    notes: list[str]
    # The rows that were left out, with the names of their files.
    skipped: list[tuple[str, tuple[Skipped, ...]]]

    def misfit(self, at: int) -> str:
        text, field = self.misfits[at], self.table.field(at)
        row = text.is_valid().index(True).as_py()
        return (
            f"{display.count(len(text) - text.null_count, 'value')} in {display.quoted(field.name)} "
            f"did not fit {field.type}, first {display.quoted(text[row].as_py())} in row {row + 1:,}"
        )

    def labels(self) -> dict[str, pa.ChunkedArray]:
        """The unnamed levels of a pandas index, unless they merely count the rows."""
        names = [name for name in self.table.column_names if name.startswith(UNNAMED_LEVEL)]
        if len(names) != 1 or not pa.types.is_integer((level := self.table[names[0]]).type):
            return {name: self.table[name] for name in names}
        # A part whose rows are numbered from 0 stores no labels.
        positions = pa.chunked_array([np.arange(len(level))])
        level = pc.coalesce(level, positions) if level.null_count else level
        return {} if level.equals(positions) else {names[0]: level}

    def warn(self) -> None:
        kept = [f"{self.name}: {self.misfit(at)}. The text was kept." for at in self.misfits]
        for note in self.notes + kept:
            errors.warn(note)


def load(
    opened: Opened,
    *,
    as_text: Container[str] = (),
    other_dates: bool = True,
    to_rewrite: bool = False,
    most_held: int | None = None,
) -> Whole:
    """For `as_text` see `keep_text`, for `to_rewrite` `ReadRequest`, `most_held` `within_limits`."""
    is_as_stored = len(opened.files) == 1 and not (opened.options.schema or opened.files[0].partition)
    guess = plan.Guess()
    request = plan.ReadRequest(
        opened.options,
        opening.BLOCK,
        as_stored=is_as_stored,
        with_labels=True,
        to_rewrite=to_rewrite,
        guess=None if to_rewrite else guess,
    )
    stream = ((file, raw) for file in opened.files for raw in opened.raws(file, request))
    owned = []
    with contextlib.closing(stream):
        for file, raw in holding.within_limits(stream, opened.files, opened.name, most_held):
            owned.append((file, raw))
            has_more = not raw.is_last or file is not opened.files[-1]
            if guess.is_due and raw.batch.num_rows and has_more and not to_rewrite:
                guessing.learn(guess, raw, opened.form, opened.options)
    raws, asked = [raw for _, raw in owned], opened.options.schema
    opened.keep_text(raws, as_text)
    settle = functools.partial(opened.settle, is_all=True, other_dates=other_dates)
    raws, known, plan_notes = guessing.confirmed(guess, raws, settle)
    owned = [(file, raw) for (file, _), raw in zip(owned, raws, strict=True)]
    if known.quotes_keep_text and planning.has_quoted(raws, known.markers):
        owned = [(file, _with_nulls(raw, known)) for file, raw in owned]
    raws = [with_partition(raw, file, known) for file, raw in owned]
    columns, text, misfits, spellings = [], {}, {}, {}
    converted = parallel.mapped(
        lambda key: [known.convert(key, raw) for raw in raws], known.types, threads=planning.are_long(raws)
    )
    for at, (key, kind) in enumerate(known.types.items()):
        given = [raw.column(key) for raw in raws]
        values, lost = zip(*converted[at], strict=True)
        # A chunk with no rows has no categories, and Arrow would then unify those of all the others.
        columns.append(column := pa.chunked_array([one for one in values if len(one)] or values, kind))
        if (
            known.has_markers
            and cells.is_text(kind)
            and key[0] not in asked
            and 0 < column.null_count == len(column)
        ):
            columns[-1] = pa.nulls(len(column), pa.float64())
        if to_rewrite and key in known.spellings and key in known.stored and cells.is_text(known.stored[key]):
            text[at], spellings[at] = pa.chunked_array(map(cells.as_text, given)), known.spellings[key]
        if any(mask is not None for mask in lost):
            misfits[at] = pa.chunked_array(map(_misfits, given, lost))
    skips: dict[str, list[Skipped]] = {}
    for file, raw in owned:
        skips.setdefault(display.printable(file.name), []).extend(raw.skipped)
    notes = [f"{name}: {note}" for name, skipped in skips.items() for note in _skip_notes(skipped)]
    metadata = raws[0].batch.schema.metadata if is_as_stored else None
    table = pa.table(columns, names=known.schema.names)
    return Whole(
        display.printable(opened.name),
        table,
        text,
        misfits,
        spellings,
        metadata,
        opened.form.untyped == "nothing",
        notes + opened.notes + plan_notes,
        [(file.name, raw.skipped) for file, raw in owned if raw.skipped],
    )


def _with_nulls(raw: plan.Raw, known: plan.ReadPlan) -> plan.Raw:
    if raw.with_nulls is None:
        return raw
    batch = raw.with_nulls(known.markers)
    columns = [cells.without(column, []) for column in batch.columns]
    return replace(raw, batch=pa.record_batch(columns, batch.schema.names), has_nulls=True)


def _misfits(given: pa.Array, lost: pa.Array | None) -> pa.Array:
    return pa.nulls(len(given), pa.large_string()) if lost is None else only(cells.as_text(given), lost)


def _skip_notes(skipped: list[Skipped]) -> list[str]:
    """Empty lines are no rows, and what the user asked to skip is no news."""
    others = [one for one in skipped if one.is_news and one.kind is not SkipKind.EMPTY]
    notes = [f"left out {one}." for one in others[:_LISTED]]
    if more := others[_LISTED:]:
        notes.append(f"left out {len(more)} more, up to {more[-1]}.")
    if empty := sum(one.rows for one in skipped if one.kind is SkipKind.EMPTY):
        notes.append(f"left out {display.count(empty, 'row')} in which every cell is empty.")
    return notes

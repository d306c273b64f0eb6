"""Parsing by the types of the first rows, with the plan that all the values, read as text, would give.

The first rows come as text. For the columns whose type they `settle`, a reader then parses the cells that
cannot change it, and leaves the others as text. If those do change it, the column is read again as text.
"""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import pyarrow as pa

from dqlab.common import errors
from dqlab.io.options import ReadOptions
from dqlab.io.types import planning
from dqlab.io.types.inference import Key
from dqlab.io.types.plan import FileFormat, Guess, Raw, ReadPlan


def learn(guess: Guess, head: Raw, form: FileFormat, options: ReadOptions) -> None:
    """What the first rows leave in doubt, the rest may settle."""
    guess.is_due = False
    if not head.with_nulls:  # No other format can go back to the text.
        return
    with contextlib.suppress(errors.BadValue):
        known, _ = planning.make([head], form, options, is_all=False, other_dates=False)
        guess.types = {key: known.types[key] for key in known.settled}
        guess.may_be_versions, guess.markers = known.may_be_versions, set(known.markers)


def confirmed(
    guess: Guess, raws: list[Raw], settle: Callable[[Sequence[Raw]], tuple[ReadPlan, list[str]]]
) -> tuple[list[Raw], ReadPlan, list[str]]:
    """The rows, with text again wherever the guess was wrong, their plan, and its notes."""
    while parsed := {key for raw in raws for key in raw.parsed}:
        right = set[Key]()
        with contextlib.suppress(errors.BadValue):
            known, notes = settle(raws)
            if guess.markers.issubset(known.markers):
                right = {key for key in parsed & known.settled if known.types[key] == guess.types[key]}
        if right == parsed:
            return raws, known, notes
        raws = [_with_text(raw, parsed - right) for raw in raws]
    return raws, *settle(raws)


def _with_text(raw: Raw, keys: Collection[Key]) -> Raw:
    if raw.with_nulls is None or raw.parsed.isdisjoint(keys):
        return raw
    pairs = zip(raw.columns.items(), raw.with_nulls(()).columns, strict=True)
    columns = [text if key in keys else values for (key, values), text in pairs]
    batch = pa.record_batch(columns, raw.batch.schema.names)
    return replace(raw, batch=batch, parsed=raw.parsed.difference(keys))

"""What one part of the data tells about some rules, in a form that merges with the next part's."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dqlab.constraints import validation
from dqlab.constraints.checks.base import BatchCheck
from dqlab.constraints.checks.keys import Unique, joint_hashes
from dqlab.constraints.judging import judge
from dqlab.constraints.locality import is_in_one_piece
from dqlab.constraints.rule import Rule
from dqlab.constraints.sheet import Sheet
from dqlab.constraints.spans import WHOLE
from dqlab.state import sources, workers
from dqlab.state.column import COLUMN
from dqlab.state.comoments import MOMENTS
from dqlab.state.reblocking import Blocks
from dqlab.tables.labels import ColumnKey
from dqlab.tables.schema import Schema
from dqlab.tables.table import Table

_MERGED_AT_ONCE = 8
Labels = tuple[Any, ...]


def is_marked_by_block(rule: Rule) -> bool:
    """Whether a row's verdict depends on no other row, or only on the hashes of their keys."""
    check = rule._check
    is_key = isinstance(check, Unique) and not check.across_batches
    return is_in_one_piece(rule) and (check.is_row_local or is_key)


def may_read_summaries(rule: Rule) -> bool:
    return isinstance(rule._check, BatchCheck) and is_in_one_piece(rule) and "where" not in rule._options


class Marked(NamedTuple):
    """`keys` has arrays with a hash for every row, or 0 for none. `chosen` rows met the where filter."""

    chosen: int
    tested: int
    failing: np.ndarray
    remark: str
    keys: tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Partial:
    """`marked` has an entry for each rule. That, or a summary, is None if some block could not give it."""

    schema: Schema = field(default_factory=Schema)
    sizes: Mapping[ColumnKey, int] = field(default_factory=dict)
    marked: Sequence[Marked | None] = ()
    summaries: Mapping[Labels, Any] = field(default_factory=dict)
    rows_by_task: tuple[int, ...] = ()


def blocks_of(task: Any) -> Iterator[tuple[Table, Schema]]:
    blocks = Blocks()
    for data in sources.read(task):
        yield from blocks.add(data)
    yield from blocks.rest()


def examined(rules: Sequence[Rule], wanted: Sequence[Labels], context: dict[str, Any], task: Any) -> Partial:
    """`wanted` are the columns and pairs to summarise, and `context` is for each block's sheet."""
    pieces: list[Partial] = []
    for table, schema in blocks_of(task):
        sheet = Sheet(table, schema, **context)
        sizes = {key: sum(part.data.nbytes for part in table.column(key).parts) for key in schema.types}
        marked = [_or_none(_marked, rule, sheet) for rule in rules]
        pieces.append(Partial(schema, sizes, marked, {own: _or_none(_summary, own, sheet) for own in wanted}))
        if len(pieces) >= _MERGED_AT_ONCE:
            pieces = [merged(pieces)]
    whole = merged(pieces)
    return Partial(whole.schema, whole.sizes, whole.marked, whole.summaries, (whole.schema.rows,))


def _or_none(work: Any, *arguments: Any) -> Any:
    """The failure comes again, and is told, when the rule is checked on its gathered columns."""
    found = workers.attempt(lambda: work(*arguments))
    return None if isinstance(found, Exception) else found


def _summary(labels: Labels, sheet: Sheet) -> Any:
    return (COLUMN if len(labels) == 1 else MOMENTS).scan(sheet.table, tuple(map(sheet.key, labels)))


def _marked(rule: Rule, sheet: Sheet) -> Marked | None:
    if validation.absent_from(sheet, rule):
        return None
    verdict, keys = judge(rule, sheet, WHOLE), ()
    chosen = verdict.parts.sheet
    if isinstance(rule._check, Unique):
        hashes, complete = joint_hashes(chosen, rule._check.columns)
        spread = np.zeros(sheet.schema.rows, dtype=np.uint64)
        spread[slice(None) if chosen.positions is None else chosen.positions] = hashes * complete
        keys = (spread,)  # type: ignore[assignment]
    assert verdict.rows is not None
    return Marked(chosen.schema.rows, int(verdict.tested.sum()), verdict.rows, verdict.remark, keys)


@np.errstate(all="ignore")
def merged(pieces: Sequence[Partial]) -> Partial:
    schema, sizes = Schema(), Counter[ColumnKey]()
    for piece in pieces:
        schema = schema.merge(piece.schema)
        sizes.update(piece.sizes)
    rows_by_task = tuple(rows for piece in pieces for rows in piece.rows_by_task)
    pieces = [piece for piece in pieces if piece.schema.rows]
    starts = np.cumsum([0, *(piece.schema.rows for piece in pieces)])[:-1]
    marked = [_joined(own, starts) for own in zip(*(piece.marked for piece in pieces), strict=True)]
    summaries = {}
    for labels in pieces[0].summaries if pieces else ():
        own, scanner = [piece.summaries[labels] for piece in pieces], COLUMN if len(labels) == 1 else MOMENTS
        summaries[labels] = None if any(held is None for held in own) else _or_none(scanner.merge, own)
    return Partial(schema, sizes, marked, summaries, rows_by_task)


def _joined(pieces: Sequence[Marked | None], starts: np.ndarray) -> Marked | None:
    known = [piece for piece in pieces if piece is not None]
    if len(known) < len(pieces):
        return None
    return Marked(
        sum(piece.chosen for piece in known),
        sum(piece.tested for piece in known),
        np.concatenate([piece.failing + start for piece, start in zip(known, starts, strict=True)]),
        next((piece.remark for piece in known if piece.remark), ""),
        tuple(keys for piece in known for keys in piece.keys),
    )

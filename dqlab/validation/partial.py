"""What one part of the data tells about some rules, in a form that merges with the next part's."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from dqlab.engines import sources
from dqlab.engines.reblocking import Blocks
from dqlab.io import Chunk
from dqlab.summaries import workers
from dqlab.summaries.column import COLUMN
from dqlab.summaries.comoments import MOMENTS
from dqlab.table.labels import ColumnKey
from dqlab.table.schema import Schema
from dqlab.table.table import Table
from dqlab.validation import strays, validation, where
from dqlab.validation.checks.base import BatchCheck
from dqlab.validation.checks.key_hashes import joint_hashes
from dqlab.validation.checks.keys import Determines, Unique
from dqlab.validation.checks.relations import Compare
from dqlab.validation.context import ValidationContext
from dqlab.validation.identities import identities, labels_read
from dqlab.validation.judging import judge
from dqlab.validation.locality import is_in_one_piece
from dqlab.validation.rule import Rule
from dqlab.validation.spans import WHOLE

_MERGED_AT_ONCE = 8
MOST_SKIPS = 3
Labels = tuple[Any, ...]


def is_marked_by_block(rule: Rule) -> bool:
    """Whether a row's verdict depends on no other row, or only on the hashes of their keys."""
    check = rule._check
    is_of_keys = isinstance(check, Determines) or (isinstance(check, Unique) and not check.across_batches)
    return is_in_one_piece(rule) and (check.is_row_local or is_of_keys)


def may_read_summaries(rule: Rule) -> bool:
    return isinstance(rule._check, BatchCheck) and is_in_one_piece(rule) and "where" not in rule._options


class Marked(NamedTuple):
    """`chosen` rows met the where filter.

    For a rule of keys, `keys` has each block's hashes: a line for each side, with 0 for an untested row.
    `hashes` has each block's `identities`, if they are asked for: of the failing rows, or with keys of all.
    """

    chosen: int
    tested: int
    failing: np.ndarray
    remark: str
    keys: tuple[np.ndarray, ...] = ()
    hashes: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True)
class Partial:
    """`marked` has an entry for each rule. That, or a summary, is None if some block could not give it."""

    schema: Schema = field(default_factory=Schema)
    sizes: Mapping[ColumnKey, int] = field(default_factory=dict)
    marked: Sequence[Marked | None] = ()
    summaries: Mapping[Labels, Any] = field(default_factory=dict)
    rows_by_task: tuple[int, ...] = ()
    skipped: tuple[str, ...] = ()


def blocks_of(task: Any, skipped: list[str]) -> Iterator[tuple[Table, Schema]]:
    """What the reader left out is added to `skipped`."""
    blocks = Blocks()
    if isinstance(task, sources.FileTask):
        task = _NotingTask(task.parts, task.columns, task.is_alone, skipped)
    for data in sources.read(task):
        yield from blocks.add(data)
    yield from blocks.rest()


@dataclass(frozen=True)
class _NotingTask(sources.FileTask):
    skipped: list[str] = field(default_factory=list)

    def chunks(self) -> Iterator[tuple[Chunk, str]]:
        for chunk, name in super().chunks():
            # A column that was left out has no rows, and the reader has told of it.
            news = [f"{name}: left out {one}." for one in chunk.skipped if one.is_news and one.rows]
            self.skipped.extend(news[: max(MOST_SKIPS + 1 - len(self.skipped), 0)])
            yield chunk, name


def examined(rules: Sequence[Rule], wanted: Sequence[Labels], context: dict[str, Any], task: Any) -> Partial:
    """`wanted` are the columns and pairs to summarise, and `context` is for each block's sheet."""
    pieces, skipped = list[Partial](), list[str]()
    for table, schema in blocks_of(task, skipped):
        sheet = ValidationContext(table, schema, **context)
        sizes = {key: sum(part.data.nbytes for part in table.column(key).parts) for key in schema.types}
        marked = [_or_none(_marked, rule, sheet, not isinstance(task, sources.FileTask)) for rule in rules]
        pieces.append(Partial(schema, sizes, marked, {own: _or_none(_summary, own, sheet) for own in wanted}))
        if len(pieces) >= _MERGED_AT_ONCE:
            pieces = [merged(pieces)]
    whole = merged(pieces)
    return replace(whole, rows_by_task=(whole.schema.rows,), skipped=tuple(skipped))


def _or_none(work: Any, *arguments: Any) -> Any:
    """The failure comes again, and is told, when the rule is checked on its gathered columns."""
    found = workers.attempt(lambda: work(*arguments))
    return None if isinstance(found, Exception) else found


def _summary(labels: Labels, sheet: ValidationContext) -> Any:
    return (COLUMN if len(labels) == 1 else MOMENTS).scan(sheet.table, tuple(map(sheet.key, labels)))


def _marked(rule: Rule, sheet: ValidationContext, may_reorder: bool) -> Marked | None:
    if validation.absent_from(sheet, rule) or needs_whole_columns(rule, sheet):
        return None
    if isinstance(check := rule._check, Determines):
        chosen = sheet.filtered(rule._options.get("where"))
        keys = _keys(sheet, chosen, [check.columns, [check.dependent]])
        found = Marked(
            chosen.schema.rows, int(np.count_nonzero(keys[0])), np.zeros(0, dtype=np.int64), "", (keys,)
        )
    else:
        verdict = judge(rule, sheet, WHOLE)
        assert verdict.rows is not None
        chosen = verdict.parts.sheet
        found = Marked(chosen.schema.rows, int(verdict.tested.sum()), verdict.rows, verdict.remark)
        if isinstance(check, Unique):
            found = found._replace(keys=(_keys(sheet, chosen, [check.columns]),))
    if not may_reorder:
        return found
    return found._replace(
        hashes=(identities(sheet, labels_read(rule), None if found.keys else found.failing),)
    )


def needs_whole_columns(rule: Rule, sheet: ValidationContext) -> bool:
    """One block cannot tell whether text such as "1.200" or "01/02/2024" is a value, or which."""
    check, compared = rule._check, list[list[Any]]()
    if isinstance(check, Compare):
        compared.append(check.labels)
    if "where" in rule._options:
        tree = where.tree(rule._options["where"])
        compared += tree.pairs()
        if sheet.respelled(tree.value_labels()) is not sheet:
            return True
    are_text_values = (all(strays.holds_values(sheet.column(label)) for label in pair) for pair in compared)
    return check.view_of(sheet) is not sheet or any(are_text_values)


def _keys(sheet: ValidationContext, chosen: ValidationContext, sides: list[list[Any]]) -> np.ndarray:
    hashes, complete = zip(*(joint_hashes(chosen, labels) for labels in sides), strict=True)
    spread = np.zeros((len(sides), sheet.schema.rows), dtype=np.uint64)
    rows = slice(None) if chosen.positions is None else chosen.positions
    spread[:, rows] = np.array(hashes) * np.logical_and.reduce(complete)
    return spread


@np.errstate(all="ignore")
def merged(pieces: Sequence[Partial]) -> Partial:
    schema, sizes = Schema(), Counter[ColumnKey]()
    for piece in pieces:
        schema = schema.merge(piece.schema)
        sizes.update(piece.sizes)
    rows_by_task = tuple(rows for piece in pieces for rows in piece.rows_by_task)
    skipped = tuple(note for piece in pieces for note in piece.skipped)[: MOST_SKIPS + 1]
    pieces = [piece for piece in pieces if piece.schema.rows]
    starts = np.cumsum([0, *(piece.schema.rows for piece in pieces)])[:-1]
    marked = [_joined(own, starts) for own in zip(*(piece.marked for piece in pieces), strict=True)]
    summaries = {}
    for labels in pieces[0].summaries if pieces else ():
        own, scanner = [piece.summaries[labels] for piece in pieces], COLUMN if len(labels) == 1 else MOMENTS
        summaries[labels] = None if any(held is None for held in own) else _or_none(scanner.merge, own)
    return Partial(schema, sizes, marked, summaries, rows_by_task, skipped)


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
        tuple(hashes for piece in known for hashes in piece.hashes),
    )

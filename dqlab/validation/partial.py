"""The rule states and summaries of one file or partition, which merge with those of the next."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypedDict, TypeVar

import numpy as np
import pandas as pd

from dqlab.common import parallel
from dqlab.engines import sources
from dqlab.engines.accumulator import Accumulator
from dqlab.engines.reblocking import Blocks
from dqlab.io import Chunk
from dqlab.summaries.column import COLUMN
from dqlab.summaries.comoments import MOMENTS
from dqlab.summaries.request import Aggregator, SummaryRequest
from dqlab.table.labels import ColumnKey
from dqlab.table.schema import Schema
from dqlab.table.table import Table
from dqlab.validation import rule_state, validation
from dqlab.validation.context import ValidationContext
from dqlab.validation.identities import identities, labels_read
from dqlab.validation.rule import Rule
from dqlab.validation.rule_state import RuleState

MOST_SKIPS = 3
T = TypeVar("T")
Labels = tuple[Hashable, ...]


class BlockOptions(TypedDict):
    """The fields of a ValidationContext that each block gets."""

    tables: Mapping[str, ValidationContext]
    bound: Mapping[str, ValidationContext]
    has_header: bool


class Marked(NamedTuple):
    """For Dask, `hashes` has each block's `identities`: of the failing rows, or with keys of all."""

    state: RuleState
    hashes: tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Partial:
    """`marked` has an entry for each rule. That, or a summary, is None if some block could not give it."""

    schema: Schema = field(default_factory=Schema)
    sizes: Mapping[ColumnKey, int] = field(default_factory=dict)
    marked: Sequence[Marked | None] = ()
    summaries: Mapping[Labels, object] = field(default_factory=dict)
    rows_by_task: tuple[int, ...] = ()
    skipped: tuple[str, ...] = ()


def blocks_of(task: sources.FileTask | pd.DataFrame, skipped: list[str]) -> Iterator[tuple[Table, Schema]]:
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


@np.errstate(all="ignore")
def examined(
    rules: Sequence[Rule],
    wanted: Sequence[Labels],
    context: BlockOptions,
    task: sources.FileTask | pd.DataFrame,
) -> Partial:
    """`wanted` are the columns and pairs to summarise, and `context` is for each block's sheet."""
    pieces, skipped = list[Partial](), list[str]()
    accumulators = {labels: Accumulator(SummaryRequest(_aggregator(labels))) for labels in wanted}
    for table, schema in blocks_of(task, skipped):
        sheet = ValidationContext(table, schema, **context)
        sizes = {key: sum(part.data.nbytes for part in table.column(key).parts) for key in schema.types}
        marked = [_or_none(_marked, rule, sheet, not isinstance(task, sources.FileTask)) for rule in rules]
        pieces.append(Partial(schema, sizes, marked))
        if schema.rows:
            accumulators = {
                labels: own for labels, own in accumulators.items() if _or_none(_add_to, own, labels, sheet)
            }
    summaries = dict.fromkeys(wanted) | {labels: _or_none(own.total) for labels, own in accumulators.items()}
    whole = merged(pieces)
    return replace(whole, summaries=summaries, rows_by_task=(whole.schema.rows,), skipped=tuple(skipped))


def _or_none(work: Callable[..., T], *arguments: object) -> T | None:
    """The failure comes again, and is told, when the rule is checked on its gathered columns."""
    found = parallel.attempt(lambda: work(*arguments))
    return None if isinstance(found, Exception) else found


def _aggregator(labels: Labels) -> Aggregator:
    return COLUMN if len(labels) == 1 else MOMENTS


def _add_to(accumulator: Accumulator, labels: Labels, sheet: ValidationContext) -> Accumulator:
    accumulator.add(_aggregator(labels).scan(sheet.table, tuple(map(sheet.key, labels))))
    return accumulator


def _marked(rule: Rule, sheet: ValidationContext, may_reorder: bool) -> Marked | None:
    if validation.absent_from(sheet, rule) or rule_state.needs_whole_columns(rule, sheet):
        return None
    if (state := rule_state.of_block(rule, sheet)).errors:
        return None
    rows = None if state.keys else state.rows
    return Marked(state, (identities(sheet, labels_read(rule), rows),) if may_reorder else ())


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
        own, scanner = [piece.summaries[labels] for piece in pieces], _aggregator(labels)
        summaries[labels] = None if any(held is None for held in own) else _or_none(scanner.merge, own)
    return Partial(schema, sizes, marked, summaries, rows_by_task, skipped)


def _joined(pieces: Sequence[Marked | None], starts: np.ndarray) -> Marked | None:
    known = [piece for piece in pieces if piece is not None]
    if len(known) < len(pieces):
        return None
    state = rule_state.merged([piece.state for piece in known], starts)
    return Marked(state, tuple(hashes for piece in known for hashes in piece.hashes))

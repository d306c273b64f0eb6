"""Which summaries outlive the rows."""

import itertools
from collections.abc import Iterator

from dqlab.state.options import Options
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.column import COLUMN
from dqlab.summaries.comoments import MOMENTS
from dqlab.summaries.contingency import JOINT
from dqlab.summaries.duplicates import KEYS, TWINS
from dqlab.summaries.missing import MISSING
from dqlab.summaries.order import ORDER
from dqlab.summaries.request import Columns, SummaryRequest, in_stored_order
from dqlab.summaries.stamps import stamps_need
from dqlab.summaries.text import TEXT
from dqlab.table import kinds
from dqlab.table.schema import Schema

_MOST_WINDOWED_PAIRS = 105


def lasting_needs(schema: Schema, options: Options) -> list[SummaryRequest]:
    needs = [
        SummaryRequest(KEYS, keys)
        for keys in dict.fromkeys([options.key_columns, *options.rule_keys])
        if keys
    ]
    if "columns" in options.summaries:
        needs += [
            SummaryRequest(MISSING),
            SummaryRequest(TWINS),
            *(SummaryRequest(COLUMN, (key,)) for key in schema.keys),
        ]
        needs += [
            SummaryRequest(TEXT, (key,)) for key in schema.keys if kinds.TEXT in schema.types[key].families
        ]
    if "windows" in options.summaries and (layout := options.layout):
        pairs = windowed_pairs(schema, options) if "pairs" in options.summaries else []
        for cells in [layout, layout.groups_only] if layout.by else [layout]:
            needs += [cell_need(cells, columns) for columns in ((), *((key,) for key in schema.keys), *pairs)]
        needs += [stamps_need(layout)] if layout.time else []
    if "pairs" in options.summaries:
        for pair in map(in_stored_order, capped_pairs(schema, options.max_pairs)):
            needs += [SummaryRequest(JOINT, pair), SummaryRequest(ORDER, pair)]
            needs += (
                [SummaryRequest(MOMENTS, pair)]
                if all(schema.kinds[key] in kinds.NUMERIC for key in pair)
                else []
            )
    return [*needs, SummaryRequest(KEYS)] if "duplicates" in options.summaries else needs


def capped_pairs(schema: Schema, most: int) -> list[Columns]:
    """All pairs among the first columns, numbers before the rest, so that a heat map has no holes."""
    keys = sorted(schema.keys, key=lambda key: schema.kinds[key] not in kinds.NUMERIC)
    position = {key: at for at, key in enumerate(schema.keys)}

    def growing_square() -> Iterator[Columns]:
        for at, last in enumerate(keys):
            yield from (tuple(sorted((first, last), key=position.__getitem__)) for first in keys[:at])

    return sorted(itertools.islice(growing_square(), most), key=lambda pair: [position[key] for key in pair])


def windowed_pairs(schema: Schema, options: Options) -> list[Columns]:
    pairs = capped_pairs(schema, min(options.max_pairs, _MOST_WINDOWED_PAIRS))
    return [
        in_stored_order(pair) for pair in pairs if all(schema.kinds[key] in kinds.NUMERIC for key in pair)
    ]


def are_comparable(schema: Schema, pair: Columns) -> bool:
    a, b = (schema.kinds[key] for key in pair)
    same_families = schema.types[pair[0]].comparable == schema.types[pair[1]].comparable
    return (a in kinds.NUMERIC and b in kinds.NUMERIC) or (a == b and a in kinds.ORDERED and same_families)

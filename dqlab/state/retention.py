"""Which summaries outlive the rows."""

import itertools
from collections.abc import Iterator

from dqlab.state.by_cell import cell_need
from dqlab.state.column import COLUMN
from dqlab.state.comoments import MOMENTS
from dqlab.state.duplicates import KEYS, TWINS
from dqlab.state.joint import JOINT
from dqlab.state.missing import MISSING
from dqlab.state.need import Columns, Need, in_stored_order
from dqlab.state.options import Options
from dqlab.state.order import ORDER
from dqlab.state.stamps import stamps_need
from dqlab.state.text import TEXT
from dqlab.tables import kinds
from dqlab.tables.schema import Schema

_MOST_WINDOWED_PAIRS = 105


def lasting_needs(schema: Schema, options: Options) -> list[Need]:
    needs = [Need(KEYS, keys) for keys in dict.fromkeys([options.key_columns, *options.rule_keys]) if keys]
    if "columns" in options.summaries:
        needs += [Need(MISSING), Need(TWINS), *(Need(COLUMN, (key,)) for key in schema.keys)]
        needs += [Need(TEXT, (key,)) for key in schema.keys if kinds.TEXT in schema.types[key].families]
    if "windows" in options.summaries and (layout := options.layout):
        pairs = windowed_pairs(schema, options) if "pairs" in options.summaries else []
        for cells in [layout, layout.groups_only] if layout.by else [layout]:
            needs += [cell_need(cells, columns) for columns in ((), *((key,) for key in schema.keys), *pairs)]
        needs += [stamps_need(layout)] if layout.time else []
    if "pairs" in options.summaries:
        for pair in map(in_stored_order, capped_pairs(schema, options.max_pairs)):
            needs += [Need(JOINT, pair), Need(ORDER, pair)]
            needs += [Need(MOMENTS, pair)] if all(schema.kinds[key] in kinds.NUMERIC for key in pair) else []
    return [*needs, Need(KEYS)] if "duplicates" in options.summaries else needs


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

"""One page of rows, laid out for the template: columns with their bars, and cells with their flags."""

import numbers
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dqlab.browsing.filters import AmongValues, Filter
from dqlab.browsing.flags import Flag, Flags
from dqlab.browsing.source import Distribution, FilterBar, Page, Query
from dqlab.common import display
from dqlab.table.labels import ColumnKey
from dqlab.views.rows import words

# A longer value opens below the table, so that a page of essays stays quick.
LONGEST = 400
# In percent of a distribution's height, so that a single row still shows.
_LOWEST_BAR = 6
# The bar of the other values would flatten all the rest, so it is cut off, by up to this factor.
_OTHERS_CUT = 20


class GridCell(NamedTuple):
    """`text` is None for a missing value."""

    text: str | None
    flags: Sequence[Flag]


class DrawnBar(NamedTuple):
    """`height` is for the rows that meet the query and `outline` for all, each as a share of the tallest."""

    key: str
    label: str
    height: int
    outline: int
    is_picked: bool
    is_rest: bool


class Heading(NamedTuple):
    """`place` is the column's position in the table, and `ends` say what its bars span."""

    place: int
    name: str
    order: str
    is_figure: bool
    bars: list[DrawnBar]
    ends: list[str]


class GridRow(NamedTuple):
    position: int
    label: str
    cells: list[GridCell]


def key_of(one: Filter) -> str:
    return f"filter-{hash(one)}-{hash(repr(one))}"


def lines(page: Page, flags: Flags | None) -> list[GridRow]:
    rows = page.positions.tolist()
    columns = []
    for key, values in page.values.items():
        flagged = flags.of(key, rows) if flags else {}
        texts = (None if words.is_missing(value) else words.whole(value) for value in values)
        columns.append([GridCell(text, flagged.get(row, ())) for row, text in zip(rows, texts, strict=True)])
    labels = (", ".join(map(words.whole, one if isinstance(one, tuple) else [one])) for one in page.labels)
    return [GridRow(row, label, cells) for row, label, *cells in zip(rows, labels, *columns, strict=True)]


def headings(
    page: Page, names: Mapping[ColumnKey, str], query: Query, distributions: Mapping[ColumnKey, Distribution]
) -> list[Heading]:
    places, order = (
        {key: at for at, key in enumerate(names)},
        "descending" if query.descending else "ascending",
    )
    return [
        Heading(
            places[key],
            names[key],
            order if key == query.sort else "",
            _are_figures(values),
            _drawn(distributions.get(key, Distribution()).bars, query),
            _ends(distributions.get(key, Distribution())),
        )
        for key, values in page.values.items()
    ]


def _are_figures(values: Sequence[object]) -> bool:
    present = [value for value in values if not words.is_missing(value)]
    return bool(present) and all(isinstance(value, numbers.Number) for value in present)


def _drawn(bars: Sequence[FilterBar], query: Query) -> list[DrawnBar]:
    most_rows = _full_height(bars, [bar.rows for bar in bars])
    most = _full_height(bars, [bar.total for bar in bars])
    return [
        DrawnBar(
            key_of(bar.filter),
            f"{bar.filter}: {display.count(bar.rows, 'row')}"
            + (f" of {bar.total:,}" if bar.rows != bar.total else ""),
            _height(bar.rows, most_rows),
            _height(bar.total, most),
            bar.filter in query.filters,
            _is_rest(bar),
        )
        for bar in bars
    ]


def _full_height(bars: Sequence[FilterBar], counts: Sequence[int]) -> float:
    are_others = (isinstance(bar.filter, AmongValues) and bar.filter.is_negated for bar in bars)
    heights = (n / _OTHERS_CUT if is_others else n for n, is_others in zip(counts, are_others, strict=True))
    return max(heights, default=0)


def _height(rows: int, most: float) -> int:
    return max(round(100 * rows / max(most, rows)), _LOWEST_BAR) if rows else 0


def _is_rest(bar: FilterBar) -> bool:
    return isinstance(bar.filter, AmongValues) and (bar.filter.is_negated or bar.filter.values == (None,))


def _ends(distribution: Distribution) -> list[str]:
    """The extremes, or else the first bar's label."""
    labels = [
        bar.filter.values[0]
        for bar in distribution.bars
        if isinstance(bar.filter, AmongValues) and not _is_rest(bar)
    ]
    return list(dict.fromkeys(map(display.cell, distribution.extremes or labels[:1])))

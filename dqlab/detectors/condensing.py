"""One finding for each fact: no cell under two kinds, and one finding for a slip that many columns share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from dqlab.common import display
from dqlab.detectors.finding import WARNING, Finding, names, rank, short_name
from dqlab.table.labels import ColumnKey

# Kinds that have one cause wherever they occur, and the fewest columns that are then summed up.
_SHARED = {
    **dict.fromkeys(("constant", "near_constant", "empty_column", "absent_column", "repeated_label"), 3),
    **dict.fromkeys(("dates_as_text", "numbers_as_text", "duplicate_columns", "padded_column"), 3),
    "implausible_zeros": 3,
    **dict.fromkeys(("spellings", "disguised_missing", "infinite_values", "missing_values"), 4),
    **dict.fromkeys(("garbled_text", "escaped_text", "non_answers"), 4),
}
# So many columns that lack the most keep a finding of their own.
_MOST_MISSING_APART = 3
# A finding on more of the rows than this is about how the column is written, and hides no other.
_WHOLE_COLUMN = 0.3
_MOST_NAMED = 8


def condensed(found: Iterable[Finding], rows: int) -> list[Finding]:
    kept: list[Finding] = []
    alike: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    # A placeholder is extreme too, but says more.
    ranked = sorted(found, key=lambda one: (not one.placeholders, rank(one)))
    for one in _with_consequences(list(_with_new_cells(ranked, rows)), rows):
        is_shared = one.kind in _SHARED and one.column and not one.expected_kind
        (alike[one.kind, one.severity] if is_shared else kept).append(one)
    for (kind, severity), group in alike.items():
        group.sort(key=rank)
        apart = _MOST_MISSING_APART if (kind, severity) == ("missing_values", WARNING) else 0
        is_many = len({one.column for one in group[apart:]}) >= _SHARED[kind]
        kept += [*group[:apart], _summed(group[apart:], rows)] if is_many else group
    return kept


def _with_new_cells(ranked: Iterable[Finding], rows: int) -> Iterator[Finding]:
    """Leaves out a finding whose every cell a worse one points at."""
    said: dict[ColumnKey, list[np.ndarray]] = defaultdict(list)
    for one in ranked:
        own = [cells for cells in one.cells if cells.column == one.column]
        if len(own) == 1 and 0 < len(own[0].rows) <= _WHOLE_COLUMN * rows and one.kind != "duplicate_keys":
            earlier = said[own[0].column]
            if earlier and np.isin(own[0].rows, np.concatenate(earlier)).all():
                continue
            earlier.append(own[0].rows)
        yield one


def _with_consequences(found: Sequence[Finding], rows: int) -> list[Finding]:
    """A finding that was judged by another column, and only where that one is wrong, joins its finding."""
    kept = dict(enumerate(found))
    causes: dict[ColumnKey | None, list[int]] = defaultdict(list)
    for at, one in kept.items():
        if len(one.cells) == 1 and len(one.cells[0].rows) <= _WHOLE_COLUMN * rows:
            causes[one.column].append(at)
    for at, one in enumerate(found):
        places = (place for cells in one.cells[1:] for place in causes[cells.column])
        for place in places if one.kind != "duplicate_keys" else ():
            if np.isin(one.cells[0].rows, (cause := kept[place]).cells[0].rows).all():
                kept[place] = replace(
                    cause,
                    message=f"{cause.message} {one.message}",
                    cells=(*cause.cells, one.cells[0]),
                    parts=(*(cause.parts or (cause,)), kept.pop(at)),
                )
                break
    return list(kept.values())


def _summed(found: Sequence[Finding], rows: int) -> Finding:
    first, *others = found
    parts = [part for one in found for part in one.parts or (one,)]
    if first.kind == "missing_values":
        counted = [_lacking(one) for one in found[:_MOST_NAMED]]
        rest = [f"and {display.count(len(found) - _MOST_NAMED, 'other')}"] if found[_MOST_NAMED:] else []
        sentence = f"Values are missing in {len(parts)} columns: {'; '.join(counted + rest)}."
    elif all(one.rows == rows for one in others) or first.kind in ("constant", "near_constant"):
        sentence = f"{first.message} {_likewise(first, names([one.column for one in others], _MOST_NAMED))}"
    else:
        counted = [f"{short_name(one.column)} ({display.count(one.rows, 'row')})" for one in others]
        sentence = f"{first.message} {_likewise(first, display.listing(counted, _MOST_NAMED))}"
    cells = tuple(cells for one in parts for cells in one.cells)
    return replace(first, message=sentence, cells=cells, parts=tuple(parts))


def _lacking(found: Finding) -> str:
    columns = names([part.column for part in found.parts or (found,)])
    return f"{columns} in {display.count(max(part.rows for part in (found, *found.parts)), 'row')}"


def _likewise(first: Finding, others: str) -> str:
    words = {
        "constant": "are constant too",
        "near_constant": "are nearly constant too",
        "duplicate_columns": "repeat other columns too",
        "repeated_label": "are repeated too",
    }
    return f"{others} {words[first.kind]}." if first.kind in words else f"The same is found in {others}."

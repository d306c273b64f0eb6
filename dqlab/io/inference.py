"""The type of each column of text. It gets one only if all the values seen fit, or else stays text."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from dqlab.common import display
from dqlab.io import cells
from dqlab.io.conventions import Conventions
from dqlab.io.options import ReadOptions
from dqlab.io.text_column import TextColumn
from dqlab.table.parsing import dates, markers
from dqlab.table.parsing.spelling import BOOLEAN, Spelling

# A name, and how many columns of that name come before it.
Key = tuple[str, int]


@dataclass(frozen=True)
class Inferred:
    """`spellings` lacks the columns that stay text. The `markers` are missing in those columns too.

    The exception is NA among other two-letter codes, for which `with_codes` has one code of each such column.
    Later rows may settle the `unknown` columns, which have only markers, or only values such as 01/02/2024.
    """

    spellings: dict[Key, Spelling]
    empty: set[Key]
    unknown: set[Key]
    markers: tuple[str, ...]
    with_codes: dict[Key, str]
    column_notes: list[tuple[Key, str]]
    notes: list[str]


def infer(
    text: Mapping[Key, pa.Array], options: ReadOptions, separator: str, *, only_times: bool, other_dates: bool
) -> Inferred:
    """`text` has each column's distinct values. Formats with numbers of their own ask for `only_times`."""
    given = {key: options.schema[key[0]] for key in text if key[0] in options.schema}
    columns = {
        k: TextColumn(k[0], v) for k, v in text.items() if not (k in given and cells.is_text(given[k]))
    }
    dated = {
        key: dates.evidence(column.values)
        for key, column in columns.items()
        if (pa.types.is_temporal(given[key]) if key in given else other_dates and column.has_other_dates())
    }
    file = Conventions([] if only_times else columns.values(), dated.values(), options, separator)
    spellings = {}
    for key, column in columns.items():
        if key in dated or (key not in given and column.all(dates.ISO)):
            found = file.times(column, dated.get(key, dates.DayOrderEvidence()), given.get(key))
        elif key in given:
            found = file.given(column, given[key])
        elif only_times:
            found = None
        else:
            found = Spelling(pa.bool_()) if column.all(BOOLEAN) else file.numbers(column)
        if found:
            spellings[key] = found
    used = set().union(*(columns[key].markers for key in spellings))
    shared = tuple(sorted(marker for marker in used if markers.is_written_by_programs(marker)))
    rest = {key: column for key, column in columns.items() if key not in spellings and "NA" in shared}
    keys = {column: key for key, column in columns.items()}
    return Inferred(
        spellings,
        {key for key, column in columns.items() if column.is_empty},
        {key for key, column in columns.items() if not len(column.values) or column in file.undecided},
        shared,
        {key: code for key, column in rest.items() if (code := column.code_like_na())},
        [(keys[column], note) for column, note in file.notes],
        _marker_notes([columns[key] for key in spellings]),
    )


def _marker_notes(typed: list[TextColumn]) -> list[str]:
    """A dash may also mean nought, and an error shows a broken formula. NA and its like are no news."""
    found = [(c.name, {m for m in c.markers if m.lower() not in markers.NULLS}) for c in typed]
    if not (names := [name for name, signs in found if signs]):
        return []
    signs = map(display.quoted, sorted(set().union(*(signs for _, signs in found))))
    return [f"read {display.listing(list(signs))} as missing in {display.listing(names)}."]

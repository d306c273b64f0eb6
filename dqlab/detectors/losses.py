"""What reading left out of the data."""

from collections.abc import Iterator

import numpy as np

from dqlab.common import display
from dqlab.detectors.evidence import TableEvidence
from dqlab.detectors.finding import ERROR, INFO, WARNING, Finding, FlaggedCells
from dqlab.detectors.registry import table_detector
from dqlab.engines.read_errors import ReadErrors
from dqlab.table.labels import as_key


@table_detector("Reading errors", needs_rows=False)
def unread(table: TableEvidence) -> Iterator[Finding]:
    schema = table.state.schema
    yield from (Finding(ERROR, key, "unreadable", why, schema.rows) for key, why in schema.problems.items())
    yield from (one for one in lost_in_reading(table.state.losses) if one.column in (None, *schema.keys))


def lost_in_reading(losses: ReadErrors) -> Iterator[Finding]:
    for column, (amount, first) in losses.unparsed.items():
        key = as_key(column)
        cells: tuple[FlaggedCells, ...] = ()
        sentence = (
            f"{key} has {display.count(amount, 'cell')} whose text does not fit the column's type. "
            f"The metrics count {'it' if amount == 1 else 'them'} as missing"
        )
        if first:
            shown = [f"{display.quoted(text)} (row {row:,}, in {file})" for row, text, file in first[:3]]
            sentence += f": {', '.join(shown)}"
            if amount > len(shown):
                sentence += f" and {amount - len(shown):,} more"
            rows, texts, _ = (np.array(held, dtype=object) for held in zip(*first, strict=True))
            cells = (FlaggedCells(key, rows.astype(np.int64), texts, np.full(len(rows), None)),)
        yield Finding(ERROR, key, "unparsed_values", f"{sentence}.", amount, cells=cells)
    for reason, (amount, places) in losses.skipped.items():
        if not amount:  # a column, or a key beside the rows
            sentence = f"Reading left something out, at {'; '.join(places)}: {reason}."
            yield Finding(WARNING, None, "skipped_content", sentence, 0)
            continue
        sentence = f"Reading skipped {display.count(amount, 'row')} ({reason}), first at {'; '.join(places)}."
        yield Finding(INFO, None, "skipped_rows", sentence, amount)

"""The measures of text that has too many values to watch one by one: their number, length and shape."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from dqlab.anomalies import signal
from dqlab.anomalies.signal import Signal, typical
from dqlab.summaries import ragged
from dqlab.summaries.request import Columns
from dqlab.summaries.typed import TypedSummary
from dqlab.table import parsing

# Up to this many values, their shares tell more.
_FEW_VALUES = 16
# Fewer values in a window have no usual length or shape.
_FEWEST_IN_A_WINDOW = 10
# Free text has no one shape.
_LEAST_SHAPE = 0.2
# Lengths may change by a character in a hundred values, or so, without that being worth a look.
_LEAST_SPREAD_OF_LENGTHS = 1.0
# The shapes of longer text are costly, and no format.
_LONGEST_FORMAT = 40
_NEARLY_ALL, _PROBED = 0.9, 1000


def of_text(columns: Columns, lane: TypedSummary) -> Iterator[Signal]:
    counts, rows = lane.counts, lane.count
    if counts is None or counts.labels is None or (usual := typical(rows[rows > 0])) < _FEWEST_IN_A_WINDOW:
        return
    codes, values = pd.factorize(counts.values)
    if len(values) <= _FEW_VALUES:
        return
    fewest, most = lane.distinct
    # Fewer rows have fewer values, and the row count is watched already.
    is_usual = (rows >= usual / 2) & (rows <= 2 * usual)
    yield signal.of_count("distinct", columns, np.where(is_usual, (fewest + most) / 2, np.nan))

    # A sketch keeps values in the order of their hashes, so each is a fair sample of those dropped beside it.
    weights = counts.counts if counts.opens is None else counts.counts + counts.opens
    windows = ragged.owners(counts.bounds)
    sizes = np.where(counts.dropped > 0, ragged.sizes_of(counts.bounds), rows)

    def means(of_entry: np.ndarray) -> np.ndarray:
        sums = np.bincount(windows, weights * of_entry, minlength=len(rows))
        return sums / np.where(rows >= _FEWEST_IN_A_WINDOW, rows, np.nan)

    entry_of = np.zeros(len(values), dtype=np.int64)
    entry_of[codes] = np.arange(len(codes))
    labels = counts.labels.take(entry_of)
    lengths = pc.utf8_length(labels).to_numpy().astype(float)[codes]
    length = means(lengths)
    deviations = lengths - length[windows]
    m2, m3 = rows * means(deviations**2), rows * means(deviations**2 * deviations)
    within = typical(np.sqrt(m2 / rows), 0.7)
    margins = signal.errors_of_means(within, sizes, m2 * sizes / rows, m3 * sizes / rows)
    spread = max(within, _LEAST_SPREAD_OF_LENGTHS)
    known = length[~np.isnan(length)]
    # Numbered ids gain a digit now and then.
    is_numbered = (
        most.sum() >= _NEARLY_ALL * rows.sum()
        and np.mean(parsing.mask(pc.match_substring_regex(labels[:_PROBED], r"\d$"))) >= _NEARLY_ALL
    )
    if is_numbered and known[-1] > known[0]:
        return
    yield signal.of_level("mean_length", columns, length, sizes, margins, spread, signal.is_skewed(length))

    if typical(length) <= _LONGEST_FORMAT:
        shapes = parsing.shapes(labels).dictionary_encode()
        shape_of = shapes.indices.to_numpy()[codes]
        totals = np.bincount(shape_of, weights)
        if totals[top := int(totals.argmax())] >= _LEAST_SHAPE * totals.sum():
            hits = means(shape_of == top) * sizes
            yield signal.of_rate("shape_share", columns, hits, sizes, shapes.dictionary[top].as_py())

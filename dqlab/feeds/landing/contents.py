"""Choosing whole files by a hash, and reading their records."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import display, errors
from dqlab.feeds.landing import entries
from dqlab.feeds.landing.definition import FILE_ARRIVAL, FILE_FEED, FILE_TIME, ContentSample, FeedsDefinition
from dqlab.feeds.landing.entries import JournalEntry
from dqlab.feeds.landing.patterns import TIME, readable
from dqlab.io.layout.footer import is_totals
from dqlab.io.reading import read_keeping_text
from dqlab.table import parsing
from dqlab.table.hashing import hash_text, mix

_FILES_AT_ONCE, _RECORDS_AT_ONCE = 300, 1_000_000


def draws(keys: pd.DataFrame, salt: int = 0) -> np.ndarray:
    """A number from 0 up to 1 for each row, the same in every process and release.

    A file is sampled if its number is below the rate, so a higher rate keeps all that a lower one chose.
    """
    hashes = np.full(len(keys), salt, dtype=np.uint64)
    for _, column in keys.items():
        places, values = pd.factorize(column, use_na_sentinel=False)
        text = pa.array([readable(str(value)) for value in values], pa.large_string())
        hashes = mix(mix(hashes) ^ hash_text(text)[places])
    return (hashes >> np.uint64(11)) / 2.0**53


def chosen(files: pd.DataFrame, definition: FeedsDefinition) -> np.ndarray:
    """Which files are in the sample. A panel draws once for all that share its fields, in any feed."""
    is_chosen = np.zeros(len(files), dtype=bool)
    for feed, sample in definition.samples.items():
        if len(rows := np.flatnonzero(files["feed"] == feed)):
            # The size plays no part, or a fault that changes sizes would change the sample.
            keys = files.iloc[rows][list(sample.panel) or ["name", TIME]]
            is_chosen[rows] = draws(keys) < sample.rate
    return is_chosen


class ContentBatch:
    """The files that are read for one transaction."""

    def __init__(self, definition: FeedsDefinition) -> None:
        self._definition = definition
        self._entries: list[JournalEntry] = []
        self._files = self._records = 0

    @property
    def is_full(self) -> bool:
        return self._files >= _FILES_AT_ONCE or self._records >= _RECORDS_AT_ONCE

    def add(self, path: Path, file: pd.Series) -> None:
        self._entries += (new := _read(path, file, self._definition))
        self._files += 1
        self._records += sum(len(entry.table) for entry in new if entry.table is not None)

    def to_entries(self) -> list[JournalEntry]:
        tables = [entry.table for entry in self._entries if entry.table is not None]
        notes = [entry for entry in self._entries if entry.table is None]
        return [*notes, JournalEntry(entries.RECORDS, table=pa.concat_tables(tables))] if tables else notes


def _read(path: Path, file: pd.Series, definition: FeedsDefinition) -> list[JournalEntry]:
    """A file's records, which take the file's time, or the reason why it is set aside."""
    sample, name = definition.samples[file["feed"]], file["name"]
    if file["size"] > sample.largest_mb * 10**6:
        return entries.aside("the file is larger than largest_mb", [name])
    try:
        # Most of its warnings are about any column. What matters in the watched ones is counted below.
        with warnings.catch_warnings(action="ignore"):
            frame = read_keeping_text(path, sample.encoding, sample.text)
    except Exception as cause:  # No file may stop the watcher, whatever a library makes of it.
        said = errors.reason(cause).replace(display.printable(str(path)), name)
        return entries.aside("the file cannot be read", [readable(said)])
    labels = [str(label).strip() for label in frame.columns]
    for column in (*sample.numbers, *sample.text):
        if column not in labels:
            labels = [column if label.casefold() == column.casefold() else label for label in labels]
        if labels.count(column) != 1:
            said = (
                f"{column!r} is there twice."
                if column in labels
                else str(errors.unknown("column", column, labels))
            )
            return entries.aside("the file lacks a column, or repeats it", [readable(f"{name}: {said}")])
    notes = []
    if len(frame) and is_totals(frame.iloc[-1, 0]):
        frame, notes = frame.iloc[:-1], entries.aside("the last row looks like totals", [name])
    return notes + _records(frame.set_axis(labels, axis=1), file, sample, definition)


def _records(
    frame: pd.DataFrame, file: pd.Series, sample: ContentSample, definition: FeedsDefinition
) -> list[JournalEntry]:
    notes, rows = [], len(frame)
    columns = {
        FILE_FEED: pa.repeat(file["feed"], rows),
        FILE_TIME: pa.repeat(int(file[TIME]), rows),
        FILE_ARRIVAL: pa.repeat(int(file["arrival"]), rows),
    }
    # Every table has every feed's columns, since they share a monitor.
    for other in definition.samples.values():
        columns |= {name: pa.nulls(rows, pa.float64()) for name in other.numbers}
        columns |= {name: pa.nulls(rows, pa.string()) for name in other.text}
    for name in sample.numbers:
        numbers, wrong = _numbers(frame[name])
        examples = [f"{file['name']}: {name} is {display.quoted(value)}" for value in wrong.head(1)]
        if numbers is None:
            return entries.aside("a column of the file is not numbers", examples)
        notes += entries.aside("a cell is not a number", examples, len(wrong))
        columns[name] = pa.array(numbers, pa.float64(), from_pandas=True)
    for name in sample.text:
        columns[name] = pa.array(frame[name].astype("string"), from_pandas=True).cast(pa.string())
    return [*notes, JournalEntry(entries.RECORDS, table=pa.table(columns))] if rows else notes


def _numbers(cells: pd.Series) -> tuple[np.ndarray | None, pd.Series]:
    """And the strays that made the column text. With no numbers, the column cannot be read in one way."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(float, na_value=np.nan), cells[:0]
    numbers, strays = parsing.lenient_numbers(
        pa.array(cells.astype("string"), pa.large_string(), from_pandas=True)
    )
    return numbers, cells[strays]

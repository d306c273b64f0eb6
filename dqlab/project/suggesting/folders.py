"""The tables of a folder, as `init` finds them."""

import codecs
import contextlib
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.project.suggesting import naming, timing
from dqlab.project.suggesting.layout import DataFile, FileTable
from dqlab.project.suggesting.samples import FoundTable, TableSample, as_text, keys_in, newest
from dqlab.project.suggesting.tuning import TUNING
from dqlab.table import kinds
from dqlab.table.hashing import hash_rows
from dqlab.validation.data.context import ValidationContext


def sampled(tables: Sequence[FileTable], prefix: str, folder: Path, notes: list[str]) -> list[FoundTable]:
    """`prefix` is the path from the config to the `folder`, with a slash at its end unless it is empty."""
    pairs = [(table, own) for table in tables if (own := _sample_as_needed(table, folder, notes)) is not None]
    _guess_snapshots(pairs, notes)
    found = []
    for table, sample in pairs:
        settings: dict[str, object] = {"source": table.source_from(prefix)}
        if sample.time is not None:
            settings["time"] = sample.time
        if table.options:
            settings["read"] = table.options
        if sample.is_snapshot and (not table.is_one_file or settings["source"] != prefix + table.source):
            settings["snapshot"] = True
        # Partitions by region or the like are no nights, and need not resemble each other.
        if not sample.is_snapshot and _is_cut_otherwise(table):
            settings["history"] = "warning"
        found.append(FoundTable(sample, settings))
    return found


def _is_cut_otherwise(table: FileTable) -> bool:
    def other_values(file: DataFile) -> tuple[str | None, ...]:
        return tuple(value for _, value in file.stored.partition if not (value or "")[:1].isdigit())

    return len(set(map(other_values, table.files))) > 1


def _sample_as_needed(table: FileTable, folder: Path, notes: list[str]) -> TableSample | None:
    """It adds to the table's `options` what its files turn out to need."""
    own: list[str] = []
    if (sample := _sample(table, folder, own)) is None:
        encoding, retried = _other_encoding(table.files[-1]), list[str]()
        table.options["encoding"] = encoding
        if sample := _sample(table, folder, retried):
            own = [*retried, f"{table.name} is not UTF-8, and is read as {encoding}. Look at its accents."]
    if sample and (codes := _codes(sample)):
        table.options["schema"], own = dict.fromkeys(codes, kinds.TEXT), []
        sample = _sample(table, folder, own)
    notes += own
    return sample


def _other_encoding(file: DataFile) -> str:
    """Excel and PowerShell on Windows write these."""
    with contextlib.suppress(OSError), Path(file.stored.path).open("rb") as content:
        if content.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            return "utf-16"
    return "cp1252"


def _codes(sample: TableSample) -> list[str]:
    """Columns that are all digits on some nights. Text on one night alone may be a fault of that night."""
    counts = Counter(pair for load in sample.contexts for pair in load.schema.kinds.items())
    return [str(key) for key, kind in counts if kind == kinds.NUMBER and counts[key, kinds.TEXT] > 1]


def _sample(table: FileTable, folder: Path, notes: list[str]) -> TableSample | None:
    waiting, problems = list(table.files), []

    def from_the_newest() -> Iterator[pd.DataFrame]:
        while waiting:
            try:
                yield waiting.pop().read(table.options)
            except errors.Error as error:
                problems.append(str(error).replace(f"{folder}/", ""))

    loads = from_the_newest()
    latest = list(itertools.islice((load for load in loads if len(load) or table.is_one_file), 4))
    if not latest:
        notes.append(f"Left out {table.name}. {problems[0] if problems else 'Its files have no rows.'}")
        return None
    if table.is_one_file and _is_no_table(table.files[0], latest[0]):
        notes.append(f"Left out {table.source}, which does not look like a table.")
        return None
    if table.is_one_file or _are_versions(table.name, latest):
        sample = TableSample(table.name, latest[:1], is_snapshot=True)
    else:
        taken = newest(_each_once(itertools.chain(latest, loads)))
        # The oldest load will be judged too, so no rule may ask for a column that came later.
        oldest = next(_readable(waiting, table), taken[0]).columns
        if not taken[-1].columns.isin(oldest).all() and taken[-1].columns.isin(oldest).any():
            taken = [load.loc[:, load.columns.isin(oldest)] for load in taken]
        others = keys_in(lambda _: _readable(waiting, table)) if waiting else None
        sample = TableSample(table.name, taken, is_snapshot=False, load_count=len(taken), other_keys=others)
    notes += [f"{problem} It will be an error of {table.name}." for problem in problems]
    sample.time = timing.time_column(sample)
    return sample


def _readable(files: Sequence[DataFile], table: FileTable) -> Iterator[pd.DataFrame]:
    for file in files:
        try:
            yield file.read(table.options)
        except errors.Error:  # The check will name it.
            continue


def _is_no_table(file: DataFile, frame: pd.DataFrame) -> bool:
    """Settings in JSON read as one row, and prose as one column."""
    ending = file.below.removeprefix(file.stem).lower()
    return (ending == ".json" and len(frame) <= 1) or (ending in ("", ".txt", ".log") and frame.shape[1] <= 1)


def _row_hashes(frame: pd.DataFrame) -> np.ndarray:
    table = ValidationContext.of(frame).table
    return hash_rows(table, table.keys)


def _each_once(loads: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """A file that was sent twice would hide the key."""
    met = set()
    for load in loads:
        if len(load) and (content := int(_row_hashes(load).sum())) not in met:
            met.add(content)
            yield load


def _are_versions(name: str, loads: list[pd.DataFrame]) -> bool:
    """Whether most files repeat the one before: its rows, or its own ids."""

    def shared(new: pd.DataFrame, old: pd.DataFrame) -> float:
        for label in (
            new.columns.intersection(old.columns) if new.columns.is_unique and old.columns.is_unique else ()
        ):
            is_own = naming.is_bare_id(label) or naming.names_table(label, name, exactly=True)
            if (
                is_own
                and naming.is_named_as_a_key(label)
                and old[label].is_unique
                and not _renumbers(new, old, label)
            ):
                return float(old[label].isin(new[label]).mean())
        rows = np.unique(_row_hashes(old))
        # Rows that repeat within a file, as those of a few codes do, repeat across files too.
        return float(np.isin(rows, _row_hashes(new)).sum() / len(old))

    shares = list(itertools.starmap(shared, itertools.pairwise(loads)))
    return bool(shares) and bool(np.median(shares) > TUNING.shared_by_versions)


def _renumbers(new: pd.DataFrame, old: pd.DataFrame, label: object) -> bool:
    """Whether the same id stands for another row in each file: no other column has kept its values."""
    if not new[label].is_unique:
        return True
    ours, theirs = new.set_index(label).align(old.set_index(label), join="inner")
    varied = [column for column in ours.columns if 2 * ours[column].nunique() > min(len(ours), 4)]
    kept = ((as_text(ours[column]) == as_text(theirs[column])).mean() for column in varied)
    return bool(varied) and max(kept) < TUNING.found_by_value


def _guess_snapshots(pairs: list[tuple[FileTable, TableSample]], notes: list[str]) -> None:
    """One dated file cannot be held against another. It is the whole table if others refer to it, and it is
    not of its night."""
    for table, sample in pairs:
        if table.is_one_file or len(table.files) > 1 or (night := table.files[0].date) is None:
            continue
        labels = (label for _, other in pairs if other is not sample for label in other.labels)
        is_parent = any(naming.names_table(label, sample.name) for label in labels)
        sample.is_snapshot = is_parent and not timing.is_of_the_night(sample, night)
        if sample.is_snapshot:
            notes.append(
                f"{table.name} has one dated file, taken for the whole table. "
                "If the next will hold only new rows, remove its 'snapshot: true'."
            )
        elif not timing.is_of_the_night(sample, night):
            notes.append(
                f"{table.name} has one dated file, taken for a night's new rows. "
                "If each will hold the whole table, add 'snapshot: true'."
            )

"""How many files of csv-spectrum and Pollock read as their authors expect.

python benchmarks/csv_corpora.py PATH, where PATH holds csv-spectrum/ and pollock/.
"""

import csv
import json
import sys
import warnings
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
from figures import record

import dqlab
from dqlab.io import open_input


def cases(root):
    """Each file with its expected rows of text, the header first."""
    for path in sorted((root / "csv-spectrum/csvs").iterdir()):
        records = json.loads((root / f"csv-spectrum/json/{path.stem}.json").read_text(encoding="utf-8"))
        yield "csv-spectrum", path, [list(records[0]), *(list(record.values()) for record in records)]
    for path in sorted((root / "pollock/csv").iterdir()):
        with (root / "pollock/clean" / path.name).open(encoding="utf-8-sig", newline="") as file:
            header, *rows = filter(None, csv.reader(file))
        # R leaves no cell in the header for its row labels. A blank cell after the last is not one of those.
        has_labels = len(rows[0]) > len(header) and rows[0][-1].strip()
        yield "Pollock", path, [["", *header] if has_labels else header, *rows]


def is_same(value, text):
    if isinstance(value, str):
        return value.strip() == text.strip()
    if pd.isna(value):
        return text.strip() in ("", "NA")
    if pd.api.types.is_bool(value):
        return str(value).lower() == text.strip().lower()
    if isinstance(value, pd.Timestamp):
        return value == pd.to_datetime(text, dayfirst="/" in text)
    return value == pd.to_numeric(text.strip().replace(",", ""), errors="coerce")


def verdict(path, expected):
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            frame = dqlab.read(path)
        except dqlab.Error as error:
            return "refused", str(error).partition(": ")[2]
    found = open_input(path)
    streamed = pa.Table.from_batches([chunk.batch for chunk in found.parts[0].chunks()], found.schema)
    assert streamed.to_pandas().astype(str).equals(frame.astype(str)), f"The stream differs on {path}"
    said = " ".join(str(warning.message).partition(": ")[2] for warning in warned)
    # The expected tables keep the empty columns of trailing separators, and make up names where none are.
    columns = [column for column in zip(*expected, strict=False) if any(cell.strip() for cell in column)]
    if frame.shape != (len(expected) - 1, len(columns)):
        return "other rows", f"{frame.shape} for {(len(expected) - 1, len(columns))}. {said}"
    for (name, values), (wanted, *cells) in zip(frame.items(), columns, strict=True):
        if not all(map(is_same, values, cells)):
            return "other cells", f"{name}. {said}"
        if name != wanted.strip() and not name.startswith(("column_", "Unnamed: ")):
            return "other names", f"{name} for {wanted}. {said}"
    return "as expected", said


if __name__ == "__main__":
    counts = Counter()
    for corpus, path, expected in cases(Path(sys.argv[1])):
        outcome, detail = verdict(path, expected)
        counts[corpus, outcome] += 1
        print(f"{outcome:12} {path.name[:40]:40} {detail[:200]}")
    for (corpus, outcome), count in sorted(counts.items()):
        record(f"{corpus}: {outcome}", count, "files")
        print(f"{corpus}: {count} {outcome}")

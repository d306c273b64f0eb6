"""Shared by the tests of the readers."""

import warnings

import pandas as pd
import pyarrow as pa

import dqlab
from dqlab.io import open_input
from dqlab.pipelines import steps


def put(folder, content, name="table.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def streamed(source, columns=None, **options):
    """The table, the cells that did not fit as (row, column, text), and what was skipped."""
    found = open_input(source, **options)
    schema = found.schema if columns is None else pa.schema(map(found.schema.field, columns))
    batches, unparsed, skipped = [], [], []
    for chunk in (chunk for part in found.parts for chunk in part.chunks(columns)):
        assert chunk.batch.schema == schema
        before = sum(map(len, batches))
        for cell in chunk.unparsed.to_pylist() if chunk.unparsed else ():
            unparsed.append((before + cell["row"], cell["column"], cell["text"]))
        batches.append(chunk.batch)
        skipped += chunk.skipped
    return pa.Table.from_batches(batches, schema), unparsed, skipped


def columns_of(frame):
    def plain(value):
        return value.tolist() if hasattr(value, "tolist") else None if pd.isna(value) else value

    return {name: list(map(plain, column.tolist())) for name, column in frame.items()}


def both(source, **options):
    """The columns, which `read` and the stream have to agree on, and the warnings of `read` as one text."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        found = columns_of(dqlab.read(source, **options))
    table, unparsed, _ = streamed(source, **options)
    assert (columns_of(table.to_pandas(date_as_object=False, integer_object_nulls=True)), unparsed) == (
        found,
        [],
    )
    return found, "\n".join(str(warning.message) for warning in warned)


def through_a_job(source, folder, **options):
    """The columns that a job which changes nothing writes. It must set no row aside."""
    job = dqlab.Pipeline([steps.profile()]).run(source, output=folder / "out", progress=False, **options)
    assert not len(job.quarantine())
    return streamed(folder / "out")[0].to_pydict()

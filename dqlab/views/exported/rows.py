"""The rows of an exported app, as Parquet files from which the same state is built again."""

import io
import warnings

import pandas as pd

from dqlab.common import display, errors
from dqlab.state.state import State
from dqlab.table.frames import to_table
from dqlab.table.schema import Schema
from dqlab.table.table import Table

_ADVICE = "Clean or rename it, or export with rows=False."


def parquet_files(state: State) -> dict[str, bytes]:
    """Batches stay apart if they are the windows, or if one table would change their columns or types."""
    store = state.store
    schemas = [store.base.schema, *(batch.schema for batch in store.appended.kept)]
    parts = [(_frame(table, schema), schema) for table, schema in zip(store.tables(), schemas, strict=True)]
    types = [frame.dtypes for frame, _ in parts if frame.shape != (0, 0)]
    if len(parts) > 1 and state.layout.time is not None and all(own.equals(types[0]) for own in types):
        parts = [(store.rows().to_frame(), state.schema)]
    names = ["rows.parquet", *(f"batches/{number:07}.parquet" for number in range(1, len(parts)))]
    return {name: _parquet(*part) for name, part in zip(names, parts, strict=True)}


def _frame(table: Table, schema: Schema) -> pd.DataFrame:
    """Without the blank columns that stand in for those of other batches."""
    return table.to_frame().loc[:, [key in schema.kinds for key in table.keys]]


def _parquet(frame: pd.DataFrame, schema: Schema) -> bytes:
    """Read back, because Parquet would turn some labels and values into others without a word."""
    sink = io.BytesIO()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            frame.to_parquet(sink, compression="zstd")
            kinds = to_table(pd.read_parquet(io.BytesIO(sink.getvalue())))[1].kinds
    except Exception as cause:  # Arrow has many kinds.
        why = display.printable(str(cause.args[-1] if cause.args else cause))
        raise errors.BadType(f"Parquet cannot hold one of the columns ({why}). {_ADVICE}") from cause
    for key, kind in schema.kinds.items():
        if kinds.get(key) != kind:
            name = display.cell(str(key))
            raise errors.BadType(f"Parquet cannot hold the column {name} as it is. {_ADVICE}")
    return sink.getvalue()

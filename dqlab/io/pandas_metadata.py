"""What pandas stores beside a table in Parquet, brought in line with the table's edited copy."""

import json

import pyarrow as pa

from dqlab.io.arrow_reader import UNNAMED_INDEX

_KEY = b"pandas"


def for_copy(edited: pa.Table, before: pa.Schema, metadata: dict[bytes, bytes] | None) -> pa.Table:
    """`edited` with the metadata of its file, so that pandas reads it with the same index and dtypes."""
    metadata = dict(metadata or {})
    if _KEY not in metadata and UNNAMED_INDEX not in edited.column_names:
        return edited.replace_schema_metadata(metadata or None)
    stored = json.loads(metadata.get(_KEY, b"{}"))
    described = {one.get("field_name", one["name"]): one for one in stored.get("columns", ())}
    levels = stored.get("index_columns", [UNNAMED_INDEX])
    names = edited.column_names
    if levels == [UNNAMED_INDEX] and UNNAMED_INDEX not in names and names[-1] == "index":
        edited = edited.rename_columns(names := [*names[:-1], UNNAMED_INDEX])
    # A range is stored as its ends, which say nothing once a row is dropped. The reader has spelled it out.
    levels = [level if isinstance(level, str) else _field_of(level["name"]) for level in levels]
    stored["index_columns"] = [level for level in levels if level in names]
    stored["columns"] = [
        described[name] if name in described and kind == old else _plain(name, described.get(name, {}))
        for name, kind, old in zip(names, edited.schema.types, before.types, strict=True)
    ]
    return edited.replace_schema_metadata(metadata | {_KEY: json.dumps(stored).encode()})


def _field_of(name: object) -> str:
    return UNNAMED_INDEX if name is None else str(name)


def _plain(field: str, old: dict[str, object]) -> dict[str, object]:
    """Leaves the dtype to the column's Arrow type."""
    name = old.get("name", None if field == UNNAMED_INDEX else field)
    return {
        "name": name,
        "field_name": field,
        "pandas_type": "object",
        "numpy_type": "object",
        "metadata": None,
    }

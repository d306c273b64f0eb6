"""From a source and its options to a schema and parts."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import xxhash

from dqlab import errors
from dqlab.tables.files.parts import Chunk, Input

OPTIONS = (
    "format", "encoding", "separator", "decimal", "header", "skip_rows", "day_first", "schema", "layout",
    "sheet", "connection", "filesystem",
)  # fmt: skip


@dataclass(frozen=True)
class _File:
    name: str
    size: int
    schema: Any = None

    def digest(self) -> str:
        state = xxhash.xxh3_128()
        with open(self.name, "rb") as file:
            while block := file.read(1 << 20):
                state.update(block)
        return f"xxh3_128:{state.hexdigest()}"

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        import pyarrow.parquet as pq
        from pyarrow import csv

        with pa.OSFile(self.name) as file:
            if self.name.endswith(".parquet"):
                batches = pq.ParquetFile(file).iter_batches(columns=columns)
            elif self.name.endswith((".arrow", ".feather", ".ipc")):
                reader = pa.ipc.open_file(file)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                convert = csv.ConvertOptions(
                    column_types=self.schema, include_columns=columns, strings_can_be_null=True
                )
                batches = csv.open_csv(file, convert_options=convert)
            for batch in batches:
                yield Chunk(batch.select(columns) if columns else batch, None, (), file.tell())


def open_input(source: Any, **options: Any) -> Input:
    for name in options:
        if name not in OPTIONS:
            raise errors.unknown("reading option", name, OPTIONS)
    names: list[str] = []
    for one in map(os.fspath, source if isinstance(source, list | tuple) else [source]):
        if os.path.isdir(one):
            found = (p for p in sorted(Path(one).rglob("*")) if p.is_file())
            names += [str(p) for p in found if not any(s[0] in "._" for s in p.relative_to(one).parts)]
        else:
            names += [one] if os.path.exists(one) else sorted(glob.glob(one, recursive=True))
    if not names:
        raise errors.MissingFile(f"Cannot read {source}: No such file or directory.")
    schema = options.get("schema") or next(_File(names[0], 0).chunks()).batch.schema
    return Input(schema, [_File(name, os.path.getsize(name), schema) for name in names])

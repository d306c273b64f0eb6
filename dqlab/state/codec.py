"""Summaries and values as JSON plus one run of bytes. Reading builds only the classes listed here.

Their tags and fields are the saved format.
A new field needs a default; any other change, a migration.
"""

import dataclasses
import json
import math
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash

from dqlab.common.types import Json
from dqlab.engines.sql.compressed import CompressedCells, CompressedLane
from dqlab.state.scalars import FORMS, Form
from dqlab.summaries.by_cell import CellSummary
from dqlab.summaries.cells import Cells
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.comoments import CoMoments
from dqlab.summaries.contingency import ContingencyTable
from dqlab.summaries.counts import Counts
from dqlab.summaries.duplicates import ColumnFingerprints, KeySet
from dqlab.summaries.kmv import KmvSketch
from dqlab.summaries.missing import MissingSummary
from dqlab.summaries.moments import Moments
from dqlab.summaries.order import Order
from dqlab.summaries.stamps import Stamps
from dqlab.summaries.text import TextSummary
from dqlab.summaries.typed import ExactTotals, TypedSummary
from dqlab.table import exact
from dqlab.table.column import text_buffers
from dqlab.table.hashing import hash_text
from dqlab.table.kinds import ColumnType
from dqlab.table.labels import ColumnKey
from dqlab.table.schema import Schema

_PLAIN_KINDS = "biufcmMU"
Records = dict[str, type]
# A tag is part of the saved format and never changes, whatever its class comes to be called.
RECORDS: Records = {
    "Schema": Schema,
    "ColumnType": ColumnType,
    "ColumnSummary": ColumnSummary,
    "Lane": TypedSummary,
    "Digest": ExactTotals,
    "Counts": Counts,
    "Tally": Moments,
    "Sample": KmvSketch,
    "Cells": Cells,
    "CellSummary": CellSummary,
    "TextSummary": TextSummary,
    "MissingSummary": MissingSummary,
    "KeySet": KeySet,
    "Twins": ColumnFingerprints,
    "CoMoments": CoMoments,
    "Order": Order,
    "Joint": ContingencyTable,
    "Stamps": Stamps,
}


def pack(array: np.ndarray) -> tuple[dict[str, Json], bytes]:
    """A description, and bytes that compress well: whole numbers become small steps up from their least."""
    if array.dtype.kind not in _PLAIN_KINDS:
        raise TypeError(f"an array of {array.dtype}")
    description: dict[str, Json] = {"dtype": array.dtype.str, "shape": list(array.shape)}
    flat = np.ravel(array)
    if len(flat) and _is_whole(flat):
        whole = flat.astype(np.int64)
        least = int(whole.min())
        steps = (whole - least).view(np.uint64)
        step = int(np.gcd.reduce(steps)) or 1
        steps //= np.uint64(step)
        flat = steps.astype(np.min_scalar_type(steps.max()).newbyteorder("<"))
        description |= {"least": least, "step": step, "stored": flat.dtype.str}
    # Each value's first byte, then each value's second, and so on.
    return description, flat.view(np.uint8).reshape(len(flat), flat.itemsize).T.tobytes()


def unpack(description: dict[str, Any], data: memoryview) -> np.ndarray:
    dtype, stored = np.dtype(description["dtype"]), np.dtype(description.get("stored", description["dtype"]))
    if dtype.kind not in _PLAIN_KINDS or stored.kind not in _PLAIN_KINDS:
        raise ValueError(f"an array of {dtype}")
    planes = np.frombuffer(data, np.uint8).reshape(stored.itemsize, len(data) // stored.itemsize)
    flat = planes.T.copy().view(stored).ravel()
    if "least" in description:
        flat = (flat.astype(np.uint64) * np.uint64(description["step"])).view(np.int64) + description["least"]
    return flat.astype(dtype, copy=False).reshape(description["shape"])


def _is_whole(flat: np.ndarray) -> bool:
    if flat.dtype.kind == "f":
        return bool(float(np.abs(flat).max()) <= exact.LARGEST_SAFE and np.array_equal(flat, np.rint(flat)))
    return flat.dtype.kind == "i"


def split_text(text: pa.Array) -> list[np.ndarray]:
    """Codes, and the lengths and UTF-8 bytes of the distinct values."""
    encoded = text.dictionary_encode()
    offsets, data = text_buffers(encoded.dictionary)
    return [encoded.indices.to_numpy(), np.diff(offsets), data]


def join_text(codes: np.ndarray, lengths: np.ndarray, data: np.ndarray) -> pa.Array:
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int64)
    distinct = pa.LargeStringArray.from_buffers(len(lengths), pa.py_buffer(offsets), pa.py_buffer(data))
    distinct.validate(full=True)
    return distinct.take(codes)


def _collection(kind: type, listed: Callable[..., object]) -> Form:
    """Not of subclasses: a named tuple would come back without its names."""
    return Form(kind, listed, kind, lambda value: type(value) is kind)


def _mapping(kind: type) -> Form:
    return Form(
        kind, lambda v: [list(v), list(v.values())], lambda saved: kind(dict(zip(*saved, strict=True)))
    )


_FORMS = {
    "column": Form(ColumnKey, list, lambda saved: ColumnKey(*saved)),
    "tuple": _collection(tuple, list),
    "counter": _mapping(Counter),
    "dict": _mapping(dict),
    # A set's order differs between processes.
    "set": _collection(set, partial(sorted, key=repr)),
    "frozenset": _collection(frozenset, partial(sorted, key=repr)),
    "objects": Form(
        np.ndarray,
        lambda value: [value.ravel().tolist(), list(value.shape)],
        lambda saved: np.fromiter(saved[0], dtype=object, count=len(saved[0])).reshape(saved[1]),
    ),
    "text": Form(pa.LargeStringArray, split_text, lambda saved: join_text(*saved)),
    "series": Form(
        pd.Series,
        lambda value: [value.tolist(), value.index.tolist()],
        lambda saved: pd.Series(saved[0], index=pd.Index(saved[1])),
    ),
    **FORMS,
}


class Writer:
    """`write` raises TypeError, naming the type, for a value that has no saved form."""

    def __init__(self, records: Records = RECORDS) -> None:
        self.data, self._tags = bytearray(), {record: tag for tag, record in records.items()}
        self._places: dict[bytes, int] = {}
        self._described: dict[Hashable, dict[str, Json]] = {}
        # Many summaries share the labels of their groups. A dict is held so that its id stays its own.
        self._dicts: dict[int, tuple[object, Json]] = {}

    def write(self, value: Any) -> Json:
        if isinstance(value, np.ndarray) and value.dtype.kind != "O":
            return {"array": self._array(value)}
        if isinstance(value, np.generic) and value.dtype.kind not in "mM":
            value = value.item()
        if value is None or isinstance(value, (str, int)):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, list):
            return [self.write(item) for item in value]
        if isinstance(value, Counts) and value.labels is not None:
            value = dataclasses.replace(value, values=None)  # type: ignore[arg-type]
        kind = type(value).__base__ if isinstance(value, CompressedCells | CompressedLane) else type(value)
        if kind in self._tags:
            names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
            return {self._tags[kind]: {name: self.write(getattr(value, name)) for name in names}}
        if id(value) in self._dicts:
            return self._dicts[id(value)][1]
        tag, plain = _plain(value)
        written: Json = {tag: self.write(plain)}
        if type(value) is dict:
            self._dicts[id(value)] = value, written
        return written

    def _array(self, array: np.ndarray) -> dict[str, Json]:
        """Many summaries have equal arrays, such as the windows and their rows. Each is packed once."""
        key = array.dtype.str, array.shape, xxhash.xxh3_128_digest(array.tobytes())
        if key not in self._described:
            description, packed = pack(array)
            if (content := xxhash.xxh3_128_digest(packed)) not in self._places:
                self._places[content] = len(self.data)
                self.data += packed
            self._described[key] = description | {"at": self._places[content], "size": len(packed)}
        return self._described[key]


def digest(value: object) -> str | None:
    """The same for equal values, in any process; None if the value has no saved form."""
    writer = Writer()
    try:
        return xxhash.xxh3_128_hexdigest(json.dumps(writer.write(value)).encode() + writer.data)
    except TypeError:
        return None


def _plain(value: object) -> tuple[str, object]:
    for tag, form in _FORMS.items():
        if isinstance(value, form.classes) and form.takes(value):
            return tag, form.write(value)
    raise TypeError(f"a value of type {type(value).__name__}")


def read(saved: Any, data: memoryview, records: Records = RECORDS) -> Any:
    if isinstance(saved, list):
        return [read(item, data, records) for item in saved]
    if not isinstance(saved, dict):
        return saved
    [(tag, content)] = saved.items()
    if tag == "array":
        return unpack(content, data[content["at"] : content["at"] + content["size"]])
    if tag not in records:
        return _FORMS[tag].read(read(content, data, records))
    record = records[tag](**{name: read(part, data, records) for name, part in content.items()})
    if isinstance(record, Counts) and record.labels is not None:
        return dataclasses.replace(record, values=hash_text(record.labels))
    return record

"""Small operations on Arrow arrays that all the parsers need."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def matching(text: pa.Array, pattern: str) -> np.ndarray:
    """As `matches`, with False for null."""
    found = matches(text, pattern)
    return mask(found.fill_null(False) if found.null_count else found)


def only(values: pa.Array, keep: pa.Array) -> pa.Array:
    return pc.if_else(keep, values, None) if keep.false_count else values


def cast_or_null(
    values: pa.Array, kind: pa.DataType, cast: Callable[[pa.Array], pa.Array] | None = None
) -> pa.Array:
    """A cast that gives null where it fails. Arrow's is all or nothing, so failures are found by halves."""
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    try:
        return cast(values) if cast else values.cast(kind)
    except (pa.ArrowNotImplementedError, pa.ArrowTypeError):
        return pa.nulls(len(values), kind)
    except pa.ArrowInvalid:
        if not (half := len(values) // 2):
            return pa.nulls(1, kind)
        return pa.concat_arrays([cast_or_null(part, kind, cast) for part in (values[:half], values[half:])])

"""Arrays of numbers that lose no digit: int64, float64 or, where neither will do, Python objects."""

from collections.abc import Sequence

import numpy as np

LARGEST_SAFE = 2**53  # float64 holds every integer up to here
INT64_LIMIT = 2**63


def magnitude(values: np.ndarray) -> int:
    """The largest absolute value of an array of whole numbers."""
    return max(-int(values.min()), int(values.max())) if len(values) else 0


def same_dtype(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The arrays in one dtype that holds all of their values."""
    dtypes = {array.dtype.kind for array in arrays}
    if len(dtypes) == 1:
        return list(arrays)
    fits = dtypes == {"i", "f"} and all(magnitude(a) <= LARGEST_SAFE for a in arrays if a.dtype.kind == "i")
    return [array.astype(np.float64 if fits else object, copy=False) for array in arrays]


def concatenate(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate(same_dtype([array for array in arrays if len(array)] or arrays[:1]))


def with_room(values: np.ndarray, factor: int) -> np.ndarray:
    """The values in a dtype that does not overflow at `factor` times their size."""
    overflows = values.dtype.kind == "i" and magnitude(values) * factor >= INT64_LIMIT
    return values.astype(object) if overflows else values


def scaled(values: np.ndarray, factor: int) -> np.ndarray:
    return values if factor == 1 else with_room(values, factor) * factor


def rise(values: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """How far values lie above their origin, as floats. Subtracting first keeps large integers apart."""
    if values.dtype.kind == "i":
        distance = values - origin
        # Past 2**63 it wraps round. Unsigned integers are slow to convert.
        return (distance.view(np.uint64) if distance.min(initial=0) < 0 else distance).astype(np.float64)
    if values.dtype.kind == "O":
        return (_whole_as_int(values) - _whole_as_int(origin)).astype(np.float64)
    return values - origin


def difference(values: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """`rise`, for values that may lie on either side."""
    if values.dtype.kind == "i" and magnitude(values) < INT64_LIMIT // 2:
        return np.subtract(values, origin).astype(np.float64)
    return (
        rise(values.astype(object), origin.astype(object))
        if values.dtype.kind == "i"
        else rise(values, origin)
    )


# Python rounds an int to a float before it subtracts one from the other.
_whole_as_int = np.frompyfunc(lambda value: int(value) if value == int(value) else value, 1, 1)


def moved(whole: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Whole numbers moved up by a distance that is rounded first, so that they keep their digits."""
    steps = np.rint(np.nan_to_num(distance))
    if whole.dtype.kind == "i" and steps.max(initial=0) < INT64_LIMIT:
        return whole + steps.astype(np.int64)
    return _whole_as_int(whole) + _whole_as_int(steps)

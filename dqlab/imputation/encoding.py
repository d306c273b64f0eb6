"""A column's values as the floats that imputers work on, and back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.table import kinds
from dqlab.table.column import Column
from dqlab.table.exact import LARGEST_SAFE
from dqlab.table.hashing import hash_values


@dataclass(frozen=True, eq=False)
class Encoded:
    """Numbers: a value for each row, and NaN for none. Each stands for itself plus the `origin`."""

    values: np.ndarray
    origin: int = 0

    @property
    def classes(self) -> int:
        return 0

    def decode(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, copy=True)

    def encode(self, given: pd.Series) -> np.ndarray:
        return given.to_numpy(float, na_value=np.nan)


class Seconds(Encoded):
    def decode(self, values: np.ndarray) -> pd.Series:
        return pd.Series(pd.to_timedelta(values, "s"))

    def encode(self, given: pd.Series) -> np.ndarray:
        return super().encode(given.dt.total_seconds() if given.dtype.kind == "m" else given)


@dataclass(frozen=True, eq=False, kw_only=True)
class LongIntegers(Encoded):
    """Too long for a float, so they count from the first. A copy of one of them is `exact` even so."""

    exact: dict[float, int]

    def decode(self, values: np.ndarray) -> pd.Series:
        found = [None if np.isnan(v) else self.exact.get(v, self.origin + round(v)) for v in values.tolist()]
        for dtype in ("Int64", "UInt64"):
            limits = np.iinfo(dtype.lower())
            if all(value is None or limits.min <= value <= limits.max for value in found):
                return pd.Series(found, dtype=object).astype(dtype)  # type: ignore[call-overload]
        return pd.Series(found, dtype=object)

    def encode(self, given: pd.Series) -> np.ndarray:
        return np.array([np.nan if pd.isna(v) else v - self.origin for v in given.tolist()], dtype=float)


@dataclass(frozen=True, eq=False, kw_only=True)
class Codes(Encoded):
    """They count up as the `labels` first appear."""

    labels: list[object]

    @property
    def classes(self) -> int:
        return max(len(self.labels), 1)

    def decode(self, values: np.ndarray) -> pd.Series:
        found = pd.Series([*self.labels, None], dtype=object).take(np.nan_to_num(values, nan=-1).astype(int))
        return found.reset_index(drop=True).infer_objects()

    def encode(self, given: pd.Series) -> np.ndarray:
        """A category of the user's own, such as "unknown", gets the next code. An average is none."""
        codes = {label: code for code, label in enumerate(self.labels)}
        places, distinct = pd.factorize(given.astype(object))
        for label in distinct:
            if label not in codes:
                if isinstance(label, float):
                    raise errors.BadValue("It gave values that are none of the categories.")
                codes[label] = len(self.labels)
                self.labels.append(label)
        return np.array([*(codes[label] for label in distinct), np.nan])[places]


def encoded(column: Column, kind: str, cells: Callable[[np.ndarray], list[object]]) -> Encoded:
    """`cells` gives the values in some rows, as the user's frame holds them."""
    if kind not in (kinds.NUMBER, kinds.DURATION):
        rows, values = np.flatnonzero(column.present()), np.full(column.length, np.nan)
        values[rows] = codes = pd.factorize(hash_values(column)[rows])[0]
        return Codes(values, labels=cells(rows[~pd.Series(codes).duplicated().to_numpy()]))
    numbers, present = column.numbers(kind)
    values = np.where(present, numbers.astype(float), np.nan)
    if kind == kinds.DURATION:
        return Seconds(values / 1e9)
    if numbers.dtype.kind == "f" or not np.any(np.abs(values) >= LARGEST_SAFE):
        return Encoded(values)
    known = numbers[present].tolist()
    # The first value alone sets it, so later batches cannot move it.
    origin = known[0] if isinstance(known[0], int) and abs(known[0]) >= LARGEST_SAFE else 0
    if not origin and not all(isinstance(number, int) for number in known):
        return Encoded(values)
    values[present] = [number - origin for number in known]
    return LongIntegers(values, origin, exact=dict(zip(values[present].tolist(), known, strict=True)))

"""Writing a fix's values into a column. Like the recipes, this is plain pandas that is copied for users."""

import contextlib
import numbers
from decimal import Decimal

import numpy as np
import pandas as pd


def objects(values: pd.Series) -> np.ndarray:
    """With None for every missing value."""
    if values.dtype.kind == "M":  # To make a Timestamp takes long, and times repeat.
        codes, distinct = pd.factorize(values)
        return np.append(distinct.to_numpy(object), np.array(None))[codes]
    return np.where(values.isna(), np.array(None), values.to_numpy(object))


def is_text(values: pd.Series) -> bool:
    """Whether its dtype holds nothing but text."""
    return isinstance(values.dtype, pd.StringDtype | pd.ArrowDtype) and values.dtype.type is str


def is_plain(values: pd.Series) -> bool:
    """Text and floats can be compared, replaced and blanked in their own dtype, with no Python objects."""
    return values.dtype == np.float64 or is_text(values)


def is_parsed(old: pd.Series, new: pd.Series) -> bool:
    """Whether text has become numbers or times, in a dtype of their own."""
    return is_text(old) and new.dtype.kind in "iufM"


def differs(old: pd.Series, new: pd.Series) -> np.ndarray:
    if old is new:
        return np.zeros(len(old), dtype=bool)
    if old.dtype == new.dtype and is_plain(old):
        is_unequal = pd.array(old.array != new.array, "boolean", copy=False).to_numpy(bool, na_value=True)
        return is_unequal & ~(pd.isna(old.array) & pd.isna(new.array))
    if is_parsed(old, new):
        return np.asarray(old.notna()) | np.asarray(new.notna())
    a, b = objects(old), objects(new)
    try:
        return np.asarray(a != b, dtype=bool)
    except ValueError:  # Arrays in cells.
        return np.array([x is not y and repr(x) != repr(y) for x, y in zip(a, b, strict=True)], dtype=bool)


def replaced(values: pd.Series, where: pd.Series | np.ndarray | bool, new: object) -> pd.Series:
    """`new` is one value, or one for each row. The result holds objects, unless a plain dtype can be kept."""
    rows = np.flatnonzero(np.broadcast_to(where, len(values)))
    if not len(rows):
        return values
    if isinstance(new, pd.Series):
        if new.dtype == values.dtype and is_plain(values):
            return values.mask(np.asarray(where), new.array)
        new = new.iloc[rows].to_numpy(object)
    cells = np.array(new, object)
    fitting = "floating" if values.dtype == np.float64 else "string"
    if is_plain(values) and pd.api.types.infer_dtype(cells[pd.notna(cells)]) in (fitting, "empty"):
        with contextlib.suppress(UnicodeError):  # Arrow cannot hold a lone surrogate.
            kept, cast = values.copy(), pd.array(cells.ravel(), values.dtype)
            kept.iloc[rows] = cast if cells.ndim else cast[0]
            return kept
    held = values.to_numpy(object, copy=True)
    held[rows] = cells
    return pd.Series(held, values.index, dtype=object)


def merged(current: pd.Series, given: pd.Series, assumed: pd.Series, new: pd.Series) -> pd.Series:
    """`current` with the changes from `assumed` to `new`, but for cells that another fix has changed.

    `given` is the column before any fix. `current` may have fewer rows than the others.
    """
    given, assumed, new = (
        own if own.index.equals(current.index) else own.loc[current.index] for own in (given, assumed, new)
    )
    is_moved, is_wanted = differs(current, assumed), differs(assumed, new)
    is_wanted[is_wanted] = differs(given[is_wanted], new[is_wanted])
    is_wanted[is_moved] &= ~differs(current[is_moved], given[is_moved])
    return typed(current, replaced(current, is_wanted, new))


def typed(old: pd.Series, values: pd.Series, changed: np.ndarray | None = None) -> pd.Series:
    """In the old dtype if that can hold the new values exactly. `old` itself if no cell differs."""
    changed = differs(old, values) if changed is None else changed
    if not changed.any():
        return old
    if (values.dtype == old.dtype and is_plain(old)) or is_parsed(old, values):
        return values
    new = pd.Series(objects(values[changed]), dtype=object)
    was_parsed = not has_text(new) and new.notna().any() and has_text(old[changed])
    if not was_parsed and isinstance(old.dtype, pd.CategoricalDtype):
        gone = old[changed].dropna().unique()
        wider = old.cat.add_categories(
            pd.Index(new.dropna().unique().tolist()).difference(old.cat.categories)
        )
        wider[changed] = new.tolist()
        return wider.cat.remove_categories([value for value in gone if not (wider == value).any()])
    if not was_parsed and old.dtype != object and (kept := fitted(old, changed, new)) is not None:
        return kept
    cells = old.to_numpy(object, copy=True)
    cells[changed] = new.to_numpy()
    held = pd.Series(cells, old.index, dtype=object)
    return held if old.dtype == object and not was_parsed else inferred(held)


def has_text(values: pd.Series) -> bool:
    if is_text(values):
        return bool(values.notna().any())
    return any(issubclass(kind, str) for kind in set(map(type, values.to_numpy(object))))


def fitted(old: pd.Series, changed: np.ndarray, new: pd.Series) -> pd.Series | None:
    """Blanked NumPy integers become pandas' own."""
    with contextlib.suppress(TypeError, ValueError, ArithmeticError, NotImplementedError):
        needs_blanks = isinstance(old.dtype, np.dtype) and old.dtype.kind in "iub" and new.isna().any()
        kept = old.convert_dtypes() if needs_blanks else old.copy()
        cast = pd.Series(new.tolist(), dtype=kept.dtype)
        if (old.dtype.kind == "f" and not has_text(new)) or not differs(cast, new).any():
            kept[changed] = cast.array
            return kept
    return None


def inferred(cells: pd.Series) -> pd.Series:
    """Numbers become int64 or float64 if these keep every digit, and else Int64 or Decimal."""
    cells = pd.Series(objects(cells), cells.index, dtype=object)
    present = cells.dropna()
    kinds = set(map(type, present.to_numpy()))
    if not kinds or bool in kinds or not all(issubclass(kind, numbers.Real | Decimal) for kind in kinds):
        return cells.infer_objects()
    is_whole = all(issubclass(kind, numbers.Integral) for kind in kinds)
    fits_int64 = is_whole and present.min() >= -(2**63) and present.max() < 2**63
    if fits_int64 and len(present) == len(cells):
        return cells.astype("int64")
    is_small = kinds <= {int, float} and present.min() >= -(2**53) and present.max() <= 2**53
    if is_small or all(isinstance(value, float | np.floating) or fits_a_float(value) for value in present):
        return cells.astype(float)
    if fits_int64:
        return pd.Series(cells.tolist(), cells.index, dtype="Int64")
    decimals = [None if value is None else Decimal(str(value)) for value in cells]
    return pd.Series(decimals, cells.index, dtype=object)


def fits_a_float(number: int | Decimal) -> bool:
    is_small = -(2**53) <= number <= 2**53
    return is_small and (isinstance(number, int) or Decimal(repr(float(number))) == number)


def storable(given: pd.Series, values: pd.Series) -> pd.Series:
    """Arrow and Parquet hold one type to a column. One that fixes have left with several becomes text."""
    if values is given or not is_mixed(values) or is_mixed(given):
        return values
    if not is_mixed(unified := inferred(values)):
        return unified
    was_text = pd.api.types.infer_dtype(given) == "string"
    text = as_texts(values).astype(given.dtype if was_text else object)
    return text.astype("category") if isinstance(given.dtype, pd.CategoricalDtype) else text


def as_texts(values: pd.Series) -> pd.Series:
    texts = [None if value is None else str(value) for value in objects(values)]
    return pd.Series(texts, values.index, dtype=object)


def is_mixed(values: pd.Series) -> bool:
    held = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values
    if held.dtype != object:
        return False
    kind = pd.api.types.infer_dtype(held := held.dropna())
    if kind == "decimal":  # Arrow's decimals are finite, and have up to 76 digits.
        if not all(value.is_finite() for value in held):
            return True
        return max(v.adjusted() + 1 for v in held) - min(0, *(v.as_tuple().exponent for v in held)) > 76
    return kind.startswith("mixed")

"""Operations on Arrow arrays of text that the parsers share: matching, casting, and the shapes of values."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table.column import text_buffers

_PROBED, _LONGEST_PROBED = 40, 100
LONGEST_SHAPE = 40


def mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def matching(text: pa.Array, pattern: str, *, start: str = "") -> np.ndarray:
    """As `matches`, with False for null.

    Arrow compiles a pattern anew in every call. A long one is spared if no value has the `start` that all its
    matches have.
    """
    if start and not pc.match_substring_regex(text, f"^(?:{start})").true_count:
        return np.zeros(len(text), dtype=bool)
    found = matches(text, pattern)
    return mask(found.fill_null(False) if found.null_count else found)


class Texts:
    """Text with no nulls, to be tested against many patterns.

    The first few values settle most tests. Python matches those, because Arrow compiles a pattern anew in
    every call.
    """

    def __init__(self, values: pa.Array) -> None:
        self.values = values
        self.probed = [word for word in values[:_PROBED].to_pylist() if len(word) <= _LONGEST_PROBED]
        self._known: dict[str, bool] = {}

    def all(self, pattern: str) -> bool:
        """False if there are no values."""
        if pattern not in self._known:
            self._known[pattern] = (
                len(self.values) > 0
                and all(map(re.compile(pattern, re.ASCII).fullmatch, self.probed))
                and (len(self.probed) == len(self.values) or not matches(self.values, pattern).false_count)
            )
        return self._known[pattern]

    def share(self, pattern: str) -> float:
        """Among the first few values."""
        fits = re.compile(pattern, re.ASCII).fullmatch
        return sum(bool(fits(word)) for word in self.probed) / max(len(self.probed), 1)

    def first(self, pattern: str) -> str | None:
        found = self.values.filter(matches(self.values, pattern))
        return found[0].as_py() if len(found) else None


def without_padding(text: pa.Array) -> pa.Array:
    """Large strings, trimmed of white space. Where none can be padded, they are not copied."""
    offsets, data = text_buffers(text)
    edges = data.take(np.append(offsets[:-1], offsets[1:] - 1), mode="clip") if len(data) else data
    return pc.utf8_trim_whitespace(text) if np.any((edges <= ord(" ")) | (edges > 127)) else text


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


def outlines_of(text: pa.Array) -> pa.DictionaryArray:
    """The values with 1 for every digit. Dates and codes have few distinct outlines."""
    offsets, data = text_buffers(text.cast(pa.large_string()))
    return _text_of(offsets, _DIGITS_AS_ONES[data]).dictionary_encode()


def captured(text: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The named groups of a pattern that matches each value of this ASCII text, and its outline too.

    To match each value for its groups is slow, and those with one outline have them at the same places.

    >>> captured(pa.array(["7h", "12h30"]), r"(?P<h>\\d+)h(?P<m>\\d+)?")["m"].to_pylist()
    ['', '30']
    """
    offsets, data = text_buffers(text.cast(pa.large_string()))
    outlines, compiled = outlines_of(text), re.compile(pattern, re.ASCII)
    # An absent group is at -1, and so is empty.
    spans = np.array([found.regs for found in map(compiled.match, outlines.dictionary.to_pylist()) if found])
    owners, starts = outlines.indices.to_numpy(), np.arange(0, 2 * len(text), 2)

    def group(number: int) -> pa.Array:
        ends = spans[:, number].clip(0).take(owners, axis=0) + offsets[:-1, None]
        return _text_of(ends.ravel(), data).take(starts)

    return {name: group(number) for name, number in compiled.groupindex.items()}


def _text_of(offsets: np.ndarray, data: np.ndarray) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


_DIGITS_AS_ONES = np.frombuffer(bytes.maketrans(b"0123456789", b"1" * 10), np.uint8)
_ASCII_SHAPES = np.arange(256, dtype=np.uint8)
for _first, _last in ("AZ", "az", "09"):
    _ASCII_SHAPES[ord(_first) : ord(_last) + 1] = ord("9" if _first == "0" else _first)


def shapes(text: pa.Array) -> pa.Array:
    """
    >>> shapes(pa.array(["N123AB", "Émile-7"], pa.large_string())).to_pylist()
    ['A999AA', 'Aaaaa-9']
    """
    text = pc.utf8_slice_codeunits(text, 0, LONGEST_SHAPE)
    offsets, data = text_buffers(text)
    shaped = _text_of(offsets, _ASCII_SHAPES[data])
    if data.max(initial=0) >= 128:
        for pattern, sign in ((r"[^\P{Lu}A]", "A"), (r"[^\PLAa]", "a"), (r"[^\P{Nd}9]", "9")):
            shaped = pc.replace_substring_regex(shaped, pattern, sign)
    return shaped

"""A regular expression for some text: by its structure if it has one, and else by its characters."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table import parsing
from dqlab.validation.checks.text import UNPADDED

_CLASSES = {"A": "A-Z", "a": "a-z", "9": "0-9"}
_MOST_STRUCTURES, _MOST_RUNS, _MOST_SIGNS = 2, 12, 3
_VALUES_TO_FIX_A_WIDTH = 10
_RUN = re.compile(r"A+|a+|9+|.", re.DOTALL)


def _escaped(sign: str) -> str:
    return "\\" + sign if sign in r"\.^$|?*+()[]{}" else sign


def pattern_for(text: pa.Array, *, is_moving: bool) -> str | None:
    """`text` has distinct values. Numbers and words in text that `is_moving` may grow longer."""
    lengths = pc.utf8_length(text).to_numpy()
    if not len(text) or not lengths.min():
        return None
    is_plain = lengths.max() <= parsing.LONGEST_SHAPE and pc.all(pc.ascii_is_printable(text)).as_py()
    if is_plain:
        shapes = parsing.shapes(text)
        tally = pc.value_counts(shapes)
        counted = dict(zip(*(field.to_pylist() for field in tally.flatten()), strict=True))
        has_zeros = pc.any(pc.match_substring_regex(text, r"(^|\D)0\d")).as_py()
        fixed = {"A", *(() if is_moving else "a"), *("9" if has_zeros or not is_moving else ())}
        if found := _by_structure(counted, fixed) or _by_characters(counted, lengths, fixed):
            return found
    return UNPADDED if pc.all(pc.equal(text, pc.utf8_trim_whitespace(text))).as_py() else None


def _by_structure(counted: dict[str, int], fixed: set[str]) -> str | None:
    structures: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for shape in counted:
        structures[tuple(run[0] for run in _RUN.findall(shape))].append(shape)
        if len(structures) > _MOST_STRUCTURES:
            return None
    sizes = {structure: sum(counted[shape] for shape in shapes) for structure, shapes in structures.items()}
    # A structure that few values have is a sign of others that have not been seen.
    if min(sizes.values()) < _VALUES_TO_FIX_A_WIDTH or max(map(len, structures)) > _MOST_RUNS:
        return None
    if any("a" in structure and " " in structure and "9" not in structure for structure in structures):
        return None  # Names and phrases.
    return "|".join(_spelled(structure, structures[structure], fixed) for structure in sorted(structures))


def _spelled(structure: Sequence[str], shapes: list[str], fixed: set[str]) -> str:
    widths = np.array([[len(run) for run in _RUN.findall(shape)] for shape in shapes])
    words = []
    for sign, own in zip(structure, widths.T, strict=True):
        is_fixed = sign in fixed and own.min() == own.max()
        repeat = "+" if not is_fixed else f"{{{own[0]}}}" if own[0] > 1 else ""
        words.append(f"[{_CLASSES[sign]}]{repeat}" if sign in _CLASSES else _escaped(sign))
    return "".join(words)


def _by_characters(counted: dict[str, int], lengths: np.ndarray, fixed: set[str]) -> str | None:
    used = {sign for shape in counted for sign in shape}
    signs = sorted(used - _CLASSES.keys())
    # A sign that few values have is a sign of others, too.
    has_rare = any(sum(n for shape, n in counted.items() if sign in shape) < 3 for sign in signs)
    if " " in used or len(signs) > _MOST_SIGNS or has_rare or len(lengths) < _VALUES_TO_FIX_A_WIDTH:
        return None
    if {"A", "a"} & used:
        used.add("9")  # Among codes of letters, one with a digit turns up sooner or later.
    listed = "".join(span for sign, span in _CLASSES.items() if sign in used)
    listed += "".join("\\" + sign if sign in r"\]^-[" else sign for sign in signs)
    is_fixed = lengths.min() == lengths.max() and ("9" in fixed or lengths[0] > 15)
    return f"[{listed}]" + (f"{{{lengths[0]}}}" if is_fixed else "+")

"""The distinct values that the checks of text read, and what they report."""

import string
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.detectors.defect import Claim
from dqlab.meanings import names
from dqlab.table import parsing
from dqlab.table.column import text_buffers
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import CODE, KEY, Meaning
from dqlab.table.parsing.arrays import matching


class Damage(NamedTuple):
    """Values that are wrong in one way.

    `corrections` has each as it is stored, with what it should be or else None. `confidence` is the chance
    that these are right. Values with no correction may be offered for blanking, if they `say_nothing`.
    """

    claim: Claim
    corrections: Mapping[Hashable, str | None]
    question: str = ""
    confidence: float = 0.0
    say_nothing: bool = False


@dataclass(frozen=True)
class DistinctValues:
    """A column's values as `stored` and as trimmed `text`, with the rows that have each."""

    key: ColumnKey
    meaning: Meaning
    stored: pa.Array
    text: pa.Array
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def are_numbers(self) -> bool:
        return pa.types.is_integer(self.stored.type)

    @property
    def is_named_as_code(self) -> bool:
        return names.hint_of(self.key) in (KEY, CODE, names.NUMBER)

    @cached_property
    def rows(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.asarray(pc.utf8_length(self.text))

    @cached_property
    def has_digit(self) -> np.ndarray:
        return self.containing("[0-9]") if self.has_any(string.digits) else np.zeros(len(self), dtype=bool)

    @cached_property
    def _bytes(self) -> bytes:
        return text_buffers(self.text)[1].tobytes()

    @cached_property
    def is_ascii(self) -> bool:
        return self._bytes.isascii()

    @property
    def has_controls(self) -> bool:
        """Other than the bytes 9 to 13, which are tabs and the ends of lines."""
        data = np.frombuffer(self._bytes, np.uint8)
        # The subtraction wraps round, which puts the lower bytes last.
        return bool(len(data) and (data.min() < 9 or (data - 14).min() < 32 - 14))

    def has_any(self, characters: str) -> bool:
        """Of ASCII. It spares most columns a pattern, which Arrow compiles anew in every call."""
        return any(byte in self._bytes for byte in characters.encode())

    def matching(self, pattern: str) -> np.ndarray:
        return matching(self.text, pattern)

    def containing(self, pattern: str) -> np.ndarray:
        return parsing.mask(pc.match_substring_regex(self.text, pattern))

    def share(self, chosen: np.ndarray) -> float:
        """Of the rows."""
        return int(self.counts[chosen].sum()) / max(self.rows, 1)

    def pairs(self, chosen: np.ndarray) -> list[tuple[Hashable, str]]:
        """Each chosen value as stored, and as text."""
        return list(zip(*(own.filter(chosen).to_pylist() for own in (self.stored, self.text)), strict=True))

    def where(self, chosen: np.ndarray) -> "DistinctValues":
        stored, text = self.stored.filter(chosen), self.text.filter(chosen)
        return replace(self, stored=stored, text=text, counts=self.counts[chosen])

"""What a reader hands over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import pyarrow as pa

from dqlab.common import display

EMPTY = "every cell is empty"
BLANK = "an empty line"
ASKED = "skip_rows"


class Unforeseen(Exception):
    """Later rows call for another schema. See `revising`."""


class Skipped(NamedTuple):
    place: str
    reason: str
    rows: int = 1

    @classmethod
    def lines(cls, numbers: Sequence[int], reason: str, unit: str = "line") -> "Skipped":
        listed = display.listing(list(map(str, numbers)))
        return cls(f"{unit}s {listed}" if len(numbers) > 1 else f"{unit} {listed}", reason, len(numbers))

    @property
    def is_news(self) -> bool:
        """An empty line is no row, and the user knows what she asked to skip."""
        return self.reason not in (BLANK, ASKED)

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


@dataclass(frozen=True)
class Chunk:
    batch: pa.RecordBatch
    unparsed: pa.Table | None = None
    skipped: tuple[Skipped, ...] = ()
    bytes_read: int = 0


class InputPart(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int | None: ...

    def digest(self) -> str | None: ...

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]: ...


@dataclass(frozen=True)
class Input:
    schema: pa.Schema
    parts: list[InputPart]
    notes: tuple[str, ...] = ()

"""What a reader hands over."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import pyarrow as pa

from dqlab.common import display


class SkipKind(enum.StrEnum):
    """The reasons for leaving rows out that callers treat apart from the rest."""

    EMPTY = "every cell is empty"
    BLANK = "an empty line"
    ASKED = "skip_rows"


class Unforeseen(Exception):
    """Later rows call for another schema. See `revising`."""


class Skipped(NamedTuple):
    """Rows that were left out. `reason` is only shown; code goes by `kind`."""

    place: str
    reason: str
    rows: int = 1
    kind: SkipKind | None = None

    @classmethod
    def lines(cls, numbers: Sequence[int], reason: str, unit: str = "line") -> "Skipped":
        listed = display.listing(list(map(str, numbers)))
        place = f"{unit}s {listed}" if len(numbers) > 1 else f"{unit} {listed}"
        return cls(place, str(reason), len(numbers), reason if isinstance(reason, SkipKind) else None)

    @property
    def is_news(self) -> bool:
        """An empty line is no row, and users know what they asked to skip."""
        return self.kind not in (SkipKind.BLANK, SkipKind.ASKED)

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

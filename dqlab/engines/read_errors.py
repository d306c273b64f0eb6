"""What reading left out of the data: cells that did not fit their column's type, and rows that it skipped."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

MOST_CELLS, _MOST_PLACES, _LONGEST_TEXT = 100, 3, 1000


class Loss(NamedTuple):
    """How many were lost, and the first: cells as (row, text, file), or the places of skipped rows."""

    amount: int = 0
    first: tuple[Any, ...] = ()


@dataclass(frozen=True)
class ReadErrors:
    """`unparsed` is by column, and `skipped` by reason."""

    unparsed: dict[str, Loss] = field(default_factory=dict)
    skipped: dict[str, Loss] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.unparsed or self.skipped)

    def merge(self, later: "ReadErrors", rows_before: int) -> "ReadErrors":
        if not later:
            return self
        unparsed, skipped = dict(self.unparsed), dict(self.skipped)
        for column, loss in later.unparsed.items():
            cells = ((row + rows_before, text[:_LONGEST_TEXT], file) for row, text, file in loss.first)
            unparsed[column] = _added(unparsed.get(column, Loss()), loss.amount, cells, MOST_CELLS)
        for reason, loss in later.skipped.items():
            skipped[reason] = _added(skipped.get(reason, Loss()), *loss, _MOST_PLACES)
        return ReadErrors(unparsed, skipped)

    def saved(self, *, values: bool) -> list[object]:
        """Raw text is a value like any other."""
        unparsed = {column: (n, first if values else ()) for column, (n, first) in self.unparsed.items()}
        return [unparsed, {reason: tuple(loss) for reason, loss in self.skipped.items()}]

    @classmethod
    def loaded(cls, saved: Iterable[Mapping[str, tuple[int, tuple[object, ...]]]]) -> "ReadErrors":
        return cls(*({name: Loss(*loss) for name, loss in held.items()} for held in saved))


def _added(held: Loss, amount: int, first: Iterable[object], most: int) -> Loss:
    return Loss(held.amount + amount, (*held.first, *first)[:most] if len(held.first) < most else held.first)

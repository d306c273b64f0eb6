"""A list to review, of rules or of fixes: the user ticks and edits its items, and finds and pages them."""

import itertools
from collections.abc import Hashable, Mapping
from typing import Generic, Protocol, Self, TypeVar

from dqlab.common import errors
from dqlab.views.templates import Macros

REVIEW = Macros(
    "review.html", is_no_fault=lambda error: isinstance(error, errors.Stopped | errors.RowsUnavailable)
)
# For a component that shows `REVIEW.work`.
REVIEW_STYLES = ("tab.css", "../review.css")
_SERIALS = itertools.count()


class Replaceable(Protocol):
    def replace(self, **changes: object) -> Self: ...


Subject = TypeVar("Subject", bound=Replaceable)
Box = TypeVar("Box", bound=Hashable)


class ReviewItem(Generic[Subject, Box]):
    """What the user has ticked and typed. It outlives redraws, and the subject itself judges an edit.

    `edited` is `base` with the last edits that were valid. While there is a `problem`, `typed` is ahead.
    """

    def __init__(self, noun: str, base: Subject) -> None:
        self.key = f"{noun}-{next(_SERIALS)}"
        self.base = self.edited = base
        self.typed: dict[Box, str] = {}
        self.problem = ""
        self.is_ticked = False

    @property
    def is_edited(self) -> bool:
        return bool(self.typed)

    def text(self, box: Box) -> str:
        return self.typed[box] if box in self.typed else self._original(box) or ""

    def edit(self, texts: Mapping[Box, str]) -> None:
        """Only what differs from `base` is kept, so the values of the other boxes lose no digit."""
        typed = {**self.typed, **texts}
        self.typed = {box: text for box, text in typed.items() if self._original(box) not in (text, None)}
        try:
            self.edited = self.base.replace(**self._changes()) if self.is_edited else self.base
            self.problem = ""
        except errors.Error as error:
            self.problem = str(error)

    def reset(self) -> None:
        self.typed = {}
        self.edit({})

    def _original(self, box: Box) -> str | None:
        """The text of a box before any edit. None if `base` has no such box."""
        raise NotImplementedError

    def _changes(self) -> Mapping[str, object]:
        raise NotImplementedError


class Listed(Protocol):
    key: str
    is_ticked: bool

    @property
    def words(self) -> str:
        """What a search looks through."""


Item = TypeVar("Item", bound=Listed)


class ReviewList(Generic[Item]):
    def __init__(self, page_size: int) -> None:
        self.items: list[Item] = []
        self.page_size, self.page, self.search = page_size, 0, ""

    @property
    def ticked(self) -> list[Item]:
        return [item for item in self.items if item.is_ticked]

    @property
    def listed(self) -> list[Item]:
        """Those that the search leaves."""
        wanted = self.search.strip().casefold()
        return [item for item in self.items if not wanted or wanted in item.words.casefold()]

    def turn_to(self, page: int) -> list[Item]:
        """The items of that page, or of the last one if the list has become shorter."""
        listed = self.listed
        self.page = max(0, min(page, (len(listed) - 1) // self.page_size))
        return listed[self.page * self.page_size :][: self.page_size]

    def find(self, key: str) -> Item | None:
        """None if the item went while the user's click was on its way."""
        return next((item for item in self.items if item.key == key), None)

    def look_for(self, words: str) -> None:
        self.search, self.page = words, 0

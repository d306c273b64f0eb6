"""The words for what a column means and for what a table is, and the bounds that follow from them."""

from dataclasses import dataclass
from typing import TypeAlias

from dqlab.table import kinds

KEY, RUNNING_NUMBER, CODE = "key", "running number", "code"
COUNT, AMOUNT, SHARE, RATING, COORDINATE = "count", "amount", "share", "rating", "coordinate"
TIME, YEAR, CALENDAR_PART = "time", "year", "calendar part"
TICK_BOX, FLAG, CATEGORY, FREE_TEXT, FORMAT = "tick box", "flag", "category", "free text", "format"
CONSTANT, OTHER = "constant", "other"
QUANTITIES = (COUNT, AMOUNT, SHARE, RATING, COORDINATE)
NAMES = (
    *(KEY, RUNNING_NUMBER, CODE, *QUANTITIES, TIME, YEAR, CALENDAR_PART),
    *(TICK_BOX, FLAG, CATEGORY, FREE_TEXT, FORMAT, CONSTANT, OTHER),
)
SERIES, EVENTS, ENTITIES = STRUCTURES = ("series", "events", "entities")

Bounds: TypeAlias = tuple[int | None, int | None]
CALENDAR = {
    "year": (1000, 2200),
    "quarter": (1, 4),
    "month": (1, 12),
    "day": (1, 31),
    "yearday": (1, 366),
    "week": (0, 53),
    "weekday": (0, 7),
    "hour": (0, 24),
    "minute": (0, 59),
}
FORMATS = tuple(f"common.{name}" for name in ("email", "url", "uuid", "country_code", "currency_code"))
# Each narrower word, with the meaning that it belongs to and its bounds.
DETAILS: dict[str, tuple[str, Bounds]] = {
    **{part: (YEAR if part == YEAR else CALENDAR_PART, bounds) for part, bounds in CALENDAR.items()},
    "latitude": (COORDINATE, (-90, 90)),
    "longitude": (COORDINATE, (-180, 180)),
    "fraction": (SHARE, (0, 1)),
    "percent": (SHARE, (0, 100)),
    **dict.fromkeys(FORMATS, (FORMAT, (None, None))),
}


@dataclass(frozen=True)
class Meaning:
    """What a column means.

    Attributes
    ----------
    name
        One of `NAMES`.
    detail
        One of the `DETAILS` of that name, such as "month" or "common.email", or else empty.
    low, high
        The bounds that follow from the meaning, whatever values were seen. None where there is none.
    kind
        The kind that its values read as. Text with numbers or dates in it has their kind.
    is_whole, is_unique
        Whether all but a few of its values are whole numbers, and differ from one another.
    is_given
        Whether the user said so.
    """

    name: str
    detail: str = ""
    low: int | None = None
    high: int | None = None
    kind: str = kinds.EMPTY
    is_whole: bool = False
    is_unique: bool = False
    is_given: bool = False

    @classmethod
    def of(cls, word: str) -> "Meaning":
        """From a name or a detail."""
        if word in DETAILS:
            name, (low, high) = DETAILS[word]
            return cls(name, word, low, high)
        return cls(word, low=0 if word in (COUNT, SHARE, RATING) else None)

    @property
    def is_quantity(self) -> bool:
        """Whether its mean, range and outliers say anything."""
        return self.name in QUANTITIES

    @property
    def is_identifier(self) -> bool:
        return self.name in (KEY, RUNNING_NUMBER)

    @property
    def is_calendar(self) -> bool:
        return self.name in (YEAR, CALENDAR_PART)

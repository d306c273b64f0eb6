"""What cells, rows and columns look like, as far as the layout needs to know.

These tests are looser than those that give a column its type: "$5" and "Oct-14" are values and no names.
"""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum
from functools import cached_property
from itertools import compress, zip_longest

from dqlab.table.parsing import dates, markers, numbers


class Kind(Enum):
    MISSING = "missing"
    WORD = "word"
    NUMBER = "number"
    YEAR = "year"
    TIME = "time"
    BOOLEAN = "boolean"


VALUES = (Kind.NUMBER, Kind.YEAR, Kind.TIME, Kind.BOOLEAN)
# The kinds of columns that a cell of each kind can name.
_NAMES_FOR = {
    Kind.WORD: VALUES,
    Kind.YEAR: (Kind.NUMBER, Kind.BOOLEAN),
    Kind.TIME: (Kind.NUMBER, Kind.BOOLEAN),
    Kind.NUMBER: (Kind.TIME, Kind.BOOLEAN),
}
_DIGITS = r"(\d+([.,' \u00a0\u202f]\d+)*\.?|\.\d+)([eE][+-]?\d+)?"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_FORMS = [
    (Kind.MISSING, r"[-–—.:?*]*|(?i:[+-]?inf(inity)?)"),
    (Kind.MISSING, markers.PATTERN),
    (Kind.WORD, r"\(?([$£€] ?'?|')000s?\)?"),  # a unit
    (Kind.YEAR, r"(19|20)\d\d"),
    (Kind.TIME, r"-?\d+:\d\d(:\d\d([.,]\d+)?)?( ?[apAP][mM])?|\d{4}[-/]\d\d|\d\d?\.\d\d?\.\d{2,4}"),
    (Kind.NUMBER, rf"[<>~]?\(?[-+−]?[$£€¥₹]? ?[-−]?{_DIGITS} ?[%$£€]?[-)]?"),
    (Kind.BOOLEAN, "(?i:true|false)"),
    (Kind.TIME, rf"(?i:{_MONTH}[- ]\d\d(\d\d)?|\d\d?[- ]{_MONTH})"),
    (Kind.TIME, rf"(?i:(19|20)\d\d[- ]?(q[1-4]|m\d\d|{_MONTH}))"),
    (Kind.TIME, dates.ANY),
]
# The group that matches is named after the place of the first form that fits.
_ANY_FORM = re.compile("|".join(f"(?P<_{at}>{form})" for at, (_, form) in enumerate(_FORMS)))
_KINDS: dict[str | None, Kind] = {f"_{at}": kind for at, (kind, _) in enumerate(_FORMS)}
_DIGIT = re.compile(r"\d").search
_LONGEST_VALUE = 60
# So many of a column's cells have to be values. The rest may be faults in the data.
_TYPED_SHARE = 0.8

_NAME_WORDS = """
account address age amount answer area author balance body brand capital category city class client code
color colour column comment company content cost count country county created currency customer data date
day department description destination detail device email employee exported file first gender generated
genre grade group header id index instrument item job key kind label land language last level link location
message method model month name note number operator order organisation organization owner password path
period person phone place position price product purpose quantity question rank rate reason reference region
response result role sample score serial sex site size sku source state station status subject supplier tag
target team term text time title topic total type unit updated url user username value vendor version word
year zip
"""
_NAMES = frozenset(_NAME_WORDS.split())


def kind_of(cell: str) -> Kind:
    if len(cell) > _LONGEST_VALUE:
        return Kind.NUMBER if re.fullmatch(numbers.PLAIN, cell) else Kind.WORD
    return _KINDS[found.lastgroup] if (found := _ANY_FORM.fullmatch(cell)) else Kind.WORD


def is_common_name(cell: str) -> bool:
    """Whether it starts or ends with a word that columns are often named with.

    >>> is_common_name("Order ID"), is_common_name("firstName"), is_common_name("Oslo")
    (True, True, False)
    """
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", cell[:80])]
    ends = {form for word in words[:1] + words[-1:] for form in (word, word.removesuffix("s"))}
    return len(words) <= 4 and not _NAMES.isdisjoint(ends)


class Row:
    """A row's cells, with no quotes or padding. It `is_set_off` if an empty row stands above it."""

    def __init__(self, cells: list[str], is_set_off: bool = False) -> None:
        self.cells, self.is_set_off = cells, is_set_off
        self.filled = list(compress(range(len(cells)), cells))

    def __getitem__(self, at: int) -> str:
        return self.cells[at] if at < len(self.cells) else ""

    def __str__(self) -> str:
        return " ".join(filter(None, self.cells))

    @property
    def reach(self) -> int:
        return self.filled[-1] + 1 if self.filled else 0

    @property
    def is_single(self) -> bool:
        return len(self.filled) == 1

    @cached_property
    def has_values(self) -> bool:
        """Years do not count, as they often name columns."""
        return any(kind_of(self.cells[at]) in (Kind.NUMBER, Kind.TIME, Kind.BOOLEAN) for at in self.filled)

    @cached_property
    def is_mostly_names(self) -> bool:
        return (
            2 * sum(is_common_name(self.cells[at]) for at in self.filled) > len(self.filled)
            and not self.has_values
        )

    @cached_property
    def folded(self) -> list[str]:
        """For comparing headers."""
        return [
            "".join(cell.lstrip("\ufeff").strip('"').casefold().split()) for cell in self.cells[: self.reach]
        ]


class Columns:
    """What the columns of some rows hold."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows

    @cached_property
    def _filled(self) -> dict[int, list[str]]:
        columns = enumerate(zip_longest(*(row.cells for row in self.rows), fillvalue=""))
        return {at: filled for at, column in columns if (filled := list(filter(None, column)))}

    @cached_property
    def counts(self) -> Counter[int]:
        """How many cells each column has filled."""
        return Counter({at: len(cells) for at, cells in self._filled.items()})

    @cached_property
    def width(self) -> int:
        """The usual number of cells."""
        return max(Counter(len(row.cells) for row in self.rows).most_common(1), default=(0, 0))[0]

    @cached_property
    def _kinds(self) -> dict[int, Counter[Kind]]:
        kinds = {at: Counter[Kind]() for at in self.counts}
        for at, found in kinds.items():
            for cell, count in Counter(self.column(at)).items():
                found[kind_of(cell)] += count
            del found[Kind.MISSING]
        return kinds

    @cached_property
    def typed(self) -> dict[int, Kind]:
        """The kind of each column that holds values."""
        typed = {}
        for at, found in self._kinds.items():
            if found[Kind.NUMBER]:
                found = found + Counter({Kind.NUMBER: found[Kind.YEAR]})
                del found[Kind.YEAR]
            if found and found[Kind.WORD] <= (1 - _TYPED_SHARE) * found.total():
                typed[at] = max(VALUES, key=found.__getitem__)
        return typed

    @cached_property
    def worded(self) -> set[int]:
        """The columns that hold words and no value."""
        return {at for at, found in self._kinds.items() if set(found) == {Kind.WORD}}

    def column(self, at: int) -> list[str]:
        """Its filled cells."""
        return self._filled.get(at, [])

    def has(self, at: int, cell: str) -> bool:
        return any(row[at] == cell for row in self.rows)

    def excludes(self, at: int, cell: str) -> bool:
        """Whether the column repeats a few words, and this is none of them."""
        counts = Counter(self.column(at))
        once = sum(count == 1 for count in counts.values())
        return cell not in counts and counts.total() > max(3, 5 * once)

    def is_unlike(self, at: int, cell: str) -> bool:
        """Whether the word cannot be one of the column's: it is none of a few, or no code among codes."""
        is_coded = len(column := self.column(at)) > 2 and all(map(_DIGIT, column))
        return self.excludes(at, cell) or (is_coded and not _DIGIT(cell))

    def has_label_like(self, row: Row) -> bool:
        """Whether the row's words in the columns of text could be those of a record."""
        labels = [at for at in row.filled if at in self.counts and at not in self.typed]
        return bool(labels) and not any(
            is_common_name(row[at]) or self.is_unlike(at, row[at]) for at in labels
        )

    def is_full(self, at: int) -> bool:
        """Whether it has no gaps. A lone first cell is the heading of a section, and does not count."""
        return 0 < self.counts[at] == (self._record_count if at else len(self.rows))

    @cached_property
    def _record_count(self) -> int:
        return sum(row.filled != [0] for row in self.rows)

    def named_by(self, row: Row) -> list[int]:
        """The columns of values above which the row has something else: a word, or a year above amounts."""
        kinds = {at: kind_of(row[at]) for at in row.filled if at in self.typed}
        return [
            at
            for at, kind in kinds.items()
            if self.typed[at] in _NAMES_FOR.get(kind, ()) and (kind is Kind.WORD or not self._kinds[at][kind])
        ]

    def values_in(self, row: Row) -> list[int]:
        """The columns of values in which the row has one too."""
        named = set(self.named_by(row))
        return [
            at for at in row.filled if at in self.typed and at not in named and kind_of(row[at]) in VALUES
        ]

    def repeats_in(self, row: Row) -> list[int]:
        """The columns that hold the row's word as well. A name is not among its own values."""
        return [at for at in row.filled if self.has(at, row[at]) and kind_of(row[at]) is Kind.WORD]

    def unnamed_by(self, row: Row) -> list[int]:
        """The first column does not count: it often holds labels under an empty corner."""
        return [at for at in self.counts if at and not row[at]]

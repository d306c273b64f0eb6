"""The type of each column of text, by its own values and by how its file writes numbers and dates.

A column gets a type only if all the values seen fit, or else stays text.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors
from dqlab.io.options import ReadOptions
from dqlab.table.parsing import dates, markers, numbers
from dqlab.table.parsing.arrays import Texts, matches
from dqlab.table.parsing.spelling import BOOLEAN, Spelling, is_numeric

# A name, and how many columns of that name come before it.
Key = tuple[str, int]
_UNCLEAR = "|".join(numbers.EITHER_WAY.values())
_TIME_TYPES = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
_PROBED = 20
# The tests that go by a share of a column's values look at so many.
_SHARE_OF = 40
_VERSION = r"\d{1,4}(?:\.(?:[1-3]?\d|40))?"


class TextColumn(Texts):
    """A column's distinct values, which are all that has to be matched and parsed."""

    def __init__(self, name: str, text: pa.Array) -> None:
        self.name = display.quoted(name)
        self.is_empty = not pc.not_equal(text, "").true_count
        trimmed = pc.utf8_trim_whitespace(text.drop_null())
        is_marker = markers.is_marker(trimmed)
        self.markers = set(trimmed.filter(is_marker).to_pylist()) - {""} if is_marker.any() else set()
        super().__init__(trimmed.filter(~is_marker) if is_marker.any() else trimmed)

    @cached_property
    def votes(self) -> numbers.DecimalMarkVotes:
        """A column that stays text for a stray word still shows how the file writes its numbers."""
        if self.all(numbers.SIMPLE_INTEGER) or self.share(numbers.ANY_FORMAT) < 0.5:
            return numbers.DecimalMarkVotes()
        found = numbers.votes(self.values)
        if found.comma and numbers.are_lists(self.values):
            return numbers.DecimalMarkVotes()
        return found

    @cached_property
    def holds_codes(self) -> bool:
        is_padded = not self.all(numbers.SIMPLE) and numbers.is_code(self.values).any()
        return bool(is_padded) or numbers.are_codes(self.values)

    def has_thousands_points(self) -> bool:
        """As 850 beside 1.200 suggests: with three fixed decimals, it would be 850.000."""
        if not self.votes.unclear_point or not self.all(rf"-?\d{{1,3}}|{numbers.EITHER_WAY['.']}"):
            return False
        return bool(self.first(r".*\..*0") and self.first(r"-?\d{3}"))

    def code_like_na(self) -> str | None:
        """One of its values, if most are two capitals: NA is then Namibia, or North America."""
        return self.first(markers.CODE_LIKE_NA) if self.share(markers.CODE_LIKE_NA) >= 0.5 else None

    def is_words(self) -> bool:
        """Whether more values could change neither its type nor what it shows of the file."""
        if len(self.values) < _SHARE_OF or self.share(numbers.ANY_FORMAT) >= 0.5:
            return False
        return not any(map(self.all, (numbers.ANY_FORMAT, dates.ISO, dates.ANY, BOOLEAN)))

    def has_other_dates(self) -> bool:
        return not self.all(dates.ISO) and self.all(dates.ANY)


@dataclass(frozen=True)
class Inferred:
    """`spellings` lacks the columns that stay text. The `markers` are missing in those columns too.

    The exception is NA among other two-letter codes, for which `with_codes` has one code of each such column.
    Later rows may settle the `unknown` columns, which have only markers, or only values such as 01/02/2024.
    More plain values cannot change the type of a `settled` column, but for 1.10 if it `may_be_versions`.
    """

    spellings: dict[Key, Spelling]
    empty: set[Key]
    unknown: set[Key]
    markers: tuple[str, ...]
    with_codes: dict[Key, str]
    column_notes: list[tuple[Key, str]]
    notes: list[str]
    settled: frozenset[Key]
    may_be_versions: frozenset[Key]


def infer(
    columns: Mapping[Key, TextColumn],
    options: ReadOptions,
    separator: str,
    *,
    only_times: bool,
    other_dates: bool,
) -> Inferred:
    """Formats with numbers of their own ask for `only_times`."""
    given = {key: options.schema[key[0]] for key in columns if key[0] in options.schema}
    dated = {
        key: dates.evidence(column.values)
        for key, column in columns.items()
        if (pa.types.is_temporal(given[key]) if key in given else other_dates and column.has_other_dates())
    }
    file = Conventions([] if only_times else columns.values(), dated.values(), options, separator)
    spellings = {}
    for key, column in columns.items():
        if key in dated or (key not in given and column.all(dates.ISO)):
            found = file.times(column, dated.get(key, dates.DayOrderEvidence()), given.get(key))
        elif key in given:
            found = file.given(column, given[key])
        elif only_times:
            found = None
        else:
            found = Spelling(pa.bool_()) if column.all(BOOLEAN) else file.numbers(column)
        if found:
            spellings[key] = found
    used = set().union(*(columns[key].markers for key in spellings))
    shared = tuple(sorted(marker for marker in used if markers.is_written_by_programs(marker)))
    rest = {key: column for key, column in columns.items() if key not in spellings and "NA" in shared}
    keys = {column: key for key, column in columns.items()}
    settled = frozenset(k for k, s in spellings.items() if k not in given and file.settles(columns[k], s))
    return Inferred(
        spellings,
        {key for key, column in columns.items() if column.is_empty},
        {key for key, column in columns.items() if not len(column.values) or column in file.undecided},
        shared,
        {key: code for key, column in rest.items() if (code := column.code_like_na())},
        [(keys[column], note) for column, note in file.notes],
        _marker_notes([columns[key] for key in spellings]),
        settled,
        frozenset(
            key for key in settled if spellings[key].type == pa.float64() and columns[key].all(_VERSION)
        ),
    )


def _marker_notes(typed: list[TextColumn]) -> list[str]:
    """A dash may also mean nought, and an error shows a broken formula. NA and its like are no news."""
    found = [(c.name, {m for m in c.markers if m.lower() not in markers.NULLS}) for c in typed]
    if not (names := [name for name, signs in found if signs]):
        return []
    signs = map(display.quoted, sorted(set().union(*(signs for _, signs in found))))
    return [f"read {display.listing(list(signs))} as missing in {display.listing(names)}."]


class Conventions:
    """What the whole file shows about decimal marks and the order of dates, for columns that do not."""

    def __init__(
        self,
        columns: Collection[TextColumn],
        dated: Collection[dates.DayOrderEvidence],
        options: ReadOptions,
        separator: str,
    ) -> None:
        self._options, self._separator = options, separator
        self._columns = [] if options.decimal else columns
        self._orders = set[bool]().union(*(seen.orders for seen in dated))
        self.notes: list[tuple[TextColumn, str]] = []
        self.undecided: list[TextColumn] = []

    def _note(self, column: TextColumn, note: str) -> None:
        self.notes.append((column, note))

    @cached_property
    def _decimal(self) -> str | None:
        """The mark that nearly all the file's evidence shows. Versions and other codes are none."""
        shown = [c.votes for c in self._columns if c.votes.decimal and not c.holds_codes]
        points = sum(votes.point for votes in shown if votes.decimal == ".")
        commas = sum(votes.comma for votes in shown if votes.decimal == ",")
        if self._options.decimal or max(points, commas) <= numbers.MANY * min(points, commas):
            return self._options.decimal
        return "." if points > commas else ","

    @cached_property
    def _has_commas(self) -> bool:
        return self._options.decimal == "," or any(column.votes.comma for column in self._columns)

    def settles(self, column: TextColumn, spelling: Spelling) -> bool:
        if spelling.type == pa.int64():
            return column.all(numbers.SIMPLE_INTEGER)
        if spelling.type != pa.float64():
            return spelling.type == pa.bool_() or column.all(dates.ISO)
        # Beside decimal commas, the number of points counts.
        if self._has_commas or column.votes.point < 2 or not column.all(numbers.PLAIN):
            return False
        return not (column.all(_VERSION) and column.first(r".*\.10"))

    def _decimal_of(self, column: TextColumn) -> str | None:
        """None if the column has values such as 1.200, and nothing settles what they are."""
        votes = column.votes
        is_lone_point = votes.point == 1 and votes.unclear_point >= numbers.MANY
        if is_lone_point and any(other.votes.decimal == "," for other in self._columns):
            return None
        if own := self._options.decimal or votes.decimal:
            return own
        if self._separator == ";" and votes.comma:
            return ","
        if self._separator == "," and not votes.unclear_comma and not column.has_thousands_points():
            return "."
        if self._decimal or not votes.is_unclear:
            return self._decimal or "."
        # Semicolons come mostly from countries that write 1.200 for twelve hundred.
        if self._separator == ";" or any(other.votes.decimal == "," for other in self._columns):
            return None
        if not votes.unclear_comma:
            return None if column.has_thousands_points() else "."
        # With fixed decimals no value would be whole, and with free ones not all would have three.
        if self._separator == "," and not votes.unclear_point and column.first(r"-?[1-9]\d{0,2}"):
            self._note(
                column,
                f"took the comma in {column.first(_UNCLEAR)} in {column.name} for a thousands mark. If it is "
                'a decimal mark, set the decimal option to ",".',
            )
            return "."
        return None

    def _spelling(self, kind: pa.DataType, decimal: str, column: TextColumn) -> Spelling:
        is_shown = bool(self._options.decimal or column.votes.decimal or column.votes.unclear_comma)
        # Between commas, a decimal comma is no guess from the rest of the file.
        is_sure = bool(self._options.decimal) or self._separator == decimal == ","
        commas = decimal == "." and (is_shown or self._decimal == ".")
        return Spelling(kind, decimal, commas, self._options.day_first, decimal_is_sure=is_sure)

    def _unclear(self, column: TextColumn) -> str:
        return (
            f"{column.first(_UNCLEAR)} in column {column.name} may have a decimal mark or a thousands mark. "
            'Set the decimal option to "." or ",".'
        )

    def given(self, column: TextColumn, kind: pa.DataType) -> Spelling:
        decimal = self._decimal_of(column) if is_numeric(kind) else "."
        if decimal is None and column.first(_UNCLEAR):
            raise errors.BadValue(self._unclear(column))
        return replace(self._spelling(kind, decimal or ".", column), gave=True)

    def _doubt_about_commas(self, column: TextColumn) -> str:
        if not column.votes.comma:
            return ""
        if column.votes.point:
            return "it has decimal points and also decimal commas."
        if self._separator == "," and (self._decimal != "," or numbers.are_lists(column.values, 2)):
            example = column.first(".*,.*") or column.first(r".*\..*")
            return f'{example} may be a number or a list. If it is a number, set the decimal option to ",".'
        return ""

    def numbers(self, column: TextColumn) -> Spelling | None:
        if column.all(numbers.SIMPLE_INTEGER):
            whole = self._spelling(pa.int64(), self._decimal_of(column) or ".", column)
            return replace(whole, decimal_is_open=self._decimal is None and self._separator != ",")
        is_simple = column.all(numbers.SIMPLE)
        if not (is_simple or column.all(numbers.ANY_FORMAT)) or column.holds_codes:
            return None
        if not self._options.decimal and (doubt := self._doubt_about_commas(column)):
            self._note(column, f"kept {column.name} as text, because {doubt}")
            return None
        if (decimal := self._decimal_of(column)) is None:
            if self._separator == ";":
                raise errors.BadValue(self._unclear(column))
            self.undecided.append(column)
            self._note(column, f"kept a column as text, because {self._unclear(column)}")
            return None
        if is_simple and decimal == ".":
            return self._spelling(pa.float64(), decimal, column)
        if not column.all(numbers.FORMATTED[decimal]):
            if not column.all(numbers.PLAIN):
                return None
            decimal = "."
        plain = numbers.as_plain(column.values, decimal)
        kind = numbers.exact_type(plain)
        if kind == pa.float64():
            # A part number such as 12E456 is not infinity.
            overflows = matches(plain.filter(pc.is_inf(plain.cast(kind))), r".*\d")
            kind = None if overflows.true_count else kind
        if kind not in (pa.int64(), pa.float64()):
            return None
        # (1) may also point to a note, and 2- be a grade.
        if (small := column.first(r"\(\d\)|\d-")) and not column.first(r"\(..+\)|..+-"):
            self._note(column, f"took {small} in {column.name} for a negative number.")
        return self._spelling(kind, decimal, column)

    def times(
        self, column: TextColumn, seen: dates.DayOrderEvidence, given: pa.DataType | None
    ) -> Spelling | None:
        day_first, doubt = self._options.day_first, ""
        if day_first is None and len(orders := seen.orders or self._orders) == 1:
            day_first = min(orders)
        if seen.needs_order and day_first is None:
            doubt = f"{seen.needs_order} may have its day or its month first. Set the day_first option."
            if seen.orders:
                doubt = "it has days first and also months first. Set the day_first option."
            else:
                self.undecided.append(column)
        elif seen.needs_century:
            doubt = (
                f"{seen.needs_century} does not show its century. Write the years in four digits, or read "
                "the column as text and answer the question that suggest_fixes asks."
            )
        if given is not None and doubt:
            raise errors.BadValue(f"in column {column.name}, {doubt}")
        kind = given or (None if doubt else _time_type(dates.as_iso(column.values, day_first)))
        if kind is None:
            if doubt := doubt or _misfit(column, seen, day_first):
                self._note(column, f"kept {column.name} as text, because {doubt}")
            return None
        if seen.future_year:
            year = dates.as_iso(pa.array([seen.future_year]), day_first)[0].as_py()
            if year:
                self._note(column, f"took {seen.future_year} in {column.name} for a date in {year[:4]}.")
        return Spelling(kind, day_first=day_first, gave=given is not None)


def _time_type(iso: pa.Array) -> pa.DataType | None:
    for kind in [] if iso.null_count else _TIME_TYPES:
        try:
            iso[:_PROBED].cast(kind), iso.cast(kind)
        except pa.ArrowInvalid:
            continue
        return kind
    return None


def _misfit(column: TextColumn, seen: dates.DayOrderEvidence, day_first: bool | None) -> str:
    is_zoned = matches(dates.as_iso(column.values, day_first), dates.ZONED)
    if is_zoned.true_count and is_zoned.false_count:
        return "only some of its times have an offset. A type in the schema gives the others a zone."
    if column.all(dates.ISO):
        return ""
    how = f", read with day_first={day_first}" if seen.needs_order else ""
    return f"not all its dates exist{how}."

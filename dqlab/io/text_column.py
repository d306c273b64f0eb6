"""What the text of one column of a file shows about its type."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display
from dqlab.table.parsing import dates, markers, numbers
from dqlab.table.parsing.arrays import Texts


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

    def has_other_dates(self) -> bool:
        return not self.all(dates.ISO) and self.all(dates.ANY)

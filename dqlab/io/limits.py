"""What is too large to read. Each limit is checked before the work that it bounds."""

from dqlab.common import errors

ROW_BYTES = 64 << 20
COLUMNS = 100_000
NESTING = 64
SHEET_CELLS = 50_000_000
WORKBOOK_BYTES = 2 << 30
# What is read whole may unpack to this size, or to so many times its own if that is more.
UNPACKED_BYTES, UNPACKED_TIMES = 512 << 20, 100


class TooLarge(errors.BadValue):
    """The rows are too many to hold. They can still be streamed."""


def check_columns(count: int) -> None:
    if count > COLUMNS:
        raise errors.BadValue(f"it has more than {COLUMNS:,} columns, which is the limit. Split the table.")


def too_long(place: str) -> errors.BadValue:
    return errors.BadValue(
        f"{place} is longer than {ROW_BYTES >> 20} MB, the limit for a field or a row. Write a row to each "
        "line, as CSV or JSON Lines, or save the table as Parquet."
    )


def too_deep(place: str) -> errors.BadValue:
    return errors.BadValue(
        f"{place} is nested more than {NESTING} levels deep, which is the limit. Store it as text."
    )

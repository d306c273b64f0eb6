"""How a column of text writes its numbers or dates, and its values under that spelling."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table.parsing import dates, markers, numbers
from dqlab.table.parsing.arrays import cast_or_null, mask, matches, matching, only

BOOLEAN = r"(?i)true|false"
_YES, _NO = "true|t|yes|y", "false|f|no|n"
MOSTLY = 0.9


@dataclass(frozen=True)
class Spelling:
    """A column's type, and how its text writes it.

    With `thousands_commas`, 1,200 is known to be twelve hundred. Under a type that the user `gave`, 007 is 7,
    yes is true, and a time with no offset is in the type's zone. `decimal_is_open` says that only whole
    numbers were seen, so that later rows may show either mark.
    """

    type: pa.DataType
    decimal: str = "."
    thousands_commas: bool = False
    day_first: bool | None = None
    gave: bool = False
    decimal_is_sure: bool = False
    decimal_is_open: bool = False


class Parsed(NamedTuple):
    """`values` is null where the text is null, a plain marker or one of the `strays`, which do not fit."""

    values: pa.Array
    strays: np.ndarray


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_boolean(trimmed: pa.Array) -> np.ndarray:
    return matching(trimmed, f"(?i){_YES}|{_NO}")


def parse(text: pa.Array | pa.ChunkedArray, spelling: Spelling) -> Parsed:
    """The values of a column of text. Each depends on its own cell and the spelling only.

    >>> values, strays = parse(pa.array(["1.234,5", "-", "k.A."]), Spelling(pa.float64(), ","))
    >>> values.to_pylist(), strays.tolist()
    ([1234.5, None, None], [False, False, True])
    """
    # Only the distinct values have to be matched and parsed.
    encoded = encode(text)
    distinct = markers.present(encoded.dictionary.cast(pa.large_string()))
    values = values_of(distinct, spelling)
    lost = pc.and_(distinct.is_valid(), values.is_null())
    strays = (
        mask(lost.take(encoded.indices).fill_null(False)) if lost.true_count else np.zeros(len(text), bool)
    )
    return Parsed(values.take(encoded.indices), strays)


def encode(text: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    if isinstance(text, pa.ChunkedArray):
        text = text.cast(pa.large_string()).combine_chunks()
    return text.dictionary_encode()


def values_of(trimmed: pa.Array, spelling: Spelling) -> pa.Array:
    """Null for what does not fit."""
    kind = spelling.type
    if pa.types.is_boolean(kind):
        yes, no = (f"{_YES}|1", f"{_NO}|0") if spelling.gave else ("true", "false")
        return matches(only(trimmed, matches(trimmed, f"(?i){yes}|{no}")), f"(?i){yes}")
    if is_numeric(kind):
        commas = spelling.thousands_commas
        return numbers.parse(trimmed, kind, spelling.decimal, commas=commas, codes=spelling.gave)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return dates.parse(trimmed, kind, spelling.day_first, localize=spelling.gave)
    if pa.types.is_time(kind):
        clock = pc.binary_replace_slice(only(trimmed, matches(trimmed, r"\d\d:\d\d.*")), 0, 0, "1970-01-01T")
        return cast_or_null(clock, kind, lambda part: part.cast(pa.timestamp("ns")).cast(kind))
    return cast_or_null(trimmed, kind)


class InferredSpelling(NamedTuple):
    """`doubt` is empty if the column can be read in one way only. Otherwise it names a cell and says why."""

    spelling: Spelling
    doubt: str = ""


def infer(
    text: pa.Array | pa.ChunkedArray, counts: np.ndarray | None = None, *, share: float = MOSTLY
) -> InferredSpelling | None:
    """How a column of text reads as numbers or timestamps, or None if it holds words or codes.

    At least `share` of the cells that are not missing must fit, or all but one of three or more. `counts` has
    the rows of each value, if `text` has only the distinct ones.

    >>> infer(pa.array(["1.234,5", "7", "k.A.", "-"])).spelling.decimal
    ','
    >>> infer(pa.array(["00501", "10001"])) is None
    True
    """
    if counts is None:
        encoded = encode(text)
        text = encoded.dictionary
        counts = np.bincount(encoded.indices.drop_null().to_numpy(), minlength=len(text))
    trimmed = markers.present(text.cast(pa.large_string()))
    is_used = mask(trimmed.is_valid()) & (counts > 0)
    trimmed, counts = trimmed.filter(is_used), counts[is_used]
    total = int(counts.sum())
    fewest = max(min(share * total, total - 1) if total >= 3 else total, 1)
    return _numbers(trimmed, counts, fewest) or _timestamps(trimmed, counts, fewest)


def lenient_numbers(text: pa.Array) -> tuple[np.ndarray | None, np.ndarray]:
    """A column that is meant to be numbers, as floats, and a mask of its stray cells.

    There are no numbers if it cannot be read in one way, or if over a tenth of it is strays.
    """
    found = infer(text)
    if found and found.doubt:
        return None, mask(text.is_valid())
    spelling = replace(found.spelling, type=pa.float64()) if found else Spelling(pa.float64(), gave=True)
    values, strays = parse(text, spelling)
    # With no spelling of the whole column, a stray such as 1,5 EUR puts 1.234 in doubt.
    is_mixed = not found and matching(text.filter(strays), r".*\d,\d.*").any()
    is_doubtful = is_mixed or strays.sum() > max(1, (len(text) - text.null_count) / 10)
    return None if is_doubtful else values.to_numpy(zero_copy_only=False), strays


def _numbers(text: pa.Array, counts: np.ndarray, fewest: float) -> InferredSpelling | None:
    if counts[numbers.is_formatted(text)].sum() < fewest:
        return None
    votes = numbers.votes(text, counts)
    decimal = votes.decimal or "."
    fits, is_code = numbers.is_formatted(text, decimal), numbers.is_code(text)
    # A lone 007 is a stray, and must not turn its neighbours into codes.
    has_codes = counts[is_code].sum() >= max(numbers.FEWEST_CODES * counts.sum(), min(2, counts.sum() / 10))
    if (
        counts[fits].sum() < fewest
        or has_codes
        or numbers.are_codes(text.filter(fits), numbers.FEWEST_CODES)
        or numbers.are_lists(text)
    ):
        return None
    if (kind := numbers.exact_type(numbers.as_plain(text.filter(fits), decimal))) is None:
        return None
    unclear = text.filter(matching(text, "|".join(numbers.EITHER_WAY.values()))) if votes.is_unclear else []
    doubt = f"{unclear[0]} may have a decimal mark or a thousands mark" if len(unclear) else ""
    return InferredSpelling(
        Spelling(kind, decimal, decimal == ".", decimal_is_sure=bool(votes.decimal)), doubt
    )


def _timestamps(text: pa.Array, counts: np.ndarray, fewest: float) -> InferredSpelling | None:
    if counts[dates.are_dates(text)].sum() < fewest or counts[fits := dates.is_date(text)].sum() < fewest:
        return None
    text, counts = text.filter(fits), counts[fits]
    seen, doubt = dates.evidence(text), ""
    day_first = seen.day_first > seen.month_first if seen.day_first != seen.month_first else None
    if seen.needs_century:
        doubt = f"{seen.needs_century} does not show its century"
    elif seen.needs_order and (day_first is None or min(seen.day_first, seen.month_first) > 1):
        doubt = f"{seen.needs_order} may have its day or its month first"
    iso = dates.as_iso(text, day_first)
    zone = "UTC" if counts[matching(iso, dates.ZONED)].sum() > counts.sum() / 2 else None
    unit = "ns" if pc.match_substring_regex(iso, r"\.\d{7}").true_count else "us"
    return InferredSpelling(Spelling(pa.timestamp(unit, zone), day_first=day_first), doubt)

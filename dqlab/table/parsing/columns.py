"""Whether a column of text is really one of numbers or dates, with a few stray cells."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table.parsing import dates, markers, numbers
from dqlab.table.parsing.arrays import mask, matching
from dqlab.table.parsing.spelling import Spelling, encode, parse

MOSTLY = 0.9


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

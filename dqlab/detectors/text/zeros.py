"""Codes of a fixed width that were read as numbers, and so lost their leading zeros."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from dqlab.detectors import chances
from dqlab.detectors.defect import Claim
from dqlab.detectors.text.values import Damage, DistinctValues
from dqlab.meanings.names import words_of
from dqlab.table import meanings
from dqlab.table.labels import ColumnKey

# Ids that merely count up have every width too, so among bare numbers only the name can tell.
_OF_FIXED_WIDTH = frozenset(
    {"zip", "zipcode", "zcta", "postal", "postalcode", "postcode", "cep", "plz", "fips", "geoid", "insee"}
    | {"ssn", "ein", "cpf", "cnpj", "isbn", "upc", "gtin", "routing"}
)
_NARROWEST, _MOST_LOST = 4, 2
# The full width is the greatest that this share of the rows has. Longer codes, as ZIP+4 is, are another kind.
_AT_FULL_WIDTH = 0.25
_MOSTLY, _PADDED = 0.9, 0.2
# Codes are those of one region if this share of them has the same first digit.
_OF_ONE_REGION = 0.9


def is_named_as_fixed(key: ColumnKey) -> bool:
    return not _OF_FIXED_WIDTH.isdisjoint(words_of(key))


def lost_zeros(values: DistinctValues) -> Iterator[Damage]:
    if values.share(values.has_digit) < _MOSTLY or (values.meaning.is_given and values.meaning.is_quantity):
        return
    if values.share(is_digits := values.matching(r"\d*[1-9]\d*")) < _MOSTLY:
        return
    codes = values.where(is_digits)
    is_padded = codes.matching(r"0\d+")
    if is_padded.any():
        # Codes whose zeros were kept show the width, if they agree on it.
        width = int(codes.lengths[is_padded].max())
        if codes.lengths[is_padded].min() < width or codes.share(codes.lengths > width) > 1 - _MOSTLY:
            return
        # A few among many that are short are themselves the exception.
        if not is_named_as_fixed(values.key) and is_padded.sum() < _PADDED * np.sum(codes.lengths < width):
            return
        most_lost = width
    elif is_named_as_fixed(values.key) and values.meaning.name not in (meanings.COUNT, meanings.SHARE):
        common = np.flatnonzero(np.bincount(codes.lengths, codes.counts) >= _AT_FULL_WIDTH * codes.rows)
        width, most_lost = int(common.max(initial=0)), _MOST_LOST
    else:
        return
    is_short = (codes.lengths < width) & (codes.lengths >= width - most_lost)
    # Padded codes come from anywhere in the range, and whole numbers from 1 up have every width.
    is_counted = not is_padded.any() and np.mean(codes.lengths < width - most_lost) > 0.002
    if width < _NARROWEST or is_counted or codes.share(codes.lengths == width) < _AT_FULL_WIDTH:
        return
    found = {stored: text.zfill(width) for stored, text in codes.pairs(is_short)}
    if found and (is_padded.any() or not _are_cut_short(codes, is_short)):
        claim = Claim("lost_zeros", f"has codes of {width} digits, and has lost leading zeros in {{cells}}")
        yield Damage(
            claim, found, f"Should every code in {values.key} be text of {width} digits?", chances.LOST_ZEROS
        )


def _are_cut_short(codes: DistinctValues, is_short: np.ndarray) -> bool:
    """As 9810 is among 98101 and 98122: it starts as nearly all do, so it lacks some other digit."""
    firsts = np.asarray(pc.utf8_slice_codeunits(codes.text, 0, 1).dictionary_encode().indices)
    is_usual = firsts == np.bincount(firsts, codes.counts).argmax()
    return codes.share(is_usual) >= _OF_ONE_REGION and bool(is_usual[is_short].mean() > 0.5)

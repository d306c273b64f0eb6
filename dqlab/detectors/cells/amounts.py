"""Numbers in text: with units, suffixes, currency signs or thousands separators."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display
from dqlab.detectors import ambiguous_numbers, chances
from dqlab.detectors.ambiguous_numbers import NONE, Doubt
from dqlab.detectors.cells.placeholders import blank_words
from dqlab.detectors.chances import LIKELY
from dqlab.detectors.columns.text import MOSTLY
from dqlab.detectors.defect import Claim, Defect
from dqlab.detectors.registry import Stage, cell_detector
from dqlab.detectors.remedies.recipes import split_amount
from dqlab.detectors.search import CellSearch, escaped
from dqlab.table.labels import ColumnKey
from dqlab.table.parsing import markers, numbers

_WITH_UNITS = Claim("numbers_with_units", "has {cells} with a number written as text with a unit")
_AS_TEXT = Claim("numbers_as_text", "has {cells} with a number written as text")
# The commonest values are probed first, to leave early.
PROBED = 300
# For each dimension, the spellings of its units and their sizes.
_DIMENSIONS: tuple[dict[str, float], ...] = (
    {
        "mg": 1e-3,
        "g gr gram gramme": 1,
        "kg kilo kilogram": 1e3,
        "oz ounce": 28.349523125,
        "lb pound": 453.59237,
    },
    {"mm": 1e-3, "cm": 0.01, "m meter metre": 1, "km kilometer kilometre": 1e3, "in inch inche": 0.0254}
    | {"ft foot feet": 0.3048, "mi mile": 1609.344},
    {"ml": 1e-3, "cl": 0.01, "dl": 0.1, "l liter litre": 1},
    {"ms msec": 1e-3, "s sec second": 1, "min minute": 60, "h hr hour": 3600, "d day": 86_400},
    {"y yr year": 1},
    {"% pct percent": 1},
    *(
        {spelled: 1.0}
        for spelled in ("$ usd dollar", "€ eur euro", "£ gbp", "°c c celsius", "°f f fahrenheit")
    ),
)
_UNITS = {
    word: (spelled.split()[0], dimension, size)
    for dimension, units in enumerate(_DIMENSIONS)
    for spelled, size in units.items()
    for word in spelled.split()
}
_MAGNITUDES = {
    "k": 1e3,
    "m": 1e6,
    "mn": 1e6,
    "million": 1e6,
    "b": 1e9,
    "bn": 1e9,
    "billion": 1e9,
    "thousand": 1e3,
    "hundred": 1e2,
    "dozen": 12,
    "lakh": 1e5,
    "crore": 1e7,
    "trillion": 1e12,
}
# What follows the number is then the rest of a date, an address or a code.
_NO_UNIT = re.compile(rf"^(?![\w%°]|{numbers.CURRENCY}).|\d.|^\d|\W\d")
_CURRENCY = re.compile(numbers.CURRENCY, re.IGNORECASE)
_ACCOUNTING_ZERO = re.compile(rf"(?:{numbers.CURRENCY})\s*-|-\s*(?:{numbers.CURRENCY})", re.IGNORECASE)
_PLACEHOLDERS, _NEGATIVE = markers.SURE | markers.UNSURE, re.compile(r"[-−(]\d")
_DIGITS = "(?P<digits>[.,]?\\d(?:[\\d.,' \u00a0\u2009\u202f\u2019]*\\d)?(?:[eE][+-]?\\d+)?)"


def has_digits(words: pd.Series) -> bool:
    """A quick test, which spares columns of plain words the parsers."""
    return len(words) > 0 and any(map(str.isdigit, set("".join(words.index.to_numpy(object)[:PROBED]))))


def without_placeholders(words: pd.Series) -> tuple[pd.Series, list[str]]:
    """Among numbers or dates, even "unknown" and "none" stand for a missing value.

    Among other negative numbers, -999 may be real.
    """
    held = words.index.to_numpy(object)
    is_standing_in = np.fromiter(map(_PLACEHOLDERS.__contains__, map(str.lower, held)), bool, len(held))
    if any(map(_NEGATIVE.match, held[is_standing_in])) and any(map(_NEGATIVE.match, held[~is_standing_in])):
        is_standing_in[is_standing_in] = [not _NEGATIVE.match(word) for word in held[is_standing_in]]
    return words[~is_standing_in], words.index[is_standing_in].tolist()


def commonest(words: pd.Series) -> pd.Series:
    """The words to probe, with no placeholders among them."""
    return without_placeholders(escaped(words[: 2 * PROBED]))[0][:PROBED]


def _name_of(unit: str) -> str:
    """Its first word, in one spelling: "oz" for "OZ.", "ounces" and "oz. can"."""
    word = unit.split()[0].rstrip(".") if unit else ""
    return next(
        (_UNITS[form][0] for form in (word, word.removesuffix("s")) if form in _UNITS),
        word.removesuffix("s") or word,
    )


def _votes(words: pd.Series) -> numbers.DecimalMarkVotes:
    digits = pc.extract_regex(pa.array(words.index, pa.string()), _DIGITS).field("digits")
    return numbers.votes(digits, words.to_numpy())


def _is_amount(word: str) -> bool:
    found = (split_amount(word, decimal) for decimal in ".,")
    return any(not _NO_UNIT.search(one[1]) for one in found if one)


def _accounting_zeros(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    """A spreadsheet's accounting format writes 0 as a currency sign and a dash."""
    words = search.words(key)[:PROBED].index
    zeros = {word: word.replace("-", "0") for word in words if _ACCOUNTING_ZERO.fullmatch(word)}
    if zeros and sum(map(_is_amount, words)) >= len(words) / 2:
        question = f"Does {display.quoted(next(iter(zeros)))} in {key} stand for 0?"
        reason = "The accounting format of spreadsheets writes 0 as a dash."
        yield search.defect(key, None, "map", reason, LIKELY, question, mapping=zeros)


@cell_detector("Numbers", Stage.NUMBERS)
def amounts(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    if not has_digits(search.words(key)):
        return
    yield from _accounting_zeros(search, key)
    probed = commonest(search.words(key))
    if not len(probed) or probed[list(map(_is_amount, probed.index))].sum() < probed.sum() / 2:
        return
    words, placeholders = without_placeholders(escaped(search.words(key)))
    if words[ambiguous_numbers.are_codes(words.index)].sum() >= 0.01 * words.sum():
        return
    coded = search.coded(key)
    assert coded is not None
    # Cells that are numbers already speak for the column too.
    others = coded.counts.sum() - search.words(key).sum()
    for decimal, doubt in ambiguous_numbers.of_decimal_mark(words, _votes(words), key):
        yield from _AmountColumn(search, key, words, decimal, doubt, placeholders, others).defects()


def _split(words: pd.Series, decimal: str) -> pd.DataFrame:
    """Each `word` that is an amount, with its `number`, its `unit`, the unit's `name`, and its `count`."""
    found = (
        (word, split_amount(word, decimal), count)
        for word, count in zip(words.index.tolist(), words.tolist(), strict=True)
    )
    rows = [(word, float(one[0]), one[1], count) for word, one, count in found if one]
    read = pd.DataFrame(rows, columns=["word", "number", "unit", "count"])
    names = {unit: _name_of(unit) for unit in read["unit"].unique() if not _NO_UNIT.search(unit)}
    read = read[read["unit"].isin(list(names))]
    return read.assign(name=read["unit"].map(names))


class _AmountColumn:
    def __init__(
        self,
        search: CellSearch,
        key: ColumnKey,
        words: pd.Series,
        decimal: str,
        doubt: Doubt,
        placeholders: list[str],
        others: int,
    ) -> None:
        self._search, self._key, self._decimal, self._doubt = search, key, decimal, doubt
        self._placeholders, self._others, self._rows = placeholders, others, words.sum() + others
        self._read = read = _split(words, decimal)
        named = read[read["name"] != ""].groupby("name")["count"].sum()
        self._usual = named.idxmax() if len(named) else ""
        label = str(key).lower()
        self._is_in_label = self._usual in (label if len(self._usual) > 2 else re.split(r"[\W_]+", label)[1:])

    def _covers(self, factors: dict[str, float]) -> bool:
        count = self._read["count"][self._read["unit"].isin([*factors, ""])].sum()
        return bool(count) and count + self._others >= MOSTLY * self._rows

    def _offer(self, factors: dict[str, float], reason: str, doubt: Doubt) -> Iterator[Defect]:
        if not any(one.remedy.kind == "blank" and one.key == self._key for one in self._search.defects[-1:]):
            yield from blank_words(self._search, self._key, self._placeholders)
        doubt = doubt & self._doubt & ambiguous_numbers.of_zeros(self._read["word"], self._key)
        yield self._search.defect(
            self._key,
            _WITH_UNITS if factors else _AS_TEXT,
            "parse_number",
            reason,
            doubt.confidence,
            doubt.question,
            is_guess=not doubt.is_more_likely_than_not or (bool(factors) and len(self._read) == 1),
            decimal=self._decimal,
            units=factors,
        )

    def defects(self) -> Iterator[Defect]:
        read, key, usual = self._read, self._key, self._usual
        units = {unit: _name_of(unit) for unit in read["unit"].unique()}
        same = {unit: 1.0 for unit, name in units.items() if unit and name == usual}
        if magnitudes := self._magnitudes(units):
            question = f"Do the suffixes in {key} stand for thousands, millions and billions?"
            yield from self._offer(
                magnitudes,
                "Its numbers have suffixes such as k and M.",
                Doubt(question, chances.MAGNITUDE_SUFFIX),
            )
        elif len(set((converted := self._converted(units)).values())) > 1 and self._covers(converted):
            doubt = Doubt(f"{key} mixes units. Should all be converted to {usual}?", chances.CONVERTED_UNITS)
            yield from self._offer(converted, f"Its numbers are in several units, most often {usual}.", doubt)
        elif usual == "%" and self._covers(same):
            yield from self._percentages(same)
        elif usual and self._has_a_unit() and self._covers(same):
            is_known = usual in _UNITS or bool(_CURRENCY.fullmatch(usual))
            doubt = ambiguous_numbers.of_units(read[read["unit"].isin(list(same))], key, is_known)
            reason = f"Its numbers are written with the unit {usual}, which is dropped."
            yield from self._offer(same, reason, doubt if doubt.question else self._doubt_about_the_unit())
        elif self._covers({}):
            bare = read["word"][read["unit"] == ""].tolist()
            yield from self._offer({}, "It holds numbers as text.", ambiguous_numbers.of_digits(bare, key))

    def _doubt_about_the_unit(self) -> Doubt:
        """A currency sign is a number's format. Without any other unit, 5 kg and 5 lb look alike."""
        if (
            (doubt := self._doubt_about_bare_numbers()).question
            or self._is_in_label
            or _CURRENCY.fullmatch(self._usual)
        ):
            return doubt
        return NONE._replace(
            question=f"Can the unit {self._usual} be dropped from the values of {self._key}?"
        )

    def _doubt_about_bare_numbers(self) -> Doubt:
        if self._is_in_label or not (self._others or self._read["number"][self._read["unit"] == ""].any()):
            return NONE
        return Doubt(f"Are the numbers with no unit in {self._key} in {self._usual} too?", LIKELY)

    def _has_a_unit(self) -> bool:
        """A stray letter after a few numbers is a slip, and in "12a" or "3rd" it is part of a code."""
        own = self._read[self._read["name"] == self._usual]
        is_common = own["count"].sum() >= 0.5 * self._rows
        is_word = len(self._usual) > 2 and (is_common or self._usual in str(self._key).lower())
        return self._usual in _UNITS or not self._usual.isalpha() or is_word

    def _magnitudes(self, units: dict[str, str]) -> dict[str, float]:
        bare = {unit: _CURRENCY.sub("", unit).strip() for unit in units if unit}
        found = {
            unit: _MAGNITUDES.get(rest, 1.0) for unit, rest in bare.items() if rest in _MAGNITUDES or not rest
        }
        used = {bare[unit] for unit in found} - {""}
        currencies = {sign for unit in found for sign in _CURRENCY.findall(unit)}
        # "5 m" is metres and "5b" a code, but "5M" and "$5m" are millions.
        is_plain = used in ({"m"}, {"b"}) and not (currencies or self._read["word"].str.endswith("M").any())
        return found if used and len(currencies) < 2 and not is_plain and self._covers(found) else {}

    def _converted(self, units: dict[str, str]) -> dict[str, float]:
        _, dimension, size = _UNITS.get(self._usual, ("", -1, 1))
        known = {unit: _UNITS[name] for unit, name in units.items() if name in _UNITS}
        return {
            unit: float(f"{own / size:.12g}") for unit, (_, kind, own) in known.items() if kind == dimension
        }

    def _percentages(self, signs: dict[str, float]) -> Iterator[Defect]:
        """Dropping the sign is safe unless the bare numbers look like fractions of the others."""
        read, key = self._read, self._key
        signed = read[read["unit"].isin(list(signs))]
        with_sign, bare = signed["number"].abs(), read["number"][read["unit"] == ""].abs()
        are_fractions = len(bare) > 0 and bare.max() <= 1 and with_sign.median() > 10 * bare.median() > 0
        question = (
            f"Should values such as {display.quoted(signed['word'].iloc[0])} in {key} be divided by 100?"
        )
        doubt = Doubt(
            question, chances.PERCENT_AMONG_FRACTIONS if are_fractions else chances.PERCENT_AS_FRACTION
        )
        yield from self._offer(dict.fromkeys(signs, 0.01), "A percent sign means hundredths.", doubt)
        if not are_fractions:
            doubt = ambiguous_numbers.of_units(signed, key, is_known=True) & self._doubt_about_bare_numbers()
            yield from self._offer(
                signs, "Its numbers are written with a percent sign, which is dropped.", doubt
            )

"""Numbers in text: with units, suffixes, currency signs or thousands separators."""

import re

import pandas as pd

from dqlab import display
from dqlab.repair.proposing import doubts, likeness, text
from dqlab.repair.proposing.bench import Bench
from dqlab.repair.recipes import split_amount
from dqlab.tables.labels import ColumnKey
from dqlab.tables.parsing import markers

MOSTLY, PROBED = 0.85, 300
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
}
# What follows the number is then the rest of a date, an address or a code.
_NO_UNIT = re.compile(r"^[^\w$€£¥₹%°]|\d.|^\d|\W\d")
_COMMA_IS_DECIMAL = re.compile(r"(\d,\d{1,2}(?!\d)|\d,\d{4}|(?<![\d.,])0,\d|\.\d{3},\d|\.\d{3}\.\d{3})")
_POINT_IS_DECIMAL = re.compile(r"(\d\.\d{1,2}(?!\d)|\d\.\d{4}|(?<![\d.,])0\.\d|,\d{3}\.\d|,\d{3},\d{3})")


def without_placeholders(words: pd.Series) -> tuple[pd.Series, list[str]]:
    """Among numbers or dates, even "unknown" and "none" stand for a missing value."""
    is_standing_in = words.index.str.lower().isin(markers.SURE | markers.UNSURE)
    return words[~is_standing_in], words.index[is_standing_in].tolist()


def _name_of(unit: str) -> str:
    """Its first word, in one spelling: "oz" for "OZ.", "ounces" and "oz. can"."""
    word = unit.split()[0].rstrip(".") if unit else ""
    return next(
        (_UNITS[form][0] for form in (word, word.removesuffix("s")) if form in _UNITS),
        word.removesuffix("s") or word,
    )


def _decimal_mark(words: pd.Series) -> str:
    commas, points = (
        sum(bool(mark.search(word)) for word in words.index[:5000])
        for mark in (_COMMA_IS_DECIMAL, _POINT_IS_DECIMAL)
    )
    return "," if commas > points else "."


def _is_amount(word: str, decimal: str) -> bool:
    return (found := split_amount(word, decimal)) is not None and not _NO_UNIT.search(found[1])


def amounts(bench: Bench, key: ColumnKey) -> None:
    if not len(bench.words(key)):
        return
    words, stand_ins = without_placeholders(bench.words(key))
    probed, decimal = words[:PROBED], _decimal_mark(words[:PROBED])
    if (
        not len(words)
        or probed[[_is_amount(word, decimal) for word in probed.index]].sum() < probed.sum() / 2
    ):
        return
    decimal = _decimal_mark(words)
    rows = [(word, *found, count) for word, count in words.items() if (found := split_amount(word, decimal))]
    read = pd.DataFrame(rows, columns=["word", "number", "unit", "count"])
    # Digits with leading zeros are codes, and so are phone numbers.
    if read["count"][read["word"].str.match(r"0\d|\+\d{9,}$")].sum() >= 0.01 * words.sum():
        return
    read = read[[not _NO_UNIT.search(unit) for unit in read["unit"]]]
    read = read.assign(name=read["unit"].map({unit: _name_of(unit) for unit in read["unit"].unique()}))
    coded = bench.coded(key)
    assert coded is not None
    # Cells that are numbers already speak for the column too.
    _Column(
        bench, key, read, decimal, stand_ins, words.sum(), coded.counts.sum() - bench.words(key).sum()
    ).propose()


class _Column:
    def __init__(
        self,
        bench: Bench,
        key: ColumnKey,
        read: pd.DataFrame,
        decimal: str,
        stand_ins: list[str],
        texts: int,
        others: int,
    ) -> None:
        self._bench, self._key, self._read, self._decimal = bench, key, read, decimal
        self._stand_ins, self._texts, self._others = stand_ins, texts, others
        named = read[read["name"] != ""].groupby("name")["count"].sum()
        self._usual = named.idxmax() if len(named) else ""

    def _covers(self, factors: dict[str, float]) -> bool:
        count = self._read["count"][self._read["unit"].isin([*factors, ""])].sum()
        return bool(count) and count + self._others >= MOSTLY * (self._texts + self._others)

    def _offer(self, factors: dict[str, float], reason: str, confidence: float, question: str = "") -> None:
        if not any(fix.kind == "blank" and fix.column == self._key.label for fix in self._bench.fixes[-1:]):
            text.blank_words(self._bench, self._key, self._stand_ins)
        finding = "numbers_with_units" if factors else "numbers_as_text"
        given = {"column": self._key, "decimal": self._decimal, "units": factors}
        self._bench.propose("parse_number", reason, confidence, finding, question, **given)

    def propose(self) -> None:
        read, key, usual = self._read, self._key, self._usual
        units = dict(zip(read["unit"], read["name"], strict=True))
        same = {
            unit: 1.0
            for unit, name in units.items()
            if unit and (name == usual or _is_misspelled(name, usual))
        }
        if magnitudes := self._magnitudes(units):
            question = f"Do the suffixes in {key} stand for thousands, millions and billions?"
            self._offer(magnitudes, "Its numbers have suffixes such as k and M.", 0.7, question)
        elif len(set((converted := self._converted(units)).values())) > 1 and self._covers(converted):
            question = f"{key} mixes units. Should all be converted to {usual}?"
            self._offer(converted, f"Its numbers are in several units, most often {usual}.", 0.8, question)
        elif usual == "%" and self._covers(same):
            self._percentages(same)
        elif usual and self._has_a_unit() and self._covers(same):
            question = doubts.of_units(read[read["unit"].isin(list(same))], key, usual in _UNITS)
            reason = f"Its numbers are written with the unit {usual}, which is dropped."
            self._offer(same, reason, 0.4 if question else 0.95, question)
        elif self._covers({}):
            question = doubts.of_digits(read["word"][:PROBED].tolist(), key)
            self._offer({}, "It holds numbers as text.", 0.4 if question else 0.95, question)

    def _has_a_unit(self) -> bool:
        """A stray letter after a few numbers is a slip, and in "12a" or "3rd" it is part of a code."""
        own = self._read[self._read["name"] == self._usual]
        is_common = own["count"].sum() >= 0.5 * (self._texts + self._others)
        is_word = len(self._usual) > 2 and (is_common or self._usual in str(self._key).lower())
        return self._usual in _UNITS or not self._usual.isalpha() or is_word

    def _magnitudes(self, units: dict[str, str]) -> dict[str, float]:
        bare = {unit: unit.strip("$€£¥₹ ") for unit in units if unit}
        found = {
            unit: _MAGNITUDES.get(rest, 1.0) for unit, rest in bare.items() if rest in _MAGNITUDES or not rest
        }
        used = {bare[unit] for unit in found} - {""}
        # "5 m" is metres and "5b" a code, but "5M" and "$5m" are millions.
        is_plain = used in ({"m"}, {"b"}) and not self._read["word"].str.contains(r"M$|[$€£¥₹]").any()
        return found if used and not is_plain and self._covers(found) else {}

    def _converted(self, units: dict[str, str]) -> dict[str, float]:
        _, dimension, size = _UNITS.get(self._usual, ("", -1, 1))
        known = {unit: _UNITS[name] for unit, name in units.items() if name in _UNITS}
        return {
            unit: float(f"{own / size:.12g}") for unit, (_, kind, own) in known.items() if kind == dimension
        }

    def _percentages(self, signs: dict[str, float]) -> None:
        """Dropping the sign is safe unless the bare numbers look like fractions of the others."""
        read, key = self._read, self._key
        with_sign, bare = (
            read["number"][chosen].abs() for chosen in (read["unit"].isin(list(signs)), read["unit"] == "")
        )
        are_fractions = len(bare) > 0 and bare.max() <= 1 and with_sign.median() > 10 * bare.median() > 0
        example = display.quoted(read["word"][read["unit"].isin(list(signs))].iloc[0])
        question = f"Should values such as {example} in {key} be divided by 100?"
        self._offer(
            dict.fromkeys(signs, 0.01),
            "A percent sign means hundredths.",
            0.8 if are_fractions else 0.3,
            question,
        )
        if not are_fractions:
            self._offer(signs, "Its numbers are written with a percent sign, which is dropped.", 0.9)


def _is_misspelled(name: str, usual: str) -> bool:
    return (
        len(usual) > 5 and len(name) - len(usual) in (0, 1) and likeness.distances([name], [usual])[0, 0] <= 2
    )

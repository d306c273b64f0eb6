"""What each fix does, in plain pandas. dqlab runs these functions, and copies their source for users.

So they use only functions that can be copied with them, and `values` may have any dtype.
"""

import functools
import math
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from dqlab.detectors.remedies.merging import is_text, replaced
from dqlab.detectors.spikes import along_time, flat_repeats, spike_heights
from dqlab.table.parsing.numbers import currency_pattern, digits_pattern


def each(values: pd.Series, change: Callable[[object], object]) -> pd.Series:
    """Calls `change` once for each distinct value. Where it gives None, so does this."""
    codes, distinct = pd.factorize(values)
    found = np.fromiter([*map(change, distinct.tolist()), None], object, len(distinct) + 1)
    return pd.Series(found[codes], values.index, dtype=object)


def each_text(values: pd.Series, change: Callable[[str], object]) -> pd.Series:
    """Other cells stay as they are, and so does text for which `change` gives None."""
    new = each(values, lambda value: change(value) if isinstance(value, str) else None)
    return replaced(values, new.notna(), new)


def as_text(value: object) -> str:
    """A code is the same whether a batch has it as text, as an integer or as a float."""
    text = str(value).strip().replace("\u2212", "-")
    return text[:-2] if text.endswith(".0") and text[-3:-2].isdecimal() else text


def is_among(values: pd.Series, listed: Iterable[object]) -> pd.Series:
    """Whether each cell reads like one of those listed, by `as_text`."""
    spelled = set(map(as_text, listed))
    codes, distinct = pd.factorize(values)
    # Only the values that may be listed are spelled out.
    may_be, held = np.ones(len(distinct), dtype=bool), distinct.to_series()
    if is_text(values) and all(text.isascii() for text in spelled):
        may_be = held.str.strip().str.replace("\u2212", "-").isin([*spelled, *(f"{s}.0" for s in spelled)])
    elif values.dtype == np.float64:
        may_be = held.isin([float(s) for s in spelled if re.fullmatch(r"-?(inf|\d+(\.\d+)?(e[-+]\d+)?)", s)])
    places, found = np.flatnonzero(may_be), np.zeros(len(distinct) + 1, dtype=bool)
    found[places] = [as_text(value) in spelled for value in distinct[places].tolist()]
    return pd.Series(found[codes], values.index)


def trim(values: pd.Series) -> pd.Series:
    return values.str.strip() if is_text(values) else each_text(values, str.strip)


def blank(
    values: pd.Series, listed: Sequence[object] = (), low: float | None = None, high: float | None = None
) -> pd.Series:
    is_wrong = is_among(values, listed) if listed else False
    if low is not None or high is not None:
        numbers = pd.to_numeric(values, errors="coerce").astype(float)
        is_wrong |= (numbers < (-np.inf if low is None else low)) | (
            numbers > (np.inf if high is None else high)
        )
    return replaced(values, is_wrong, None)


def clip(values: pd.Series, low: float | None = None, high: float | None = None) -> pd.Series:
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    values = values if low is None else replaced(values, numbers < low, low)
    return values if high is None else replaced(values, numbers > high, high)


def respell(values: pd.Series, mapping: dict[Hashable, object]) -> pd.Series:
    spelled = {str(old): new for old, new in mapping.items()}
    new = each(values, lambda value: mapping.get(value, spelled.get(str(value))))
    return replaced(values, new.notna(), new)


def correct(
    values: pd.Series, keys: pd.Series, table: dict[Hashable, object], fill_missing: bool = False
) -> pd.Series:
    spelled = {as_text(key): value for key, value in table.items()}
    expected = each(keys, lambda key: spelled.get(as_text(key)))
    # A cell that is a number stays one, although the table may have been learned from text.
    is_number = each(values, lambda value: not isinstance(value, str | bool | pd.Timestamp) or None).notna()
    is_number |= values.isna() & is_number.any()
    numbers = pd.to_numeric(expected[is_number], errors="coerce", dtype_backend="numpy_nullable")
    expected = replaced(expected, is_number, numbers.astype(object).reindex(values.index))
    differs = each(values, as_text) != each(expected, as_text)
    return replaced(values, expected.notna() & differs & (values.notna() | fill_missing), expected)


@functools.cache
def amount_pattern(decimal: str) -> re.Pattern[str]:
    """Its groups are what comes before the digits, the digits, and what follows."""
    start = rf"(?:[-+−–(\s]|{currency_pattern()})*"
    return re.compile(rf"({start})({digits_pattern(decimal)})(?!\d)(.*)", re.DOTALL)


@functools.lru_cache(maxsize=1024)
def sign_and_unit(before: str, after: str) -> tuple[str, str] | None:
    """From the text on either side of an amount's digits. None if its signs make no sense."""
    signs = re.findall("[-−–(]", before)
    if "(" in before:
        if ")" not in after:
            return None
        after = after.replace(")", "", 1)
    if trailing := re.fullmatch(r"[-−](\s.*|\W?)|(\s*[^\w\s])[-−]", after):
        signs, after = [*signs, "-"], trailing[1] or trailing[2] or ""
    unit = re.sub(r"[-+−–(\s]", "", before) + after
    return None if len(signs) > 1 else ("-" if signs else "", unit.strip().lower())


def split_amount(text: str, decimal: str) -> tuple[int | float | Decimal, str] | None:
    """The number, with every digit, and its unit or currency in lower case."""
    whole, mark, fraction = text.removeprefix("-").partition(decimal)
    if (
        len(text) < 16 and whole.isdecimal() and (fraction.isdecimal() or not mark)
    ):  # There is nothing to split.
        return float(text.replace(",", ".")) if mark else int(text), ""
    if not (found := amount_pattern(decimal).fullmatch(text.strip())):
        return None
    before, digits, after = found.groups()
    is_id = len(digits) >= 16 and digits.isdecimal()
    if is_id or not (around := sign_and_unit(before, after)):
        return None
    digits = digits.replace("," if decimal == "." else ".", "").replace(",", ".")
    if not digits.replace(".", "").isdecimal():
        digits = re.sub(r"[^\d.eE+-]", "", digits)
    sign, unit = around
    if math.isinf(number := float(plain := sign + digits)):
        return None
    if digits.isdecimal():
        return int(plain), unit
    return number if len(plain) < 16 or Decimal(repr(number)) == Decimal(plain) else Decimal(plain), unit


def parse_number(values: pd.Series, decimal: str = ".", units: dict[str, float] | None = None) -> pd.Series:
    """`units` has the factor of each unit that is allowed."""
    factors = {"": 1} | {str(unit).lower(): factor for unit, factor in (units or {}).items()}

    def parsed(text: str) -> int | float | Decimal | None:
        number, unit = split_amount(text, decimal) or (0.0, "?")
        if unit not in factors:
            return None
        return number if factors[unit] == 1 else float(f"{float(number) * factors[unit]:.15g}")

    return each_text(values, parsed)


def parse_date(values: pd.Series, formats: Sequence[str], latest_year: int | None = None) -> pd.Series:
    """The first format that fits is taken. Times with an offset are brought to UTC.

    Years of two digits go up to 2068, or to an earlier `latest_year`.
    """
    codes, distinct = pd.factorize(values)
    waiting = pd.Series(distinct.to_numpy(object), dtype=object)
    waiting = waiting[np.fromiter((isinstance(value, str) for value in waiting), bool)].str.strip()
    stamps, is_parsed = np.full(len(distinct) + 1, None), np.zeros(len(distinct) + 1, dtype=bool)
    for spelling in formats:
        found = pd.to_datetime(waiting, format=spelling, errors="coerce", utc="%z" in spelling.lower())
        if latest_year and "%y" in spelling:
            found = found.mask(found.dt.year > latest_year, found - pd.DateOffset(years=100))
        waiting, found = waiting[found.isna()], found.dropna()
        stamps[found.index], is_parsed[found.index] = found.to_numpy(object), True
    return replaced(values, is_parsed[codes], pd.Series(stamps[codes], values.index, dtype=object))


def blank_spikes(values: pd.Series, time: pd.Series, groups: Sequence[pd.Series], size: float) -> pd.Series:
    heights = spike_heights(along_time(values, time, groups))
    return replaced(values, heights.reindex(range(len(values))) > size, None)


def blank_flat(
    values: pd.Series,
    time: pd.Series,
    groups: Sequence[pd.Series],
    max_rows: int,
    ignore: Sequence[float] = (),
) -> pd.Series:
    repeats = flat_repeats(along_time(values, time, groups), max_rows, ignore)
    return replaced(values, repeats.reindex(range(len(values)), fill_value=False), None)


def codes_of(columns: Sequence[pd.Series]) -> pd.Series:
    """Rows that agree in all these columns have the same code."""
    codes = np.zeros(len(columns[0]), dtype=int)
    for values in columns:
        try:
            own = pd.factorize(values)[0]
        except (TypeError, NotImplementedError):  # Lists and the like.
            own = pd.factorize(values.astype(object).map(repr))[0]
        codes = pd.factorize(codes * (len(codes) + 1) + own + 1)[0]
    return pd.Series(codes, columns[0].index)


def key_codes(key: Sequence[pd.Series]) -> pd.Series:
    """A row whose key is missing shares it with no other."""
    is_missing = np.any([values.isna() for values in key], axis=0)
    return codes_of(key).mask(is_missing, -1 - np.arange(len(is_missing)))


def collapsed(values: pd.Series, codes: pd.Series, how: str) -> pd.Series:
    """The first row of each key gets the one value that stands for all of them."""
    is_used = codes.duplicated(keep=False) & values.notna()
    own, keys = values[is_used], codes[is_used]
    pairs = codes_of([keys, own]) if len(own) else keys
    if how == "mode":
        order = np.argsort(-pairs.map(pairs.value_counts()).to_numpy(), kind="stable")
        own, keys = own.iloc[order], keys.iloc[order]
    is_chosen = ~keys.duplicated(keep="last" if how == "last" else "first")
    chosen = pd.Series(own[is_chosen].to_numpy(object), keys[is_chosen], dtype=object)
    if how not in ("first", "last", "mode"):
        # Equal values are left as they are, since their mean can differ in its last digit.
        is_figured = (pairs.groupby(keys).transform("nunique") > 1) | (how == "sum")
        figures = own[is_figured].infer_objects().groupby(keys[is_figured]).agg(how)
        chosen = replaced(
            chosen, chosen.index.isin(figures.index), figures.astype(object).reindex(chosen.index)
        )
    return replaced(values, codes.isin(chosen.index) & ~codes.duplicated(), chosen.reindex(codes))

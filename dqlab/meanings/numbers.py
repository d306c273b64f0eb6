"""What a column of numbers means. The first test that fits decides."""

from dataclasses import replace

import numpy as np

from dqlab.meanings.names import DIFFERENCE, NUMBER, STEP
from dqlab.meanings.sample import FEW, NumberSample
from dqlab.summaries import ragged
from dqlab.table import exact
from dqlab.table.meanings import (
    AMOUNT,
    CALENDAR,
    CODE,
    CONSTANT,
    COUNT,
    FLAG,
    KEY,
    RATING,
    RUNNING_NUMBER,
    SHARE,
    TIME,
    YEAR,
    Meaning,
)

# With fewer values than this, their spread says nothing of what they are.
_FEWEST = 30
# Whole numbers that all lie here are years, whatever their name. Recent ones get narrower bounds.
_PLAIN_YEARS, _RECENT_YEARS = (1800, 2040), (1900, 2100)
# Times as digits: 20240131, and seconds or milliseconds since 1970, from 2001 to 2039.
_WRITTEN_DAYS, _SECONDS = (18000101, 21001231), (1e9, 2.2e9)
# A running number may have gaps: its span is up to so many times its count.
_WIDEST_SPAN = 3
# Values are unique by design if chance would have repeated so many of them.
_REPEATS_BY_CHANCE = 8
# Equally long numbers are keys or codes from so many digits, unless they are as round as amounts are.
_DIGITS_OF_A_KEY, _DIGITS_OF_A_CODE = 8, 3
_MOST_CATEGORIES = 12
# Unnamed whole numbers with a larger median are taken for amounts, such as incomes.
_LARGEST_USUAL_COUNT = 50
_SCALES = (5, 10, 100)
_PLAIN_SCALES = ((1, 5), (1, 7), (1, 10), (0, 10))


def of_numbers(sample: NumberSample, hint: str) -> Meaning:
    found = _of_the_calendar(sample, hint) if sample.is_whole else None
    if found or sample.distinct == 1:
        return found or Meaning(RUNNING_NUMBER if hint == STEP else CONSTANT)
    has_two_values = sample.distinct == 2 or (
        sample.high > sample.low and sample.distinct <= FEW * sample.count + 2
    )
    if sample.is_whole and sample.fits(0, 1) and has_two_values:
        return Meaning(FLAG, low=0, high=1) if hint != COUNT else Meaning.of(COUNT)
    if hint == DIFFERENCE:
        return Meaning(AMOUNT)
    found = _bounded(sample, hint)
    if not found and sample.is_whole:
        found = _identifier(sample, hint) or _code(sample, hint) or _small_whole_numbers(sample, hint)
    return found or Meaning(AMOUNT, low=0 if _has_no_sign(sample, hint) else None)


def calendar_part(part: str, sample: NumberSample) -> Meaning:
    if part == YEAR and sample.low >= 1950:
        return Meaning(YEAR, YEAR, *_RECENT_YEARS)
    return Meaning.of(part)


def _of_the_calendar(sample: NumberSample, hint: str) -> Meaning | None:
    if hint in CALENDAR and sample.fits(*CALENDAR[hint]):
        return calendar_part(hint, sample)
    is_unnamed = hint in ("", TIME, STEP) and sample.distinct > 1 and sample.count >= 10
    if is_unnamed and sample.fits(*_PLAIN_YEARS) and sample.high >= _RECENT_YEARS[0]:
        return calendar_part(YEAR, sample)
    if sample.fits(*_WRITTEN_DAYS) and (hint == TIME or sample.distinct >= _FEWEST):
        months, days = sample.core // 100 % 100, sample.core % 100
        if np.mean((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)) >= 1 - FEW:
            return Meaning(TIME)
    is_epoch = any(sample.fits(_SECONDS[0] * unit, _SECONDS[1] * unit) for unit in (1, 1000))
    return Meaning(TIME) if is_epoch and hint in (TIME, STEP) else None


def _bounded(sample: NumberSample, hint: str) -> Meaning | None:
    """Coordinates, shares and ratings that are named so, and fractions that reach up to 1."""
    if hint in ("latitude", "longitude") and not sample.is_whole:
        found = Meaning.of(hint)
        if hint == "longitude" and sample.fits(0, 360) and sample.high > 180:
            return replace(found, low=0, high=360)
        return found if found.high and sample.fits(-found.high, found.high) else None
    if hint == RATING and sample.fits(0, _SCALES[-1]):
        # Rare top marks are real, so a scale must hold nearly every value.
        top = sample.values[-1 - len(sample.values) // 300]
        return Meaning(RATING, low=0, high=next((scale for scale in _SCALES if top <= scale), None))
    is_named = hint in (SHARE, "percent")
    reaches_one = sample.high >= 0.8 and sample.values[-1 - len(sample.values) // 300] <= 1
    if sample.fits(0, 1) and (hint == SHARE or (reaches_one and (is_named or sample.count >= _FEWEST))):
        return Meaning.of("fraction")
    is_percent = hint == "percent" or (hint == SHARE and sample.high >= 10)
    return Meaning.of("percent") if is_percent and sample.fits(0, 100) else None


def _identifier(sample: NumberSample, hint: str) -> Meaning | None:
    if hint == STEP:
        return Meaning(RUNNING_NUMBER)
    span, is_named = sample.high - sample.low, hint in (AMOUNT, COUNT)
    is_dense = sample.is_unique and span < _WIDEST_SPAN * sample.count
    is_consecutive = sample.count == sample.distinct == span + 1 >= 3
    if hint != CODE and (is_dense or is_consecutive) and (sample.count >= _FEWEST or not is_named):
        return Meaning(RUNNING_NUMBER)
    if is_named or hint == CODE:
        return None
    is_long = max(-sample.low, sample.high) > exact.LARGEST_SAFE
    if hint == KEY or is_long or (hint == NUMBER and sample.distinct > _MOST_CATEGORIES):
        return Meaning(KEY if sample.distinct >= 0.9 * sample.count else CODE)
    if not sample.is_unique or sample.low < 0:
        return None
    by_chance = _repeats_by_chance(sample)
    is_by_design = by_chance >= _REPEATS_BY_CHANCE and sample.count - sample.distinct <= by_chance / 4
    return Meaning(KEY) if is_by_design or _are_equally_long(sample, _DIGITS_OF_A_KEY) else None


def _repeats_by_chance(sample: NumberSample) -> float:
    """How many rows would repeat another's value, if they were drawn at random from each tenth's range."""
    edges = sample.core[np.linspace(0, len(sample.core) - 1, 11).astype(int)]
    widths, rows = np.diff(edges) + 1, sample.count / 10
    return float(np.sum(rows + widths * np.expm1(-rows / widths)))


def _are_equally_long(sample: NumberSample, digits: int) -> bool:
    if sample.count < _FEWEST or sample.low < 10 ** (digits - 1):
        return False
    is_one_length = len(f"{sample.low:.0f}") == len(f"{sample.high:.0f}")
    return is_one_length and not np.mean(sample.core % 5 == 0) > 0.6


def _code(sample: NumberSample, hint: str) -> Meaning | None:
    """Unnamed codes are equally long, and keep to far fewer values than their range has."""
    if sample.low < 0 or hint in (AMOUNT, COUNT):
        return None
    if hint == CODE:
        return Meaning(CODE)
    if sample.distinct >= (sample.high - sample.low) / 3 or not _are_equally_long(sample, _DIGITS_OF_A_CODE):
        return None
    keeps_to_few = sample.distinct < min(sample.count - _repeats_by_chance(sample), sample.count / 2) / 3
    return Meaning(CODE) if keeps_to_few else None


def _small_whole_numbers(sample: NumberSample, hint: str) -> Meaning | None:
    """Counts thin out towards the top. Ratings and numbered categories stop short."""
    if sample.low < 0 or hint == AMOUNT:
        return None
    if hint == COUNT:
        return Meaning.of(COUNT)
    values, rows = ragged.run_lengths(sample.core)
    is_dense = len(values) >= 0.9 * (sample.high - sample.low + 1)
    has_tail = sample.high + 1 in sample.values or (len(rows) > 2 and rows[-1] < rows.max() / 8)
    if is_dense and sample.low <= 1 and sample.count >= max(_FEWEST, 5 * len(values)) and not has_tail:
        is_level = rows.min() >= rows.max() / 2
        if (sample.low, sample.high) in _PLAIN_SCALES and not is_level and rows.argmax() > 0:
            return Meaning(RATING, low=0, high=int(sample.high))
        if sample.low == 1 and len(values) <= _MOST_CATEGORIES:
            return Meaning(CODE)
    if sample.count < _FEWEST or sample.median > _LARGEST_USUAL_COUNT:
        return None
    is_poisson = is_dense and 0.7 < sample.core.var() / max(sample.core.mean(), 1) < 1.3
    thins_out = _leans_on_zero(sample) or (has_tail and len(values) <= _MOST_CATEGORIES)
    return Meaning.of(COUNT) if (sample.low <= 1 and thins_out) or is_poisson else None


def _has_no_sign(sample: NumberSample, hint: str) -> bool:
    return sample.low >= 0 and (hint in (AMOUNT, COUNT) or _leans_on_zero(sample))


def _leans_on_zero(sample: NumberSample) -> bool:
    """Whether the values would go well below zero, if their lower tail were as long as their upper one."""
    median = sample.core[len(sample.core) // 2]
    return sample.count >= _FEWEST and sample.high - median >= 1.5 * median

"""Finds the formulas that a table's columns keep, for findings and for suggested rules.

Each column is regressed on those before it, in many small samples of rows, so that some are free of errors
(RANSAC: Fischler and Bolles, 1981). Whole coefficients propose a sum or, among logarithms, a product.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dqlab.detectors.formulas import (
    DAY,
    FEWEST_ROWS,
    Age,
    Elapsed,
    Fit,
    Formula,
    OnTheClock,
    Product,
    Quantity,
    Sum,
    Term,
    Values,
    fitted,
)
from dqlab.table.labels import ColumnKey

# The rows that a formula is first tried on; the samples of them, and their rows beyond one for each term.
_PROBED_ROWS, _SAMPLES, _SPARE_ROWS = 2000, 24, 14
# Columns are searched in overlapping blocks of this many, and in narrow tables their products are too.
_BLOCK, _NARROW, _MOST_TIMES, _MOST_QUANTITIES = 32, 6, 8, 4
# The share of a column's variance that rounding may leave, and below which it is a copy of the others.
_UNEXPLAINED, _COLLINEAR = 0.02, 1e-10
# Two columns with a ratio this near 1 are copies, and not conversions.
_SAME = 0.01
_YEAR = 365.25 * DAY
_UNITS = (0.001, 1, 60, 3600, DAY, 7 * DAY, _YEAR / 12, _YEAR, 365 * DAY)

Relation = dict[Term, int]


def formulas(columns: Mapping[ColumnKey, Quantity]) -> list[Fit]:
    """Those that hold on all but a few rows."""
    rows = next(iter(columns.values())).rows if columns else 0
    if rows < FEWEST_ROWS:
        return []
    probed = np.random.default_rng(0).choice(rows, min(rows, _PROBED_ROWS), replace=False)
    probe = {key: column.read(probed) for key, column in columns.items()}
    # Flags and constants add up in many ways.
    varied = [key for key, own in probe.items() if len(np.unique(own[np.isfinite(own)])) > 2]
    numbers = [key for key in varied if not (columns[key].is_time or columns[key].is_duration)]
    durations = [key for key in varied if columns[key].is_duration]
    times = [key for key in varied if columns[key].is_time][:_MOST_TIMES]
    clocks = [key for key in times if columns[key].is_clock]
    times = [key for key in times if key not in clocks]
    found: dict[frozenset[ColumnKey], Fit] = {}
    with np.errstate(all="ignore"):
        proposals = [*_durations(times, numbers + durations, probe), *_ages(times, numbers, probe)]
        proposals += _clock_durations(clocks, numbers + durations, probe)
        for start in range(0, max(len(numbers) - _BLOCK // 4, 1), _BLOCK * 3 // 4):
            block = numbers[start : start + _BLOCK]
            proposals += [*_products(block, probe), *_sums(block, probe)]
        for forms in sorted(filter(None, proposals), key=lambda forms: len(forms[0].keys)):
            keys = frozenset(forms[0].keys)
            if len(keys) < len(forms[0].keys) or any(known <= keys for known in found):
                continue
            tried = [fit for form in forms if (fit := fitted(form, columns, probed))]
            best = min(tried, key=lambda fit: (fit.rounding, fit.is_broken.sum()), default=None)
            if best and (fit := fitted(best.formula, columns, slice(None))):
                found[keys] = fit
    return list(found.values())


def _durations(times: list[ColumnKey], numbers: list[ColumnKey], probe: Values) -> Iterator[list[Formula]]:
    for (a, b), key in itertools.product(itertools.combinations(times, 2), numbers):
        ratio = _median((probe[b] - probe[a]) / probe[key])
        terms = (Term((a,)), -1 if ratio > 0 else 1), (Term((b,)), 1 if ratio > 0 else -1)
        yield [Elapsed(key, terms, unit) for unit in _UNITS if 0.7 < abs(ratio) / unit < 1.5]


def _clock_durations(
    clocks: list[ColumnKey], numbers: list[ColumnKey], probe: Values
) -> Iterator[list[Formula]]:
    for (a, b), key in itertools.product(itertools.permutations(clocks, 2), numbers):
        ratio = _median((probe[b] - probe[a]) % DAY / probe[key])
        terms = (Term((a,)), -1), (Term((b,)), 1)
        yield [OnTheClock(key, terms, unit) for unit in _UNITS if 0.7 < ratio / unit < 1.5]


def _ages(times: list[ColumnKey], numbers: list[ColumnKey], probe: Values) -> Iterator[list[Formula]]:
    """On one day for all rows."""
    for born, key in itertools.product(times, numbers):
        reached = probe[born] + probe[key] * _YEAR
        until = _median(reached)
        if _median(np.abs(reached - until)) < _YEAR / 2:
            yield [Age(key, ((Term((born,)), -1),), _YEAR, until)]


def _median(values: np.ndarray) -> float:
    known = np.sort(values[np.isfinite(values)])
    return float(known[len(known) // 2] + known[(len(known) - 1) // 2]) / 2 if len(known) else np.nan


def _sums(keys: list[ColumnKey], probe: Values) -> Iterator[list[Formula]]:
    terms = [Term((key,)) for key in keys]
    for pool in (terms, *([*terms, *map(Term, pairs)] for pairs in _multiplied(keys, probe))):
        for relation in _relations(pool, [term.of(probe) for term in pool], 1):
            yield [form for target in _targets(relation) for form in _shifted(relation, target, keys, probe)]


def _multiplied(keys: list[ColumnKey], probe: Values) -> list[list[tuple[ColumnKey, ...]]]:
    """Sets of products to try in a sum: all of them, or else those with what may be a quantity."""
    if len(keys) <= _NARROW:
        return [list(itertools.combinations(keys, 2))] if len(keys) > 3 else []
    whole = [key for key in keys if not np.any(probe[key] % 1 > 0)] if len(keys) < _BLOCK * 3 // 4 else []
    smallest = sorted(whole, key=lambda key: _median(np.abs(probe[key])))[:_MOST_QUANTITIES]
    return [[(key, other) for other in keys if other != key] for key in smallest]


def _shifted(relation: Relation, target: Term, keys: list[ColumnKey], probe: Values) -> list[Formula]:
    """With no constant, and with the one that fits."""
    formula = _with_rare_terms(Sum(target.keys[0], _solved(relation, target), 0), keys, probe)
    offset = _median(probe[formula.target] - formula.of(probe))
    forms = [replace(formula, constant=one) for one in dict.fromkeys([0, round(offset, 6)])]
    # Two columns that are mostly equal, such as a list price and the price paid, need not always be.
    return [form for form in forms if form.constant or len(form.keys) > 2]


def _with_rare_terms(formula: Sum, keys: list[ColumnKey], probe: Values) -> Sum:
    """A part that is nearly always 0, such as a toll, may be so in a whole sample."""
    rare = [key for key in keys if 0 < 2 * np.count_nonzero(probe[key]) < len(probe[key])]
    for key, sign in itertools.product(rare, (1, -1)):
        if key not in formula.keys:
            gap = (probe[formula.target] - formula.of(probe))[is_used := probe[key] != 0]
            if np.mean(np.isclose(gap, sign * probe[key][is_used])) > 0.5:
                formula = replace(formula, terms=(*formula.terms, (Term((key,)), sign)))
    return formula


def _products(keys: list[ColumnKey], probe: Values) -> Iterator[list[Formula]]:
    plain = [Term((key,)) for key in keys]
    pools = [plain]
    for sign in (1, -1) if len(keys) <= 2 * _NARROW else ():
        tops = {key: np.nanmax(np.abs(probe[key])) for key in keys if sign > 0 or np.nanmin(probe[key]) >= 0}
        rates = {key: sign if top <= 1 else sign / 100 for key, top in tops.items() if top <= 100}
        pools += [[Term((one,), scale if one == key else 0) for one in keys] for key, scale in rates.items()]
    for terms in pools:
        for relation in _relations(terms, [np.log(np.abs(term.of(probe))) for term in terms], 2):
            yield [form for target in _targets(relation) for form in _scaled(relation, target, probe)]


def _scaled(relation: Relation, target: Term, probe: Values) -> list[Formula]:
    """With the shortest factors that may fit."""
    formula = Product(target.keys[0], _solved(relation, target), 1)
    actual = probe[formula.target]
    factor = _median((actual / formula.of(probe))[np.abs(actual) >= _median(np.abs(actual))])
    factors = dict.fromkeys(float(f"{factor:.{digits}g}") for digits in (1, 3, 4, 6, 9))
    is_copy = len(relation) == 2 and abs(factor - 1) < _SAME
    # Any two pairs of columns that are mostly equal make a proportion.
    if len(relation) > 3 and any(power < 0 for _, power in formula.terms):
        is_copy = any(_median(np.abs(term.of(probe) - actual)) == 0 for term, _ in formula.terms)
    return [] if is_copy or not np.isfinite(factor) else [replace(formula, constant=one) for one in factors]


def _targets(relation: Relation) -> list[Term]:
    """The columns that it can be solved for: first one that is alone on its side, then from the right."""
    sides = Counter(power > 0 for power in relation.values())
    plain = [term for term, power in relation.items() if abs(power) == len(term.keys) == 1 and not term.scale]
    return sorted(plain, key=lambda term: sides[relation[term] > 0] == 1)[::-1]


def _solved(relation: Relation, target: Term) -> tuple[tuple[Term, int], ...]:
    return tuple((term, -power * relation[target]) for term, power in relation.items() if term != target)


def _commonest_whole(weights: np.ndarray, largest: int) -> list[tuple[int, ...]]:
    """Of the rows that are near whole numbers, the two that are most frequent once rounded."""
    if not len(weights):
        return []
    whole = weights.round()
    is_near = (np.abs(whole).max(axis=1) <= largest) & (np.abs(weights - whole).max(axis=1) < 0.35)
    return [powers for powers, _ in Counter(map(tuple, whole[is_near].astype(int).tolist())).most_common(2)]


def _relations(terms: Sequence[Term], values: Sequence[np.ndarray], largest: int) -> Iterator[Relation]:
    """Whole coefficients, up to `largest`, with which some of the terms add up to a constant."""
    if len(terms) < 2:
        return
    matrix = np.array(values)
    is_known, is_complete = np.isfinite(matrix), np.ones(matrix.shape[1], dtype=bool)
    chosen: list[int] = []
    for at in np.argsort(-is_known.sum(axis=1), kind="stable"):
        if np.sum(is_complete & is_known[at]) >= max(FEWEST_ROWS, len(chosen) + _SPARE_ROWS):
            is_complete &= is_known[at]
            chosen.append(int(at))
    if (size := len(chosen)) < 2:
        return
    chosen.sort()
    rows = np.random.default_rng(0).choice(np.flatnonzero(is_complete), (_SAMPLES, size + 2 * _SPARE_ROWS))
    samples = matrix[chosen].T[rows]
    samples -= samples[:, :1].copy()
    samples -= samples.mean(axis=1, keepdims=True)
    # Gaussian elimination of each sample's covariances leaves the residual variances on the diagonal.
    gram = samples.transpose(0, 2, 1) @ samples
    variances, weights = gram.diagonal(axis1=1, axis2=2).copy(), np.tile(np.eye(size), (_SAMPLES, 1, 1))
    for at in range(size):
        left, own = gram[:, at, at] / variances[:, at], weights[:, at]
        for powers in _commonest_whole(own[left < _UNEXPLAINED], largest):
            if np.count_nonzero(powers) > 1:
                yield {terms[one]: power for one, power in zip(chosen, powers, strict=True) if power}
        slopes = np.where((left > _COLLINEAR)[:, None], gram[:, at + 1 :, at] / gram[:, at, at, None], 0)
        gram[:, at + 1 :, at + 1 :] -= slopes[:, :, None] * gram[:, None, at, at + 1 :]
        weights[:, at + 1 :, : at + 1] -= slopes[:, :, None] * weights[:, None, at, : at + 1]

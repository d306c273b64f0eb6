"""How far apart two distributions are."""

from typing import NamedTuple

import numpy as np

from dqlab.summaries.counts import Counts
from dqlab.table import exact

_Shares = np.ndarray | float
_BINS = 10
_MOST_CATEGORIES, _FEWEST_ROWS, _MATCHES_TO_JUDGE = 100, 5, 100
# What PSI takes for the share of an empty bin.
_LEAST_SHARE = 1e-4
_LEAST_RATIO = 3


class Distances(NamedTuple):
    """`error` bounds what sketches may have added to `ks`."""

    ks: float
    wasserstein: float
    chi_square: float
    psi: float
    jensen_shannon: float
    p_value: float
    error: float


def between_ordered(ours: Counts, theirs: Counts) -> Distances:
    from scipy import special

    values = np.unique(exact.concatenate([ours.values, theirs.values]))
    (a, a_error), (b, b_error) = _rows_up_to(ours, values), _rows_up_to(theirs, values)
    apart = np.abs(a / a[-1] - b / b[-1])
    ks, wasserstein = float(apart.max()), float(apart[:-1] @ exact.rise(values[1:], values[:-1]))
    # The deciles of both together, so that the order of the two does not matter.
    pooled = (a / a[-1] + b / b[-1]) / 2
    cuts = (
        np.arange(len(values))
        if len(values) <= 2 * _BINS
        else np.searchsorted(pooled, np.arange(1, _BINS) / _BINS)
    )
    cuts = np.unique(np.append(cuts, len(values) - 1))
    chi_square, _, psi, jensen_shannon = _of_bins(np.diff(a[cuts], prepend=0), np.diff(b[cuts], prepend=0))
    p_value = float(special.kolmogorov(ks * np.sqrt(a[-1] * b[-1] / (a[-1] + b[-1]))))
    return Distances(ks, wasserstein, chi_square, psi, jensen_shannon, p_value, a_error + b_error)


def between_values(
    ours: np.ndarray, theirs: np.ndarray, totals: tuple[int, int], error: float
) -> Distances | None:
    """From each value's count on both sides; None if the values hardly repeat.

    Rare values are pooled, or chance alone would set the sides apart. But if values repeat within a side far
    more often than across the two, the sides have different values, and pooling would hide it.
    """
    repeats = [
        float(side @ (side - 1.0)) / max(total * (total - 1), 1)
        for side, total in zip((ours, theirs), totals, strict=True)
    ]
    due = np.sqrt(repeats[0] * repeats[1]) * totals[0] * totals[1]
    if not error and due >= _MATCHES_TO_JUDGE and ours @ theirs < due / 4:
        return between_categories(ours, theirs, totals, 0)
    # By their rows on both sides: by shares, those that chance favoured on the smaller side would be picked.
    common = np.argsort(-(ours + theirs), kind="stable")[:_MOST_CATEGORIES]
    if len(ours) > 2 * _BINS:
        common = common[(ours + theirs)[common] >= _FEWEST_ROWS]
    if not len(common) and (error or due < _MATCHES_TO_JUDGE):
        return None
    return between_categories(ours[common], theirs[common], totals, error * len(common))


def between_categories(
    ours: np.ndarray, theirs: np.ndarray, totals: tuple[int, int], error: float
) -> Distances:
    """The rest of the totals is one more category. KS and Wasserstein are the total variation."""
    a, b = (np.append(side, total - side.sum()) for side, total in zip((ours, theirs), totals, strict=True))
    variation = float(np.abs(a / totals[0] - b / totals[1]).sum() / 2)
    chi_square, p_value, psi, jensen_shannon = _of_bins(a, b)
    return Distances(variation, variation, chi_square, psi, jensen_shannon, p_value, error)


def from_reference(
    table: np.ndarray, reference: np.ndarray, *, is_ordered: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of counts in the reference's bins: the KS distance or total variation, and a p-value."""
    from scipy import special

    sizes, total = table.sum(axis=1), reference.sum()
    apart, effective = table / sizes[:, None] - reference / total, sizes * total / (sizes + total)
    if is_ordered:
        distance = np.abs(np.cumsum(apart, axis=1)).max(axis=1)
        return distance, special.kolmogorov(distance * np.sqrt(effective))
    both = np.stack(np.broadcast_arrays(table, reference), axis=-2)
    return np.abs(apart).sum(axis=1) / 2, _chi_square(both)[1]


def _chi_square(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pearson's statistic and a p-value, for each table of counts that has a row for each of two sides.

    Where few rows are expected in a bin, one of them inflates it. Then the likelihood ratio has to agree.
    """
    from scipy import special

    sides, bins = tables.sum(axis=-1, keepdims=True), tables.sum(axis=-2, keepdims=True)
    expected = np.where(bins > 0, sides * bins / sides.sum(axis=-2, keepdims=True), np.nan)
    pearson = np.nansum((tables - expected) ** 2 / expected, axis=(-2, -1))
    ratio = 2 * np.nansum(special.rel_entr(tables, expected), axis=(-2, -1))
    statistic = np.where((expected < _FEWEST_ROWS).any(axis=(-2, -1)), np.minimum(pearson, ratio), pearson)
    return pearson, special.chdtrc(np.maximum((bins > 0).sum(axis=(-2, -1)) - 1, 1), statistic.clip(0))


def surplus(table: np.ndarray, most: np.ndarray, *, is_ordered: bool) -> np.ndarray:
    """For each row of counts: the share of it beyond the `most` that each bin, or each tail, may have."""
    over = table / table.sum(axis=1, keepdims=True) - most
    if is_ordered:
        return np.maximum(np.cumsum(over, axis=1), np.cumsum(over[:, ::-1], axis=1)).max(axis=1)
    return over.clip(0).sum(axis=1)


def has_multiplied(
    ours: np.ndarray, theirs: np.ndarray, totals: tuple[_Shares, _Shares], level: float, least: float = 0.1
) -> np.ndarray:
    """Which of these counts have a far larger share on our side, by more than chance gives at this level.

    A distance overlooks a change from none to a few percent. The difference of the arcsines, which is half
    of Cohen's h, weighs that as it does one from 45% to 55%. It must be at `least` so large.
    """
    ours, theirs, own_total, their_total = np.broadcast_arrays(ours, theirs, *totals)
    a, b = ours / own_total, theirs / their_total
    found = (a >= _LEAST_RATIO * b) & (np.arcsin(np.sqrt(a)) - np.arcsin(np.sqrt(b)) >= least)
    if found.any():
        from scipy import stats

        # Fisher's exact test.
        table = ours - 1, own_total + their_total, ours + theirs, own_total
        found[found] = stats.hypergeom.sf(*(counts[found] for counts in table)) < level
    return found


def beyond_unseen(new: _Shares, draws: _Shares, expected: _Shares) -> np.ndarray:
    """The chance that at least the share `new` of so many draws are new values, if `expected` are due."""
    from scipy import special

    # No finite reference shows that new values never come.
    expected = np.clip(expected, 1 / (draws + 1), 1)
    return np.nan_to_num(special.betainc(new * draws, (1 - new) * draws + 1, expected), nan=1)


def new_values(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
    """From each value's counts: the share of our rows with values that they lack, beyond chance; a p-value.

    By chance as many are new as they have values that occur once (Good, 1953).
    """
    new, expected = ours[theirs == 0].sum() / ours.sum(), np.count_nonzero(theirs == 1) / theirs.sum()
    # The rows of one value are one draw, and their estimate is no surer than ours.
    draws = 1 / sum(side @ side / side.sum() ** 2 for side in (ours, theirs))
    return float(new - expected), float(beyond_unseen(new, draws, expected))


def far_bounds(low: float, high: float) -> tuple[float, float]:
    """Far from a range is by more than its width or, below positive values, by a factor of ten."""
    width = high - low or abs(high)
    return max(low - width, low / 10 if low > 0 else -np.inf), high + width


def far_outside(ours: Counts, theirs: Counts) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each side that lie far below, and far above, the middle 98% of theirs.

    Where a sketch leaves doubt, ours are the fewest and theirs the most.
    """
    total, own_total = int(theirs.row_bounds[-1]), int(ours.row_bounds[-1])
    ranks = np.array([total // 100, total - 1 - total // 100])
    floor, ceiling = np.array(far_bounds(*map(float, theirs.order_statistics(ranks)[0])))[:, None]
    (a_below, _), (_, b_below) = ours.rows_below(floor), theirs.rows_below(floor)
    (_, a_up_to), (b_up_to, _) = ours.rows_below(ceiling, or_at=True), theirs.rows_below(ceiling, or_at=True)
    return np.append(a_below, own_total - a_up_to), np.append(b_below, total - b_up_to)


def _rows_up_to(counts: Counts, values: np.ndarray) -> tuple[np.ndarray, float]:
    fewest, most = counts.rows_below(values, or_at=True)
    return (fewest + most) / 2, float((most - fewest).max() / 2 / counts.row_bounds[-1])


def _of_bins(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float, float, float]:
    """Chi-square, its p-value, the population stability index, and the Jensen-Shannon distance in bits."""
    from scipy import special

    table = np.array([ours, theirs], dtype=np.float64)[:, ours + theirs > 0]
    chi_square, p_value = map(float, _chi_square(table))
    shares = table / table.sum(axis=1, keepdims=True)
    p, q = np.where(shares > 0, shares, np.minimum(_LEAST_SHARE, shares.max(axis=0)))
    divergence = special.rel_entr(shares, shares.mean(axis=0)).sum() / 2 / np.log(2)
    return chi_square, p_value, float((p - q) @ np.log(p / q)), float(np.sqrt(max(divergence, 0)))

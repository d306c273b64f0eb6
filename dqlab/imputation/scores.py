"""How good an imputer's estimates of hidden values are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dqlab.imputation.masking import Mask, length_class

_FEWEST_FOR_A_CLASS = 20
_MOST_BINS = 20


@dataclass(frozen=True, eq=False)
class Attempt:
    """One imputer's estimates in one round. Errors are squared in a `unit` that keeps them in a float."""

    holes: Mask
    truth: np.ndarray
    estimates: np.ndarray
    seconds: float
    is_categorical: bool
    unit: float = 1.0

    def without(self, cells: np.ndarray) -> "Attempt":
        kept = ~cells
        return replace(
            self, holes=self.holes.without(cells), truth=self.truth[kept], estimates=self.estimates[kept]
        )

    @property
    def losses(self) -> np.ndarray:
        """Squared errors, or 1 for a wrong category."""
        return (
            (self.estimates != self.truth) * 1.0
            if self.is_categorical
            else ((self.estimates - self.truth) / self.unit) ** 2
        )

    @cached_property
    def loss(self) -> float:
        return float(self.holes.weights @ self.losses)


def unit_of(known: np.ndarray) -> float:
    largest = float(np.abs(known).max(initial=0))
    return largest if largest and not 1e-50 < largest < 1e50 else 1.0


def mean_loss(attempts: Sequence[Attempt]) -> float:
    return float(np.mean([attempt.loss for attempt in attempts]))


def standard_error(attempts: Sequence[Attempt], against: Sequence[Attempt] | None = None) -> float:
    """Of the mean loss, or of its difference from another's on the same holes. A hole counts as one draw."""
    sums, weights, classes = [], [], []
    for at, attempt in enumerate(attempts):
        holes, losses = attempt.holes, attempt.losses - (against[at].losses if against else 0)
        sums.append(np.bincount(holes.hole, holes.weights * losses) / len(attempts))
        weights.append(np.bincount(holes.hole, holes.weights) / len(attempts))
        classes.append(np.zeros(len(sums[-1]), dtype=np.int64))
        classes[-1][holes.hole] = length_class(holes.lengths)
    total, weight, own = np.concatenate(sums), np.concatenate(weights), np.concatenate(classes)
    counts = np.bincount(own)[own]
    # The only hole of its class has nothing to be compared with, and so is all noise.
    usual = (np.bincount(own, total) / np.maximum(np.bincount(own, weight), 1e-300))[own] * (counts > 1)
    return float(np.sqrt(np.sum((total - usual * weight) ** 2 * counts / np.maximum(counts - 1, 1))))


def mean_absolute(attempts: Sequence[Attempt]) -> float:
    return float(np.mean([one.holes.weights @ np.abs(one.estimates - one.truth) for one in attempts]))


def persistence(attempts: Sequence[Attempt]) -> float:
    """The standard deviation of the rounds' losses over their mean. Lower is steadier."""
    losses = np.array([attempt.loss for attempt in attempts])
    return np.nan if len(losses) < 2 else float(losses.std(ddof=1) / losses.mean()) if losses.any() else 0.0


def likeness(attempts: Sequence[Attempt]) -> tuple[float, float]:
    """The p-value that estimates and truths share a distribution, and the truths' KL divergence from them."""
    from scipy import special, stats

    truth, estimates = (
        np.concatenate([getattr(a, name) for a in attempts]) for name in ("truth", "estimates")
    )
    if attempts[0].is_categorical:
        edges = np.unique(np.append(truth, estimates))
    else:
        bins = int(np.clip(np.sqrt(len(truth)), 2, _MOST_BINS))
        edges = np.unique(np.quantile(truth, np.arange(1, bins) / bins))
    table = np.array(
        [np.bincount(np.searchsorted(edges, v), minlength=len(edges) + 1) for v in (truth, estimates)]
    )
    table = table[:, table.any(axis=0)]
    if attempts[0].is_categorical:
        p_value = stats.chi2_contingency(table, correction=False).pvalue
    elif min(len(truth), len(estimates)) < 2:
        p_value = np.nan
    else:
        p_value = stats.ks_2samp(truth, estimates, method="asymp").pvalue
    # Half a value in each bin keeps an empty one from making it infinite.
    shares = (table + 0.5) / (table + 0.5).sum(axis=1, keepdims=True)
    return float(p_value), float(special.rel_entr(*shares).sum())


def half_widths(attempts: Sequence[Attempt], lengths: np.ndarray, level: float) -> np.ndarray:
    """For gaps of these lengths, the error that this share of the values in like holes stayed within."""
    misses = np.concatenate([np.abs(attempt.estimates - attempt.truth) for attempt in attempts])
    classes = np.concatenate([length_class(attempt.holes.lengths) for attempt in attempts])
    wanted, found = length_class(lengths), np.full(len(lengths), np.nan)
    for own in np.unique(wanted):
        apart = np.abs(classes - own)
        near = misses[apart <= np.sort(apart)[min(_FEWEST_FOR_A_CLASS, len(apart)) - 1]]
        found[wanted == own] = np.quantile(near, min(level * (1 + 1 / len(near)), 1), method="higher")
    return found

"""The figures of ordered values that stay exact at any size: extremes, sums and moments."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from dqlab.summaries import ragged
from dqlab.summaries.counts import Counts
from dqlab.summaries.ragged import Regrouping
from dqlab.table import exact


@dataclass(frozen=True)
class Moments:
    """An entry per cell. The mean is `low + offset`, which keeps its digits far from zero.

    `m2`, `m3` and `m4` are sums of powers of the distance from the mean.
    """

    count: np.ndarray
    low: np.ndarray
    high: np.ndarray
    total: np.ndarray
    offset: np.ndarray
    m2: np.ndarray
    m3: np.ndarray
    m4: np.ndarray
    zeros: np.ndarray
    negatives: np.ndarray

    @classmethod
    @np.errstate(all="ignore")  # The moments of huge floats overflow, as they do in pandas.
    def of(cls, counts: Counts, *, summed: bool) -> "Moments":
        """From exact counts. Unless `summed`, the total is left at zero: times have no sum."""
        bounds, values, times = counts.bounds, counts.values, counts.counts
        count = ragged.sizes_of(counts.row_bounds)
        if not len(values):
            return cls(*[count] * len(fields(cls)))

        def weighted(entries: np.ndarray) -> np.ndarray:
            return entries if counts.is_one_each else entries * times

        low = values.take(bounds[:-1], mode="clip")
        distance = exact.rise(values, ragged.spread(low, bounds))
        offset = ragged.sums(weighted(distance), bounds) / np.maximum(count, 1)
        distance -= ragged.spread(offset, bounds)
        powers = weighted(distance) * distance
        moments = [ragged.sums(powers, bounds)]
        moments += [ragged.sums(np.multiply(powers, distance, out=powers), bounds) for _ in range(2)]
        total = (
            ragged.sums(weighted(exact.with_room(values, int(count.max()))), bounds) if summed else count * 0
        )
        signs = [count * 0, count * 0]
        if low.min() <= 0:
            signs = [ragged.sums(weighted(flags), bounds) for flags in (values == 0, values < 0)]
        return cls(count, low, values[bounds[1:] - 1], total, offset, *moments, *signs)

    def repeated(self, times: np.ndarray) -> "Moments":
        sums = {
            name: getattr(self, name) * times for name in ("count", "m2", "m3", "m4", "zeros", "negatives")
        }
        return replace(self, total=self.total.astype(np.float64) * times, **sums)

    @classmethod
    @np.errstate(all="ignore")
    def regroup(cls, parts: Sequence["Moments"], regrouping: Regrouping) -> "Moments":
        """Pools moments by the formulas of Pébay (2008), for any number of parts at once."""
        regrouping = regrouping.only(np.concatenate([part.count for part in parts]) > 0)
        bounds = regrouping.bounds
        source = cls(
            *(
                exact.concatenate([getattr(part, field.name) for part in parts])[regrouping.sources]
                for field in fields(cls)
            )
        )
        n, count = source.count, ragged.sums(source.count, bounds)
        low = ragged.reduce(np.minimum, source.low, bounds)
        shift = exact.rise(source.low, ragged.spread(low, bounds)) + source.offset
        offset = ragged.sums(n * shift, bounds) / np.maximum(count, 1)
        shift -= ragged.spread(offset, bounds)
        squared = shift * shift
        return cls(
            count,
            low,
            ragged.reduce(np.maximum, source.high, bounds),
            ragged.sums(exact.with_room(source.total, len(n)), bounds),
            offset,
            ragged.sums(source.m2 + n * squared, bounds),
            ragged.sums(source.m3 + shift * (3 * source.m2 + n * squared), bounds),
            ragged.sums(source.m4 + 4 * shift * source.m3 + squared * (6 * source.m2 + n * squared), bounds),
            ragged.sums(source.zeros, bounds),
            ragged.sums(source.negatives, bounds),
        )

"""The aggregates that are tested, and how each behaves."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dqlab.baselines import scales
from dqlab.baselines.online.records import Traits
from dqlab.baselines.scales import Scale
from dqlab.feeds.monitoring.events import ODD_CODE, shape_key, value_key
from dqlab.feeds.monitoring.options import MonitorOptions
from dqlab.table.times import HOUR

VOLUME = "volume"
_FEWEST_FOR_SPREAD = 20
_SCALES = {"none": scales.PLAIN, "log": scales.LOG, "sqrt": scales.ROOT}
# A wait counts in proportion, but only once it is long: a few minutes more are no news.
_SHORT_WAIT = 2 * 3600
_WAITS = Scale(
    lambda wait: np.log(wait + _SHORT_WAIT), lambda value: np.maximum(np.exp(value) - _SHORT_WAIT, 0)
)
# A few bad events are chance. On the scale of counts, 3 is four of them where none are usual.
_BAD_EVENTS = Traits(counted=True, floors=(math.inf, 2.6))
Reader = Callable[[str], np.ndarray]


@dataclass(frozen=True)
class Measure:
    """Measures of one `topic` tell of the same kind of trouble. `size` names an average's count."""

    name: str
    role: str
    topic: str
    figure: str
    traits: Traits
    scale: Scale = scales.PLAIN
    size: str | None = None

    def observed(self, read: Reader) -> np.ndarray:
        if self.role == "missing_count":
            return np.asarray(read("count") - read(self.figure))
        if self.role == "std" and self.size:
            return np.where(read(self.size) >= _FEWEST_FOR_SPREAD, read(self.figure), np.nan)
        return read(self.figure)


@functools.lru_cache(maxsize=256)
def measures_of(
    options: MonitorOptions,
    kinds: tuple[str | None, ...],
    interval: int,
    is_shortest: bool,
    is_earliest: bool,
) -> tuple[Measure, ...]:
    """Waits are the same at every interval, and what is counted by its arrival is the same at every delay."""
    # One event that is missing from a steady feed is news in an hour's window, and not in a minute's.
    floors = (1.0 if interval >= HOUR else 1.5, 2.6)
    found = [Measure("count", "count", VOLUME, "count", Traits(True, floors=floors, drops_are_faults=True))]
    if is_shortest:
        traits = Traits(peaked=True, floors=(math.inf, 0.2))
        found.append(Measure("longest_gap", "longest_gap", VOLUME, "longest_gap", traits, _WAITS))
    if is_earliest:
        found.append(Measure("late", "late", VOLUME, "late", _BAD_EVENTS))
    if is_earliest and options.arrival is not None:
        found.append(Measure("future", "future", "future", "future", Traits(True, floors=(math.inf, 1.0))))
    for place, kind in enumerate(kinds):
        found += _of_column(str(options.values[place]), place, kind, options.transforms[place])
    if options.status is not None:
        name = str(options.status)
        found.append(Measure(f"{name}.unusual", "unusual", name, f"{ODD_CODE} count", _BAD_EVENTS))
    return tuple(found)


def _of_column(column: str, place: int, kind: str | None, transform: str | None) -> list[Measure]:
    """Three of either kind, so that a column keeps its places while its kind is not yet known."""
    value, shape = value_key(place), shape_key(place)

    def measure(role: str, key: str, figure: str, traits: Traits, scale: Scale = scales.PLAIN) -> Measure:
        return Measure(f"{column}.{role}", role, column, f"{key} {figure}", traits, scale, f"{key} count")

    missing = Measure(f"{column}.missing_count", "missing_count", column, f"{value} count", _BAD_EVENTS)
    if kind == "text":
        length = measure("length", value, "mean", Traits(floors=(0.5, 0.5)))
        return [length, measure("shape_distance", shape, "mean", Traits(floors=(math.inf, 0.5))), missing]
    scale = _SCALES[transform or "none"]
    traits = (
        Traits(floors=(0.01, 0.01), ranged=True)
        if scale is scales.LOG
        else Traits(least_share=0.01, ranged=True)
    )
    return [
        measure("mean", value, "mean", traits, scale),
        measure("std", value, "std", replace(traits, ranged=False, skewed=True), scale),
        missing,
    ]

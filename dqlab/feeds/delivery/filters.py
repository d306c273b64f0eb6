"""The rows of a published feed that a subscriber asked for."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.feeds.delivery import payload
from dqlab.feeds.monitoring.options import SCALES, length_of
from dqlab.feeds.monitoring.severity import SEVERITIES, rank_of

_APPLY = {
    "aggregates": ("interval", "delay"),
    "models": ("interval", "history", "delay"),
    "outliers": ("interval", "history", "delay", "severity"),
    "alerts": ("interval", "history", "delay", "severity"),
    "quality": (),
}


class Filters:
    def __init__(self, topic: str, **given: object) -> None:
        if not isinstance(topic, str) or topic not in _APPLY:
            raise errors.unknown("topic", topic, _APPLY)
        self._tests: dict[str, Callable[[object], bool]] = {}
        self.scales = {name: given[name] for name in SCALES if given.get(name) is not None}
        for name, wanted in given.items():
            if wanted is None:
                continue
            if name not in (allowed := [*_APPLY[topic], "group", "source"]):
                choices = display.listing(allowed, len(allowed))
                raise errors.BadValue(f"{name} does not apply to {topic}, which can be picked by {choices}.")
            # An incident spans scales, and matches each at which it has an outlier.
            self._tests[SCALES.get(name, name) if topic == "alerts" else name] = _test(name, wanted)

    def check(self, published: dict[str, list[str]]) -> None:
        """A length that nobody publishes would look like a feed on which all is quiet."""
        for name, wanted in self.scales.items():
            if published.get(name) and not _test(name, wanted)(tuple(published[name])):
                raise errors.unknown(f"published {name}", wanted, published[name])

    def apply(self, rows: pd.DataFrame) -> pd.DataFrame:
        kept = np.ones(len(rows), bool)
        for column, holds in self._tests.items():
            codes, distinct = pd.factorize(rows[column])
            kept &= np.array([*map(holds, distinct), False])[codes]
        return rows[kept].reset_index(drop=True)


def _test(name: str, wanted: object) -> Callable[[object], bool]:
    if name == "severity":
        return SEVERITIES[: rank_of(wanted) + 1].__contains__
    if name in ("group", "source"):
        if isinstance(wanted, list | set):
            raise errors.BadType(f"{name} takes one value, not a {type(wanted).__name__}.")
        spelled = payload.as_json(wanted)
        return lambda found: payload.as_json(found) == spelled
    length = length_of(wanted, name)
    return lambda found: any(
        length_of(x, name) == length for x in (found if isinstance(found, tuple) else [found])
    )

"""The rows of a published feed that a subscriber asked for."""

import datetime as dt
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dqlab import display, errors
from dqlab.feeds.delivery import payload, settings
from dqlab.state.windows import Width

_APPLY = {
    "aggregates": ("interval", "delay"),
    "models": ("interval", "history", "delay"),
    "outliers": ("interval", "history", "delay", "severity"),
    "alerts": ("interval", "history", "delay", "severity"),
    "quality": (),
}
# An incident spans scales, and matches each at which it has an outlier.
_OF_ALERTS = {"interval": "intervals", "history": "histories", "delay": "delays"}


class Filters:
    def __init__(self, topic: str, **given: Any) -> None:
        if not isinstance(topic, str) or topic not in _APPLY:
            raise errors.unknown("topic", topic, _APPLY)
        self._tests: dict[str, Callable[[Any], bool]] = {}
        for name, wanted in given.items():
            if wanted is None:
                continue
            if name not in (allowed := [*_APPLY[topic], "group", "source"]):
                choices = display.listing(allowed, len(allowed))
                raise errors.BadValue(f"{name} does not apply to {topic}, which can be picked by {choices}.")
            self._tests[_OF_ALERTS.get(name, name) if topic == "alerts" else name] = _test(name, wanted)

    def apply(self, rows: pd.DataFrame) -> pd.DataFrame:
        kept = np.ones(len(rows), bool)
        for column, holds in self._tests.items():
            codes, distinct = pd.factorize(rows[column])
            kept &= np.array([*map(holds, distinct), False])[codes]
        return rows[kept].reset_index(drop=True)


def _test(name: str, wanted: Any) -> Callable[[Any], bool]:
    if name == "severity":
        return settings.SEVERITIES[: settings.SEVERITIES.index(settings.severity(wanted)) + 1].__contains__
    if name in ("group", "source"):
        if isinstance(wanted, list | set):
            raise errors.BadType(f"{name} takes one value, not a {type(wanted).__name__}.")
        spelled = payload.as_json(wanted)
        return lambda found: payload.as_json(found) == spelled
    length = _length(wanted, name)
    return lambda found: any(
        _length(x, name) == length for x in (found if isinstance(found, tuple) else [found])
    )


def _length(given: Any, name: str) -> Width:
    """So that "60min" finds "1h". Only a delay can be nothing."""
    is_zero = given == dt.timedelta(0) or re.fullmatch(r"0+(s|min|h|D)?", str(given))
    return Width() if name == "delay" and is_zero else Width.parse(given, name)

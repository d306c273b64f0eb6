"""The options `watch` and `outliers`: what the user adds to the measures that mark anomalous regions."""

import numbers
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from dqlab.common import errors
from dqlab.common.registry import function_name
from dqlab.state.users import UsersMetric

# Once saved, a function is its name.
Named = str | Callable[..., object]
OutlierRule = tuple[float | None, float | None] | Named


class WatchedMetric(NamedTuple):
    """A metric, with the labels of its columns and its options as pairs."""

    metric: Named
    columns: tuple[Hashable, ...] = ()
    options: tuple[tuple[str, Hashable], ...] = ()

    def saved(self) -> tuple[Hashable, ...]:
        return name_of(self.metric), self.columns, self.options


def name_of(function: Named) -> str:
    if isinstance(function, UsersMetric):
        return function.name
    return function if isinstance(function, str) else function_name(function)


def saved_rule(rule: OutlierRule) -> Hashable:
    return rule if isinstance(rule, tuple) else name_of(rule)


def watched_metric(entry: object) -> WatchedMetric:
    """From a metric, or a tuple of it, its columns and perhaps a dict of its options."""
    if isinstance(entry, WatchedMetric):
        return entry
    metric, *rest = entry if isinstance(entry, tuple) and entry else (entry,)
    options = rest.pop() if rest and isinstance(rest[-1], Mapping) else {}
    if not (isinstance(metric, str) or callable(metric)):
        raise errors.BadType(f"A watched metric looks like ('distinct', 'user'), not {entry!r}.")
    found = WatchedMetric(metric, tuple(rest), tuple(sorted(options.items())))
    try:
        hash(found)
    except TypeError:
        raise errors.BadType(f"The columns and options in {entry!r} cannot be lists. Use tuples.") from None
    return found


def parse_watch(value: object, _name: str) -> tuple[WatchedMetric, ...]:
    """A list is several metrics, and a tuple is one, unless it is what `dq.options` hands back."""
    if isinstance(value, list) or (
        isinstance(value, tuple) and all(isinstance(one, WatchedMetric) for one in value)
    ):
        found = tuple(dict.fromkeys(map(watched_metric, value)))
    else:
        found = () if value is None else (watched_metric(value),)
    if len({one.saved() for one in found}) < len(found):
        raise errors.BadValue("Two watched functions share a name and their columns. Name them with def.")
    return found


def parse_outliers(value: object, name: str) -> tuple[tuple[Hashable, OutlierRule], ...]:
    """Pairs are what `Options.given` hands back."""
    is_pairs = isinstance(value, tuple) and all(isinstance(one, tuple) and len(one) == 2 for one in value)
    if not (value is None or is_pairs or isinstance(value, Mapping)):
        raise errors.BadType(f"{name}= takes a dict: for each column, a (low, high) range or a function.")
    given = dict(value) if isinstance(value, Mapping | tuple) else {}
    return tuple((label, _outlier_rule(label, rule)) for label, rule in given.items())


def _outlier_rule(label: Hashable, rule: object) -> OutlierRule:
    if callable(rule) or (isinstance(rule, str) and rule.strip("<>").isidentifier()):
        return rule
    if not (isinstance(rule, tuple | list) and len(rule) == 2):
        raise errors.BadType(
            f"The outliers of {label!r} are a (low, high) range or a function, not {rule!r}."
        )
    low, high = rule
    if isinstance(low, numbers.Real) and isinstance(high, numbers.Real) and float(low) > float(high):
        raise errors.BadValue(f"The range of {label!r} ends ({high}) before it starts ({low}). Swap the two.")
    return low, high

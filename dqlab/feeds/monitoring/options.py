"""What a user asked a Monitor to watch."""

import datetime as dt
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dqlab.common import arguments, errors
from dqlab.feeds.monitoring.events import MOST_GROUPS
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.table.times import DAY, HOUR
from dqlab.validation.arguments import checked_label, checked_labels

MOST_VALUES, MOST_SCALES, MOST_CYCLES_DELAYED = 50, 8, 400
_LONGEST = 3660 * DAY
_PRIOR_KEYS = ("group", "measure", "expected", "spread", "per")
TRANSFORMS = ("none", "log", "sqrt", "text")
EVERY_GROUP = ()
SCALES = {"interval": "intervals", "history": "histories", "delay": "delays"}


@dataclass(frozen=True)
class Prior:
    """`group` holds the values of the `by` columns. `per` is the time in which a count is expected."""

    group: tuple[Hashable, ...]
    measure: str
    expected: float
    spread: float
    per: int


@dataclass(frozen=True)
class MonitorOptions:
    """Lengths of time are in microseconds, and rise. None are given for "auto"."""

    time: Hashable
    values: tuple[Hashable, ...]
    by: tuple[Hashable, ...]
    arrival: Hashable
    status: Hashable
    tz: str | None
    sensitivity: float
    intervals: tuple[int, ...]
    histories: tuple[int, ...]
    delays: tuple[int, ...]
    model: str
    transforms: tuple[str | None, ...]
    priors: tuple[Prior, ...]
    noun: str


def checked(**given: object) -> MonitorOptions:
    values, by = (tuple(dict.fromkeys(_labels(given[name], name))) for name in ("values", "by"))
    if len(values) > MOST_VALUES:
        raise errors.BadValue(f"values has {len(values)} columns, and the limit is {MOST_VALUES}.")
    if len(set(map(str, values))) < len(values):
        raise errors.BadValue(f"values has labels that are spelled alike: {values!r}. Rename one.")
    if not (noun := arguments.text(given["noun"], "noun")).strip():
        raise errors.BadValue("noun must be a word for the events, such as 'files'.")
    transforms = _transforms(given["transforms"], values)
    sensitivity = arguments.optional_number(given["sensitivity"], "sensitivity")
    if sensitivity is None or not 0 < sensitivity < math.inf:
        raise errors.BadValue(f"sensitivity must be above 0, not {sensitivity!r}. 2 halves the bands.")
    try:
        zone = None if given["tz"] is None else times.zone_name(given["tz"])
    except errors.Error as cause:
        raise errors.BadValue(f"tz: {cause}") from None
    options = MonitorOptions(
        time=checked_label(given["time"], "time"),
        values=values,
        by=by,
        arrival=None if given["arrival"] is None else checked_label(given["arrival"], "arrival"),
        status=None if given["status"] is None else checked_label(given["status"], "status"),
        tz=zone,
        sensitivity=float(sensitivity),
        intervals=_lengths(given["intervals"], "intervals"),
        histories=_lengths(given["histories"], "histories"),
        delays=_lengths(given["delays"], "delays"),
        model=arguments.choice("moving", "decayed")(given["model"], "model"),
        transforms=transforms,
        priors=_priors(given["priors"], dict(zip(values, transforms, strict=True)), len(by)),
        noun=noun,
    )
    _check_scales(options)
    return options


def cycle_of(histories: tuple[int, ...]) -> int:
    """Models are fitted daily, or hourly if the history is too short to show a time of day."""
    return HOUR if histories and histories[-1] < 2 * DAY else DAY


def spelled(micros: int) -> str:
    return str(Width(micros)) if micros else "0s"


def length_of(given: object, name: str) -> int:
    if name.startswith("delay") and _is_no_time(given):
        return 0
    if (width := Width.parse(given, name)).months:
        raise errors.BadValue(f"{name} must be of a fixed length, which {given!r} is not. Use days: '28D'.")
    if width.micros % 10**6 or width.micros > _LONGEST:
        raise errors.BadValue(f"{name} must be whole seconds, up to ten years, not {given!r}.")
    return width.micros


def _is_no_time(given: object) -> bool:
    try:
        return bool(pd.Timedelta(given) == pd.Timedelta(0))
    except (ValueError, TypeError, OverflowError):
        return False


def _labels(given: object, name: str) -> list[Hashable]:
    return checked_labels(list(given) if isinstance(given, tuple) else given, name)


def _lengths(given: object, name: str) -> tuple[int, ...]:
    if isinstance(given, str) and given == "auto":
        return ()
    listed = given if isinstance(given, list | tuple | pd.Index | np.ndarray) else [given]
    found = sorted({length_of(one, name) for one in listed})
    if not 0 < len(found) <= MOST_SCALES:
        raise errors.BadValue(f"{name} takes 'auto' or 1 to {MOST_SCALES} lengths of time, not {len(found)}.")
    return tuple(found)


def _check_scales(options: MonitorOptions) -> None:
    cycle = cycle_of(options.histories)
    unit = "day" if cycle == DAY else "hour"
    for interval in options.intervals:
        if cycle % interval and interval % cycle:
            raise errors.BadValue(
                f"intervals must divide one {unit} or be whole {unit}s, and {spelled(interval)} does neither."
            )
    for history in options.histories:
        if history % cycle:
            raise errors.BadValue(
                f"histories must be whole days, or whole hours if all are under 2D, not {spelled(history)}."
            )
    if options.delays and options.delays[-1] > MOST_CYCLES_DELAYED * cycle:
        raise errors.BadValue(
            f"delays go up to {MOST_CYCLES_DELAYED} {unit}s, and {spelled(options.delays[-1])} is longer."
        )
    if options.intervals and options.histories and options.histories[-1] < 6 * options.intervals[0]:
        raise errors.BadValue(
            f"histories must reach at least 6 intervals back, and {spelled(options.histories[-1])} holds "
            f"fewer of {spelled(options.intervals[0])}."
        )


def _transforms(given: object, values: tuple[Hashable, ...]) -> tuple[str | None, ...]:
    if not isinstance(given, Mapping | None):
        raise errors.BadType(f"transforms must map columns to one of {TRANSFORMS}, not {given!r}.")
    chosen = dict(given or {})
    for column in chosen.keys() - set(values):
        raise errors.BadValue(f"transforms names {column!r}, which is not among the values.")
    return tuple(
        arguments.choice(*TRANSFORMS)(chosen[one], "transforms") if one in chosen else None for one in values
    )


def _priors(given: object, transforms: dict[Hashable, str | None], keys: int) -> tuple[Prior, ...]:
    listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
    figures = {None: ("mean", "length"), "text": ("length",)}
    measures = (
        f"{column}.{one}" for column, own in transforms.items() for one in figures.get(own, ("mean",))
    )
    choices = ("count", *measures)
    priors = tuple(_prior(prior, choices, keys) for prior in listed)
    if (groups := len({prior.group for prior in priors} - {EVERY_GROUP})) > MOST_GROUPS:
        raise errors.BadValue(f"priors name {groups:,} groups, and the limit is {MOST_GROUPS:,}.")
    return priors


def _prior(given: object, measures: tuple[str, ...], keys: int) -> Prior:
    if not isinstance(given, Mapping) or given.keys() - set(_PRIOR_KEYS) or given.get("expected") is None:
        raise errors.BadValue(
            f"priors are mappings with 'expected', and no keys but {', '.join(_PRIOR_KEYS)}, not {given!r}."
        )
    measure = arguments.choice(*measures)(given.get("measure", "count"), "priors' measure")
    expected = arguments.number(given["expected"], "priors' expected")
    spread = arguments.optional_number(given.get("spread"), "priors' spread")
    if measure != "count" and not spread:
        raise errors.BadValue(f"priors for {measure} need a 'spread': the standard deviation of one value.")
    if not math.isfinite(expected + (spread or 0)) or min(spread or 0, expected * (measure == "count")) < 0:
        raise errors.BadValue(f"priors need finite numbers, and no negative count or spread: {given!r}.")
    group = given.get("group")
    labels = EVERY_GROUP if group is None else tuple(group) if isinstance(group, tuple | list) else (group,)
    if labels and len(labels) != keys:
        raise errors.BadValue(f"priors name the group {group!r}, but there are {keys} columns in by.")
    per = length_of(given.get("per", dt.timedelta(hours=1)), "priors' per")
    labels = tuple(arguments.scalar(label, "priors' group") for label in labels)
    return Prior(labels, measure, float(expected), float(spread or 0), per)

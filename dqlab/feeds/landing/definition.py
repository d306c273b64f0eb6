"""What the monitors' results depend on: the feeds, their patterns and the monitors' options."""

import functools
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import errors
from dqlab.feeds.landing.patterns import COLUMNS, TIME, NamePattern
from dqlab.feeds.monitoring.events import MOST_GROUPS
from dqlab.feeds.monitoring.monitor import Monitor, with_group
from dqlab.table import times

UNMATCHED = "unmatched"
# With a space, so that they are unlikely to be a column of a user's file too.
FILE_FEED, FILE_TIME, FILE_ARRIVAL = "file feed", "file time", "file arrival"
IS_DATED = "has a time"
_FIXED = ("time", "by", "arrival", "noun", "status")
FILE_OPTIONS = tuple(name for name in inspect.signature(Monitor).parameters if name not in _FIXED)
CONTENT_OPTIONS = tuple(name for name in FILE_OPTIONS if name not in ("values", "tz"))
_INHERITED = ("sensitivity", "intervals", "histories", "delays", "model")


@dataclass(frozen=True)
class ContentSample:
    """Which of a feed's files are opened, and which of their columns are watched."""

    numbers: Sequence[str] = ()
    text: Sequence[str] = ()
    rate: float = 1.0
    panel: Sequence[str] = ()
    encoding: str = "utf-8"
    largest_mb: float = 200


@dataclass(frozen=True)
class Feed:
    name: str
    patterns: Sequence[str]
    tz: str | None = None
    contents: ContentSample | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or not self.name.isprintable():
            raise errors.BadValue(f"A feed's name must be plain text, not {self.name!r}.")
        if self.name == UNMATCHED:
            raise errors.BadValue(f"{UNMATCHED!r} is the feed of files that match nothing. Use another name.")
        if not self.compiled:
            raise errors.BadValue(f"The feed {self.name!r} needs a pattern.")

    @functools.cached_property
    def compiled(self) -> list[NamePattern]:
        return [NamePattern(text) for text in self.patterns]


@dataclass(frozen=True)
class FeedsDefinition:
    feeds: Sequence[Feed]
    options: Mapping[str, object] = field(default_factory=dict)
    content_options: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.feeds) >= MOST_GROUPS:
            raise errors.BadValue(
                f"There are {len(self.feeds):,} feeds, and the limit is {MOST_GROUPS - 1}. "
                "Share them among several watchers."
            )

    def to_plain(self) -> dict[str, object]:
        return asdict(self)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "FeedsDefinition":
        feeds = [
            Feed(**f | {"contents": f["contents"] and ContentSample(**f["contents"])}) for f in plain["feeds"]
        ]
        return cls(feeds, plain["options"], plain["content_options"])

    @functools.cached_property
    def zone(self) -> str:
        return times.zone_name(self.options.get("tz") or "UTC")

    @property
    def patterns(self) -> list[NamePattern]:
        return [pattern for feed in self.feeds for pattern in feed.compiled]

    @property
    def fields(self) -> list[str]:
        named = (name for pattern in self.patterns for name in pattern.fields)
        return [name for name in dict.fromkeys(named) if name not in COLUMNS]

    @property
    def samples(self) -> dict[str, ContentSample]:
        return {feed.name: feed.contents for feed in self.feeds if feed.contents}

    def file_monitor(self) -> Monitor:
        for name in self.options:
            if name not in FILE_OPTIONS:
                raise errors.unknown("monitor option", name, FILE_OPTIONS)
        options: dict[str, Any] = {"values": ["size", "name"], **self.options}
        options["tz"] = options.get("tz") or "UTC"
        if "values" not in self.options and isinstance(given := options.get("transforms") or {}, Mapping):
            options["transforms"] = {"name": "text", **given}
        monitor = Monitor(time=TIME, by=["feed"], arrival="arrival", status="status", noun="files", **options)
        for name in [options["values"]] if isinstance(options["values"], str) else options["values"] or ():
            if name not in (choices := ["size", "name", *self.fields]):
                raise errors.BadValue(f"values: {errors.unknown('field', name, choices)}")
        return with_group(monitor, UNMATCHED)  # So that its first files meet a history of none.

    def content_settings(self) -> dict[str, Any] | None:
        if not self.samples:
            return None
        columns = [name for sample in self.samples.values() for name in (*sample.numbers, *sample.text)]
        inherited = {name: self.options[name] for name in _INHERITED if name in self.options}
        return {**inherited, **self.content_options, "values": list(dict.fromkeys(columns)), "tz": self.zone}

    def content_monitor(self) -> Monitor | None:
        if (settings := self.content_settings()) is None:
            return None
        # Codes may be all digits, and must still be watched as text.
        if isinstance(given := settings.get("transforms") or {}, Mapping):
            kinds = {name: "text" for sample in self.samples.values() for name in sample.text}
            settings["transforms"] = {**kinds, **given}
        return Monitor(time=FILE_TIME, by=[FILE_FEED], arrival=FILE_ARRIVAL, noun="records", **settings)

    def classify(self, names: list[str] | pa.Array, arrivals: np.ndarray) -> pd.DataFrame:
        """Each name's feed, time and fields. The first pattern that fits wins. Times are microseconds."""
        names = pa.array(names, pa.large_string()) if isinstance(names, list) else names
        found = {"feed": np.full(len(names), UNMATCHED, dtype=object), TIME: arrivals.copy()}
        found |= {name: np.full(len(names), None, dtype=object) for name in ("status", *self.fields)}
        found[IS_DATED] = np.zeros(len(names), dtype=bool)
        is_free = np.ones(len(names), dtype=bool)
        for feed in self.feeds:
            for pattern in feed.compiled:
                if len(rows := np.flatnonzero(pattern.matches(names) & is_free)):
                    fields = pattern.read(names.take(rows), arrivals[rows], feed.tz or self.zone)
                    fits = fields[TIME] != times.NO_TIME
                    for name, values in fields.items():
                        found[name][rows[fits]] = values[fits]
                    found["feed"][rows[fits]], is_free[rows[fits]] = feed.name, False
                    found[IS_DATED][rows[fits]] = TIME in pattern.fields
        return pd.DataFrame({name: pd.Series(values, dtype=values.dtype) for name, values in found.items()})

    def events(self, files: pa.Table) -> pd.DataFrame:
        """The metadata feed, from a table of name, size, arrival and status."""
        names, arrivals = files["name"].combine_chunks(), files["arrival"].to_numpy()
        found = self.classify(names, arrivals)
        given = files["status"].to_numpy()
        found["status"] = pd.Series(np.where(pd.isna(given), found["status"], given), dtype=object)
        found["name"], found["size"] = names.to_pandas(), files["size"].to_numpy()
        found[TIME] = times.as_index(found[TIME].to_numpy(), self.zone)
        found["arrival"] = times.as_index(arrivals, self.zone)
        for name in self.fields:
            if all(name in pattern.numbers for pattern in self.patterns if name in pattern.fields):
                found[name] = found[name].astype(float)
        return found[[*COLUMNS, *self.fields]]

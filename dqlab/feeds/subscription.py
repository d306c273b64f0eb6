"""Reading the rows of a published feed that a subscriber asked for, from where it left off."""

import contextlib
import logging
import time
from collections.abc import Callable, Hashable, Iterator

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.common.files import home
from dqlab.common.types import DurationLike, FilePath
from dqlab.feeds.delivery import addresses, brokers, payload
from dqlab.feeds.delivery.brokers import Broker, BrokerDown, BrokerMessage, Embedded
from dqlab.feeds.monitoring.judging import SEVERITIES, rank_of
from dqlab.feeds.monitoring.options import SCALES, length_of
from dqlab.summaries.windows import Width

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


_LOG = logging.getLogger("dqlab")


class Subscription:
    """A reader of one published topic, which `subscribe` makes.

    `read` gives all that is new as one frame. A loop over it, or over `follow`, gives the same in parts.
    """

    def __init__(self, broker: Broker, topic: str, name: str | None, filters: Filters) -> None:
        self._broker, self._topic, self._name, self._filters = broker, topic, name, filters
        # A sequence means something only with its publisher. Another one starts again from 1.
        self._places: dict[str, int] = {}
        self._cursor_stores = [] if name is None else [broker]
        if name is not None and not isinstance(broker, Embedded):
            # A server may come back empty, without its cursors.
            try:
                self._cursor_stores.insert(0, Embedded(home() / "cursors.sqlite"))
            except (errors.FileProblem, RuntimeError) as cause:
                _LOG.warning("Only %s will keep the cursor %r: %s", broker.label, name, cause)
        self._nothing = pd.DataFrame()

    def read(self) -> pd.DataFrame:
        """The rows since the last read, oldest first. They count as handled once they are returned."""
        frames, reached = [], None
        for publisher, sequence, rows in self._unread():
            reached = publisher, sequence
            frames += [rows] if len(rows) else []
        found = pd.concat(frames, ignore_index=True) if frames else self._nothing.copy()
        if reached:
            self._move(*reached)
        return found

    def __iter__(self) -> Iterator[pd.DataFrame]:
        """A frame counts as handled when the loop asks for the next, so one that failed comes again."""
        while True:
            reached = None
            for publisher, sequence, rows in self._unread():
                reached = publisher, sequence
                if len(rows):
                    yield rows
                    self._move(*reached)
            if reached is None:
                return
            self._move(*reached)

    def follow(self, *, every: DurationLike = "1s") -> Iterator[pd.DataFrame]:
        """Loop over the new rows without an end, waiting for more and for a broker that is down.

        Parameters
        ----------
        every
            The pause before the broker is asked again.
        """
        if not (pause := Width.parse(every, "every").micros / 1e6):
            raise errors.BadValue(f"every={every!r} is too long. Use a pause like '1s'.")
        return self._following(pause)

    def _following(self, pause: float) -> Iterator[pd.DataFrame]:
        was_down = False
        while True:
            try:
                yield from self
                was_down = False
            except BrokerDown as cause:
                if not was_down:
                    _LOG.warning("%s Waiting for it.", cause)
                was_down = True
            time.sleep(pause)

    def close(self) -> None:
        """Close the connection to the broker. The end of a `with` block does so too."""
        self._broker.close()

    def __enter__(self) -> "Subscription":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        named = "" if self._name is None else f" {self._name!r}"
        return f"Subscription{named} to {self._topic} on {self._broker.label}"

    def _unread(self) -> Iterator[tuple[str, int, pd.DataFrame]]:
        """Stops before a hole or a bad message, so that the rows up to there are not lost with the error."""
        if (publisher := self._broker.publisher()) is None:
            return
        start = place = self._place(publisher)
        while messages := self._broker.read(self._topic, after=place or 0):
            for message in messages:
                try:
                    self._check_follows(message, place)
                    rows = payload.decode(message.payload, f"Message {message.sequence} of {self._topic}")
                except errors.Error as problem:
                    if place != start:
                        return
                    # It is told once. But what a newer dqlab wrote is good, and waits for the upgrade.
                    if not isinstance(problem, payload.TooNew):
                        self._move(publisher, message.sequence - isinstance(problem, errors.RowsUnavailable))
                    raise
                place = message.sequence
                rows = self._filters.apply(rows).assign(sequence=place)
                self._nothing = rows.iloc[:0].copy()
                yield publisher, place, rows
        if place is None:
            self._move(publisher, 0)  # It was here from the start, and must be told of what it misses.

    def _check_follows(self, message: BrokerMessage, place: int | None) -> None:
        if place is not None and (missed := message.sequence - place - 1):
            raise errors.RowsUnavailable(
                f"This subscriber fell behind: at least {display.count(missed, 'message')} of {self._topic} "
                "went before it read them. Read again to go on after the hole. To avoid holes, "
                "read more often or raise the publisher's keep_mb."
            )

    def _place(self, publisher: str) -> int | None:
        kept = [store.cursor(self._topic, f"{publisher}:{self._name}") for store in self._cursor_stores]
        return max((at for at in [*kept, self._places.get(publisher)] if at is not None), default=None)

    def _move(self, publisher: str, sequence: int) -> None:
        if self._places.get(publisher) == sequence:
            return
        for at, store in enumerate(self._cursor_stores):
            # Once one store has moved, an error would lose the rows that the caller is about to get.
            with contextlib.suppress(errors.Error) if at else contextlib.nullcontext():
                store.commit(self._topic, f"{publisher}:{self._name}", sequence)
        self._places[publisher] = sequence


def subscribe(
    address: FilePath,
    topic: str,
    *,
    name: str | None = None,
    interval: DurationLike | None = None,
    history: DurationLike | None = None,
    delay: DurationLike | None = None,
    severity: str | None = None,
    group: Hashable = None,
    source: str | None = None,
) -> Subscription:
    """Open a published topic at its oldest kept row.

    Parameters
    ----------
    address
        The publisher's file, a Redis URL, or a watcher's YAML file.
    topic
        "aggregates", "models", "outliers", "alerts" or "quality".
    name
        Stores the subscriber's place, so that the next one of this name goes on from there.
    interval, history, delay
        Keep only the rows of this length of time, such as "1h".
    severity
        Keep only the rows of this severity or worse.
    group
        Keep only the rows of this group.
    source
        Keep only the rows of the monitor that was published under this name.

    Examples
    --------
    >>> events = pd.DataFrame({"timestamp": pd.date_range("2024-01-01", "2024-01-05", freq="1min")})
    >>> monitor = dqlab.Monitor().observe(events).advance("2024-01-05 01:00")
    >>> _ = dqlab.feeds.publish(monitor, "published.sqlite")
    >>> with subscribe("published.sqlite", "alerts", name="pager") as pager:
    ...     len(pager.read()), len(pager.read())
    (1, 0)
    """
    filters = Filters(
        topic, interval=interval, history=history, delay=delay, severity=severity, group=group, source=source
    )
    if name is not None and (not isinstance(name, str) or not name or not name.isprintable()):
        raise errors.BadValue(f"name must be printable text, not {name!r}.")
    if str(address).lower().endswith((".yaml", ".yml")) and addresses.is_path(str(address)):
        from dqlab.feeds.landing import config

        watched = config.load(address)
        address = watched.broker or watched.published
    broker = brokers.connect(address, create=False)
    if filters.scales:
        with contextlib.suppress(BrokerDown):
            for newest in broker.read("quality", after=max(broker.last("quality") - 1, 0), limit=1):
                filters.check(payload.scales_in(newest.payload))
    return Subscription(broker, topic, name, filters)

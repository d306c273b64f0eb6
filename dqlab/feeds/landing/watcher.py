"""The loop of `dqlab watch`, and what it says."""

import time
from collections.abc import Callable, Iterator
from typing import TypedDict

import pandas as pd

from dqlab.common import display, errors
from dqlab.feeds.delivery.notices import AlertRow
from dqlab.feeds.landing import unmatched
from dqlab.feeds.landing.definition import UNMATCHED
from dqlab.feeds.landing.feeds import Feeds
from dqlab.feeds.landing.polling import Polled, Poller
from dqlab.feeds.monitoring.reports import SILENT

# However large the folder, scanning leaves the disk alone for most of the time.
_REST, _LONGEST_REST, _NAP = 3, 300, 0.1
_KINDS_AT_ONCE, _MOST_KINDS, _ALIKE = 3, 1000, 0.5


class Said(TypedDict, total=False):
    """What a watcher has printed so far, as the journal keeps it."""

    born: dict[str, int]
    aside: dict[str, int]
    incidents: dict[str, list[str]]
    unmatched: int
    kinds: list[str]


class Watcher:
    def __init__(self, poller: Poller, say: Callable[[str], None], warn: Callable[[str], None]) -> None:
        self._poller, self._feeds, self._say, self._warn = poller, Feeds(poller), say, warn
        self._config, self._journal = poller.config, poller.journal
        self._problems: list[str] = []
        self._is_stopped = False

    def stop(self) -> None:
        """Safe in a signal handler, since it takes no lock."""
        self._is_stopped = True

    def run(self, *, once: bool = False, clock: Callable[[], int] = time.time_ns) -> bool:
        """Returns whether the last poll met no problem."""
        with self._poller.watching() as outbox:
            is_starting = True
            while not self._is_stopped:
                began = time.monotonic()
                try:
                    polled = self._poller.poll(clock() // 1000, outbox, lambda: self._is_stopped)
                    self._report(polled, is_starting and not once)
                except errors.FileProblem as problem:
                    # A full disk may be cleared, and the files wait in the folder meanwhile.
                    if is_starting:
                        raise
                    self._complain([str(problem)])
                if once:
                    break
                # The first poll is slow for the sake of the history, not of the scan.
                rest = 0 if is_starting else min(_REST * (time.monotonic() - began), _LONGEST_REST)
                until, is_starting = time.monotonic() + max(self._config.every / 1e6, rest), False
                while not self._is_stopped and (left := until - time.monotonic()) > 0:
                    time.sleep(min(left, _NAP))
        return not self._problems

    def _complain(self, problems: list[str]) -> None:
        for problem in problems:
            if problem not in self._problems:
                self._warn(display.printable(problem))
        if self._problems and not problems:
            self._say(display.printable(f"Working again, after: {self._problems[0]}"))
        self._problems = problems

    def _report(self, polled: Polled, greets: bool) -> None:
        self._complain(polled.problems)
        if polled.is_cut_short:
            return
        lines = list(polled.news)
        if greets or polled.is_first:
            lines += self._overview()
        with self._journal.open() as held:
            before = held.mark("said", {})
        said = Said(born=self._poller.stored.current().born, aside={}, incidents={})
        for news in (self._unmatched, self._incidents, self._set_aside):
            lines += news(before, said)
        for line in lines:
            self._say(display.printable(line))
        # After the printing, so that a crash can repeat a line but not lose one.
        if said != before:
            with self._journal.open(writes=True) as held:
                held.set_mark("said", said)

    def _overview(self) -> Iterator[str]:
        quality = self._feeds.quality()
        feeds = display.count(len(self._config.definition.feeds), "feed")
        files = display.count(int(quality["events"].sum()), "file")
        yield f"Watching {self._config.landing} for {feeds}. Counted so far: {files}."
        if silent := quality.loc[(quality["health"] == SILENT) & (quality["events"] == 0), "group"].tolist():
            yield f"No file has come for {display.listing(silent, 10)}."

    def _unmatched(self, before: Said, said: Said) -> Iterator[str]:
        """Each new kind of name is told once, since one renamed file a day is too few for an incident."""
        quality = self._feeds.quality().set_index("group")
        said["unmatched"], said["kinds"] = int(quality["events"].get(UNMATCHED, 0)), before.get("kinds", [])
        if said["unmatched"] == before.get("unmatched", 0):
            return
        clusters = self._feeds.unmatched().dropna(subset="nearest")
        kinds = clusters["example"].map(unmatched.kind)
        new = clusters[~kinds.isin(said["kinds"]) & ~kinds.duplicated()]
        said["kinds"] = list(dict.fromkeys([*said["kinds"], *kinds]))[-_MOST_KINDS:]
        for row in new.head(_KINDS_AT_ONCE).itertuples():
            nearest = f" The nearest feed is {row.nearest}." if row.similarity >= _ALIKE else ""
            yield f"No pattern fits {display.count(row.files, 'file')} like {row.example}.{nearest}"
        if rest := len(new[_KINDS_AT_ONCE:]):
            yield f"No pattern fits {display.count(rest, 'more kind')}. See Feeds.load(...).unmatched()."

    def _incidents(self, before: Said, said: Said) -> Iterator[str]:
        past, now = 0, self._feeds.monitor.now
        for row in self._feeds.alerts().itertuples():
            key = f"{row.source} {row.id}"
            standing = said["incidents"][key] = [row.severity, row.state, display.cell(row.feedback)]
            is_history = before.get("born", {}).get(row.source) != said["born"][row.source]
            earlier = None if is_history else before["incidents"].get(key)
            if is_history and row.state != "open":
                past += 1
            elif standing != earlier:
                yield f"{now:%Y-%m-%d %H:%M} {_sentence(row, row.source, earlier)}"
        if past:
            yield f"The history holds {display.count(past, 'past incident')}. See Feeds.load(...).alerts()."

    def _set_aside(self, before: Said, said: Said) -> Iterator[str]:
        for reason, amount, example in self._feeds.set_aside().itertuples(index=False):
            said["aside"][reason] = amount
            if (new := amount - before.get("aside", {}).get(reason, 0)) > 0:
                yield f"Set aside {new:,}: {reason} ({str(example).rstrip('.')})."


def _sentence(row: AlertRow, source: str, earlier: list[str] | None) -> str:
    if earlier is not None and display.cell(row.feedback) != earlier[2]:
        word = "MARK CLEARED" if pd.isna(row.feedback) else f"MARKED {row.feedback.upper()}"
    elif row.state == "resolved":
        word = "RESOLVED by late data"
    elif row.state == "ended":
        word = "ENDED" if earlier else f"{row.severity.upper()}, now over"
    else:
        word = row.severity.upper()
    linked = "" if pd.isna(row.link) or row.link == row.id else f", together with {row.link}"
    facts = f"{source} incident {row.id}{linked}, from {row.start:%Y-%m-%d %H:%M}"
    return f"{word}: {row.message.rstrip('.')} ({facts})."

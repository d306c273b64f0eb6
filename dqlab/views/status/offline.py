"""The status page as one file: the live page's parts, drawn ahead for as many clicks as fit."""

import datetime as dt
import itertools
from collections.abc import Iterable, Iterator, Mapping
from html import unescape
from pathlib import Path

import pandas as pd
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from dqlab.common import errors, secrets
from dqlab.project.project import Project
from dqlab.project.store import OPEN
from dqlab.views import snapshot
from dqlab.views.exported.report import write_page
from dqlab.views.exported.sections import Sections
from dqlab.views.gate import Gate
from dqlab.views.served.guest import Guest
from dqlab.views.status import drawing, trend
from dqlab.views.status.drawing import HTML
from dqlab.views.status.page import STYLES, StatusPage
from dqlab.views.status.reading import MOST_LOADS, Night, StatusViewModel
from dqlab.views.templates import ui

# The file's bytes are at most ALL_BYTES and Vega's 0.9 MB. Only open failures may fill it.
GRID_BYTES, TABLE_BYTES, HISTORY_BYTES, ALL_BYTES = 800_000, 500_000, 1_000_000, 4_900_000
# The nights with open failures share so many loads. If they are more, each gets one line.
MOST_IN_FULL = 300
# A table's summaries take up to a second to merge.
MOST_TABLES = 20
_SCRIPTS = ("chart.js", "board.js", "status/tab.js", "status/offline.js")
_PLAIN = ("passed", "unguarded")

Parts = Mapping[str, str]
Place = tuple[str, dt.date]


def write(project: Project, path: Path, *, values: bool) -> None:
    reading = StatusViewModel(project, values=values)
    file = _StatusFile(reading)
    file.add_pages()
    file.add_failures()
    file.add_tables()
    file.add_history()
    write_page(path, reading.name, HTML.file(reading), file.content(), STYLES, _SCRIPTS)


def _size(content: object) -> int:
    return len(htmlsafe_json_dumps(content, separators=(",", ":")))


class _StatusFile:
    """A night is its HTML, its page and its `first` rule. A rule is its parts and its trend's number."""

    def __init__(self, reading: StatusViewModel) -> None:
        self._reading = reading
        self._start = drawing.overview(reading) | {"status": HTML.written(pd.Timestamp.now("UTC"))}
        self._pages: list[Parts] = []
        self._tables: dict[str, str] = {}
        self._nights: dict[str, dict[str, object]] = {}
        self._rules: dict[str, dict[str, object]] = {}
        self._trends: list[Parts] = []
        self._trend_numbers: dict[tuple[str, str, int], int] = {}
        self._outcomes: dict[Place, str] = {}
        self._failed: list[Night] = []
        self._used = _size(self._start)

    def content(self) -> dict[str, object]:
        first = next((_key(name, own.load.night) for name, own in self._reading.failing.items()), None)
        return {
            "layout": StatusPage.layout(),
            "start": self._start | {"night": HTML.hint() if self._pages else ""},
            "first": first,
            "pages": self._pages,
            "tables": list(self._tables.items()),
            "nights": self._nights,
            "rules": self._rules,
            "trends": self._trends,
            "absent": HTML.absent(),
        }

    def add_pages(self) -> None:
        if not (pages := self._reading.pages):
            return
        # By the fullest that a page can be, since an earlier one may be fuller than the latest.
        full = _size(drawing.calendar(self._reading, 0, 1)) + 25 * len(self._reading.dates(0)) * len(
            self._reading.status.tables
        )
        pages = min(pages, max(GRID_BYTES // full, 1))
        self._pages = [drawing.calendar(self._reading, page, pages) for page in range(pages)]
        self._used += _size(self._pages)
        found = [one for page in range(pages) for one in self._reading.outcomes(page).items()]
        self._outcomes = dict(sorted(found, key=lambda one: one[0][1], reverse=True))

    def add_failures(self) -> None:
        """Each table's newest comes whole. Then all the others get their results, before any gets rows."""
        newest = [(name, own.load.night) for name, own in self._reading.failing.items()]
        older = [place for place, outcome in self._outcomes.items() if outcome in OPEN]
        for places in (newest, older):
            nights = list(
                self._added(places, ALL_BYTES, min(MOST_IN_FULL // max(len(places), 1), MOST_LOADS))
            )
            self._add_rules([(night, night.first_rule) for night in nights], ALL_BYTES)
            self._failed += nights
        others = [(night, key) for night in self._failed for key in night.broken]
        self._add_rules(others, self._limit(HISTORY_BYTES))

    def add_tables(self) -> None:
        project, limit = self._reading.project, self._limit(TABLE_BYTES)
        names = [name for name in self._reading.status.tables if name in project.tables]
        for name in names[:MOST_TABLES] if self._pages else ():
            html = HTML.table(name, self._summary(name))
            if not self._fits(html, limit):
                return
            self._tables[name] = html

    def add_history(self) -> None:
        """The nights with news and each table's last come first. The rest come whole, newest first."""
        limit = self._limit(HISTORY_BYTES)
        last = {table: (table, date) for table, date in reversed(self._outcomes)}
        news = [place for place, outcome in self._outcomes.items() if outcome not in _PLAIN]
        nights = [*self._failed, *self._added([*last.values(), *news], limit)]
        self._add_rules([(night, night.first_rule) for night in nights], limit)
        for night in itertools.chain(nights, self._added(self._outcomes, limit)):
            if not self._add_rules([(night, key) for key in (night.first_rule, *night.results)], limit):
                return

    def _added(self, places: Iterable[Place], limit: int, loads: int = MOST_LOADS) -> Iterator[Night]:
        """The nights that the file lacks, as far as they fit, each with so many `loads` in full."""
        for table, date in places:
            if (key := _key(table, date)) in self._nights:
                continue
            night = self._reading.night(table, date, max(loads, 1))
            html = HTML.night(self._reading, night) if loads else HTML.brief(night)
            shown: dict[str, object] = {"night": html, "first": night.first_rule}
            shown["page"] = self._reading.page_of(date)
            if not self._fits([key, shown], limit):
                return
            self._nights[key] = shown
            yield night

    def _add_rules(self, rules: Iterable[tuple[Night, str]], limit: int) -> bool:
        """Whether they all fit."""
        return all(
            self._add_rule(night, key, limit) for night, key in rules if key and key not in self._rules
        )

    def _add_rule(self, night: Night, key: str, limit: int) -> bool:
        reading, result = self._reading, night.results[key]
        place = night.table, result.fingerprint, reading.page_of(night.date)
        number = self._trend_numbers.get(place, len(self._trends))
        new = [] if place in self._trend_numbers else [trend.parts(reading, night.table, result, place[2])]
        shown: dict[str, object] = {**drawing.rule(night, key, values=reading.values), "trend": number}
        if not self._fits([key, shown, new], limit):
            return False
        self._rules[key], self._trend_numbers[place] = shown, number
        self._trends += new
        return True

    def _summary(self, name: str) -> str:
        """A table that may hold a secret is shown with no values."""
        values = self._reading.values
        try:
            dq = Guest(Gate(self._reading.project[name], is_open=False))
            if not dq.columns:
                return HTML.no_summaries()
            if values and not any(secrets.names_a_secret(str(column)) for column in dq.columns):
                html = _columns(dq, values=True)
                if secrets.scrub(text := unescape(html)) == text:
                    return html
            note = ui.note("Its values are left out, as a column may hold secrets." if values else "")
            return _columns(dq, values=False) + note
        except errors.Error as error:
            return ui.broken(errors.reason(error) if values else "")

    def _limit(self, room: int) -> int:
        return min(self._used + room, ALL_BYTES)

    def _fits(self, content: object, limit: int) -> bool:
        """If so, its room is taken."""
        if (used := self._used + _size(content)) > limit:
            return False
        self._used = used
        return True


def _columns(dq: Guest, *, values: bool) -> Markup:
    findings = snapshot.HTML.findings(dq, Sections(dq, values=values).found, snapshot.MOST_FINDINGS)
    return snapshot.HTML.title(dq) + findings + snapshot.column_table(dq, values=values)


def _key(table: str, date: dt.date) -> str:
    return f"{date.isoformat()} {table}"

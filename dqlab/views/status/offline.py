"""The status page as one file: the live page's parts, drawn ahead for as many clicks as fit."""

import datetime as dt
from collections.abc import Iterator, Mapping
from html import unescape
from pathlib import Path

import pandas as pd
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from dqlab.common import errors, secrets
from dqlab.project.project import Project
from dqlab.views import snapshot
from dqlab.views.exported.report import write_page
from dqlab.views.exported.sections import Sections
from dqlab.views.gate import Gate
from dqlab.views.served.guest import Guest
from dqlab.views.status import drawing, trend
from dqlab.views.status.drawing import HTML
from dqlab.views.status.page import STYLES, StatusPage
from dqlab.views.status.reading import Night, StatusViewModel
from dqlab.views.templates import ui

# The file's bytes are at most these and Vega's 0.9 MB. What the first two leave goes to the nights.
GRID_BYTES, TABLE_BYTES, ALL_BYTES = 800_000, 600_000, 4_800_000
# A table's summaries take up to a second to merge.
MOST_TABLES = 20
_SCRIPTS = ("chart.js", "board.js", "status/tab.js", "status/offline.js")
_PLAIN = ("passed", "unguarded")

Parts = Mapping[str, str]


def write(project: Project, path: Path, *, values: bool) -> None:
    reading = StatusViewModel(project, values=values)
    file = _StatusFile(reading)
    file.add_pages()
    file.add_tables()
    file.add_nights()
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

    def add_tables(self) -> None:
        project, limit = self._reading.project, self._used + TABLE_BYTES
        names = [name for name in self._reading.status.tables if name in project.tables]
        for name in names[:MOST_TABLES] if self._pages else ():
            html = HTML.table(name, self._summary(name))
            if self._fits(html, limit):
                self._tables[name] = html

    def add_nights(self) -> None:
        """Each night that matters gets its first rule before any gets its others."""
        for group in self._by_urgency():
            nights = []
            for table, date in group:
                night = self._reading.night(table, date)
                shown: dict[str, object] = {
                    "night": HTML.night(self._reading, night),
                    "first": night.first_rule,
                }
                shown["page"] = self._reading.page_of(date)
                if not self._fits([table, date.isoformat(), shown], ALL_BYTES):
                    return
                self._nights[_key(table, date)] = shown
                nights.append(night)
                if night.first_rule and not self._add_rule(night, night.first_rule, ALL_BYTES):
                    return
            self._add_other_rules(nights)

    def _add_other_rules(self, nights: list[Night]) -> None:
        """With at most half of the room that is left, and the broken rules first."""
        limit = (self._used + ALL_BYTES) // 2
        others = [(night, key, one.status) for night in nights for key, one in night.results.items()]
        for night, key, _ in sorted(others, key=lambda one: one[2] in _PLAIN):
            if key not in self._rules and not self._add_rule(night, key, limit):
                return

    def _by_urgency(self) -> Iterator[list[tuple[str, dt.date]]]:
        """What is failing now; each table's last night and the other nights with news; and the quiet ones."""
        outcomes: dict[tuple[str, dt.date], str] = {}
        for page in range(len(self._pages)):
            outcomes |= self._reading.outcomes(page)
        newest = sorted(outcomes, key=lambda place: place[1], reverse=True)
        last = {table: (table, date) for table, date in reversed(newest)}
        for group in (
            [(name, own.load.night) for name, own in self._reading.failing.items()],
            dict.fromkeys([*last.values(), *(place for place in newest if outcomes[place] not in _PLAIN)]),
            newest,
        ):
            yield [place for place in group if _key(*place) not in self._nights]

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

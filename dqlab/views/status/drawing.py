"""The parts of the status page. The live page and the file are drawn by the same calls."""

import datetime as dt
import functools
import json

from markupsafe import Markup

from dqlab.project.store import OPEN
from dqlab.views import theme
from dqlab.views.status.reading import Night, StatusViewModel, rule_key
from dqlab.views.templates import Macros

# Each outcome's sign, in the order of the legend.
SIGNS = {
    "passed": "✓",
    "warned": "!",
    "failed": "✕",
    "missing": "?",
    "error": "E",
    "corrected": "C",
    "approved": "A",
    "unguarded": "○",
}


@functools.cache
def _cell(outcome: str) -> Markup:
    return HTML.cell(outcome)


def _cells(outcomes: dict[tuple[str, dt.date], str], table: str, dates: list[dt.date]) -> Markup:
    """Each kind of cell is drawn once, as a grid has thousands."""
    return Markup().join(_cell(outcomes.get((table, date), "")) for date in dates)


def _months(dates: list[dt.date]) -> dict[dt.date, int]:
    """The first day of each month, and its number of columns."""
    firsts = [date.replace(day=1) for date in dates]
    return {first: firsts.count(first) for first in firsts}


HTML = Macros(
    "status/status.html",
    SIGNS=SIGNS,
    OPEN=OPEN,
    cells=_cells,
    months=_months,
    rule_key=rule_key,
    asset=theme.asset,
)


def overview(reading: StatusViewModel) -> dict[str, str]:
    return {"lead": HTML.lead(reading), "failing": HTML.failing(reading)}


def calendar(reading: StatusViewModel, page: int, pages: int) -> dict[str, str]:
    if not pages:
        return {}
    return {"toolbar": HTML.toolbar(reading, page, pages), "nights": HTML.nights(reading, page)}


def rule(night: Night, key: str, *, values: bool = True) -> dict[str, str]:
    """What stands above and below a rule's trend. tab.js marks whatever is `selected`."""
    selected = {"selected": json.dumps([night.table, night.date.isoformat(), key])}
    if (result := night.results.get(key)) is None:
        return selected
    return selected | {"rule": HTML.rule(result), "rows": HTML.rows(result, values)}

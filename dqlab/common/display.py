"""Values and tables written for people, the same way in sentences, terminals and notebooks."""

import html
import math
import numbers
import pkgutil
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from dqlab.common.errors import for_command

if TYPE_CHECKING:
    import ipywidgets

APPROXIMATE = "≈"
_LONGEST_TEXT = 40
_MICROSECONDS = {
    "day": 86_400_000_000,
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "second": 1_000_000,
    "millisecond": 1_000,
    "microsecond": 1,
}


def number(value: Any) -> str:
    """A number rounded as a person would. Whole numbers keep every digit.

    >>> [number(x) for x in (2013, 336776, 1048.36058, 0.004469, 2.0)]
    ['2013', '336,776', '1,048.4', '0.004469', '2']
    """
    if isinstance(value, numbers.Integral) or (abs(value) < 1e15 and value == int(value)):
        return f"{int(value):,}" if abs(value) >= 10_000 else str(int(value))
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.1f}".removesuffix(".0")
    # A fraction must not look whole.
    spellings = [f"{value:.{digits}g}" for digits in (4, 5, 6)]
    return next((text for text in spellings if not text.lstrip("-").isdigit()), spellings[0])


def percent(share: float) -> str:
    """A share that never rounds to none or to all unless it is."""
    if math.isnan(share):
        return ""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def count(amount: int, noun: str) -> str:
    """
    >>> count(1, "fix"), count(2, "fix"), count(0, "batch"), count(1200, "row")
    ('1 fix', '2 fixes', '0 batches', '1,200 rows')
    """
    ending = "es" if noun.endswith(("ch", "x")) else "s"
    return f"{amount:,} {noun}{'' if amount == 1 else ending}"


def duration(length: pd.Timedelta | pd.DateOffset) -> str:
    """A length of time in words. An offset is one of months.

    >>> duration(pd.Timedelta("2726D")), duration(pd.Timedelta("90min")), duration(pd.DateOffset(months=12))
    ('2,726 days', '1 hour 30 minutes', '1 year')
    """
    if isinstance(length, pd.DateOffset):
        months = length.kwds["months"] * length.n
        return count(months, "month") if months % 12 else count(months // 12, "year")
    left, parts = abs(length) // pd.Timedelta(microseconds=1), []
    for unit, size in _MICROSECONDS.items():
        amount, left = divmod(left, size)
        if amount:
            parts.append(count(amount, unit))
    words = " ".join(parts) or "0 seconds"
    return f"minus {words}" if length < pd.Timedelta(0) else words


def period(length: pd.Timedelta | pd.DateOffset) -> str:
    """As `duration`, to follow "per" or "every".

    >>> period(pd.Timedelta("1h")), period(pd.Timedelta("7D")), period(pd.DateOffset(months=3))
    ('hour', 'week', '3 months')
    """
    words = duration(length)
    return "week" if words == "7 days" else re.sub(r"^1 (?=\w+$)", "", words)


def printable(text: str) -> str:
    """Text with control characters spelled out, so that it cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def cell(value: object) -> str:
    """A value as short plain text; nothing for a missing one."""
    if isinstance(value, pd.DataFrame):
        return f"table of {count(len(value), 'row')}"
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, pd.Timestamp):
        text = re.sub(r"(\.\d{3})000(?!\d)|\.\d+", r"\1", str(value))  # Only whole milliseconds are kept.
        return re.sub(r"(\d\d:\d\d):00(?=[+-])", r"\1", text).removesuffix(" 00:00:00")
    if isinstance(value, pd.Timedelta) and abs(value) >= pd.Timedelta(minutes=1):
        size = str(abs(value).round("s")).removeprefix("0 days ").removesuffix(" 00:00:00")
        size = re.sub("^1 days", "1 day", size)
        return "-" + size if value < pd.Timedelta(0) else size
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return number(value)
    return cut(printable(str(value)), _LONGEST_TEXT)


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def exact(value: object) -> str:
    """As `cell`, with every digit: for a bound, or a value that is shown because it may be wrong.

    >>> exact(2000.04), exact(1e-7), exact(25000.0), exact(pd.Timedelta("90.5s"))
    ('2,000.04', '1e-07', '25,000', '00:01:30.500000')
    """
    if isinstance(value, pd.Timestamp) and (value.microsecond % 1000 or value.nanosecond):
        return str(value)
    if (
        isinstance(value, pd.Timedelta)
        and abs(value) >= pd.Timedelta(minutes=1)
        and value != value.round("s")
    ):
        return "-" + exact(-value) if value < pd.Timedelta(0) else str(value).removeprefix("0 days ")
    if isinstance(value, float | np.floating) and math.isfinite(value):
        shortest = float(str(value))  # A float32 has fewer digits than the float that equals it.
        return number(shortest) if shortest.is_integer() and abs(shortest) < 1e15 else f"{shortest:,}"
    return cell(value)


def beside(value: object, *bounds: Any) -> str:
    """A figure that is held against bounds: rounded, but never onto or across one of them.

    >>> beside(2000.0412, 2000), beside(2345.678, 2000), beside(0.10004321, None, 0.1)
    ('2,000.04', '2,345.7', '0.10004')
    """
    ends = [end for end in bounds if end is not None]
    if not isinstance(value, float) or not math.isfinite(value):
        return exact(value) if cell(value) in map(cell, ends) else cell(value)
    for text in (number(value), *(exact(float(f"{value:.{digits}g}")) for digits in range(5, 17))):
        shown = float(text.replace(",", ""))
        if all((shown < end, shown > end) == (value < end, value > end) for end in ends):
            return text
    return exact(value)


def quoted(value: object) -> str:
    """A value inside a sentence: text gets quotes, so that padding shows."""
    return f'"{cell(value)}"' if isinstance(value, str) else cell(value)


def listing(items: Sequence[str], most: int = 3, joiner: str = "and") -> str:
    """The first items and a count of the rest. A single one left over is shown, as that is no longer.

    >>> listing(list("abcde")), listing(list("abcd")), listing(list("abcde"), joiner="or")
    ('a, b, c and 2 more', 'a, b, c and d', 'a, b, c or 2 others')
    """
    rest = f"{len(items) - most:,} {'others' if joiner == 'or' else 'more'}"
    shown = [*items[:most], rest] if len(items) > most + 1 else list(items)
    return f" {joiner} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


class Result:
    """A result that shows as a heading, a table of text and notes."""

    __slots__ = ()

    def _heading(self) -> str:
        raise NotImplementedError

    def _table(self) -> pd.DataFrame:
        raise NotImplementedError

    def _notes(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        return self._as_text(str)

    def _as_text(self, worded: Callable[[str], str]) -> str:
        table = self._table()
        body = [table.to_string(index=False)] if len(table) else []
        return "\n".join([self._heading(), *body, *(printable(worded(note)) for note in self._notes())])

    def _repr_html_(self) -> str:
        table = self._table()
        # The classes stop MathJax from reading dollar signs in users' text.
        parts = ['<div class="tex2jax_ignore mathjax_ignore">', f"<p>{html.escape(self._heading())}</p>"]
        if len(table):
            parts.append("<table><thead>" + _html_row("th", table.columns) + "</thead><tbody>")
            parts += [_html_row("td", row) for row in table.itertuples(index=False, name=None)]
            parts.append("</tbody></table>")
        parts += [f"<p><small>{html.escape(note)}</small></p>" for note in self._notes()]
        return "".join([*parts, "</div>"])


def in_terminal(result: Result) -> str:
    """As `repr`, with notes that name the flags of the command line."""
    return result._as_text(for_command)


def view(name: str) -> Any:
    """A "module:member" of `dqlab.views`, loaded on first use. It is the one way up from the core."""
    return pkgutil.resolve_name(f"dqlab.views.{name}")


class Shown:
    """An object with a view of its own, which `_view` names."""

    __slots__ = ()
    _view: ClassVar[str]

    def explore(self) -> Any:
        """Open the interactive view. Make it the last line of a notebook cell.

        Examples
        --------
        >>> view = pd.DataFrame({"price": [2, 4]}).dq.explore()
        """
        return self._shown()

    def widget(self) -> "ipywidgets.Widget":
        """Give the view as an ipywidget, to place among other widgets.

        Examples
        --------
        >>> import ipywidgets
        >>> box = ipywidgets.VBox([pd.DataFrame({"price": [2, 4]}).dq.widget()])
        """
        return self._shown()._widget()

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> object:
        return self._shown()._repr_mimebundle_(include, exclude)

    def _shown(self, *arguments: object) -> Any:
        return view(self._view)(self, *arguments)


class Served(Shown):
    """An object whose view can be served to visitors too."""

    __slots__ = ()

    def dashboard(self, *, editable: bool = False) -> Any:
        """Give the view as a Panel app, for `panel serve`.

        Parameters
        ----------
        editable
            Whether visitors may change rules, give feedback and approve loads.

        Examples
        --------
        >>> app = pd.DataFrame({"price": [2, 4]}).dq.dashboard()
        """
        return self._shown()._dashboard(editable)


def _html_row(tag: str, cells: Sequence[str]) -> str:
    inner = "".join(f'<{tag} style="text-align:left">{html.escape(str(text))}</{tag}>' for text in cells)
    return f"<tr>{inner}</tr>"

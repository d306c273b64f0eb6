"""Small pieces of HTML. Every function takes plain text and escapes it."""

import logging
from collections.abc import Callable
from html import escape

import pandas as pd

from dqlab.common import display, errors

log = logging.getLogger(__name__)


def heading(title: str, aside: str = "") -> str:
    return (
        f'<p class="dq-heading" role="heading" aria-level="3"><b>{escape(title)}</b> '
        f'<span class="dq-muted">{escape(aside)}</span></p>'
    )


def note(text: str) -> str:
    return f'<p class="dq-note">{escape(text)}</p>'


def empty(text: str) -> str:
    return f'<p class="dq-empty">{escape(text)}</p>'


def needs_rows(tab: str) -> str:
    return empty(
        f"{tab} needs the rows, and this dashboard has only summaries. Its owner can serve the data itself, "
        "or export the app with rows=True."
    )


def badge(text: str, colour: str) -> str:
    """`colour` is a severity, or a class of the tab's own."""
    return f'<span class="dq-badge dq-{escape(colour)}">{escape(text)}</span>'


def sample(rows: pd.DataFrame) -> str:
    """A few rows of the user's data, with every digit."""
    head = "".join(f"<th>{escape(display.cell(label))}</th>" for label in rows.columns)
    # Going through a Series, and not its array, would lengthen a float32's 0.1 to 0.10000000149.
    cells = zip(*(column.array for _, column in rows.items()), strict=True)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in cells)
    return (
        f'<div class="dq-scroll dq-table dq-sample"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def _cell(value: object) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return '<td class="dq-muted"><i>missing</i></td>'
    is_padded = isinstance(value, str) and value != value.strip()
    return f"<td>{escape(display.quoted(value) if is_padded else display.exact(value))}</td>"


def alert(text: str) -> str:
    return f'<p class="dq-empty dq-failure" role="alert"><b>Error.</b> {escape(text)}</p>'


def not_done(error: Exception) -> str:
    """For an action of the user's that failed."""
    return alert(f"That could not be done. {errors.reason(error)}")


def failure(error: Exception) -> str:
    """What stands in for a part that could not be read. Rows that were let go are no fault."""
    if isinstance(error, errors.RowsUnavailable):
        return empty(str(error))
    log.debug("A part of the explorer failed", exc_info=error)
    reason = escape(f"{type(error).__name__}: {error}")
    return f'<p class="dq-empty dq-failure"><b>Error.</b> This part could not be shown. {reason}</p>'


def guarded(build: Callable[[], str]) -> str:
    """One part of a view, which fails alone."""
    try:
        return build()
    except Exception as error:
        return failure(error)

"""What fits nowhere: the files that match no feed, and what was set aside."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import pandas as pd

from dqlab.common import display
from dqlab.views import markup, wording
from dqlab.views.feeds import words

MOST_ROWS = 50
_LONGEST = 300


def unmatched(clusters: pd.DataFrame) -> str:
    if clusters.empty:
        return markup.heading("Unmatched files") + markup.empty("Every file has matched a feed.")
    tally = (
        f"{display.count(int(clusters['files'].sum()), 'file')} in {display.count(len(clusters), 'cluster')}"
    )
    titles = ("Names", "Files", "Usual size", "Usual gap", "First and last", "Nearest feed")
    rows = map(_cluster, clusters.head(MOST_ROWS).itertuples())
    return markup.heading("Unmatched files", tally) + _table("unmatched", titles, rows, len(clusters))


def _cluster(one: Any) -> list[str]:
    nearest = '<span class="dq-muted">none</span>'
    if pd.notna(one.nearest):
        nearest = _two(one.nearest, f"{one.similarity:.0%} alike")
    return [
        _two(one.example, one.shape),
        f"{one.files:,}",
        words.size(one.median_size) if pd.notna(one.median_size) else "",
        wording.duration(one.median_gap) if pd.notna(one.median_gap) else "",
        f"{words.moment(one.first)}<br>{words.moment(one.last)}",
        nearest,
    ]


def set_aside(reasons: pd.DataFrame) -> str:
    """Nothing, while nothing has been."""
    if reasons.empty:
        return ""
    shown = reasons.head(MOST_ROWS)
    rows = (
        [_text(reason), f"{count:,}", _text(example)]
        for reason, count, example in zip(shown["reason"], shown["count"], shown["example"], strict=True)
    )
    heading = markup.heading("Set aside", f"{int(reasons['count'].sum()):,} in all")
    return heading + _table("set_aside", ("Reason", "Count", "Example"), rows, len(reasons))


def _text(value: object) -> str:
    return escape(display.printable(str(value))[:_LONGEST])


def _two(first: object, second: object) -> str:
    return f'{_text(first)}<small class="dq-muted">{_text(second)}</small>'


def _table(call: str, titles: Sequence[str], rows: Iterable[list[str]], total: int) -> str:
    head = "".join(f"<th>{title}</th>" for title in titles)
    body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    rest = markup.note(f"The first {MOST_ROWS} of {total:,}. {call}() has them all.") * (total > MOST_ROWS)
    return (
        f'<div class="dq-scroll dq-table dq-leftovers dq-{call}"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>{rest}"
    )

"""The top of the explorer: the table's size and options, and its findings."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from dqlab.common import display
from dqlab.views import markup
from dqlab.views.gate import for_reader, none_yet

if TYPE_CHECKING:
    from dqlab.quality import DataQuality
    from dqlab.views.searching import Found


def size(dq: "DataQuality") -> str:
    return f"{display.count(int(dq.metric('rows')), 'row')} × {display.count(len(dq.columns), 'column')}"


def header(dq: "DataQuality") -> str:
    return f'<p class="dq-title">{size(dq)}</p><p class="dq-muted">{escape(dq.options.describe())}</p>'


def tally(findings: pd.DataFrame) -> str:
    amounts = findings["severity"].astype(str).value_counts()
    nouns = {"error": "error", "warning": "warning", "info": "note"}
    return ", ".join(display.count(amounts[level], nouns[level]) for level in nouns if level in amounts)


def badge(severity: str) -> str:
    return markup.badge("note" if severity == "info" else severity, severity)


def findings(dq: "DataQuality", reading: "Found", most: int) -> str:
    found = reading.findings
    table = found.to_frame()
    parts = [markup.heading("Findings", "; ".join(filter(None, [tally(table), reading.aside])))]
    if len(table):
        shown = table.head(most)
        mended = [kind * (at in reading.mendable) for at, kind in enumerate(shown["kind"])]
        rows = "".join(map(_row, shown["severity"], shown["message"], shown["position"], mended))
        parts.append(f'<div class="dq-scroll dq-findings"><table><tbody>{rows}</tbody></table></div>')
    elif dq.metric("rows"):
        parts.append(markup.empty("These checks found nothing wrong. Changes over time are under Windows."))
    else:
        return markup.heading("Findings") + markup.empty(none_yet(dq, "rows"))
    if len(table) > most:
        parts.append(markup.note(f"The first {most} of {len(table):,} findings. dq.findings() has them all."))
    parts += (markup.note(for_reader(dq, reason)) for reason in found.skipped[:3])
    if len(found.skipped) > 3:
        parts.append(markup.note(f"dq.findings().skipped lists all {len(found.skipped):,} checks not made."))
    return "".join(parts)


def _row(severity: str, message: str, position: int, mended: str) -> str:
    """`mended` is the finding's kind, if it has a fix."""
    fix = f'<button class="dq-to-fix" data-finding="{escape(mended)}">See the fix</button>' * bool(mended)
    link = "" if pd.isna(position) else f' data-position="{position}" tabindex="0"'
    return f"<tr{link}><td>{badge(severity)}</td><td>{fix}{escape(message)}</td></tr>"

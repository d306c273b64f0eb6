"""How rules fared: the last check, and the rows that break a rule."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from dqlab.common import display, errors
from dqlab.rules import Rule
from dqlab.validation.outcome import NOT_EVALUATED, NOTHING_JUDGED
from dqlab.views import controls, markup
from dqlab.views.constraints.desk import ACCEPTED, ConstraintsViewModel
from dqlab.views.constraints.strips import Strips
from dqlab.views.gate import lacks_rows

if TYPE_CHECKING:
    from dqlab.validation.report import Report

MOST_ROWS, MOST_COLUMNS, MOST_OUTCOMES = 20, 20, 100
LOOKS = {"failed": "error", "error": "error", "warned": "warning", "not evaluated": "info", "passed": "info"}


class FailingRows:
    """Keeps the last answer, so that a tick elsewhere does not check the rows again."""

    def __init__(self) -> None:
        self._asked: tuple[Rule, Strips] | None = None
        self._html = ""

    def held(self, desk: ConstraintsViewModel, rule: Rule) -> str:
        # The strips are replaced whenever the data may have changed.
        if self._asked != (asked := (rule, desk.strips)):
            self._asked = asked
            self._html = markup.guarded(lambda: _failures(desk.dq.validate(rules=rule), rule))
        return f'<div class="dq-failing">{self._html}</div>'


def title(rule: Rule) -> tuple[str, str]:
    """Its name, cut where the words about its windows begin: many rules repeat those."""
    name = display.printable(rule.name)
    at = name.rfind(", per ") if rule.parameters["per"] else -1
    return (name, "") if at < 0 else (name[:at], name[at:])


def title_html(rule: Rule) -> str:
    name, aside = map(escape, title(rule))
    return f'<p>{name}<span class="dq-muted">{aside}</span></p>'


def link(rule: Rule, *, is_open: bool) -> str:
    what = "Failing rows" if rule._check.marks_rows else "Failures"
    return controls.button("rows", "Hide" if is_open else what, look="link")


def verdict(report: "Report", check: str = "The last check") -> str:
    counts = report.to_frame()["status"].value_counts()
    words = {"error": "could not be checked"}
    tally = ", ".join(f"{counts[one]:,} {words.get(one, one)}" for one in LOOKS if one in counts)
    if report._deciding == {NOT_EVALUATED}:
        return f"{check} did not pass: {tally}. {NOTHING_JUDGED}"
    return f"{check} {'passed' if report.passed else 'did not pass'}: {tally}."


def last_check(desk: ConstraintsViewModel, opened: str) -> str:
    report = desk.dq.last_report
    check = controls.button("validate", "Check the rows held", enabled=bool(desk.lists[ACCEPTED]))
    check *= not lacks_rows(desk.dq)
    top = controls.row(
        '<span class="dq-muted dq-spacer">Each append checks the accepted rules.</span>', check
    )
    if report is None:
        return top + markup.empty("Nothing has been checked yet.")
    frame, rules = report.to_frame(), report.rules
    ranks = frame["status"].map({status: at for at, status in enumerate(LOOKS)})
    ids, cards = [rule.id for rule in rules], []
    for at in ranks.sort_values(kind="stable").index[:MOST_OUTCOMES]:
        row, rule = frame.loc[at], rules[at]
        # Not by position, which may be another rule's in the next report.
        key = f"checked-{rule.id}-{ids[:at].count(rule.id)}"
        # The message has all there is to say of one batch.
        has_more = bool(row["failing"]) and (rule._check.marks_rows or int(row["tested"]) > 1)
        is_open = has_more and key == opened
        rows = f'<div class="dq-failing">{_failures(report, rule, said=True)}</div>' if is_open else ""
        cards.append(
            f'<div class="dq-rule dq-outcome" data-key="{key}">'
            f"{markup.badge(row['status'], LOOKS[row['status']])}"
            f'<div>{title_html(rule)}<p class="dq-reason">{escape(row["message"])}</p></div>'
            f"<div>{link(rule, is_open=is_open) * has_more}</div>{rows}</div>"
        )
    more = f"The first {MOST_OUTCOMES} of {len(frame):,}, worst first. dq.last_report has them all."
    note = markup.note(more) * (len(frame) > MOST_OUTCOMES)
    return f'{top}<div class="dq-scroll dq-rules" data-key="checked">{"".join(cards)}</div>{note}'


def _failures(report: "Report", rule: Rule, *, said: bool = False) -> str:
    """The rows that break a rule or, for a rule of batches, the windows and groups."""
    outcome = report.to_frame().iloc[report.rules.index(rule)]
    status = outcome["status"].capitalize()
    html = "" if said else f"<p><b>{escape(status)} on the rows held.</b> {escape(outcome['message'])}</p>"
    try:
        rows = report.failing_rows(rule, limit=MOST_ROWS).iloc[:, :-1]
    except errors.RowsUnavailable:
        rows = pd.DataFrame()
        html += markup.note("This check was saved without its rows.") if rule._check.marks_rows else ""
    if len(rows):
        own = [getattr(label, "label", label) for label in rule.columns]
        kept = sorted(range(rows.shape[1]), key=lambda at: rows.columns[at] not in own)[:MOST_COLUMNS]
        table = rows.iloc[:, kept].set_axis([rows.columns[at] for at in kept], axis=1)
        table.insert(0, "row", list(rows.index), allow_duplicates=True)
        cut = [f"{len(kept)} of {rows.shape[1]:,} columns"] * (len(kept) < rows.shape[1])
        return html + markup.sample(table) + _shown(len(rows), int(outcome["failing"]), "row", cut)
    segments = report.segments()
    segments = segments[segments["rule"] == rule.name][["start", "group", "observed"]]
    if (table := segments.head(MOST_ROWS).dropna(axis=1, how="all")).shape[1] > 1:
        noun = "group" if "group" in table else "window"
        return html + markup.sample(table) + _shown(len(table), len(segments), noun, [])
    return html


def _shown(shown: int, total: int, noun: str, more: list[str]) -> str:
    cuts = [f"the first {shown} of {display.count(total, noun)}"] * (shown < total) + more
    return markup.note(f"Showing {', and '.join(cuts)}.") if cuts else ""

"""The parts of a report, but for the windows.

Without `values`, a part is made only of labels, kinds, counts and shares. No sentence from below is let
through, not even an error's: any may quote a cell.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from markupsafe import Markup

from dqlab.common import display
from dqlab.detectors.finding import Finding, Findings
from dqlab.table.labels import ColumnKey, as_key
from dqlab.validation.results.report import Report
from dqlab.validation.rule import Rule
from dqlab.views import charts, snapshot
from dqlab.views.constraints.outcomes import LOOKS, verdict
from dqlab.views.findings import Found
from dqlab.views.overview import details
from dqlab.views.templates import Macros, failure, ui

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

MOST_CHARTED, MOST_RULES = 60, 500
HTML = Macros("exported/report.html", snapshot=snapshot, overview=details.HTML, LOOKS=LOOKS)
NOT_SHOWN = ui.empty("There is nothing to show here without cell values.")


class Sections:
    """`charts` gathers the specs that the HTML refers to."""

    def __init__(self, dq: "DataQuality", *, values: bool) -> None:
        self.dq, self.values = dq, values
        self.charts: list[charts.Spec] = []

    def failure(self, error: Exception) -> Markup:
        return failure(error) if self.values else ui.empty("This part could not be shown.")

    def guarded(self, caller: Callable[[], Markup]) -> Markup:
        try:
            return caller()
        except Exception as error:
            return self.failure(error)

    def charted(self, title: str, read: Callable[[], details.Charted]) -> Markup:
        def build() -> Markup:
            html, parts = read()
            if not parts:
                return html
            self.charts.append(charts.side_by_side(parts))
            return html + HTML.chart(len(self.charts) - 1)

        return ui.heading(title) + self.guarded(build)

    @cached_property
    def found(self) -> Found:
        findings = self.dq.findings()
        return Found(findings if self.values else _without_values(findings, self.dq.columns))

    def maps(self) -> Markup:
        missing = self.charted("Missing values", lambda: details.missing(self.dq, values=self.values))
        return missing + self.charted(
            "Correlations", lambda: details.correlations(self.dq, values=self.values)
        )

    def columns(self) -> list[dict[str, object]]:
        """What a click on each column shows. Charts are the bulk, so columns with findings get them first."""
        try:
            worst = self.found.findings.by_column().to_frame()["position"].dropna().tolist()
        except Exception:
            worst = []  # The list of findings shows the error.
        order = list(dict.fromkeys([*worst, *range(len(self.dq.columns))]))
        opened = {at: self._column(at, is_charted=rank < MOST_CHARTED) for rank, at in enumerate(order)}
        return [opened[at] | {"first": at == order[0]} for at in sorted(opened)]

    def _column(self, position: int, *, is_charted: bool) -> dict[str, object]:
        try:
            html, parts = details.column(
                self.dq, position, lambda: self.found, values=self.values, is_charted=is_charted
            )
        except Exception as error:
            html, parts = self.failure(error), []
        if self.values and not is_charted:
            html += ui.note(f"A report has charts for {MOST_CHARTED} columns. The explorer has them all.")
        return {
            "html": details.HTML.opened(position, html),
            "chart": charts.side_by_side(parts) if parts else None,
        }

    def rules(self) -> Markup:
        dq = self.dq
        if not len(rules := dq.constraints):
            return ui.empty("No rule has been accepted.")
        report, lead = self._check()
        rows = []
        if report is not None:
            frame = report.to_frame()
            said = frame["message"] if self.values else map(_tally, frame["failing"], frame["tested"])
            rows = list(zip(frame["status"], map(self._rule, report.rules), said, strict=True))
        checked = [] if report is None else list(report.rules)
        rows += [
            ("not evaluated", self._rule(rule), "Not checked yet.") for rule in rules if rule not in checked
        ]
        rows.sort(key=lambda row: list(LOOKS).index(row[0]))
        return HTML.rules(len(rules), lead, rows, MOST_RULES)

    def _check(self) -> tuple[Report | None, str]:
        """The last check; else one of all the rows, but for the rules that speak of a single batch."""
        dq = self.dq
        if (report := dq.last_report) is not None:
            return report, verdict(report)
        if not dq.can_give_rows:
            return None, "The rows are not held, so none was checked."
        if not (rules := [rule for rule in dq.constraints if not (dq.has_batches and rule.is_of_one_batch)]):
            return None, "No batch has been checked yet."
        report = dq.validate(rules=rules)
        return report, verdict(report, "The check of all the rows")

    def _rule(self, rule: Rule) -> str:
        if self.values:
            return display.printable(rule.name)
        labels = display.listing([display.cell(str(as_key(label))) for label in rule.columns])
        return f"{labels or 'the table'}: {rule.short_name}"


def _without_values(findings: Findings, keys: tuple[ColumnKey, ...]) -> Findings:
    def plain(one: Finding) -> Finding:
        columns = [str(part.column) for part in one.parts or (one,)]
        subject = "The table" if one.column is None else display.listing(columns)
        unit = "timestamp" if one.kind == "absent_times" else "row"
        rows = f" ({display.count(one.rows, unit)})" if one.rows else ""
        message = f"{subject}: {one.kind.replace('_', ' ')}{rows}."
        parts = tuple(map(plain, one.parts))
        return Finding(one.severity, one.column, one.kind, message, one.rows, parts=parts)

    skipped = (
        [f"{display.count(len(findings.skipped), 'check')} could not be made."] if findings.skipped else []
    )
    return Findings(map(plain, findings), skipped, keys)


def _tally(failing: int, tested: int) -> str:
    return f"{failing:,} of {tested:,} failed" if tested else ""

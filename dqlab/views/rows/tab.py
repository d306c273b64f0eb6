"""The tab itself. The rows are drawn first; their distributions and the flags of their cells follow."""

import copy
from functools import partial

from markupsafe import Markup

from dqlab.browsing import rules
from dqlab.browsing.filters import Flagged
from dqlab.browsing.flags import Flags
from dqlab.browsing.source import Bar, Query, RowSource
from dqlab.common import errors
from dqlab.detectors.cell_findings import MOST_CELLS
from dqlab.table.labels import ColumnKey
from dqlab.validation.rule import Rule
from dqlab.views import fields, gate, wording
from dqlab.views.component import Action, template
from dqlab.views.rows import grid, words
from dqlab.views.rows.background import Background
from dqlab.views.rows.kept import QUERIES
from dqlab.views.rows.link import SeekRows
from dqlab.views.rows.model import COLUMNS, ROWS, RowsViewModel
from dqlab.views.templates import failure, ui
from dqlab.views.workspace import Tab, Workspace

HTML = template("rows", words=words, key_of=grid.key_of, LONGEST=grid.LONGEST, ROWS=ROWS, COLUMNS=COLUMNS)


class RowsTab(Tab):
    NAME = "rows"
    # What comes and goes is below the table, which must not move under the pointer.
    PARTS = ("toolbar", "lead", "table", "pager", "detail", "notice")
    OUTLIVES_SWAP = True

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._view = RowsViewModel(QUERIES.get(workspace.original, Query()))
        self._flags = Background[Flags](self.scheduler, self._draw_if_open)
        self._verdicts = Background[int](self.scheduler, self._draw_if_open)
        self._bars: dict[ColumnKey, list[Bar]] = {}
        self._bars_of: tuple[object, ...] = ()
        self._version: object = None
        # Whether to search the cells. None leaves it to the table's size, as `findings` does.
        self._checks_cells: bool | None = None
        self._opened = ""
        self._made: Rule | None = None
        self._notice = Markup()

    def take(self, request: object) -> None:
        if isinstance(request, SeekRows):
            self._view.seek(request)

    def refresh(self) -> None:
        try:
            self._draw()
        except Exception as error:
            self.show({"lead": failure(error)})

    def answer(self, action: Action) -> None:
        self._opened, self._view.typed_page = "", None
        try:
            self._act(action)
        except errors.Error as error:
            self._notice = ui.not_done(error)
        self._draw_if_open()

    def close(self) -> None:
        self._flags.close()
        self._verdicts.close()

    def _act(self, action: Action) -> None:
        view, columns = self._view, self.dq.columns
        match action.name:
            case "where":
                view.type_in(action.value, self.dq.rows().source)
            case "search":
                view.look_for(action.value)
            case "sort":
                view.sort_by(columns[int(action.value)])
            case "page":
                view.page = int(action.value)
            case "page_number" if isinstance(number := fields.read_number(action.value), int):
                view.page = number - 1
            case "page_number":
                view.typed_page = action.value
            case "columns":
                view.column_page = int(action.value)
            case "column" if column := fields.column_at(columns, action.value):
                view.lead_with([column])
            case "pick":
                for bar in (bar for bars in self._bars.values() for bar in bars):
                    if grid.key_of(bar.filter) == action.key:
                        view.add(bar.filter)
            case "drop":
                view.remove(*(one for one in view.query.filters if grid.key_of(one) == action.key))
            case "flagged" if action.value:
                view.add(Flagged())
                view.lead_with(self._flags.result.columns if self._flags.result else [])
            case "flagged":
                view.remove(Flagged())
            case "clear":
                view.clear()
            case "cancel":
                view.remove(*view.slow_filters)
            case "check_cells":
                self._checks_cells = action.value == "on"
            case "open":
                self._opened = action.key
            case "require" | "forbid" if rules.can_be_rule(view.query):
                self._accept(rules.rule_of(view.query, columns, forbids=action.name == "forbid"))
            case "undo" if self._made is not None:
                self.dq.reject(self._made, remember=False)
                self._notice, self._made = HTML.notice("Took back", self._made), None
            case "constraints":
                self.workspace.open("Constraints", None)
            case "dismiss":
                self._notice = Markup()

    def _accept(self, rule: Rule) -> None:
        is_new = rule not in self.dq.constraints
        if is_new:
            self.dq.accept(rule)
            self._made = rule
        failing = int(self.dq.validate(rules=rule).to_frame()["failing"].sum())
        self._notice = HTML.notice(
            "Accepted" if is_new else "Already accepted:", rule, failing, rule == self._made
        )

    def _draw_if_open(self) -> None:
        if self.is_open:
            self.refresh()

    def _draw(self) -> None:
        view, dq = self._view, self.dq
        if not dq.has_rows or not dq.columns or not dq.metric("rows"):
            return self.show({"lead": HTML.nothing(dq)})
        source = dq.rows().source
        if source.version is not self._version:
            self._version, self._opened = source.version, ""
            self._flags.forget()
        view.query = QUERIES[self.workspace.original] = view.query.for_columns(source.columns)
        names = dict(zip(source.columns, wording.names(source.columns), strict=True))
        is_waiting, count, error = self._is_waiting(source), None, self._verdicts.failure
        if not is_waiting and error is None:
            try:
                count = source.count(view.query)
            except errors.Error as refusal:  # The columns may have changed since she asked.
                error = refusal
        is_checked = self._want_flags(source, may_start=not is_waiting)
        can_be_rule = count is not None and rules.can_be_rule(view.query) and not gate.is_locked(dq)
        drawn: dict[str, str] = {
            "toolbar": HTML.toolbar(view, self._flags, is_checked),
            "lead": HTML.lead(view, names, count, source.count(Query()), can_be_rule and not view.problem),
            "notice": self._notice,
        }
        if count is None:
            self.show(drawn | {"table": HTML.unanswered(error and errors.reason(error))}, positions=names)
        else:
            self._draw_page(source, count, names, drawn)

    def _draw_page(
        self, source: RowSource, count: int, names: dict[ColumnKey, str], drawn: dict[str, str]
    ) -> None:
        view, query = self._view, self._view.query
        columns = view.shown(source.columns)
        page = source.page(query, *view.span(count), columns)
        lines = grid.lines(page, self._flags.result)
        headings = grid.headings(page, names, query, self._bars)
        body = HTML.body(headings, lines, self._opened)
        drawn |= {
            "table": HTML.table(headings, body, count),
            "pager": HTML.pager(view, names, count),
            "detail": HTML.detail(headings, lines, self._opened),
            # The script scrolls back when these change.
            "rows_shown": str(hash((query, view.page))),
            "columns_shown": str(hash(tuple(columns))),
        }
        self.show(drawn, positions=names)
        if (wanted := (source.version, query.unsorted, columns)) != self._bars_of:
            self.scheduler.flush()
            self._bars, self._bars_of = {key: source.distribution(query, key) for key in columns}, wanted
            self.update({"table": HTML.table(grid.headings(page, names, query, self._bars), body, count)})

    def _is_waiting(self, source: RowSource) -> bool:
        """Starts the search for the rows of a finding, a rule or a fix. The source keeps what it finds."""
        if not (slow := self._view.slow_filters):
            self._verdicts.forget()
            return False
        self._verdicts.want((source.version, slow), partial(source.count, Query(filters=slow)))
        return self._verdicts.result is None and self._verdicts.failure is None

    def _want_flags(self, source: RowSource, *, may_start: bool) -> bool:
        """Whether the cells are searched. That waits for the rows of a finding, which may need the same."""
        is_small = source.count(Query()) * len(source.columns) <= MOST_CELLS
        is_wanted = self._view.is_flagged_only or (
            is_small if self._checks_cells is None else self._checks_cells
        )
        if not is_wanted:
            self._flags.forget()
        elif may_start:
            # A copy is a snapshot, so the thread never reads a frame that a cell is editing.
            snapshot = copy.copy(self.dq)
            self._flags.want(source.version, lambda: Flags(snapshot.findings(cells=True)))
        return is_wanted

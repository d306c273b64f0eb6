"""The tab itself. The rows are drawn first; their distributions and the flags of their cells follow."""

from markupsafe import Markup

from dqlab.browsing import rules
from dqlab.browsing.filters import Flagged
from dqlab.browsing.flags import Flags
from dqlab.browsing.source import Distribution, Query, RowSource
from dqlab.common import errors
from dqlab.detectors.cell_findings import MOST_CELLS
from dqlab.table.labels import ColumnKey
from dqlab.validation.rule import Rule
from dqlab.views import fields, gate, wording
from dqlab.views.component import Action, template
from dqlab.views.deferred import Deferred
from dqlab.views.rows import grid, kept, words
from dqlab.views.rows.link import SeekRows
from dqlab.views.rows.lookup import RowLookup
from dqlab.views.rows.model import COLUMNS, ROWS, RowsViewModel
from dqlab.views.templates import failure, ui
from dqlab.views.workspace import SeekAccepted, Tab, Workspace

# In seconds. The search of the cells would slow down the first page.
REST_BEFORE_FLAGS = 0.1
HTML = template("rows", words=words, key_of=grid.key_of, LONGEST=grid.LONGEST, ROWS=ROWS, COLUMNS=COLUMNS)


class RowsTab(Tab):
    NAME = "rows"
    # What comes and goes is below the table, which must not move under the pointer.
    PARTS = ("toolbar", "lead", "table", "pager", "detail", "notice")
    OUTLIVES_SWAP = True

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._view = RowsViewModel(kept.query_of(workspace.original))
        self._flags = Deferred(
            self,
            lambda: self.dq if self.is_open else None,
            lambda dq: Flags(dq.findings(cells=True), {key: dq.metric("kind", key) for key in dq.columns}),
            self._draw_if_open,
            REST_BEFORE_FLAGS,
            self._show_checking,
        )
        self._lookup = RowLookup(self, self._draw_if_open, self._show_searching)
        self._distributions: dict[ColumnKey, Distribution] = {}
        self._counted_for: tuple[object, ...] = ()
        self._version: object = None
        # Whether to search the cells. None leaves it to the table's size, as `findings` does.
        self._checks_cells: bool | None = None
        self._opened = ""
        self._made: Rule | None = None
        self._notice = self._refusal = Markup()

    def take(self, request: object) -> None:
        if isinstance(request, SeekRows):
            self._view.seek(request)

    def refresh(self) -> None:
        try:
            self._draw()
        except Exception as error:
            self._lookup.cancel()
            self.show({"lead": failure(error)})

    def answer(self, action: Action) -> None:
        self._opened, self._refusal, self._view.typed_page = "", Markup(), None
        try:
            self._act(action)
        except errors.Error as error:
            self._refusal = ui.not_done(error)
        self._draw_if_open()

    def _act(self, action: Action) -> None:
        view, columns = self._view, self.dq.columns
        match action.name:
            case "where":
                view.type_in(action.value, self.dq.rows().source)
            case "search":
                view.look_for(action.value)
            case "sort":
                view.sort_by(columns[int(action.value)], self.dq.rows().source)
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
                for bar in (bar for own in self._distributions.values() for bar in own.bars):
                    if grid.key_of(bar.filter) == action.key:
                        view.add(bar.filter)
            case "drop":
                view.remove(*(one for one in view.query.filters if grid.key_of(one) == action.key))
            case "flagged" if action.value:
                view.add(Flagged())
                view.lead_with(self._flags.value.columns if self._flags.value else [])
            case "flagged":
                view.remove(Flagged())
            case "clear":
                view.clear()
            case "cancel":
                if self.dq.is_in_database:
                    view.clear()
                view.remove(*view.slow_filters)
                self._lookup.cancel()
            case "check_cells":
                self._checks_cells = action.value == "on"
                if not self._checks_cells:
                    self._flags.cancel()
            case "open":
                self._opened = action.key
            case "require" | "forbid" if rules.can_be_rule(view.query):
                self._accept(rules.rule_of(view.query, columns, forbids=action.name == "forbid"))
            case "undo" if self._made is not None:
                self.dq.reject(self._made, remember=False)
                self._notice, self._made = HTML.notice("Took back", self._made), None
            case "constraints":
                self.workspace.open("Constraints", SeekAccepted())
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

    @property
    def _slow_query(self) -> Query:
        return self._view.query.unsorted if self.dq.is_in_database else Query(filters=self._view.slow_filters)

    def _draw_if_open(self) -> None:
        if self.is_open:
            self.refresh()

    def _show_checking(self) -> None:
        if self.is_open and self.parts.get("toolbar"):
            self.update({"toolbar": HTML.toolbar(self._view, self._flags, True, words.example(self.dq))})

    def _show_searching(self) -> None:
        if self.is_open and self.parts.get("toolbar") and self._slow_query.is_filtered:
            self.update({"table": HTML.searching(self._lookup.share)})

    def _draw(self) -> None:
        view, dq = self._view, self.dq
        if not dq.can_give_rows or not dq.columns or not dq.metric("rows"):
            return self.show({"lead": HTML.nothing(dq)})
        source = dq.rows().source
        is_checked = None if dq.is_in_database else self._follow_flags(source)
        if source.version is not self._version:
            self._version, self._opened = source.version, ""
            # Its count of failing rows was of the earlier data.
            is_kept = self._notice and self._made is not None
            self._notice = HTML.notice("Accepted", self._made, None, True) if is_kept else Markup()
        view.query = view.query.for_columns(source.columns)
        kept.keep(self.workspace, view.query)
        names = dict(zip(source.columns, wording.names(source.columns), strict=True))
        count = found if isinstance(found := self._count(source), int) else None
        can_be_rule = count is not None and rules.can_be_rule(view.query) and not gate.is_locked(dq)
        drawn: dict[str, str] = {
            "toolbar": HTML.toolbar(view, self._flags, is_checked, words.example(dq)),
            "lead": HTML.lead(view, names, count, source.count(Query()), can_be_rule and not view.problem),
            "notice": self._refusal + self._notice,
        }
        if isinstance(found, int):
            self._draw_page(source, found, names, drawn)
        else:
            self.show(drawn | {"table": found}, positions=names)

    def _draw_page(
        self, source: RowSource, count: int, names: dict[ColumnKey, str], drawn: dict[str, str]
    ) -> None:
        view, query = self._view, self._view.query
        columns = view.shown(source.columns)
        page = source.page(query, *view.span(count), columns)
        lines = grid.lines(page, self._flags.value)
        headings = grid.headings(page, names, query, self._distributions)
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
        if (wanted := (source.version, query.unsorted, columns)) != self._counted_for:
            self.scheduler.flush()
            self._distributions, self._counted_for = (
                {key: source.distribution(query, key) for key in columns},
                wanted,
            )
            self.update(
                {"table": HTML.table(grid.headings(page, names, query, self._distributions), body, count)}
            )

    def _count(self, source: RowSource) -> int | Markup:
        """Or what stands in for the table."""
        try:
            if self._lookup.is_pending(source, self._slow_query):
                return HTML.searching(self._lookup.share)
            return source.count(self._view.query)
        except errors.DatabaseProblem:
            raise
        except Exception as error:  # The columns may have changed since she asked.
            return HTML.refused(errors.reason(error))

    def _follow_flags(self, source: RowSource) -> bool:
        """Whether the cells are searched. The flags outlast a change that leaves the rows, such as a rule."""
        if source.version is not self._version or self._flags.value is None:
            self._flags.follow(self.dq)
        is_small = source.count(Query()) * len(source.columns) <= MOST_CELLS
        is_chosen = is_small if self._checks_cells is None else self._checks_cells
        if is_wanted := is_chosen or self._view.is_flagged_only:
            self._flags.ask()
        return is_wanted

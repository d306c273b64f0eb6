"""What can be tracked: a metric, a user's function or a rule."""

import inspect
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from pandas.api.types import is_scalar

from dqlab.common import display, errors
from dqlab.common.registry import function_name
from dqlab.metrics import scoped
from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.measurement import Measurement, not_evaluated
from dqlab.metrics.request import MetricRequest, find_metric
from dqlab.metrics.scope import ALL, Scope
from dqlab.refresh.runs import HARMLESS_OPTIONS, RunSubject
from dqlab.state import users
from dqlab.state.state import State
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.request import Columns, SummaryRequest
from dqlab.table.labels import ColumnKey, as_key, find_column
from dqlab.table.schema import Schema
from dqlab.validation.accepted import rulebook
from dqlab.validation.accepted.saved_rules import may_be_saved
from dqlab.validation.results.outcome import ERROR, NOT_EVALUATED
from dqlab.validation.results.report import outcomes_in
from dqlab.validation.rule import Rule
from dqlab.validation.rule_files import serialization

Function = Callable[..., object]
# The costs that stand in for work with none of its own. Reading any summary is about as quick as "rows".
FUNCTION, RULE, SUMMARY = "function", "rule", "rows"


@dataclass(eq=False)
class MetricJob:
    """`given` is a function or a name. A name is looked up at each run, as it may be defined anew."""

    given: str | Function
    columns: Columns
    options: dict[str, object]
    group: Hashable = ALL
    _resolved: tuple[Function | None, MetricRequest] | None = field(default=None, repr=False)
    ages = False

    @classmethod
    def checked(
        cls,
        given: str | Function,
        labels: Sequence[Hashable],
        options: dict[str, object],
        group: Hashable,
        state: State,
    ) -> "MetricJob":
        """Columns can be tracked before any have arrived."""
        find_metric(given, len(labels), options)
        if inspect.iscoroutinefunction(getattr(given, "function", given)):
            raise errors.BadType(f"{function_name(given)} is async, and a refresh cannot await it. Use def.")
        known = state.schema.keys
        columns = tuple(find_column(label, known or (as_key(label),)) for label in labels)
        if state.schema.rows:
            Scope.of(state, group=group)
        if isinstance(given, users.UsersMetric) and users.DEFINED.get(given.name) is given:
            given = given.name
        return cls(given, columns, options, group)

    @cached_property
    def metric(self) -> str:
        return self.given if isinstance(self.given, str) else function_name(self.given)

    @property
    def label(self) -> str:
        options = [f"{name}={display.quoted(value)}" for name, value in self._all_options.items()]
        return display.printable(f"{self.metric}({', '.join([*map(str, self.columns), *options])})")

    @property
    def _all_options(self) -> dict[str, object]:
        return dict(sorted(self.options.items())) | ({} if self.group is ALL else {"group": self.group})

    def is_version_of(self, other: "Job") -> bool:
        """The same, or that of a function which was defined anew."""
        if not isinstance(other, MetricJob) or (self.metric, self.columns) != (other.metric, other.columns):
            return False
        if self._is_built_in != other._is_built_in:
            return False
        is_named = all(isinstance(given, str) or _stands_alone(given) for given in (self.given, other.given))
        own, others = self._all_options, other._all_options
        is_alike = own.keys() == others.keys() and all(_are_alike(own[n], others[n]) for n in own)
        return (is_named or self.given == other.given) and is_alike

    def basis(self, state: State) -> object:
        """What its value depends on, apart from the rows."""
        return self.function, _present(self.columns, state), self.group is ALL or state.layout.by

    @property
    def _is_built_in(self) -> bool:
        return isinstance(self.given, str) and self.given in BUILT_IN

    @property
    def function(self) -> Function | None:
        return users.DEFINED.get(self.given) if isinstance(self.given, str) else self.given

    def _request(self) -> MetricRequest | None:
        function = self.function
        if self._resolved is None or self._resolved[0] is not function:
            if function is None and not self._is_built_in:
                return None
            metric, options = find_metric(self.given, len(self.columns), self.options)
            self._resolved = function, MetricRequest(metric, self.columns, options)
        return self._resolved[1]

    def need(self, schema: Schema) -> SummaryRequest | None:
        """The summary that it reads, if that merges. Other metrics may share it."""
        request = self._readable(schema) if self.group is ALL else None
        if request is None or (need := request.need) is None:
            return None
        # A metric of one column that is given none reads only the schema.
        return need if need.scanner.merges and (need.columns or 1 not in request.metric.arities) else None

    def scan(self, state: State) -> SummaryRequest | None:
        """Its `need` or, for a group, the summary that all groups share."""
        if self.group is ALL:
            return self.need(state.schema)
        request, layout = self._readable(state.schema), state.layout.groups_only
        if request is None or request.need is None or not scoped.is_kept_by_cell(request):
            return None
        has_groups = layout.by and _present(layout.by, state) == layout.by
        return cell_need(layout, request.need.columns) if has_groups else None

    def _readable(self, schema: Schema) -> MetricRequest | None:
        try:
            request = self._request() if self._lacking(schema) is None else None
        except errors.Error:
            return None
        return None if request is None or request.obstacle(schema) else request

    def _lacking(self, schema: Schema) -> ColumnKey | None:
        return next((key for key in self.columns if key not in schema.kinds), None)

    def read(self, state: State) -> Measurement:
        if (lacking := self._lacking(state.schema)) is not None:
            return not_evaluated(f"There is no column {lacking.label!r}.")
        try:
            if (request := self._request()) is None:
                return not_evaluated(f"{self.metric} is not defined. Track its function again.")
            scope = Scope(state.layout) if self.group is ALL else Scope.of(state, group=self.group)
            return scoped.measure(state.store, request, scope, exact=False)
        except errors.Error as cause:
            return not_evaluated(str(cause))

    def reads_rows(self, schema: Schema) -> bool:
        return not self._is_built_in and self.need(schema) is None

    def cost_names(self, schema: Schema) -> list[str]:
        """The first of these that was benchmarked gives its cost until it has run."""
        own = [self.metric] if self._is_built_in else []
        return [*own, FUNCTION if self.reads_rows(schema) else SUMMARY]

    def may_quote_cells(self, state: State) -> bool:
        return self.group is not ALL or bool(self.options.keys() - HARMLESS_OPTIONS)

    def saved(self) -> dict[str, object]:
        if not isinstance(self.given, str) and (self.metric in BUILT_IN or not self.metric.isidentifier()):
            raise errors.BadValue("Its function has no name of its own.")
        group = {} if self.group is ALL else {"group": self.group}
        return {"metric": self.metric, "columns": self.columns, "options": self.options, **group}

    def subject(self, schema: Schema) -> RunSubject:
        return RunSubject.of(
            self.metric, self._all_options, self.columns, schema, is_users=not self._is_built_in
        )


def _present(columns: Columns, state: State) -> Columns:
    """No columns stands for all."""
    return tuple(filter(state.schema.kinds.__contains__, columns)) if columns else state.schema.keys


def _are_alike(a: object, b: object) -> bool:
    """The text of a large array or table leaves most of it out."""
    if repr(a) != repr(b):
        return False
    try:
        return (
            a is b
            or is_scalar(a)
            or bool(a.equals(b) if hasattr(a, "equals") else np.array_equal(np.asarray(a), np.asarray(b)))
        )
    except Exception:
        return False


def _stands_alone(function: object) -> bool:
    """Lambdas, and the functions that a factory makes, share a name and still differ."""
    function = getattr(function, "function", function)
    return inspect.isfunction(function) and function.__qualname__.isidentifier()


@dataclass(eq=False)
class RuleJob:
    """Its value is the share that fails, of the rows or of the windows."""

    rule: Rule
    function = need = None

    @cached_property
    def ages(self) -> bool:
        """Whether its value moves with the time of day alone."""
        return self.rule.reads_clock

    def basis(self, state: State) -> object:
        return id(self.rule._table), _present(self.columns, state), state.layout

    @property
    def metric(self) -> str:
        return f"{RULE} {self.rule.kind}"

    @property
    def label(self) -> str:
        return self.rule.name

    @property
    def columns(self) -> Columns:
        return tuple(map(as_key, self.rule.columns))

    def is_version_of(self, other: "Job") -> bool:
        return isinstance(other, RuleJob) and self.rule == other.rule

    def scan(self, state: State) -> None:
        return None

    def read(self, state: State) -> Measurement:
        try:
            # A schema rule may come first, for a column that is lacking.
            outcome = outcomes_in(rulebook.report_on(state, [self.rule], None, None, None))[0]
        except errors.RowsUnavailable as cause:
            return not_evaluated(str(cause))
        is_judged = outcome.status not in (ERROR, NOT_EVALUATED) and outcome.tested
        share = outcome.failing / outcome.tested if is_judged else math.nan
        return Measurement(share, 0, outcome.status, outcome.message)

    def reads_rows(self, schema: Schema) -> bool:
        return True

    def cost_names(self, schema: Schema) -> list[str]:
        return [self.metric, RULE]

    def may_quote_cells(self, state: State) -> bool:
        """An accepted rule is in the saved state anyway."""
        return self.rule not in rulebook.book_of(state).accepted and not may_be_saved(self.rule, values=False)

    def saved(self) -> dict[str, object]:
        return {"rule": serialization.to_plain(self.rule, grounds=False)}

    def subject(self, schema: Schema) -> RunSubject:
        return RunSubject.of(self.metric, {}, self.columns, schema)


Job = MetricJob | RuleJob


def column_of(job: Job) -> Hashable:
    """One label, several in a tuple, or None."""
    labels = tuple(key.label for key in job.columns)
    return labels[0] if len(labels) == 1 else labels or None

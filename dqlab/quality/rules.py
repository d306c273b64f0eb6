"""The methods of DataQuality that learn, accept and check rules."""

from __future__ import annotations  # help() then shows the types by their short names.

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Self, Unpack

from dqlab import recording
from dqlab.common.types import DurationLike, FilePath, TableLike, TimeLike
from dqlab.engines.sql.cache import table_behind
from dqlab.io.options import ReadKeywords
from dqlab.quality.base import NamedTables, RulesLike
from dqlab.state.holder import HasState, consistent
from dqlab.validation.accepted import rulebook
from dqlab.validation.executor.applicability import Applicability
from dqlab.validation.results.report import Report
from dqlab.validation.suite import Suite, rules_in

if TYPE_CHECKING:
    from distributed import Client


class RuleMethods(HasState):
    __slots__ = ()

    @consistent
    def suggest(
        self, *, false_alarms: float = 0.02, target: Hashable | None = None, tables: NamedTables | None = None
    ) -> Suite:
        """Learn rules from the data seen so far.

        Parameters
        ----------
        false_alarms
            The share of clean batches that may fail any of the rules.
        target
            A column to be predicted. Adds rules on its labels, balance and leakage.
        tables
            Other tables by name, which are searched for foreign keys.

        Examples
        --------
        >>> airlines = dqlab.datasets.load("airlines")
        >>> airlines.dq.suggest().validate(airlines).passed
        True
        """
        from dqlab.validation.suggesting import suggest

        return suggest(self._state, false_alarms, target, tables)

    def accept(self, rules: RulesLike, *, tables: NamedTables | None = None) -> Self:
        """Add rules to `constraints`, so that `append` checks them on each batch.

        Parameters
        ----------
        rules
            A rule, a Suite or a list. A new suggestion replaces an earlier one, unless that was edited.
        tables
            The tables that their foreign keys refer to, by name.

        Examples
        --------
        >>> dq = dqlab.DataQuality().accept(dqlab.rules.not_null("price"))
        >>> dq.append(pd.DataFrame({"price": [2, None]})).last_report.passed
        False
        """
        self._holder.change(lambda state: rulebook.accepted(state, rules_in(rules), tables))
        return self

    def reject(self, rules: RulesLike, *, remember: bool = True) -> Self:
        """Take rules out of `constraints`.

        Parameters
        ----------
        rules
            A rule, a Suite or a list.
        remember
            Whether to list them in `rejected`, so that they are not suggested again.

        Examples
        --------
        >>> rule = dqlab.rules.not_null("price")
        >>> dq = dqlab.DataQuality().accept(rule).reject(rule)
        >>> len(dq.constraints), len(dq.rejected)
        (0, 1)
        """
        self._holder.change(lambda state: rulebook.rejected(state, rules_in(rules), remember=remember))
        return self

    @property
    def constraints(self) -> Suite:
        """The accepted rules."""
        return Suite(rulebook.book_of(self._state).accepted)

    @property
    def rejected(self) -> Suite:
        """The rejected rules, which `suggest` does not offer again."""
        return Suite(rulebook.book_of(self._state).rejected)

    @property
    def last_report(self) -> Report | None:
        """The report of the latest check of the accepted rules, by `append` or `validate`.

        In a thread that appends, it is that of the thread's own batch.
        """
        return rulebook.book_of(self._state).last_report

    def validate(
        self,
        batch: TableLike | FilePath | Sequence[FilePath] | None = None,
        *,
        rules: RulesLike | None = None,
        tables: NamedTables | None = None,
        now: TimeLike | None = None,
        client: Client | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> Report:
        """Check rules on a batch without adding it, or on the rows held.

        Parameters
        ----------
        batch
            A table, a Dask dataframe, files, or a query with ``connection=``. By default, the rows held.
        rules
            A rule, a Suite or a list. By default, the accepted rules.
        tables
            The tables that foreign keys refer to, by name.
        now
            The time that freshness counts to.
        client
            The Dask client that checks a Dask dataframe.
        **reading
            For files, the options of `dqlab.read`.

        Examples
        --------
        >>> sales = pd.DataFrame({"price": [2, None]})
        >>> sales.dq.validate(rules=dqlab.rules.not_null("price")).passed
        False
        """
        state, source = self._state, self._holder.source
        # A copy, such as a report's or a visitor's, follows no source and still knows its table.
        own = source.data if source else None if state.store.has_rows else table_behind(state.store)
        is_own = batch is None and own is not None and not state.appends
        chosen = rulebook.accepted_or_refuse(state) if rules is None else rules_in(rules)
        data = own if is_own else batch
        report = rulebook.report_on(state, chosen, data, tables, now, client, reading, is_own=is_own)
        if rules is None:
            self._holder.change(lambda state: rulebook.reported(state, report))
        return report

    @consistent
    def applicability(
        self,
        rules: RulesLike | None = None,
        *,
        every: DurationLike | Sequence[DurationLike] | None = None,
        tables: NamedTables | None = None,
    ) -> Applicability:
        """Tell in which past windows each rule held.

        Parameters
        ----------
        rules
            A rule, a Suite or a list. By default, the accepted rules.
        every
            The width of the windows, or several widths. By default, three scales.
        tables
            The tables that foreign keys refer to, by name.

        Examples
        --------
        >>> sales = pd.DataFrame({"price": [2, None, 4]}, pd.date_range("2024-01-01", periods=3))
        >>> held = sales.dq.applicability(dqlab.rules.not_null("price"), every="1D")
        >>> held.to_frame()["status"].tolist()
        ['passed', 'failed', 'passed']
        """
        state = self._state
        return recording.applicability(
            state, rules_in(self.constraints if rules is None else rules), every, tables
        )

"""A suite of rules."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Unpack, overload

import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.common.files import FileVersions
from dqlab.common.types import FilePath, TableLike, TimeLike
from dqlab.io.options import ReadKeywords
from dqlab.validation import code
from dqlab.validation.executor.dispatch import TableSource, plan_for, validate_any
from dqlab.validation.exports.result import SchemaExport, TextExport, require_sqlglot
from dqlab.validation.results.report import Report, subject_of, with_unchecked
from dqlab.validation.rule import Rule

if TYPE_CHECKING:
    from distributed import Client

    from dqlab.engines.sql.database import Database
    from dqlab.engines.sql.table import DatabaseTable
    from dqlab.validation.executor.database.plan import Plan

_SHOWN = 200


def rules_in(given: object) -> tuple[Rule, ...]:
    """One rule, a suite or a list of either. A rule that is listed twice counts once."""
    if isinstance(given, Rule):
        return (given,)
    if isinstance(given, str | bytes | dict | pd.DataFrame) or not isinstance(given, Iterable):
        hint = " To read a file, use dqlab.Suite.load(path)." if isinstance(given, str) else ""
        raise errors.BadType(
            f"Expected rules, such as dqlab.rules.not_null('a'), not {type(given).__name__}.{hint}"
        )
    return tuple(dict.fromkeys(rule for one in given for rule in rules_in(one)))


def _group_of(rule: Rule) -> str:
    return "band" if rule.is_band else "constraint"


class Suite(display.Result):
    """Rules that are checked together. It does not change: `+`, `-` and slices give others.

    Parameters
    ----------
    rules
        A rule, or a list of rules and suites. A rule that is listed twice counts once.

    Examples
    --------
    >>> suite = dqlab.Suite([dqlab.rules.not_null("a"), dqlab.rules.between("a", 0, 5)])
    >>> suite.validate(pd.DataFrame({"a": [1, 7]})).failing_rows()
       a                    reasons
    1  7  a must be between 0 and 5
    """

    __slots__ = ("_files", "_remarks", "_rules", "_unchecked")

    def __init__(self, rules: Iterable[Rule | Iterable[Rule]] | Rule = ()) -> None:
        self._rules = rules_in(rules)
        parts = rules if isinstance(rules, list | tuple) else [rules]
        demands = (one for part in parts if isinstance(part, Suite) for one in part.unchecked)
        self._unchecked: tuple[str, ...] = tuple(dict.fromkeys(demands))
        self._remarks: tuple[str, ...] = ()
        self._files: FileVersions = rules._files if isinstance(rules, Suite) else FileVersions()

    @property
    def notes(self) -> tuple[str, ...]:
        """What suggestions were learned from and could not look at, or what a contract could not carry."""
        return self._remarks

    @property
    def unchecked(self) -> tuple[str, ...]:
        """What its contract demands and dqlab cannot check. Each of its reports lists them."""
        return self._unchecked

    @property
    def constraints(self) -> "Suite":
        """The rules that say what the data is: all but the `bands`.

        Examples
        --------
        >>> suite = dqlab.Suite([dqlab.rules.not_null("a"), dqlab.rules.metric("mean", "a", high=5)])
        >>> list(suite.constraints)
        [rules.not_null("a")]
        """
        return self._with(rule for rule in self if not rule.is_band)

    @property
    def bands(self) -> "Suite":
        """The rules that bound a statistic of a batch, such as its mean, missing rate or usual size.

        Examples
        --------
        >>> suite = dqlab.Suite([dqlab.rules.not_null("a"), dqlab.rules.metric("mean", "a", high=5)])
        >>> list(suite.bands)
        [rules.metric("mean", "a", high=5)]
        """
        return self._with(rule for rule in self if rule.is_band)

    def validate(
        self,
        data: TableSource,
        *,
        tables: "Mapping[str, TableLike | FilePath | DatabaseTable] | Database | None" = None,
        now: TimeLike | None = None,
        client: "Client | None" = None,
        **reading: Unpack[ReadKeywords],
    ) -> Report:
        """Check the rules on some data.

        Parameters
        ----------
        data
            A pandas, polars or Dask dataframe, an Arrow stream, files, or a query with `connection=`.
            A table or a query of `dqlab.connect` is checked inside its database.
        tables
            The tables of foreign keys by name, as frames, paths or a database's tables, or a whole database.
        now
            The time that freshness counts to.
        client
            A Dask client to share the work on files or partitions.
        **reading
            The options of `dqlab.read`.

        Returns
        -------
        Report
            It has `passed` only if the data was judged and is good.

        Examples
        --------
        >>> dqlab.Suite(dqlab.rules.unique("id")).validate(pd.DataFrame({"id": [1, 2]})).passed
        True
        """
        report = validate_any(self._rules, data, tables, client, reading, now=now)
        return with_unchecked(report, self._unchecked)

    def plan(
        self,
        table: "DatabaseTable",
        *,
        tables: "Mapping[str, TableLike | FilePath | DatabaseTable] | Database | None" = None,
    ) -> "Plan":
        """Show how `validate` would check each rule in a database, and the `.sql`, without running it.

        Parameters
        ----------
        table
            A table or a query of `dqlab.connect`.
        tables
            The tables of foreign keys, as for `validate`.

        Examples
        --------
        >>> import duckdb
        >>> numbers = dqlab.connect(duckdb.connect()).query("select range as n from range(5)")
        >>> dqlab.Suite(dqlab.rules.between("n", 0, 3)).plan(numbers).to_frame()["method"].tolist()
        ['sql']
        """
        return plan_for(self._rules, table, tables)

    def to_code(self) -> str:
        """Write Python source that makes this suite.

        Examples
        --------
        >>> dqlab.Suite(dqlab.rules.unique("id")).to_code().splitlines()[-3:]
        ['suite = dqlab.Suite([', '    rules.unique("id"),', '])']
        """
        return code.script([rule.code for rule in self])

    def save(self, path: FilePath) -> None:
        """Write a rule file in YAML, whole or not at all.

        Parameters
        ----------
        path
            Where to write. A file of another kind is not replaced, nor one that changed since `load`.

        Examples
        --------
        >>> dqlab.Suite(dqlab.rules.unique("id")).save("keys.yaml")
        """
        from dqlab.validation.rule_files.rule_file import FILE

        FILE.save(self.to_yaml(), path, self._files)

    @classmethod
    def load(cls, path: FilePath, *, table: str | None = None) -> "Suite":
        """Read a rule file or a data contract. It runs no code, and an error names the line and the cause.

        Parameters
        ----------
        path
            A file that `save` wrote, one written by hand, or a contract as for `from_odcs`.
        table
            The table to read, if the file is a contract of several.

        Examples
        --------
        >>> dqlab.Suite(dqlab.rules.unique("id")).save("keys.yaml")
        >>> dqlab.Suite.load("keys.yaml")[0]
        rules.unique("id")
        """
        from dqlab.validation.contracts import reading
        from dqlab.validation.rule_files.rule_file import FILE

        versions, (file, named) = FileVersions(), reading.file_and_table(FILE.path(path))
        text = FILE.read(file, versions)
        if named is not None or reading.is_contract(text):
            return cls._of_contract(text, file, named or table, must_match=named is not None)
        suite = cls(FILE.from_yaml(text, file))
        suite._files = versions
        return suite

    @classmethod
    def from_odcs(cls, path: FilePath, table: str | None = None) -> "Suite":
        """Read one table's rules from a data contract in the Open Data Contract Standard, version 3.

        What dqlab cannot check, such as a SQL query, is listed in a warning and in the suite's `notes`.

        Parameters
        ----------
        path
            The contract, in YAML or JSON. It may end in # and a table's name.
        table
            The table's name, physical name or id. A contract of one table needs none.

        Examples
        --------
        >>> from pathlib import Path
        >>> contract = dqlab.Suite(dqlab.rules.between("price", 0, 5)).to_odcs("orders")
        >>> _ = Path("orders.odcs.yaml").write_text(contract.text, encoding="utf-8")
        >>> list(dqlab.Suite.from_odcs("orders.odcs.yaml"))
        [rules.between("price", low=0, high=5)]
        """
        from dqlab.validation.contracts import reading
        from dqlab.validation.rule_files.rule_file import FILE

        file, named = reading.file_and_table(FILE.path(path))
        table = named if table is None else arguments.text(table, "table")
        return cls._of_contract(FILE.read(file), file, table, must_match=True)

    @classmethod
    def _of_contract(cls, text: str, source: object, table: str | None, *, must_match: bool) -> "Suite":
        from dqlab.validation.contracts import reading

        found = reading.read(text, source, table, must_match=must_match)
        suite = cls(found.rules)
        suite._unchecked = tuple(found.skipped)
        suite._remarks = (*(f"Not carried: {one}" for one in found.skipped), *found.notes)
        if found.skipped:
            head = f"{source} has {display.count(len(found.skipped), 'demand')} that dqlab does not check:"
            errors.warn("\n".join([head, *found.skipped]))
        return suite

    def to_yaml(self) -> str:
        """Give the text of a rule file.

        Examples
        --------
        >>> "rule: not_null" in dqlab.Suite(dqlab.rules.not_null("id")).to_yaml()
        True
        """
        from dqlab.validation.rule_files.rule_file import to_yaml

        return to_yaml(self)

    @classmethod
    def from_yaml(cls, text: str) -> "Suite":
        """Read rules from text, as `load` does from a file.

        Parameters
        ----------
        text
            The YAML of a rule file, or of a contract with one table.

        Examples
        --------
        >>> dqlab.Suite.from_yaml("{version: 1, rules: [{rule: not_null, column: id}]}")[0]
        rules.not_null("id")
        """
        from dqlab.validation.contracts import reading
        from dqlab.validation.rule_files.rule_file import FILE

        if isinstance(text, str) and reading.is_contract(text):
            return cls._of_contract(text, "The contract", None, must_match=False)
        return cls(FILE.from_yaml(text, "The rules"))

    def to_sql(self, table: str, *, dialect: str = "sqlite") -> TextExport:
        """Export the rules as a CREATE TABLE statement: its `.text`, and the rules that were `.skipped`.

        Parameters
        ----------
        table
            The table's name.
        dialect
            "sqlite" or "postgresql".

        Examples
        --------
        >>> "NOT NULL" in dqlab.Suite(dqlab.rules.not_null("id")).to_sql("orders").text
        True
        """
        require_sqlglot("to_sql")
        from dqlab.validation.exports.sql import to_sql

        return to_sql(self._rules, table, dialect)

    def to_pandera(self) -> SchemaExport:
        """Export the rules as a pandera `.schema` for pandas frames, and list those that were `.skipped`.

        Examples
        --------
        >>> list(dqlab.Suite(dqlab.rules.not_null("id")).to_pandera().schema.columns)
        ['id']
        """
        from dqlab.validation.exports.pandera_schema import to_pandera

        return to_pandera(self._rules)

    def to_dbt(self, model: str) -> TextExport:
        """Export the rules as a dbt model's tests: the YAML as `.text`, and the rules that were `.skipped`.

        Parameters
        ----------
        model
            The model's name.

        Examples
        --------
        >>> "not_null" in dqlab.Suite(dqlab.rules.not_null("id")).to_dbt("orders").text
        True
        """
        require_sqlglot("to_dbt")
        from dqlab.validation.exports.dbt import to_dbt

        return to_dbt(self._rules, model)

    def to_odcs(self, table: str) -> TextExport:
        """Export the rules as a data contract in ODCS 3: its YAML as `.text`, and the rules `.skipped`.

        A rule that the standard has no field for becomes a custom entry, so `from_odcs` gives it back.

        Parameters
        ----------
        table
            The table's name.

        Examples
        --------
        >>> "required: true" in dqlab.Suite(dqlab.rules.not_null("id")).to_odcs("orders").text
        True
        """
        from dqlab.validation.contracts.writing import to_odcs

        return to_odcs(self._rules, table)

    def to_frame(self) -> pd.DataFrame:
        """A row per rule. A suggestion `held` in so many of the past `windows` that it was not fitted to.

        Its `group` is "constraint" or "band".

        Examples
        --------
        >>> dqlab.Suite(dqlab.rules.unique("id")).to_frame()[["rule", "severity"]]
                        rule severity
        0  id must be unique    error
        """
        records = [rule.record["held"].dropna() for rule in self]
        return pd.DataFrame(
            {
                "rule": pd.Series([rule.name for rule in self], dtype=str),
                "kind": pd.Series([rule.kind for rule in self], dtype=str),
                "column": pd.Series([subject_of(rule) for rule in self], dtype=object),
                **{
                    name: pd.Series([getattr(rule, name) for rule in self], dtype=str)
                    for name in ("severity", "reason", "evidence")
                },
                "held": pd.Series([record.sum() for record in records], dtype=int),
                "windows": pd.Series(map(len, records), dtype=int),
                "exceptions": pd.Series([len(rule.exceptions) for rule in self], dtype=int),
                "code": pd.Series([rule.code for rule in self], dtype=str),
                "group": pd.Series([_group_of(rule) for rule in self], dtype=str),
            }
        )

    def __len__(self) -> int:
        return len(self._rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    @overload
    def __getitem__(self, place: int) -> Rule: ...
    @overload
    def __getitem__(self, place: slice) -> "Suite": ...
    def __getitem__(self, place: int | slice) -> "Rule | Suite":
        return self._with(self._rules[place]) if isinstance(place, slice) else self._rules[place]

    def __add__(self, other: Rule | Iterable[Rule]) -> "Suite":
        suite = Suite([self, other])
        suite._files = self._files
        return suite

    def __sub__(self, other: Rule | Iterable[Rule]) -> "Suite":
        unwanted = set(rules_in(other))
        return self._with(rule for rule in self if rule not in unwanted)

    def _with(self, rules: Iterable[Rule]) -> "Suite":
        """Other rules, which are saved over a file only if it is still as this suite read it."""
        suite = Suite(rules)
        suite._files, suite._unchecked = self._files, self._unchecked
        return suite

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Suite) and self._rules == other._rules

    def __hash__(self) -> int:
        return hash(self._rules)

    def _heading(self) -> str:
        total = display.count(len(self), "rule")
        if not self._has_both_groups:
            return total
        bands = len(self.bands)
        return f"{total}: {display.count(len(self) - bands, 'constraint')} and {display.count(bands, 'band')}"

    @property
    def _has_both_groups(self) -> bool:
        return len({rule.is_band for rule in self}) > 1

    def _table(self) -> pd.DataFrame:
        frame = self[:_SHOWN].to_frame()
        held = [f"{h:,} of {w:,}" if w else "" for h, w in zip(frame["held"], frame["windows"], strict=True)]
        shown = ["group"] if self._has_both_groups else []
        table = frame[[*shown, "rule", "severity", "reason"]].assign(held=held).map(display.printable)
        return table.loc[:, (table != "").any()]

    def _notes(self) -> list[str]:
        cut = [f"The first {_SHOWN} are shown."] if len(self) > _SHOWN else []
        return [*self._remarks, *cut]

    def __repr__(self) -> str:
        lines = [
            f"{at:>3}  {rule.name}" + ("" if rule.severity == "error" else " (warning)")
            for at, rule in enumerate(self[:_SHOWN])
        ]
        first = len(self.constraints)
        if 0 < first < len(lines) and all(rule.is_band for rule in self[first:]):
            lines.insert(first, "Bands on the statistics of a batch:")
        return "\n".join(map(display.printable, [self._heading(), *lines, *self._notes()]))

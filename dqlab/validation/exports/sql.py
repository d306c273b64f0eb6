"""Rules as a CREATE TABLE statement."""

import contextlib
from collections.abc import Callable, Hashable, Sequence

import xxhash
from sqlglot import exp

from dqlab.common import arguments, errors
from dqlab.engines.sql import syntax
from dqlab.engines.sql.syntax import Sql, binary, call
from dqlab.table import kinds
from dqlab.validation.checks.base import Check, ForeignTable
from dqlab.validation.exports import result
from dqlab.validation.exports.conditions import (
    SqlConditions,
    column,
    identifier,
    tests_of,
    unknown_type,
    written,
)
from dqlab.validation.exports.result import NotCarried, TextExport
from dqlab.validation.rule import WARNING, Rule

_DIALECTS = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
_TYPES = {kinds.NUMBER: "NUMERIC", kinds.TEXT: "TEXT", kinds.BOOLEAN: "BOOLEAN", kinds.TIMESTAMP: "TIMESTAMP"}
# SQLite takes any value in any column.
_SQLITE_TESTS: dict[str, Callable[[Sql], Sql]] = {
    kinds.NUMBER: lambda x: syntax.is_in(call("TYPEOF", x), map(syntax.string, ["integer", "real", "null"])),
    kinds.BOOLEAN: lambda x: syntax.is_in(x, map(syntax.integer, [0, 1])),
    kinds.TIMESTAMP: lambda x: syntax.any_of([syntax.is_null(x), syntax.is_not_null(call("JULIANDAY", x))]),
}


def to_sql(rules: Sequence[Rule], name: str, dialect: str) -> TextExport:
    target = _DIALECTS[arguments.choice(*_DIALECTS)(dialect, "dialect")]
    try:
        table = _Table(rules, arguments.text(name, "table"), dialect == "sqlite")
    except NotCarried as cause:
        raise errors.BadValue(str(cause)) from None
    if not table.columns:
        raise errors.BadValue("A table needs a column, and these rules name none. Add a schema rule.")
    skipped = result.carry_each(rules, table.add)
    return TextExport(f"SQL for {target}", rules, skipped, table.notes, "--", table.statements())


def _labels(rule: Rule) -> list[Hashable]:
    return [*rule._check.listed_labels, *rule._inputs]


class _Table:
    def __init__(self, rules: Sequence[Rule], name: str, is_sqlite: bool) -> None:
        self.name, self.is_sqlite = identifier(name), is_sqlite
        self.conditions = SqlConditions(rules, declares_types=True)
        self.required: set[Hashable] = set()
        self.constraints: list[Sql] = []
        self.indexes: list[Sql] = []
        self.notes = ["The database converts a value to its column's type, if it can, before any check."]
        by_name: dict[str, Hashable] = {}
        for rule in sorted(rules, key=lambda rule: not rule._check.listed_labels):
            for label in _labels(rule):
                with contextlib.suppress(NotCarried):  # Each rule that needs the column will tell.
                    by_name.setdefault(
                        identifier(label).name.lower() if is_sqlite else identifier(label).name, label
                    )
        self.columns = list(by_name.values())
        if not is_sqlite and any(self.conditions.kinds.get(label) not in _TYPES for label in self.columns):
            self.notes.append("A column is TEXT unless a rule shows it to hold numbers, booleans or times.")
        if not is_sqlite and kinds.TIMESTAMP in self.conditions.kinds.values():
            self.notes.append("Times keep their zone. Load those that have none after SET TIME ZONE 'UTC'.")

    def add(self, rule: Rule) -> None:
        check = rule._check
        if not (result.is_constraint(check) or check.stated_kinds or check.listed_labels):
            raise NotCarried(check.why_not_in_sql)
        if rule.severity == WARNING:
            raise NotCarried("It is a warning, and a constraint can only refuse a row.")
        if rule.has_tolerance:
            raise NotCarried("It tolerates some failures, and a constraint tolerates none.")
        result.require_one_batch(rule)
        for label in _labels(rule):
            if identifier(label) and label not in self.columns:
                raise NotCarried(f"The database cannot tell {label!r} from another column's name.")
        self._require_types(rule)
        chosen = self.conditions.of_filter(rule)
        if chosen and (check.foreign_table or check.stated_kinds):
            raise NotCarried("SQL cannot apply it to only some rows.")
        if check.condition:
            ordered = [test for test in check.condition.tests() if test.values and test.sign[0] in "<>"]
            numbers = self._type_tests({test.column: kinds.NUMBER for test in ordered})
            self._add_checks([self.conditions.of_predicate(check.condition), *numbers], chosen)
        self._add_types(check)
        if check.foreign_table:
            self._add_reference(check.foreign_table)
        if check.unique_key:
            self._add_key(check, chosen)
        # This is for a primary key too: SQLite lets one be NULL, unless it is told otherwise.
        if chosen:
            self._add_checks([syntax.is_not_null(column(label)) for label in check.required_labels], chosen)
        else:
            self.required.update(check.required_labels)

    def _require_types(self, rule: Rule) -> None:
        """PostgreSQL would compare columns of unknown kind as text."""
        known = self.conditions.kinds
        compared = [
            label for test in tests_of(rule) if test.other is not None for label in (test.column, test.other)
        ]
        for label in [*(rule.columns if rule._check.foreign_table else ()), *compared]:
            if not self.is_sqlite and known.get(label) not in _TYPES:
                raise unknown_type(label)
        if self.is_sqlite and kinds.TIMESTAMP in map(known.get, compared):
            raise NotCarried("SQLite would compare the times as text.")

    def _type_tests(self, wanted: dict[Hashable, str]) -> list[Sql]:
        tested = {label: kind for label, kind in wanted.items() if self.is_sqlite and kind in _SQLITE_TESTS}
        return [_SQLITE_TESTS[kind](column(label)) for label, kind in tested.items()]

    def _add_checks(self, tests: list[Sql], chosen: Sql | None = None) -> None:
        unchosen = [syntax.not_(chosen)] if chosen else []
        self.constraints += [exp.Check(this=syntax.any_of([*unchosen, test])) for test in tests]

    def _add_types(self, check: Check) -> None:
        for label, kind in check.stated_kinds.items():
            self.conditions.require(label, kind)
            if kind not in _TYPES:
                raise NotCarried(f"No type is checked for {label}, which is of kind {kind}.")
        self._add_checks(self._type_tests(check.stated_kinds))
        for value in map(column, check.integer_labels):
            # A cast to BIGINT would fail for larger integers, and SQLite's ROUND gives a float.
            chosen = binary(call("TYPEOF", value), "==", syntax.string("real")) if self.is_sqlite else None
            self._add_checks([binary(value, "==", call("ROUND", value))], chosen)

    def _add_key(self, check: Check, chosen: Sql | None) -> None:
        names = list(map(identifier, check.unique_key))
        self.notes.append("A key holds across all rows of the table, not only within a batch.")
        if chosen:
            tag = xxhash.xxh3_64_hexdigest(" ".join(map(written, [self.name, *names, chosen])).encode())
            params = exp.IndexParameters(columns=names, where=exp.Where(this=chosen))
            index = exp.Index(this=identifier(f"key_{tag}"), table=exp.Table(this=self.name), params=params)
            self.indexes.append(exp.Create(this=index, kind="INDEX", unique=True))
        elif check.required_labels and not any(isinstance(own, exp.PrimaryKey) for own in self.constraints):
            self.constraints.append(exp.PrimaryKey(expressions=names))
        else:
            self.constraints.append(exp.UniqueColumnConstraint(this=exp.Schema(expressions=names)))

    def _add_reference(self, table: ForeignTable) -> None:
        ours, theirs = (list(map(identifier, labels)) for labels in zip(*table.pairs, strict=True))
        parent = exp.Schema(this=exp.Table(this=identifier(table.name)), expressions=theirs)
        self.constraints.append(exp.ForeignKey(expressions=ours, reference=exp.Reference(this=parent)))
        switch = " SQLite checks it only after PRAGMA foreign_keys = ON." if self.is_sqlite else ""
        self.notes.append(f"A foreign key needs a unique key in the other table.{switch}")

    def _definition(self, label: Hashable) -> Sql:
        # PostgreSQL's TIMESTAMP drops the zone, and makes one of the hour that comes twice.
        types = _TYPES if self.is_sqlite else _TYPES | {kinds.TIMESTAMP: "TIMESTAMPTZ"}
        held = types.get(self.conditions.kinds.get(label, ""), None if self.is_sqlite else "TEXT")
        required = (
            [exp.ColumnConstraint(kind=exp.NotNullColumnConstraint())] if label in self.required else []
        )
        # By its name, since SQLGlot would put another type in its place.
        kind = exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=held) if held else None
        return exp.ColumnDef(this=identifier(label), kind=kind, constraints=required)

    def statements(self) -> str:
        # Each part is written by itself, and so stays on one line.
        parts = dict.fromkeys(map(written, [*map(self._definition, self.columns), *self.constraints]))
        schema = exp.Schema(
            this=exp.Table(this=self.name), expressions=[exp.Var(this=part) for part in parts]
        )
        table = written(exp.Create(this=schema, kind="TABLE"), pretty=True)
        return "".join(f"{statement};\n" for statement in [table, *dict.fromkeys(map(written, self.indexes))])

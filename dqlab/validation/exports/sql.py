"""Rules as a CREATE TABLE statement."""

import contextlib
from collections.abc import Hashable, Sequence

import xxhash

from dqlab.common import arguments, errors
from dqlab.table import kinds
from dqlab.validation.checks.base import Check, ForeignTable
from dqlab.validation.exports import result
from dqlab.validation.exports.conditions import (
    SqlConditions,
    identifier,
    tests_of,
    unknown_type,
)
from dqlab.validation.exports.result import NotCarried, TextExport
from dqlab.validation.rule import WARNING, Rule

_DIALECTS = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
_TYPES = {kinds.NUMBER: "NUMERIC", kinds.TEXT: "TEXT", kinds.BOOLEAN: "BOOLEAN", kinds.TIMESTAMP: "TIMESTAMP"}
# SQLite takes any value in any column.
_SQLITE_TESTS = {
    kinds.NUMBER: "typeof({0}) IN ('integer', 'real', 'null')",
    kinds.BOOLEAN: "{0} IN (0, 1)",
    kinds.TIMESTAMP: "{0} IS NULL OR julianday({0}) IS NOT NULL",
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
        self.constraints: list[str] = []
        self.indexes: list[str] = []
        self.notes = ["The database converts a value to its column's type, if it can, before any check."]
        by_name: dict[str, Hashable] = {}
        for rule in sorted(rules, key=lambda rule: not rule._check.listed_labels):
            for label in _labels(rule):
                with contextlib.suppress(NotCarried):  # Each rule that needs the column will tell.
                    by_name.setdefault(identifier(label).lower() if is_sqlite else identifier(label), label)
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
            self._add_checks([f"{identifier(label)} IS NOT NULL" for label in check.required_labels], chosen)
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

    def _type_tests(self, wanted: dict[Hashable, str]) -> list[str]:
        tested = {label: kind for label, kind in wanted.items() if self.is_sqlite and kind in _SQLITE_TESTS}
        return [_SQLITE_TESTS[kind].format(identifier(label)) for label, kind in tested.items()]

    def _add_checks(self, tests: list[str], chosen: str | None = None) -> None:
        self.constraints += [f"CHECK (NOT ({chosen}) OR ({t}))" if chosen else f"CHECK ({t})" for t in tests]

    def _add_types(self, check: Check) -> None:
        for label, kind in check.stated_kinds.items():
            self.conditions.require(label, kind)
            if kind not in _TYPES:
                raise NotCarried(f"No type is checked for {label}, which is of kind {kind}.")
        self._add_checks(self._type_tests(check.stated_kinds))
        for name in map(identifier, check.integer_labels):
            # A cast to BIGINT would fail for larger integers, and SQLite's ROUND gives a float.
            chosen = f"typeof({name}) = 'real'" if self.is_sqlite else None
            self._add_checks([f"{name} = ROUND({name})"], chosen)

    def _add_key(self, check: Check, chosen: str | None) -> None:
        names = ", ".join(map(identifier, check.unique_key))
        self.notes.append("A key holds across all rows of the table, not only within a batch.")
        if chosen:
            tag = xxhash.xxh3_64_hexdigest(f"{self.name} {names} {chosen}".encode())
            self.indexes.append(f'CREATE UNIQUE INDEX "key_{tag}" ON {self.name} ({names}) WHERE {chosen};\n')
        else:
            is_first = check.required_labels and not any(
                own.startswith("PRIMARY") for own in self.constraints
            )
            self.constraints.append(f"{'PRIMARY KEY' if is_first else 'UNIQUE'} ({names})")

    def _add_reference(self, table: ForeignTable) -> None:
        ours, theirs = (", ".join(map(identifier, labels)) for labels in zip(*table.pairs, strict=True))
        self.constraints.append(f"FOREIGN KEY ({ours}) REFERENCES {identifier(table.name)} ({theirs})")
        switch = " SQLite checks it only after PRAGMA foreign_keys = ON." if self.is_sqlite else ""
        self.notes.append(f"A foreign key needs a unique key in the other table.{switch}")

    def statements(self) -> str:
        # PostgreSQL's TIMESTAMP drops the zone, and makes one of the hour that comes twice.
        lines, types = [], _TYPES if self.is_sqlite else _TYPES | {kinds.TIMESTAMP: "TIMESTAMPTZ"}
        for label in self.columns:
            held = types.get(self.conditions.kinds.get(label, ""), "" if self.is_sqlite else "TEXT")
            line = f"{identifier(label)} {held}".rstrip()
            lines.append(f"{line} NOT NULL" if label in self.required else line)
        body = ",\n".join(f"    {line}" for line in dict.fromkeys([*lines, *self.constraints]))
        return f"CREATE TABLE {self.name} (\n{body}\n);\n" + "".join(dict.fromkeys(self.indexes))

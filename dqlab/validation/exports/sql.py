"""Rules as a CREATE TABLE statement."""

import contextlib
from collections.abc import Hashable, Sequence

import xxhash

from dqlab.common import arguments, errors
from dqlab.table import kinds
from dqlab.validation.checks.keys import ForeignKey
from dqlab.validation.checks.values import INTEGER
from dqlab.validation.exports import result
from dqlab.validation.exports.conditions import (
    NO_PATTERNS,
    WITH_A_CONDITION,
    Conditions,
    filter_tests,
    identifier,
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
_KEYS = ("unique", "primary_key")


def to_sql(rules: Sequence[Rule], name: str, dialect: str) -> TextExport:
    target = _DIALECTS[arguments.choice(*_DIALECTS)(dialect, "dialect")]
    try:
        table = _Table(rules, arguments.text(name, "table"), dialect == "sqlite")
    except NotCarried as cause:
        raise errors.BadValue(str(cause)) from None
    if not table.columns:
        raise errors.BadValue("A table needs a column, and these rules name none. Add a schema rule.")
    skipped = result.carry_each(rules, table.add)
    return TextExport(table.statements(), "--", f"SQL for {target}", rules, skipped, table.notes)


def _labels(rule: Rule) -> list[Hashable]:
    return [*rule._check.parameters["columns"], *rule._inputs] if rule.kind == "schema" else rule._inputs


class _Table:
    def __init__(self, rules: Sequence[Rule], name: str, is_sqlite: bool) -> None:
        self.name, self.is_sqlite, self.conditions = (
            identifier(name),
            is_sqlite,
            Conditions(rules, declares_types=True),
        )
        self.required: set[Hashable] = set()
        self.constraints: list[str] = []
        self.indexes: list[str] = []
        self.notes = ["The database converts a value to its column's type, if it can, before any check."]
        by_name: dict[str, Hashable] = {}
        for rule in sorted(rules, key=lambda rule: rule.kind != "schema"):
            for label in _labels(rule):
                with contextlib.suppress(NotCarried):  # Each rule that needs the column will tell.
                    by_name.setdefault(identifier(label).lower() if is_sqlite else identifier(label), label)
        self.columns = list(by_name.values())
        if not is_sqlite and any(self.conditions.kinds.get(label) not in _TYPES for label in self.columns):
            self.notes.append("A column is TEXT unless a rule shows it to hold numbers, booleans or times.")
        if not is_sqlite and kinds.TIMESTAMP in self.conditions.kinds.values():
            self.notes.append("Times keep their zone. Load those that have none after SET TIME ZONE 'UTC'.")

    def add(self, rule: Rule) -> None:
        if rule.kind not in (*WITH_A_CONDITION, *_KEYS, "foreign_key", "schema", "has_type"):
            raise NotCarried(NO_PATTERNS if rule.kind == "matches" else "SQL has no such constraint.")
        if rule.severity == WARNING:
            raise NotCarried("It is a warning, and a constraint can only refuse a row.")
        if rule._options.keys() & result.TOLERANCES:
            raise NotCarried("It tolerates some failures, and a constraint tolerates none.")
        if rule.kind != "schema":
            result.require_one_batch(rule)
        for label in _labels(rule):
            if identifier(label) and label not in self.columns:
                raise NotCarried(f"The database cannot tell {label!r} from another column's name.")
        self._require_types(rule)
        chosen = self.conditions.of_filter(rule)
        if rule.kind in _KEYS:
            self._add_key(rule, chosen)
        elif rule.kind == "not_null" and not chosen:
            self.required.update(rule.columns)
        elif rule.kind in WITH_A_CONDITION:
            tests = [self.conditions.of_rule(rule)]
            if rule.kind in ("between", "same_sign"):
                tests += self._type_tests(dict.fromkeys(rule.columns, kinds.NUMBER))
            self._add_checks(tests, chosen)
        elif chosen:
            raise NotCarried("SQL cannot apply it to only some rows.")
        elif isinstance(rule._check, ForeignKey):
            self._add_reference(rule._check)
        else:
            self._add_types(rule)

    def _require_types(self, rule: Rule) -> None:
        """PostgreSQL would compare columns of unknown kind as text."""
        compared = list(rule.columns) if rule.kind in ("compare", "foreign_key") else []
        for test in filter_tests(rule):
            compared += [test.column, test.other] if test.other is not None else []
        for label in compared:
            if not self.is_sqlite and self.conditions.kinds.get(label) not in _TYPES:
                raise unknown_type(label)
            if (
                self.is_sqlite
                and rule.kind != "foreign_key"
                and self.conditions.kinds.get(label) == kinds.TIMESTAMP
            ):
                raise NotCarried("SQLite would compare the times as text.")

    def _type_tests(self, wanted: dict[Hashable, str]) -> list[str]:
        tested = {label: kind for label, kind in wanted.items() if self.is_sqlite and kind in _SQLITE_TESTS}
        return [_SQLITE_TESTS[kind].format(identifier(label)) for label, kind in tested.items()]

    def _add_checks(self, tests: list[str], chosen: str | None = None) -> None:
        self.constraints += [f"CHECK (NOT ({chosen}) OR ({t}))" if chosen else f"CHECK ({t})" for t in tests]

    def _add_types(self, rule: Rule) -> None:
        wanted, given = rule._stated_kinds, rule._check.parameters
        if given.get("parse"):
            raise NotCarried("A database reads text differently.")
        for label, kind in wanted.items():
            self.conditions.require(label, kind)
            if kind not in _TYPES:
                raise NotCarried(f"No type is checked for {label}, which is of kind {kind}.")
        self._add_checks(self._type_tests(wanted))
        if given.get("type") == INTEGER:
            # A cast to BIGINT would fail for larger integers, and SQLite's ROUND gives a float.
            name = identifier(given["column"])
            self._add_checks(
                [f"{name} = ROUND({name})"], f"typeof({name}) = 'real'" if self.is_sqlite else None
            )

    def _add_key(self, rule: Rule, chosen: str | None) -> None:
        names, is_primary = ", ".join(map(identifier, rule.columns)), rule.kind == "primary_key"
        self.notes.append("A key holds across all rows of the table, not only within a batch.")
        if chosen:
            tag = xxhash.xxh3_64_hexdigest(f"{self.name} {names} {chosen}".encode())
            self.indexes.append(f'CREATE UNIQUE INDEX "key_{tag}" ON {self.name} ({names}) WHERE {chosen};\n')
            self._add_checks([f"{identifier(c)} IS NOT NULL" for c in rule.columns if is_primary], chosen)
            return
        # SQLite lets a primary key be NULL, unless it is told otherwise.
        self.required.update(rule.columns if is_primary else ())
        is_first = is_primary and not any(line.startswith("PRIMARY") for line in self.constraints)
        self.constraints.append(f"{'PRIMARY KEY' if is_first else 'UNIQUE'} ({names})")

    def _add_reference(self, check: ForeignKey) -> None:
        ours, theirs = (", ".join(map(identifier, labels)) for labels in (check.columns, check.theirs))
        self.constraints.append(f"FOREIGN KEY ({ours}) REFERENCES {identifier(check.table)} ({theirs})")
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

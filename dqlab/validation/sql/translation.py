"""An expression as SQL that gives the answers it gives in memory, or the reason why there is none."""

import functools
import math
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from dqlab.common import arguments, errors
from dqlab.engines.sql import columns, syntax
from dqlab.engines.sql.syntax import Sql, binary
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases.snapshots import SQLITE
from dqlab.table import exact
from dqlab.table.expressions import tree
from dqlab.table.expressions.functions import Use
from dqlab.table.expressions.tolerance import relaxed
from dqlab.table.labels import ColumnKey
from dqlab.validation.data import comparing
from dqlab.validation.data.where import Condition
from dqlab.validation.sql import functions, patterns, terms
from dqlab.validation.sql.logic import LogicTranslator
from dqlab.validation.sql.terms import NUMBERS, TIMES, Inexact, Sort, SqlTerm

ODD_VALUES = "Some rows have values for which SQL could give another answer."
# An operand may be written several times, so the SQL can grow far faster than its expression.
_MOST_NODES = 20_000
# SQLGlot takes several of Python's 1,000 frames to write each level.
_DEEPEST = 120
# For integers, x < 2.5 is x < 3.
_ROUNDING = {"<": math.ceil, ">=": math.ceil, "<=": math.floor, ">": math.floor}


def exact_condition(condition: Condition, table: DatabaseTable) -> Sql:
    """True for the rows that meet it, and false or NULL for the others.

    Raises `Inexact` if no SQL means the same for the rows as they are now.
    """
    translator = Translator(table)
    sql = translator.condition(condition)
    settle(translator.doubts, table)
    return sql


def settle(doubts: Sequence[Sql], table: DatabaseTable) -> None:
    doubtful = table.where(syntax.any_of(doubts)).select(syntax.integer(1)).limit(1)
    if doubts and table.database.records(doubtful):
        raise Inexact(ODD_VALUES)


def name_of(label: Hashable) -> Hashable:
    """A database's names are all text, so the label 2013 finds the column "2013"."""
    label = label.label if isinstance(label, ColumnKey) else label
    return str(label) if type(label) is int else label


class Translator(LogicTranslator):
    """It collects the `doubts` of all that it translates."""

    def __init__(self, table: DatabaseTable) -> None:
        self.table, self.dialect = table, table.database.dialect
        self._zone = functools.cache(functools.partial(terms.zone_of, table.database))
        self._functions = functions.Functions(self.dialect, self._zone)
        self._doubts: list[Sql] = []

    @property
    def doubts(self) -> tuple[Sql, ...]:
        return tuple(dict.fromkeys(self._doubts))

    def _column(self, label: Hashable) -> SqlTerm:
        return terms.of_column(self.table.column(name_of(label)), self.dialect)

    def condition(self, condition: Condition) -> Sql:
        sorts = {label: self._column(label).sort for label in condition.labels()}
        known = {label: Use.NUMBER if sort in NUMBERS else None for label, sort in sorts.items()}
        known |= {label: Use.TIME for label, sort in sorts.items() if sort in TIMES}
        for name, use in condition.uses(known).items():
            if sorts[name.label] is Sort.TEXT and use not in (Use.TEXT, None):
                raise Inexact(f"{name.label} is text, which dqlab may read as numbers or times.")
        for label in condition.value_labels():
            if sorts[label] is Sort.TEXT:
                self.doubt_digits(self._column(label))
        root = condition.root
        if condition.tolerance is not None:
            root = relaxed(root, condition.tolerance, {one for one, sort in sorts.items() if sort in NUMBERS})
        return _within_limits(self.met(root))

    def doubt_digits(self, text: SqlTerm) -> None:
        """Text with digits may be read as numbers or times."""
        if self.dialect == SQLITE:
            self._doubts.append(binary(text.sql, "glob", syntax.string("*[0-9]*")))
        else:
            self._doubts.append(patterns.matches(text.sql, "(?s).*[0-9].*", self.dialect))

    def key(self, label: Hashable) -> Sql:
        """A column whose values are equal in SQL if and only if they are in memory."""
        term = self._column(label)
        if term.sort is Sort.OTHER:
            raise Inexact(f"SQL does not compare the values of {label} as dqlab does.")
        return self._comparable(term)

    def used(self, term: SqlTerm) -> Sql:
        self._doubts += term.doubts
        return term.sql

    def _comparable(self, term: SqlTerm) -> Sql:
        sql = self.used(term)
        return terms.by_code_points(sql, self.dialect) if term.sort is Sort.TEXT else sql

    def value(self, node: tree.Node) -> SqlTerm:
        match node:
            case tree.Name(label):
                return self._column(label)
            case tree.Constant(value):
                return terms.of_constant(value, self.dialect)
            case tree.FunctionCall(name, operands):
                constants = [one.value if isinstance(one, tree.Constant) else None for one in operands[1:]]
                found = self._functions.apply(name, list(map(self.value, operands)), constants)
            case tree.IfElse(test, body, otherwise):
                joint = functions.alike([self.value(body), self.value(otherwise)])
                found = joint._replace(sql=syntax.case(self.met(test), *joint.sql.expressions))
            case _:
                found = SqlTerm(syntax.or_false(self.met(node)), Sort.BOOLEAN)
        _within_limits(found.sql)
        return found

    def missing(self, node: tree.Node) -> Sql:
        if not isinstance(node, tree.Name):
            return syntax.is_null(self.used(self.value(node)))
        if not terms.is_null_if_missing(column := self.table.column(name_of(node.label)), self.dialect):
            raise Inexact(f"SQL cannot tell which values of {node.label} are missing.")
        return syntax.is_null(column.stored if column.type == columns.TEXT else column.value)

    def truth(self, node: tree.Node) -> Sql:
        if isinstance(node, tree.Name) and self.value(node).sort in NUMBERS:  # SQLite's booleans are numbers.
            return self._against(self.value(node), "==", 1)
        if (term := self.value(node)).sort is not Sort.BOOLEAN:
            raise Inexact(f"It takes {term.sort.value} for a condition.")
        return self.used(term)

    def compared(self, left: tree.Node, sign: str, right: tree.Node) -> Sql:
        if isinstance(left, tree.Constant):
            left, sign, right = right, tree.mirrored(sign), left
        own = self.value(left)
        if own.sort is Sort.TEXT and sign not in ("==", "!="):
            self._doubts += terms.is_not_utf8(self.dialect)
        if isinstance(right, tree.Constant):
            return self._against(own, sign, right.value)
        joint = functions.alike([own, self.value(right)])
        a, b = (self._comparable(joint._replace(sql=sql)) for sql in joint.sql.expressions)
        return binary(a, sign, b)

    def among(self, node: tree.Node, values: tuple[object, ...]) -> Sql:
        term = self.value(node)
        if term.sort is Sort.INTEGER:
            values = tuple(filter(_may_be_integer, values))
        sql, listed = self._comparable(term), [self._beside(term, value) for value in values]
        return syntax.is_in(sql, listed) if listed else binary(sql, "!=", sql)

    def _against(self, term: SqlTerm, sign: str, value: object) -> Sql:
        if term.sort is Sort.INTEGER and isinstance(value, float) and not _may_be_integer(value):
            if sign in _ROUNDING and math.isfinite(value):
                value = _ROUNDING[sign](value)
            else:  # Every integer compares with it alike.
                always = comparing.OPERATORS[sign](np.zeros(1), value)[0]
                return binary(self.used(term), "==" if always else "!=", term.sql)
        return binary(self._comparable(term), sign, self._beside(term, value))

    def _beside(self, term: SqlTerm, value: object) -> Sql:
        """A constant, as it is meant beside a term."""
        if isinstance(value, int | float) and not isinstance(value, bool) and term.sort in NUMBERS:
            if term.sort is Sort.INTEGER:
                return terms.of_constant(int(value), self.dialect).sql
            if isinstance(value, float) or abs(value) <= exact.LARGEST_SAFE:
                return terms.double(float(value), self.dialect)
        if term.sort is Sort.TEXT and isinstance(value, str) and comparing.is_word(value):
            return terms.text(value)
        if term.sort is Sort.BOOLEAN and isinstance(value, bool):
            return syntax.boolean(value)
        if term.sort in TIMES and (time := _as_time(value)) is not None:
            if term.sort is Sort.INSTANT and not time.tzinfo:
                time = _in_zone(time, self._zone())
            return terms.time_beside(term, time, self.dialect)
        raise Inexact(f"SQL does not compare {term.sort.value} with {value!r} as dqlab does.")


def _within_limits(sql: Sql) -> Sql:
    level, nodes = [sql], 0
    for _ in range(_DEEPEST):
        nodes += len(level)
        if nodes > _MOST_NODES:
            break
        if not (level := [child for node in level for child in node.iter_expressions()]):
            return sql
    raise Inexact("Its SQL would be too long.")


def _may_be_integer(value: object) -> bool:
    return not isinstance(value, float) or value.is_integer()


def _in_zone(time: pd.Timestamp, zone: str) -> pd.Timestamp:
    """A time that has no zone is in the column's."""
    if 1 < time.year < 9999 and (found := time.tz_localize(zone, "NaT", "NaT")) is not pd.NaT:
        return found
    raise Inexact(f"{time} is not one moment in {zone}.")


def _as_time(value: object) -> pd.Timestamp | None:
    try:
        found = arguments.bound(value, "The value")
    except errors.Error:
        return None
    return found if isinstance(found, pd.Timestamp) else None

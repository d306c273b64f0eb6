"""The arithmetic and the functions of expressions in SQL, with the results of Arrow's kernels.

Where the two part only for odd values, such as a divisor of zero, the term has a doubt for those rows.
"""

import functools
import math
from collections.abc import Callable, Sequence

from sqlglot import exp

from dqlab.engines.sql import syntax
from dqlab.engines.sql.syntax import Sql, binary, call, cast, integer
from dqlab.io.databases.snapshots import DUCKDB, POSTGRES, SQLITE
from dqlab.validation.sql import patterns, terms
from dqlab.validation.sql.terms import NUMBERS, TIMES, Inexact, Sort, SqlTerm, SqlType

_ASCII_SPACES = "\t\n\v\f\r\x1c\x1d\x1e\x1f "
# Where each stands in the text that is a time in SQLite.
_DATE_PARTS = {"year": (1, 4), "month": (6, 2), "day": (9, 2), "hour": (12, 2), "minute": (15, 2)}


def common_sort(operands: Sequence[SqlTerm]) -> Sort:
    """The sort that values of several terms have together."""
    sorts = {one.sort for one in operands}
    if sorts <= NUMBERS:
        return next(sort for sort in (Sort.FLOAT, Sort.NUMBER, Sort.INTEGER) if sort in sorts)
    if len(sorts) > 1 or Sort.OTHER in sorts:
        raise Inexact(f"SQL does not combine {' and '.join(sorted(s.value for s in sorts))} as dqlab does.")
    return sorts.pop()


def alike(operands: Sequence[SqlTerm]) -> SqlTerm:
    """The terms as one sort, in a tuple."""
    sort = common_sort(operands)
    doubts = [doubt for one in operands for doubt in one.doubts]
    if sort not in (Sort.FLOAT, Sort.NUMBER):
        return SqlTerm(exp.Tuple(expressions=[one.sql for one in operands]), sort, (*doubts,))
    whole = (one.sql for one in operands if one.sort is Sort.INTEGER and not _is_small(one.sql))
    doubts += map(terms.is_rounded, whole)
    return SqlTerm(exp.Tuple(expressions=list(map(_as_double, operands))), sort, (*doubts,))


def _is_small(sql: Sql) -> bool:
    return sql.unnest().is_int and abs(int(sql.unnest().to_py())) < 2**53


def _as_double(term: SqlTerm) -> Sql:
    return cast(term.sql, SqlType.DOUBLE) if term.sort is Sort.INTEGER else term.sql


def _result(sql: Sql, sort: Sort, operands: Sequence[SqlTerm], *doubts: Sql) -> SqlTerm:
    return SqlTerm(sql, sort, (*(doubt for one in operands for doubt in one.doubts), *doubts))


class Functions:
    """Those of one dialect. `zone` gives that in which its times with a zone are read."""

    def __init__(self, dialect: str, zone: Callable[[], str]) -> None:
        self._dialect, self._zone = dialect, zone

    def apply(self, name: str, operands: Sequence[SqlTerm], constants: Sequence[object]) -> SqlTerm:
        """`constants` has the value of each operand after the first that is a constant, and else None."""
        sorts = {one.sort for one in operands}
        found = None
        if name in ("coalesce", "least", "greatest"):
            found = self._chosen(name, operands)
        elif sorts <= NUMBERS:
            found = self._of_numbers(name, operands)
        elif operands[0].sort is Sort.TEXT:
            found = self._of_text(name, operands, constants)
        elif sorts <= TIMES and len(operands) == 1:
            found = self._of_time(name, operands[0])
        if found is None:
            kinds = " and ".join(sorted(sort.value for sort in sorts))
            raise Inexact(f"SQL does not work out {name} of {kinds} as dqlab does.")
        return found

    def _chosen(self, name: str, operands: Sequence[SqlTerm]) -> SqlTerm | None:
        joint = alike(operands)
        values = joint.sql.expressions
        if len(values) < 2 or (name != "coalesce" and joint.sort not in NUMBERS | TIMES):
            return None
        if name != "coalesce" and self._dialect == SQLITE:  # Its MIN is NULL if any operand is.
            filled = (call("COALESCE", one, *values) for one in values)
            return joint._replace(sql=call("MIN" if name == "least" else "MAX", *filled))
        return joint._replace(sql=call(name.upper(), *values))

    def _of_numbers(self, name: str, operands: Sequence[SqlTerm]) -> SqlTerm | None:
        sort = common_sort(operands)
        match name, operands:
            case "/", [left, right]:
                return self._divided(left, right)
            case "//" | "%", [left, right] if sort is Sort.INTEGER:
                return self._floor_divided(name, left, right)
            case "+" | "-" | "*", [_, _]:  # On doubles, so that no integer overflows.
                joint = alike([*operands, SqlTerm(integer(0), Sort.NUMBER)])
                a, b, _ = joint.sql.expressions
                return self._checked(binary(a, name, b), joint.sort, [joint], a, b)
            case "abs", [one]:
                joint = alike([one, SqlTerm(integer(0), Sort.NUMBER)])
                return joint._replace(sql=call("ABS", joint.sql.expressions[0]))
            case "floor" | "ceil", [one] if self._dialect != SQLITE and sort is not Sort.INTEGER:
                return one._replace(sql=call(name.upper(), one.sql))
        return None

    def _floor_divided(self, sign: str, left: SqlTerm, right: SqlTerm) -> SqlTerm:
        """SQL rounds a quotient towards zero, and Python down. Integers that could overflow are doubted."""
        doubts = [terms.is_rounded(one.sql) for one in (left, right)]
        a, b = (
            cast(one.sql if _is_small(one.sql) else syntax.case(syntax.not_(doubt), one.sql), SqlType.BIGINT)
            for one, doubt in zip((left, right), doubts, strict=True)
        )
        b = call("NULLIF", b, integer(0))
        sql = binary(binary(binary(a, "%", b), "+", b), "%", b)
        if sign == "//":
            whole = binary(a, "-", sql)
            sql = call("DIVIDE", whole, b) if self._dialect == DUCKDB else binary(whole, "/", b)
        return _result(sql, Sort.INTEGER, [left, right], *doubts)

    def _divided(self, left: SqlTerm, right: SqlTerm) -> SqlTerm:
        a, b = _as_double(left), _as_double(right)
        if right.sql == integer(1):
            return _result(a, Sort.FLOAT, [left])
        sql = binary(a, "/", call("NULLIF", b, integer(0)))
        found = self._checked(sql, Sort.FLOAT, [left, right], a, b)
        return _result(sql, Sort.FLOAT, [found], binary(b, "==", integer(0)))

    def _checked(self, sql: Sql, sort: Sort, operands: Sequence[SqlTerm], a: Sql, b: Sql) -> SqlTerm:
        """Arithmetic on an infinity may give NaN, which each database has its own way with."""
        if self._dialect == SQLITE:
            known = [syntax.not_(syntax.is_null(one)) for one in (a, b)]
            doubt = syntax.all_of([syntax.is_null(sql), *known])
        else:
            doubt = binary(sql, "==", terms.double(math.nan, self._dialect))
        return _result(sql, sort, operands, doubt, *([terms.is_rounded(sql)] if sort is Sort.NUMBER else ()))

    def _of_text(self, name: str, operands: Sequence[SqlTerm], constants: Sequence[object]) -> SqlTerm | None:
        dialect, text = self._dialect, terms.by_code_points(operands[0].sql, self._dialect)
        doubts = terms.is_not_utf8(dialect)
        if dialect == SQLITE:  # Its functions stop at a NUL.
            doubts += (binary(call("INSTR", text, call("CHAR", integer(0))), ">", integer(0)),)

        def result(sql: Sql, sort: Sort, *more: Sql) -> SqlTerm:
            return _result(sql, sort, operands, *doubts, *more)

        def length(of: str) -> Sql:
            return integer(len(of))

        literal = terms.text
        match name, constants:
            case "+" | "concat", _ if all(one.sort is Sort.TEXT for one in operands):
                parts = (terms.by_code_points(one.sql, dialect) for one in operands)
                return result(functools.reduce(lambda a, b: binary(a, "||", b), parts), Sort.TEXT)
            case "len", []:
                return result(call("LENGTH", operands[0].sql), Sort.INTEGER)
            case "lower" | "upper", []:
                return result(call(name.upper(), text), Sort.TEXT, self._is_not_ascii(text))
            case "trim", []:
                trimmed = call("BTRIM" if dialect == POSTGRES else "TRIM", text, literal(_ASCII_SPACES))
                return result(trimmed, Sort.TEXT, self._is_not_ascii(text))
            case "matches", [str(pattern)]:
                return result(patterns.matches(operands[0].sql, pattern, dialect), Sort.BOOLEAN)
            case "contains", [str(part)] if part:
                place = call("STRPOS" if dialect == POSTGRES else "INSTR", text, literal(part))
                return result(binary(place, ">", integer(0)), Sort.BOOLEAN)
            case "startswith", [str(part)]:
                start = call("SUBSTR", text, integer(1), length(part))
                return result(binary(start, "==", literal(part)), Sort.BOOLEAN)
            case "endswith", [str(part)] if part:
                end = call("SUBSTR", text, integer(-len(part)))
                end = end if dialect == SQLITE else call("RIGHT", text, length(part))
                return result(binary(end, "==", literal(part)), Sort.BOOLEAN)
            case "replace", [str(old), str(new)] if old:
                return result(call("REPLACE", text, literal(old), literal(new)), Sort.TEXT)
            case "substring", [int(start)] if start >= 0:
                return result(call("SUBSTR", text, integer(start + 1)), Sort.TEXT)
            case "substring", [int(start), int(stop)] if 0 <= start <= stop:
                return result(call("SUBSTR", text, integer(start + 1), integer(stop - start)), Sort.TEXT)
        return None

    def _is_not_ascii(self, text: Sql) -> Sql:
        """Databases differ on the case and the spaces of other scripts."""
        if self._dialect == SQLITE:
            size = call("LENGTH", cast(text, SqlType.VARBINARY))
        else:
            size = call("STRLEN" if self._dialect == DUCKDB else "OCTET_LENGTH", text)
        return binary(size, "!=", call("LENGTH", text))

    def _of_time(self, name: str, time: SqlTerm) -> SqlTerm | None:
        if name not in (*_DATE_PARTS, "weekday", "date"):
            return None
        if time.sort is Sort.INSTANT and self._zone() not in ("UTC", "Etc/UTC"):
            raise Inexact(f"The database may have other rules for {self._zone()} than pandas has.")
        if self._dialect == SQLITE:
            day = call("SUBSTR", time.sql, integer(1), integer(10))
            day, dow = (
                binary(day, "||", syntax.string(" 00:00:00.000000")),
                call("STRFTIME", syntax.string("%w"), day),
            )
            part = call("SUBSTR", time.sql, *map(integer, _DATE_PARTS[name])) if name in _DATE_PARTS else dow
        else:
            local = (
                call("TIMEZONE", syntax.string("UTC"), time.sql) if time.sort is Sort.INSTANT else time.sql
            )
            unit = syntax.string(name if name in _DATE_PARTS else "dow")
            day, part = cast(local, SqlType.DATE), call("DATE_PART", unit, cast(local, SqlType.TIMESTAMP))
        if name == "date":
            return _result(day, Sort.TIMESTAMP, [time])
        sql = cast(part, SqlType.BIGINT)
        if name == "weekday":  # SQL's week starts on Sunday.
            sql = binary(binary(sql, "+", integer(6)), "%", integer(7))
        return _result(sql, Sort.INTEGER, [time])

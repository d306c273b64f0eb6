"""RE2's patterns in the syntax of each database, as far as they mean the same there.

DuckDB has RE2 itself. For the others a pattern is parsed into sets of characters, which are then written out:
for PostgreSQL as a regular expression with no named classes, and for SQLite as a few globs.
"""

import itertools
import re
import sys
from typing import NamedTuple, TypeAlias

from dqlab.engines.sql import syntax
from dqlab.engines.sql.syntax import Sql, binary, call
from dqlab.io.databases.snapshots import DUCKDB, POSTGRES
from dqlab.validation.sql import terms
from dqlab.validation.sql.terms import Inexact

# PostgreSQL's limit on a count, and the most globs that are quicker than fetching the column.
_MOST_REPEATS, _MOST_GLOBS = 255, 32
_CLASSES = {"d": ["09"], "w": ["09", "AZ", "__", "az"], "s": ["\t\n", "\f\r", "  "]}
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", "v": "\v"}
_REPEAT = re.compile(r"(?:([*+?])|\{(0|[1-9][0-9]*)(,(0|[1-9][0-9]*)?)?\})\??")
_GROUP = re.compile(r"\((?:\?:|\?P<\w+>|(?!\?))")
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


class _Characters(NamedTuple):
    """One character from some `ranges`, each of which is its first and its last."""

    ranges: list[str]
    is_negated: bool = False


class _Repeat(NamedTuple):
    item: "_Characters | _Choice"
    least: int
    most: int | None


_Choice: TypeAlias = list[list[_Repeat]]


def matches(text: Sql, pattern: str, dialect: str) -> Sql:
    """Whether the whole of the text matches."""
    if dialect == DUCKDB:
        return call("REGEXP_FULL_MATCH", text, terms.text(pattern))
    choice = _Parser(pattern).whole()
    if dialect == POSTGRES:
        if (quick := _as_code(text, choice)) is not None:
            return quick
        return binary(terms.by_code_points(text, dialect), "~", terms.text(f"^{_regex(choice)}$"))
    return syntax.any_of(_globbed(text, sequence) for sequence in choice)


def _as_code(text: Sql, choice: _Choice) -> Sql | None:
    """A run of letters and digits, such as [A-Z]{3}. PostgreSQL trims bytes twice as fast as it matches."""
    match choice:
        case [[_Repeat(_Characters(ranges, False), least, most)]] if all(map(str.isascii, ranges)):
            members = "".join(chr(code) for ends in ranges for code in range(ord(ends[0]), ord(ends[1]) + 1))
            if members.isalnum():
                allowed = syntax.cast(syntax.string(members), terms.SqlType.VARBINARY)
                size, rest = call("OCTET_LENGTH", text), call("BTRIM", call("TEXTSEND", text), allowed)
                ends = [(sign, end) for sign, end in ((">=", least), ("<=", most)) if end is not None]
                sizes = (binary(size, sign, syntax.integer(end)) for sign, end in ends)
                return syntax.all_of([*sizes, binary(rest, "==", syntax.string(""))])
    return None


def _unsupported() -> Inexact:
    return Inexact("The database's patterns cannot say what this one does.")


class _Parser:
    def __init__(self, pattern: str) -> None:
        self._dot = _Characters([] if pattern.startswith("(?s)") else ["\n\n"], True)
        self._text, self._at = pattern.removeprefix("(?s)").removeprefix("^"), 0

    def whole(self) -> _Choice:
        found = self._choice()
        if self._at < len(self._text):
            raise _unsupported()
        return found

    def _next(self) -> str:
        if self._at >= len(self._text):
            raise _unsupported()
        self._at += 1
        return self._text[self._at - 1]

    def _take(self, sign: str) -> bool:
        is_next = self._text.startswith(sign, self._at)
        self._at += len(sign) if is_next else 0
        return is_next

    def _choice(self) -> _Choice:
        found: _Choice = [[]]
        while self._text[self._at : self._at + 1] not in ("", ")"):
            if self._take("|"):
                found.append([])
            elif self._text[self._at :] == "$":
                self._at += 1
            else:
                found[-1].append(_Repeat(self._item(), *self._counts()))
        return found

    def _item(self) -> _Characters | _Choice:
        if opening := _GROUP.match(self._text, self._at):
            self._at = opening.end()
            inner = self._choice()
            self._next()
            return inner
        if (sign := self._next()) in "(^$*+?{":
            raise _unsupported()
        if sign == "[":
            return self._bracket()
        return self._dot if sign == "." else self._escape() if sign == "\\" else _Characters([sign * 2])

    def _counts(self) -> tuple[int, int | None]:
        if not (found := _REPEAT.match(self._text, self._at)):
            return 1, 1
        self._at = found.end()
        sign, least, comma, most = found.groups()
        if sign:
            return _COUNTS[sign]
        if int(most or least) > _MOST_REPEATS or int(least) > int(most or least):
            raise _unsupported()
        return int(least), None if comma and not most else int(most or least)

    def _escape(self) -> _Characters:
        sign = self._next()
        if not sign.isascii() or (sign.isalnum() and sign.lower() not in _CLASSES and sign not in _CONTROLS):
            raise _unsupported()
        if sign.lower() in _CLASSES:
            return _Characters(_CLASSES[sign.lower()], sign.isupper())
        return _Characters([_CONTROLS.get(sign, sign) * 2])

    def _member(self) -> list[str]:
        if self._text.startswith("[:", self._at):
            raise _unsupported()
        found = self._escape() if (sign := self._next()) == "\\" else _Characters([sign * 2])
        if found.is_negated:
            raise _unsupported()
        return found.ranges

    def _bracket(self) -> _Characters:
        is_negated, ranges = self._take("^"), list[str]()
        while not (ranges and self._take("]")):
            first = self._member()
            is_single = len(first) == 1 and first[0][0] == first[0][1]
            if is_single and not self._text.startswith("-]", self._at) and self._take("-"):
                last = self._member()
                if len(last) > 1 or last[0][0] != last[0][1] or last[0] < first[0]:
                    raise _unsupported()
                first = [first[0][0] + last[0][0]]
            ranges += first
        return _Characters(ranges, is_negated)


def _regex(item: _Characters | _Choice) -> str:
    if not isinstance(item, _Characters):
        return f"(?:{'|'.join(''.join(map(_repeated, sequence)) for sequence in item)})"
    if not item.ranges:
        return "."  # In PostgreSQL it takes a line break too.
    spans = ("-".join(map(_escaped, dict.fromkeys(ends))) for ends in item.ranges)
    return f"[{'^' if item.is_negated else ''}{''.join(spans)}]"


def _escaped(sign: str) -> str:
    return f"\\{sign}" if sign in "\\[]^-" else sign


def _repeated(repeat: _Repeat) -> str:
    item, least, most = repeat
    return _regex(item) + ("" if least == most == 1 else f"{{{least},{'' if most is None else most}}}")


def _globbed(text: Sql, sequence: list[_Repeat]) -> Sql:
    def globs(subject: Sql, pattern: str) -> Sql:
        return binary(subject, "glob", terms.text(pattern))

    *head, (last, least, most) = sequence or [_Repeat([[]], 1, 1)]
    if most is not None or not isinstance(last, _Characters):
        return syntax.any_of(globs(text, "".join(one)) for one in _expanded([sequence]))
    # A last set that repeats without end: the rest of the text has no character from outside it.
    found = []
    for start in _expanded([[*head, _Repeat(last, least, least)]]):
        tests = [globs(text, "".join(start) + "*")]
        if last.ranges:
            rest = call("SUBSTR", text, syntax.integer(len(start) + 1))
            tests.append(
                syntax.not_(globs(rest, f"*{_glob(_Characters(last.ranges, not last.is_negated))}*"))
            )
        found.append(syntax.all_of(tests))
    return syntax.any_of(found)


def _expanded(choice: _Choice) -> list[list[str]]:
    """Each way to match, as a glob for each character."""
    found: list[list[str]] = []
    for sequence in choice:
        ways: list[list[str]] = [[]]
        for item, least, most in sequence:
            once = [[_glob(item)]] if isinstance(item, _Characters) else _expanded(item)
            counts = range(least, sys.maxsize if most is None else most + 1)
            runs = (run for count in counts for run in itertools.product(once, repeat=count))
            ends = [list(itertools.chain(*run)) for run in itertools.islice(runs, _MOST_GLOBS + 1)]
            if len(ways := [way + end for way in ways for end in ends]) + len(found) > _MOST_GLOBS:
                raise _unsupported()
        found += ways
    return found


def _glob(characters: _Characters) -> str:
    """A glob has no escapes. In brackets, "]" must come first, "-" last and "^" not first."""
    ranges, is_negated = characters
    if not ranges:
        return "?"
    if not is_negated and ranges == [ranges[0][0] * 2] and ranges[0][0] not in "*?[":
        return ranges[0][0]
    signs = [sign for sign in "]^-" if sign * 2 in ranges]
    spans = ["-".join(dict.fromkeys(ends)) for ends in ranges if ends not in ("]]", "^^", "--")]
    if any(sign in ends for sign in "]^-" for ends in ranges if ends[0] != ends[1]) or not spans:
        raise _unsupported()
    first, last = ("]", signs[1:]) if "]" in signs else ("", signs)
    return f"[{'^' if is_negated else ''}{first}{''.join([*spans, *last])}]"

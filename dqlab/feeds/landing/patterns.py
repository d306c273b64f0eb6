"""Globs with named fields, such as orders_{time:%Y%m%d}_{part}.csv.

They run on Arrow's RE2, whose time is linear, so that no file name can stall a scan.
"""

import re
import unicodedata
from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors
from dqlab.table import times

TIME = "time"
COLUMNS = ("feed", "name", "size", TIME, "arrival", "status")
# What each code matches, and a text that it matches.
_CODES = {
    "Y": (r"[12]\d{3}", "2000"),
    "y": (r"\d\d", "00"),
    "m": (r"(?:0[1-9]|1[0-2])", "01"),
    "b": (r"[A-Za-z]{3}", "Jan"),
    "d": (r"(?:0[1-9]|[12]\d|3[01])", "01"),
    "j": (r"[0-3]\d\d", "001"),
    "H": (r"(?:[01]\d|2[0-3])", "00"),
    "M": (r"[0-5]\d", "00"),
    "S": (r"[0-5]\d", "00"),
    "f": (r"\d{1,6}", "000"),
    "z": (r"(?:Z|[+-]\d\d:?\d\d)", "Z"),
    "s": (r"(?:\d{13}|\d{10})", "1000000000"),
}
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TOKEN = re.compile(r"\*\*/?|\{[^{}]*\}|\[!?+[^/][^\]/]*\]|.", re.DOTALL)


def readable(name: str | bytes) -> str:
    r"""A file's name as text that is safe to store and to print.

    >>> print(readable(b"caf\xe9\n.csv"))
    caf\xe9\n.csv
    """
    text = name.decode("utf-8", "backslashreplace") if isinstance(name, bytes) else name
    # macOS writes an accent apart from its letter.
    return display.printable(unicodedata.normalize("NFC", text))


def _literal(text: str) -> str:
    return "".join(sign if sign.isalnum() else rf"\x{{{ord(sign):x}}}" for sign in text)


class NamePattern:
    """With no slash, a pattern is for the file's own name, in any subfolder."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text.strip():
            raise errors.BadType(f"A pattern is text such as 'orders_{{time:%Y%m%d}}_*.csv', not {text!r}.")
        if text.startswith(("/", "../")) or text.endswith("/") or "\\" in text:
            raise errors.BadValue(
                f"The pattern {text!r} must name files inside the landing folder, with / between folders "
                "and no backslash, such as 'eu/orders_*.csv'."
            )
        self.text = text
        self.example = ""
        self.numbers: set[str] = set()
        self._pieces: dict[str, list[str]] = defaultdict(list)
        self._codes: dict[str, str] = {}
        body = "".join(map(self._translated, _TOKEN.findall(readable(text).removeprefix("./"))))
        self.regex = f"^{'' if '/' in text else '(?:.*/)?'}{body}$"
        self.fields = tuple(self._pieces)
        has = set(self._codes).intersection
        if TIME in self._pieces and not (has("s") or (has("Yy") and (has("j") or has("mb")))):
            raise errors.BadValue(
                f"The time in {text!r} lacks a year or a month, as in {{time:%Y%m%d}}. "
                "To go by arrival instead, give the field another name."
            )

    def _translated(self, token: str) -> str:
        if token in _WILDCARDS:
            return _WILDCARDS[token]
        if token in "{}[":
            raise errors.BadValue(f"{self.text!r} has a stray {token}. For the sign itself, write [{token}].")
        if token[0] == "{":
            return self._field(*token[1:-1].partition(":")[::2])
        if token[0] == "[":
            ranges = re.findall(r"(.)(?:-(.))?", token[1:-1].removeprefix("!"))
            if any(last and last < first for first, last in ranges):
                raise errors.BadValue(f"The range {token} in {self.text!r} runs backwards.")
            self.example += ranges[0][0]
            listed = "".join(f"{_literal(first)}-{_literal(last or first)}" for first, last in ranges)
            return f"[{'^/' if token[1] == '!' else ''}{listed}]"
        self.example += token
        return _literal(token)

    def _field(self, name: str, form: str) -> str:
        if not name.isidentifier() or (name in COLUMNS and name not in (TIME, "status")):
            raise errors.BadValue(
                f"{{{name}}} in {self.text!r} cannot name a field. Use one word other than feed, name, size "
                "and arrival. For alternatives, list several patterns."
            )
        if "%" in form:
            return "".join(self._timed(name, piece) for piece in re.findall("%.?|.", form))
        if name == TIME or form not in ("", "d"):
            raise errors.BadValue(
                f"{self.text!r} has a field of no known form. Write {{time:%Y%m%d_%H%M}} for the time, "
                "{part} for any text, or {part:d} for digits."
            )
        if form:
            self.numbers.add(name)
        self.example += "0"
        return self._captured(name, r"\d+" if form else "[^/]+?")

    def _timed(self, name: str, piece: str) -> str:
        if piece == "%%" or piece[0] != "%":
            self.example += piece[0]
            return _literal(piece[0])
        if (code := piece[1:]) not in _CODES:
            raise errors.unknown("time code", piece, [f"%{code}" for code in _CODES])
        self.example += _CODES[code][1]
        regex = self._captured(name, _CODES[code][0])
        if name == TIME:
            if code == "m" and "H" in self._codes and self.text.count("%H%m"):
                raise errors.BadValue(f"{self.text!r} has %m, the month, after the hour. Minutes are %M.")
            # A date may be in both the folder and the name. The name's counts.
            self._codes[code] = self._pieces[name][-1]
        return regex

    def _captured(self, name: str, regex: str) -> str:
        group = f"g{sum(map(len, self._pieces.values()))}"
        self._pieces[name].append(group)
        return f"(?P<{group}>{regex})"

    def matches(self, names: pa.Array) -> np.ndarray:
        return pc.match_substring_regex(names, self.regex).to_numpy(zero_copy_only=False)

    def read(self, names: pa.Array, arrivals: np.ndarray, zone: str) -> dict[str, np.ndarray]:
        """The fields of names that match. The time is NO_TIME where the calendar has no such day."""
        found = pc.extract_regex(names, self.regex) if self.fields else None
        fields = {TIME: arrivals}
        for name, groups in self._pieces.items():
            assert found is not None
            if name == TIME:
                fields[name] = self._stamps(found, arrivals, zone)
            else:
                fields[name] = _joined(found, groups, "")
        return fields

    def _stamps(self, found: pa.StructArray, arrivals: np.ndarray, zone: str) -> np.ndarray:
        if "s" in self._codes:
            ticks = found.field(self._codes["s"]).cast(pa.int64()).to_numpy()
            return ticks * np.where(ticks < 10**10, 10**6, 1000)
        text, form = _joined(found, list(self._codes.values()), " "), " ".join(f"%{c}" for c in self._codes)
        wall = pd.to_datetime(text, format=form, utc=True, errors="coerce").as_unit("us").asi8
        if "z" in self._codes or zone == "UTC":
            return wall
        first = times.from_wall_clock(wall, zone)
        # In the hour that the clock shows twice, a name means the latest that has passed.
        second = np.where(first == times.NO_TIME, first, first + times.HOUR)
        return np.where((times.to_wall_clock(second, zone) == wall) & (second <= arrivals), second, first)


def _joined(found: pa.StructArray, groups: list[str], between: str) -> np.ndarray:
    pieces = [found.field(group).cast(pa.string()) for group in groups]
    return pc.binary_join_element_wise(*pieces, between).to_numpy(zero_copy_only=False)

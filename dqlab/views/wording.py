"""Columns, metrics and measurements as plain text, the same way in every part of a view."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from dqlab.common import display
from dqlab.metrics.measurement import APPROXIMATE, Measurement
from dqlab.state.users import DEFINED
from dqlab.table.labels import ColumnKey

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_COUNTS = ("missing_count", "distinct", "unique", "zeros", "negatives", "infinite")
_UNITS = (
    (" ms", 0.001, 0.9995),
    (" s", 1, 99.5),
    (" min", 60, 5970),
    (" h", 3600, 172_800),
    (" days", 86_400, math.inf),
)

_OF_ANY = ("missing_rate", "distinct")
_TITLES = {"rows": "row count", "std": "standard deviation", "distinct": "distinct values"}


def names(columns: Sequence[ColumnKey]) -> list[str]:
    """Text gets quotes where it is blank or padded, or would look like another label.

    >>> names([ColumnKey(1), ColumnKey("1"), ColumnKey("a "), ColumnKey("b")])
    ['1', '"1"', '"a "', 'b']
    """
    seen = Counter(map(str, columns))
    texts = []
    for column in columns:
        text = str(column)
        is_unclear = seen[text] > 1 or not text or text != text.strip()
        texts.append(display.printable(f'"{text}"' if is_unclear and isinstance(column.label, str) else text))
    return texts


def short_names(columns: Sequence[ColumnKey], most: int = 40) -> list[str]:
    """Names of at most `most` letters, which all differ. Those that begin alike lose their middle.

    >>> question = "Which of these side dishes are served? - "
    >>> short_names([ColumnKey(question + dish) for dish in ("Corn", "Carrots")], 24)
    ['Which of these s…Corn', 'Which of these s…Carrots']
    """
    whole, alike = names(columns), defaultdict(list)
    for name in whole:
        alike[name[: most - 1]].append(name)
    shortened = {name: text for group in alike.values() for name, text in _told_apart(group, most).items()}
    seen = Counter(shortened.values())
    return [
        text if seen[text] == 1 else display.cut(text, most - len(place := f" #{at + 1}")) + place
        for at, text in enumerate(map(shortened.__getitem__, whole))
    ]


def _told_apart(alike: list[str], most: int) -> dict[str, str]:
    if len(alike) == 1:
        return {alike[0]: display.cut(alike[0], most)}
    letters = takewhile(lambda pair: pair[0] == pair[1], zip(min(alike), max(alike), strict=False))
    shared = "".join(letter for letter, _ in letters)
    # From the start of the word in which they part, if that is near.
    start = max(max(map(shared.rfind, " _-./")) + 1, len(shared) - most // 4)
    room = min(max(map(len, alike)) - start, most * 3 // 5)
    head = shared[: most - room - 1]
    return {
        name: name if len(name) <= most else f"{head}…{display.cut(name[start:], room)}" for name in alike
    }


def meaning(word: str) -> str:
    """
    >>> meaning("common.country_code")
    'country code'
    """
    return word.removeprefix("common.").replace("_", " ")


def meanings(dq: "DataQuality") -> list[str]:
    """Each column's meaning, by its narrowest word."""
    table = dq.meanings()
    return [meaning(detail or name) for name, detail in zip(table["meaning"], table["detail"], strict=True)]


def plain(value: object, most: int = 300) -> str:
    """Users' text of any length, as a printable line."""
    whole = str(value)
    return display.printable(whole if len(whole) <= most else f"{whole[:most]}…")


def mark(measurement: Measurement) -> str:
    return display.APPROXIMATE if measurement.status == APPROXIMATE else ""


def figure(metric: str, measurement: Measurement) -> str:
    """A known value, marked if it is an estimate."""
    if metric.endswith("_rate"):
        return mark(measurement) + display.percent(measurement.value)
    if metric in _COUNTS:
        return f"{mark(measurement)}{round(measurement.value):,}"
    return str(measurement)


def duration(seconds: float) -> str:
    """
    >>> [duration(seconds) for seconds in (0, 0.00004, 0.0015, 0.25, 0.9999, 12.3, 200, 9000, 400_000)]
    ['0 ms', '0.04 ms', '1.5 ms', '250 ms', '1 s', '12 s', '3.3 min', '2.5 h', '4.6 days']
    """
    size, unit = next((seconds / one, unit) for unit, one, limit in _UNITS if seconds < limit)
    return (
        f"{size:,.{2 if size < 0.1 else 1 if size < 10 else 0}f}".removesuffix(".00").removesuffix(".0")
        + unit
    )


def size(amount: float) -> str:
    """
    >>> [size(amount) for amount in (0, 999, 48_200, 2.5e6)]
    ['0 B', '999 B', '48.2 kB', '2.5 MB']
    """
    power = min(int(math.log10(max(amount, 1)) + 0.0002) // 3, 4)
    return f"{amount / 1000**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


_OF_AMOUNTS = (*_OF_ANY, "mean", "median", "std", "min", "max")
_METRICS = {
    "number": (*_OF_AMOUNTS, "sum", "correlation"),
    "duration": _OF_AMOUNTS,
    "boolean": (*_OF_ANY, "mean", "entropy"),
    "text": (*_OF_ANY, "entropy"),
    "category": (*_OF_ANY, "entropy"),
}


def metrics_for(dq: "DataQuality", columns: tuple[ColumnKey, ...]) -> list[str]:
    own = _METRICS.get(dq.metric("kind", columns[0]), _OF_ANY) if columns else ("rows",)
    return [*own, *DEFINED]


def title_of(metric: str) -> str:
    return display.cell(metric if metric in DEFINED else _TITLES.get(metric, metric.replace("_", " ")))

"""What the header offers for the time column, the windows, the groups and the kind of table."""

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from dqlab.common import display
from dqlab.metrics.measurement import is_known
from dqlab.state.options import AUTO, Labels
from dqlab.table import kinds, meanings, times
from dqlab.table.labels import ColumnKey, as_key
from dqlab.views import wording
from dqlab.views.choices import Choice, held
from dqlab.views.gate import can_change_windows

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

# Beyond these, a choice would take long and give windows or groups too small to judge.
_MOST_WINDOWS, _MOST_RANGES, _MOST_GROUPS = 20_000, 1_000, 1_000
_FEWEST_RANGES = 5
_DAY = 86_400
_WIDTHS = {
    "1s": ("1 second", 1),
    "1min": ("1 minute", 60),
    "15min": ("15 minutes", 900),
    "1h": ("1 hour", 3600),
    "6h": ("6 hours", 21_600),
    "1D": ("1 day", _DAY),
    "7D": ("1 week", 7 * _DAY),
    "1MS": ("1 month", 30 * _DAY),
    "3MS": ("1 quarter", 91 * _DAY),
    "1YS": ("1 year", 365 * _DAY),
}
_RANGE_SIZES = [digit * 10**power for power in range(10) for digit in (1, 2, 5)]
_GROUPING = (meanings.CATEGORY, meanings.CODE, meanings.FLAG, meanings.FORMAT)


class Picker(NamedTuple):
    """A choice goes by a value that outlasts any change of the columns' order."""

    title: str
    choices: dict[str, Choice]
    chosen: str


class Pickers:
    """`structure` is what the table was found to be, once that is known."""

    def __init__(self, dq: "DataQuality", structure: str = "") -> None:
        self._dq, self._options, self._structure = dq, dq.options, structure
        self._meanings = dict(zip(dq.columns, dq.meanings()["meaning"], strict=True))
        self.can_change_windows = can_change_windows(dq)
        # An option names a column by its label, so it cannot name one of several that share it.
        labels = Counter(key.label for key in dq.columns)
        names = zip(dq.columns, wording.short_names(dq.columns), strict=True)
        self.names = {key: name for key, name in names if labels[key.label] == 1}

    def by_action(self) -> dict[str, Picker]:
        """Without the rows, the windows and groups are settled."""
        if not self.can_change_windows:
            return {"structure": self._table()}
        window = self._ranges() if self._options.window is None else self._widths()
        return {"time": self._time(), "window": window, "by": self._groups(), "structure": self._table()}

    @cached_property
    def times(self) -> list[ColumnKey]:
        """The columns that could be the time column."""
        return [key for key in self.names if self._meanings[key] == meanings.TIME and self._is_dated(key)]

    def _is_dated(self, key: ColumnKey) -> bool:
        """Text in another form than ISO 8601 is offered once a repair has parsed it."""
        if (kind := self._dq.metric("kind", key)) not in (kinds.TEXT, kinds.CATEGORY):
            return kind == kinds.TIMESTAMP
        frequent = self._dq.measure("top_values", key)
        return is_known(frequent) and times.reads_as_time(list(map(str, frequent.value["value"])))

    def _name(self, label: object) -> str:
        return self.names.get(as_key(label), display.cell(label))

    def _time(self) -> Picker:
        def choice(text: str, time: object) -> Choice:
            keeps_width = time not in (None, AUTO)
            window = held(self._dq, "window") if keeps_width else AUTO
            return Choice(text, {"time": time, "window": window, "window_rows": None})

        time, is_automatic = self._options.time, self._options.is_automatic("time")
        found = "none" if time is None else self._name(time)
        labels = [*(key.label for key in self.times), *([] if is_automatic or time is None else [time])]
        choices = {"": choice(f"{found} (auto)" if is_automatic else "automatic", AUTO)}
        choices |= {repr(label): choice(self._name(label), label) for label in labels}
        return Picker("Time", choices | {"None": choice("none", None)}, "" if is_automatic else repr(time))

    def _widths(self) -> Picker:
        window, is_automatic = str(self._options.window), self._options.is_automatic("window")
        span, words = self._seconds_spanned(), _WIDTHS.get(window, (window,))[0]
        texts = {AUTO: f"{words} (auto)" if is_automatic else "automatic"}
        for width, (text, seconds) in _WIDTHS.items():
            if span is None or 1 <= span / seconds <= _MOST_WINDOWS:
                texts[width] = text
        texts |= {} if is_automatic else {window: words}
        choices = {width: Choice(text, {"window": width}) for width, text in texts.items()}
        return Picker("Window", choices, AUTO if is_automatic else window)

    def _seconds_spanned(self) -> float | None:
        """By nearly all the rows, as a stray stamp makes no windows. Unknown for an index or for text."""
        if (key := as_key(self._options.time)) not in self._meanings:
            return None
        first, last = (self._dq.measure("quantile", key, q=share).value for share in (0.01, 0.99))
        return (last - first).total_seconds() if isinstance(first, pd.Timestamp) else None

    def _ranges(self) -> Picker:
        rows, size = self._dq.metric("rows"), self._options.window_rows
        sizes = {one for one in _RANGE_SIZES if _FEWEST_RANGES <= rows / one <= _MOST_RANGES}
        choices = {"": Choice("each batch", {"window_rows": None})}
        for one in sorted(sizes | ({size} if size else set())):
            choices[str(one)] = Choice(display.count(one, "row"), {"window_rows": one})
        return Picker("Window", choices, str(size or ""))

    def _groups(self) -> Picker:
        def is_few(key: ColumnKey) -> bool:
            distinct = self._dq.measure("distinct", key)
            return is_known(distinct) and 2 <= distinct.value <= _MOST_GROUPS

        single = [(key.label,) for key in self.names if self._meanings[key] in _GROUPING and is_few(key)]
        by = tuple(self._options.by)
        choices = {
            repr(labels): Choice(" and ".join(map(self._name, labels)) or "none", {"by": Labels(labels)})
            for labels in [(), *single, by]
        }
        return Picker("Groups", choices, repr(by))

    def _table(self) -> Picker:
        is_found = self._structure and self._options.structure == AUTO
        texts = {AUTO: f"{self._structure} (auto)" if is_found else "automatic"}
        texts |= {kind: kind for kind in meanings.STRUCTURES}
        choices = {kind: Choice(text, {"structure": kind}) for kind, text in texts.items()}
        return Picker("Table", choices, self._options.structure)

"""The cost model. A piece of work takes a + b × cells + c × batches seconds, and each run corrects that."""

import functools
import json
import math
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

from dqlab.common.files import home
from dqlab.refresh.jobs import FUNCTION

FORMAT, FILE = 1, "costs.json"
# A term must be above 0 to be able to grow.
_LEAST = (2e-6, 1e-12, 1e-9)
_SURPRISE, _RATE = math.log(1.6), 0.4

Terms = tuple[float, float, float]


def starting_terms(names: Iterable[str], kind: str) -> Terms:
    """From the benchmark: those of the first name that it has, for this kind of column if it can."""
    table = _table(home() / FILE)
    by_kind = next(table[name] for name in (*names, FUNCTION) if name in table)
    return by_kind.get(kind) or next(iter(by_kind.values()))


def _table(own: Path) -> dict[str, dict[str, Terms]]:
    """The user's calibration, unless there is none or it cannot be read. It can be made again."""
    try:
        return _shipped() | _read(own, own.stat().st_mtime_ns)
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return _shipped()


@functools.lru_cache(maxsize=1)
def _read(path: Path, _changed: int) -> dict[str, dict[str, Terms]]:
    return _parsed(path.read_text("utf-8"))


@functools.cache
def _shipped() -> dict[str, dict[str, Terms]]:
    return _parsed(resources.files(__package__).joinpath(FILE).read_text("utf-8"))


def _parsed(text: str) -> dict[str, dict[str, Terms]]:
    document = json.loads(text)
    table = {
        name: {kind: (float(a), float(b), float(c)) for kind, (a, b, c) in by_kind.items()}
        for name, by_kind in document["costs"].items()
        if by_kind
    }
    return table if document["format"] == FORMAT else {}


class Cost:
    """It learns by gradient steps on the logarithms, so terms stay positive and errors count as ratios."""

    __slots__ = ("_last_miss", "_runs", "_terms")

    def __init__(self, terms: Terms) -> None:
        self._terms = [
            term if least < term < math.inf else least for term, least in zip(terms, _LEAST, strict=True)
        ]
        self._runs, self._last_miss = 0, 0.0

    def seconds(self, cells: int, batches: int) -> float:
        a, b, c = self._terms
        return a + b * cells + c * batches

    def learn(self, cells: int, batches: int, seconds: float) -> None:
        parts = [term * size for term, size in zip(self._terms, (1, cells, batches), strict=True)]
        miss = math.log(max(seconds, 1e-7) / sum(parts))
        # A run can be slow by accident, but not fast. So slowness is believed as far as two runs show it.
        if not self._runs or miss < -_SURPRISE:
            step = miss
        elif min(miss, self._last_miss) > _SURPRISE:
            step = min(miss, self._last_miss)
        else:
            step = min(miss, _SURPRISE) * max(_RATE, 1 / (self._runs + 1))
        shares = [part / sum(parts) for part in parts]
        tilted = [math.exp(step * share / max(shares)) for share in shares]
        scale = math.exp(step) / sum(share * tilt for share, tilt in zip(shares, tilted, strict=True))
        self._terms = [
            max(term * tilt * scale, least)
            for term, tilt, least in zip(self._terms, tilted, _LEAST, strict=True)
        ]
        self._runs, self._last_miss = self._runs + 1, miss if self._runs else 0.0

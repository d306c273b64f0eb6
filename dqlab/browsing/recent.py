"""A small cache that threads may share."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """The last few results. `lru_cache` would hold the function too, and through that the state."""

    def __init__(self, most: int | None = None) -> None:
        self._most, self._lock = most, threading.Lock()
        self._results: dict[Hashable, T] = {}

    def forget(self, name: Hashable) -> None:
        with self._lock:
            self._results.pop(name, None)

    def get(self, name: Hashable, compute: Callable[[], T]) -> T:
        found = self._results.get(name)
        found = compute() if found is None else found
        with self._lock:
            self._results.pop(name, None)
            self._results[name] = found
            if self._most is not None and len(self._results) > self._most:
                del self._results[next(iter(self._results))]
        return found

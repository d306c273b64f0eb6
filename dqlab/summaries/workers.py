"""To be deleted once its last importers use dqlab.common.parallel."""

from collections.abc import Callable, Sequence
from typing import Any

from dqlab.common import parallel


def attempt(work: Callable[[], Any]) -> Any:
    return parallel.attempt(work)


def each(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return parallel.mapped(work, items)

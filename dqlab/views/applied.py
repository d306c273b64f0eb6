"""The steps of each DataQuality, for as long as it lives.

They are not kept on the view, because `df.dq` as a cell's last line leaves the user no handle on that.
"""

import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from IPython import get_ipython

from dqlab.quality.steps.history import Steps
from dqlab.quality.steps.step import Step
from dqlab.table.labels import ColumnKey

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

P = ParamSpec("P")
T = TypeVar("T")


class _Recipe(NamedTuple):
    columns: tuple[ColumnKey, ...]
    steps: tuple[Step, ...]


_STEPS: "WeakKeyDictionary[DataQuality, Steps]" = WeakKeyDictionary()
# A cell that also reads its table makes a new DataQuality on each run. These two lead to the earlier steps.
_CELL_OF: "WeakKeyDictionary[Steps, str]" = WeakKeyDictionary()
_LATEST_IN: dict[str, _Recipe] = {}


def steps_of(dq: "DataQuality") -> Steps:
    return _STEPS.setdefault(dq, Steps(dq))


def note_cell(dq: "DataQuality") -> None:
    """The cell that is running shows `dq`. Not every front end names its cells."""
    shell, steps = get_ipython(), steps_of(dq)
    if hasattr(shell, "kernel") and (cell := shell.get_parent().get("metadata", {}).get("cellId")):
        if steps not in _CELL_OF:
            steps.subscribe(_remember)
        _CELL_OF[steps] = cell


def _remember(steps: Steps) -> None:
    _LATEST_IN[_CELL_OF[steps]] = _Recipe(steps.original.columns, tuple(steps))


def offered_to(dq: "DataQuality") -> tuple[Step, ...]:
    """The steps on a table with these columns from an earlier run of its cell, while it has none itself."""
    steps = steps_of(dq)
    earlier = _LATEST_IN.get(_CELL_OF.get(steps, ""))
    if earlier is None or steps.done or steps.undone or not dq.has_rows:
        return ()
    return earlier.steps if earlier.columns == dq.columns else ()


def quietly(work: Callable[P, T]) -> Callable[P, T]:
    """A fill's warning is among its notes too. From a thread, it would land under some other cell."""

    def run(*arguments: P.args, **keywords: P.kwargs) -> T:
        warnings.filterwarnings("ignore", category=UserWarning, module=re.escape(__name__))
        return work(*arguments, **keywords)

    return run

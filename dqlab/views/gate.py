"""The one way in which a page changes what others see too: rules, feedback, approvals and streams."""

import copy
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dqlab.common import errors
from dqlab.common.errors import fact_of
from dqlab.quality.steps.after import AfterSteps

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

Change = Callable[[Any], object]


class Gate:
    """`keep` stores a changed subject. If it fails, the change is not made."""

    def __init__(self, subject: Any, *, is_open: bool = True, keep: Change | None = None) -> None:
        self.subject, self.is_open, self._keep = subject, is_open, keep
        self._turn = threading.RLock()

    def check(self, what: str) -> None:
        if not self.is_open:
            raise errors.NotAllowed(f"The owner of this dashboard has not allowed visitors to {what}.")

    def apply(self, what: str, change: Change) -> None:
        self.check(what)
        with self._turn:
            if self._keep is not None:
                change(trial := copy.copy(self.subject))
                self._keep(trial)
            change(self.subject)


def gate_of(dq: Any) -> Gate | None:
    """None, unless `dq` is a visitor's."""
    return getattr(dq.original if isinstance(dq, AfterSteps) else dq, "gate", None)


def staleness(dq: Any) -> str:
    """Why the figures no longer follow their source; empty while they do."""
    owner = gate.subject if (gate := gate_of(dq)) else dq
    if change := owner.source_change:
        return f"Out of date: {change}. These are the earlier figures."
    if owner.streams and all(stream.error is not None for stream in owner.streams):
        return "Out of date: the stream of batches has failed. These are the figures up to then."
    return ""


def lacks_rows(dq: Any) -> bool:
    """Whether this is a visitor's and has only summaries. The usual advice, to sync, is of no use then."""
    return gate_of(dq) is not None and not dq.has_rows


def can_change_windows(dq: "DataQuality") -> bool:
    """That takes the rows, or the owner's database."""
    return dq.has_rows or (dq.is_in_database and gate_of(dq) is None)


def for_reader(dq: Any, said: str | Exception) -> str:
    """A visitor has no Python in which to give the rows again."""
    return fact_of(said) if gate_of(dq) else str(said)


def for_owner(dq: Any, advice: str) -> str:
    """Advice that needs Python, and so nothing for a visitor."""
    return advice if gate_of(dq) is None else ""


def none_yet(dq: Any, things: str) -> str:
    return f"There are no {things} yet." + for_owner(dq, " Add some with dq.append(batch).")


def is_locked(dq: Any) -> bool:
    return (gate := gate_of(dq)) is not None and not gate.is_open

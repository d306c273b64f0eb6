"""The one guard against failures: an awkward column stops no report, and is never taken for a pass."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dqlab.common import display, errors
from dqlab.common.errors import Note, fact_of
from dqlab.table.labels import ColumnKey


class NotChecked(Exception):
    """Raised, with the reason, by a detector that cannot settle its question."""


class Failure(NamedTuple):
    subject: str
    key: ColumnKey | None
    cause: Exception


class Guard:
    """Records what fails within `with guard(subject, key):`, and goes on after the block."""

    def __init__(self) -> None:
        self.failures: list[Failure] = []

    @contextlib.contextmanager
    def __call__(self, subject: str, key: ColumnKey | None = None) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):
                yield
        except Exception as cause:
            # The traceback would keep the failed work's arrays alive.
            self.failures.append(Failure(subject, key, cause.with_traceback(None)))

    def notes(self) -> list[str]:
        """A sentence for each subject and reason, which names the columns."""
        names: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for subject, key, cause in self.failures:
            is_plain = isinstance(cause, NotChecked | errors.Error)
            reason = str(cause) if is_plain else f"the check failed ({errors.reason(cause)})."
            names[subject, reason, fact_of(cause) if is_plain else reason] += [str(key)] if key else []
        return [
            Note(_note(subject, reason, own), _note(subject, fact, own))
            for (subject, reason, fact), own in names.items()
        ]


def _note(subject: str, reason: str, names: list[str]) -> str:
    where = f" in {display.listing(list(dict.fromkeys(names)))}" if names else ""
    return f"{subject}{where} were not checked: {reason[:1].lower()}{reason[1:]}"

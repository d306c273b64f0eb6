"""What every comparison of imputers shares: the status of each candidate, and the ranked result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from dqlab.common import display, errors
from dqlab.imputation.methods import Method, as_method
from dqlab.imputation.pool import Imputer

COMPARED, DROPPED, TOO_SLOW, FAILED, UNFIT = "compared", "dropped", "too slow", "failed", "not applicable"
# The standard errors by which two imputers must differ not to be tied.
TOLD_APART = 2
# The share of the time after which one run is given up, so that it cannot starve the others.
LONGEST_RUN = 0.4
STOPPED_EARLY = "The comparison was stopped early."
SHOWN = 12


@dataclass(eq=False)
class ImputerStatus:
    """An imputer in a comparison, and why it left, if it did."""

    imputer: Imputer
    status: str = COMPARED
    reason: str = ""

    def leave(self, status: str, reason: str) -> None:
        self.status, self.reason = status, reason

    def skip(self, expected_seconds: float) -> None:
        self.leave(
            TOO_SLOW, f"A run would take about {expected_seconds:.2g} s. Raise the time budget to try it."
        )

    def give_up(self, seconds: float) -> None:
        self.leave(TOO_SLOW, f"It was given up on after {seconds:.2g} s. Raise the time budget to try it.")

    def fail(self, cause: Exception) -> None:
        """scikit-learn's errors run to paragraphs, of which the first line names the cause."""
        self.leave(FAILED, errors.reason(cause).strip().partition("\n")[0])


def notes_on_absent(candidates: Iterable[ImputerStatus]) -> list[str]:
    """Which ones failed and why, and which were too slow."""
    failures: dict[str, list[str]] = {}
    slow = []
    for one in candidates:
        if one.status == FAILED:
            failures.setdefault(one.reason, []).append(str(one.imputer))
        elif one.status == TOO_SLOW:
            slow.append(str(one.imputer))
    notes = [f"{display.listing(names)} failed: {why}" for why, names in failures.items()]
    if slow:
        notes.append(f"Too slow for the budget: {display.listing(slow, 6)}.")
    return notes


class Ranking(display.Result):
    """Imputers in order of merit. `frame` has a row for each, with its `method` and whether it is `tied`."""

    def __init__(
        self, name: str, frame: pd.DataFrame, best: Imputer | None, notes: Sequence[str], is_complete: bool
    ) -> None:
        self._name, self._frame, self.is_complete = name, frame, is_complete
        self.best: Method | None = None if best is None else as_method(best)
        self.tied: tuple[str, ...] = tuple(frame["method"][frame["tied"].astype(bool)])
        self.caveats = tuple(notes)
        if len(self.tied) > 1:
            notes = [f"The leaders cannot be told apart: {display.listing(self.tied, 5)}.", *notes]
        self.notes = tuple(notes)

    def to_frame(self) -> pd.DataFrame:
        """Give a row per method, best first. `margin` is two standard errors of the ranked figure."""
        return self._frame.copy()

    def _measured(self) -> pd.DataFrame:
        """The rows that have figures."""
        raise NotImplementedError

    def _notes(self) -> list[str]:
        if len(self._measured()) > SHOWN:
            return [*self.notes, f"The best {SHOWN} are shown; .to_frame() has all."]
        return list(self.notes)

"""The checks that a project makes of its own accord, beside the rules of a table's file."""

from dataclasses import dataclass

from dqlab.common.types import Json
from dqlab.project.store import CheckResult, StoredSample
from dqlab.validation.results.outcome import ERROR, FAILED, NOT_EVALUATED, PASSED, WARNED
from dqlab.validation.rule import WARNING


@dataclass(frozen=True)
class ProjectCheck:
    """Its `kind` is its lasting fingerprint, so a kind is never renamed."""

    kind: str
    sentence: str

    def result(
        self,
        message: str,
        *,
        fails: bool,
        observed: Json = None,
        band: tuple[Json, Json] = (None, None),
        sample: StoredSample | None = None,
    ) -> CheckResult:
        return CheckResult(
            fingerprint=self.kind,
            rule=self.sentence,
            kind=self.kind,
            columns=[],
            severity="error",
            status=FAILED if fails else PASSED,
            tested=1,
            failing=int(fails),
            observed=observed,
            message=message,
            low=band[0],
            high=band[1],
            sample=sample,
        )


UNCHECKED = "unchecked"
READABLE = ProjectCheck("readable", "the table must be readable")
MAX_AGE = ProjectCheck("max_age", "a load must come in time")
RESENT = ProjectCheck("resent", "a load must not repeat an earlier one")
HAS_ROWS = ProjectCheck("has_rows", "a load must have rows to judge")
USUAL_SIZE = ProjectCheck("usual_size", "the row count must be near that of earlier loads")
USUAL_TIMES = ProjectCheck("usual_times", "the times must follow those of earlier loads")
USUAL_COLUMNS = ProjectCheck("usual_columns", "the columns of earlier loads must be there, of the same kinds")
USUAL_SCALE = ProjectCheck("usual_scale", "numbers must be on the scale of earlier loads")
USUAL_MISSING = ProjectCheck("usual_missing", "missing values must be about as rare as in earlier loads")
HAS_TIMES = ProjectCheck("has_times", "a load must have its time column")
SUMMARISED = ProjectCheck("summarised", "a load should join the table's state")


def unchecked(demand: str) -> CheckResult:
    """Of a contract. It is saved with each load, so that a verdict always shows what it left out."""
    found = ProjectCheck(UNCHECKED, demand).result("dqlab cannot check this demand.", fails=False)
    return found._replace(fingerprint=f"{UNCHECKED}:{demand}", status=NOT_EVALUATED, tested=0)


def unreadable(message: str) -> CheckResult:
    return READABLE.result(message, fails=True)._replace(status=ERROR)


def as_warning(result: CheckResult) -> CheckResult:
    return result._replace(severity=WARNING, status=WARNED if result.status == FAILED else result.status)

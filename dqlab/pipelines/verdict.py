"""Whether a job passed: by its rules, as a suite does, and by the share of its rows that it set aside."""

from fractions import Fraction

from dqlab.common import display
from dqlab.pipelines.kinds.validate import QUARANTINED
from dqlab.pipelines.records import StepRecord, SummaryRecord
from dqlab.validation import outcome


def quarantine_share(steps: list[StepRecord]) -> float:
    """The share that is set aside on the way to the worst off stream, from the steps of a manifest.

    Each step's share is of the rows that reached it, so a filter before it cannot hide the loss.
    """
    kept: dict[str, Fraction] = {}
    for step in steps:
        lost = step["rows"]["quarantined"] - step.get("tolerated", 0)
        before = kept[step["inputs"][0]] if step["inputs"] else Fraction(1)
        kept[step["output"]] = before * (1 - Fraction(lost, max(step["rows"]["in"], 1)))
    return float(1 - min(kept.values()))


def judged(steps: list[StepRecord], limit: float) -> tuple[bool, float]:
    """Whether it passed, and its quarantined share. Past the `limit`, the checks of `steps` are not cured."""
    share = quarantine_share(steps)
    checks = [check for step in steps for check in step.get("checks", ())]
    for check in checks:
        if check.pop("is_broken") and check["status"] == QUARANTINED and share > limit:
            check["status"] = outcome.FAILED
    passed = share <= limit and outcome.has_passed(_deciding(steps))
    return passed, share


def notes(summary: SummaryRecord) -> list[str]:
    """Why a job did not pass, where no single rule tells."""
    found, quarantine = [], summary.get("quarantine")
    if quarantine and quarantine["share"] > quarantine["limit"]:
        found.append(
            f"Failed: {display.percent(quarantine['share'])} of the rows were quarantined, which is more "
            f"than max_quarantine_share={quarantine['limit']:g}. See the reasons, or raise that."
        )
    if _deciding(summary["steps"]) == {outcome.NOT_EVALUATED}:
        found.append(outcome.NOTHING_JUDGED)
    return found


def _deciding(steps: list[StepRecord]) -> set[str]:
    """A manifest of version 1 has no kinds."""
    checks = (check for step in steps for check in step.get("checks", ()))
    return outcome.deciding((check.get("kind", ""), check["status"]) for check in checks)

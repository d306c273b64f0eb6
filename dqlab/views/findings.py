"""The findings as a view lists them: the quick ones, or with those of single cells."""

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from dqlab.common import display

if TYPE_CHECKING:
    from dqlab.detectors.finding import Finding, Findings
    from dqlab.quality import DataQuality

# These list no cells if their fix is of whole rows, or is a question.
_MENDABLE = ("duplicate_rows", "duplicate_keys", "duplicate_times", "numbers_as_text", "dates_as_text")


class Found(NamedTuple):
    """`mendable` are the rows of `findings.to_frame()` that have a fix. `aside` says what is left out."""

    findings: "Findings"
    aside: str = ""
    mendable: frozenset[int] = frozenset()

    def by_key(self) -> dict[str, "Finding"]:
        """In their order. A finding keeps its key when others come and go."""
        seen: Counter[str] = Counter()
        keyed = {}
        for one in self.findings:
            seen[name := f"{one.kind} {one.side} {one.column!r}"] += 1
            keyed[f"{display.printable(name)} {seen[name]}"] = one
        return keyed


def quick(dq: "DataQuality", aside: str = "single cells are not checked here") -> Found:
    return Found(dq.findings(cells=False), aside)


def searched(dq: "DataQuality") -> Found:
    try:
        findings = dq.findings()
        kinds: Any = findings.to_frame()["kind"]
        mendable = {*findings.cells()["finding"].unique(), *kinds.index[kinds.isin(_MENDABLE)]}
    except Exception as error:
        return quick(dq, f"single cells could not be checked ({type(error).__name__}: {error})")
    return Found(findings, mendable=frozenset(map(int, mendable)))

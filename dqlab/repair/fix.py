"""A fix: a step, and why it is proposed."""

import copy
import dataclasses
import math
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.detectors.remedies.merging import objects
from dqlab.metrics.table import labels_of
from dqlab.repair import cell_steps, imputing, row_steps  # noqa: F401
from dqlab.repair.effects import FixEffect, FixTask, PostponedEffect
from dqlab.repair.step import FixStep, make
from dqlab.validation.rule_files import serialization

_EXAMPLES = 5
_WORDS = ("question", "reason")


@dataclass(frozen=True, eq=False, repr=False)
class Fix:
    """One repair, such as trimming a column or mapping its spellings, and why it is proposed.

    It does not change: `replace` and `accept` give another.

    Attributes
    ----------
    reason
        What was seen in the data.
    confidence
        From 0 to 1: the estimated chance that the fix is right.
    question
        What you must decide. A fix is never applied while it has one.
    finding
        The kind of finding that it mends, if any.

    Examples
    --------
    >>> import dqlab
    >>> [fix] = dqlab.DataQuality(pd.DataFrame({"city": ["Boston ", "Reno"]})).suggest_fixes()
    >>> fix.kind, fix.column, fix.count
    ('trim', 'city', 1)
    """

    _step: FixStep
    reason: str = ""
    confidence: float = math.nan
    question: str = ""
    finding: str = ""
    _effect: FixEffect | PostponedEffect = field(default_factory=FixEffect)
    _assumed: tuple[FixStep, ...] | None = None
    # Shared by the fixes that were proposed for one table, or loaded from one file.
    _origin: object = None

    @property
    def _task(self) -> FixTask:
        return FixTask(self._step, self._assumed)

    @property
    def kind(self) -> str:
        """Its name in a file, such as "trim" or "parse_date"."""
        return self._step.kind

    @property
    def column(self) -> Hashable:
        """The label of the column that it changes. None for a fix of whole rows."""
        return getattr(self._step, "column", None)

    @property
    def parameters(self) -> dict[str, Any]:
        """A copy of its arguments, by name."""
        return copy.deepcopy(self._step.parameters)

    @property
    def count(self) -> int:
        """The cells that it changes, or the rows that it drops, in the data that it was proposed for."""
        return self._effect.count

    @property
    def examples(self) -> pd.DataFrame:
        """A few of its changes, the commonest first: `row`, `column`, `old` and `new`."""
        effect = self._effect.effect if isinstance(self._effect, PostponedEffect) else self._effect
        changes = cells_in(effect, most=2000)
        pairs = [(str(old), str(new)) for old, new in zip(changes["old"], changes["new"], strict=True)]
        counts, firsts = Counter(pairs), {pair: at for at, pair in reversed(list(enumerate(pairs)))}
        # That "12" becomes 12 tells the least.
        ranked = sorted(counts, key=lambda pair: (pair[0] == pair[1].removesuffix(".0"), -counts[pair]))
        chosen = [firsts[pair] for pair in ranked] if effect.cells else list(changes.index)
        return changes.take(chosen[:_EXAMPLES]).reset_index(drop=True)

    def accept(self) -> "Fix":
        """The fix with its question answered by yes."""
        return dataclasses.replace(self, question="")

    def replace(self, **changes: object) -> "Fix":
        """The fix with other arguments. Its count and examples are gone.

        Parameters
        ----------
        **changes
            Arguments of its kind, as `parameters` names them. None takes one away.

        Examples
        --------
        >>> import dqlab
        >>> [fix] = dqlab.Fixes({"fix": "blank", "column": "age", "high": 99})
        >>> fix.replace(high=120)
        <fix: Blank age where it is above 120>
        """
        step = self._step.edited(changes)
        return self if step == self._step else dataclasses.replace(self, _step=step, _effect=FixEffect())

    def __str__(self) -> str:
        return display.printable(self._step.sentence())

    def __repr__(self) -> str:
        return f"<{'question' if self.question else 'fix'}: {self}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fix) and (self._task, self.question) == (other._task, other.question)

    def __hash__(self) -> int:
        return hash((self.kind, self.column))


def task_of(fix: Fix) -> FixTask:
    return fix._task


def bare(fix: Fix) -> Fix:
    """Without its reason and examples, which do not bear on the output."""
    return Fix(fix._step, question=fix.question, _assumed=fix._assumed)


def cells_in(effect: FixEffect, most: int | None = None) -> pd.DataFrame:
    """A dropped row has no column."""
    parts = [
        (old.index[:most], key, objects(old.iloc[:most]), objects(new.iloc[:most]))
        for key, old, new in effect.cells
    ]
    blanks = np.full(len(effect.dropped[:most]), None)
    return pd.DataFrame(
        {
            "row": np.concatenate([*(rows for rows, *_ in parts), effect.dropped[:most]]).astype(np.int64),
            "column": pd.Series(
                [*labels_of([key for rows, key, *_ in parts for _ in rows]), *blanks], dtype=object
            ),
            "old": pd.Series(np.concatenate([*(old for *_, old, _ in parts), blanks]), dtype=object),
            "new": pd.Series(np.concatenate([*(new for *_, new in parts), blanks]), dtype=object),
        }
    )


def to_plain(fix: Fix) -> dict[str, object]:
    given = {name: serialization.written(value) for name, value in fix._step.given.items()}
    head = {"fix": fix.kind} | {name: given.pop(name) for name in ("column", "by") if name in given}
    words = {name: getattr(fix, name) for name in _WORDS if getattr(fix, name)}
    held = head | words | ({} if math.isnan(fix.confidence) else {"confidence": fix.confidence}) | given
    if fix._assumed is not None:
        held["independent"] = True
    if fix._assumed:
        held["assumes"] = [to_plain(Fix(step)) for step in fix._assumed]
    return held


def to_given(fix: Fix) -> dict[str, object]:
    """What `from_given` needs to make a fix that does the same."""
    given: dict[str, object] = {"fix": fix.kind, **fix._step.given}
    if fix._assumed is not None:
        given["independent"] = True
    if fix._assumed:
        given["assumes"] = [to_given(Fix(step)) for step in fix._assumed]
    return given


def from_given(given: Mapping[str, object]) -> Fix:
    given = dict(given)
    if "fix" not in given:
        raise errors.BadValue("A fix starts with its kind, as in 'fix: trim'.")
    question, reason = (arguments.text(given.pop(name, None) or "", name) for name in _WORDS)
    confidence = arguments.optional_share(given.pop("confidence", None), "confidence")
    assumed = _assumed(given.pop("independent", False), given.pop("assumes", []))
    step = make(given.pop("fix"), given)
    return Fix(step, reason, math.nan if confidence is None else confidence, question, _assumed=assumed)


def _assumed(independent: object, listed: object) -> tuple[FixStep, ...] | None:
    if not isinstance(listed, list) or not all(isinstance(one, Mapping | Fix) for one in listed):
        raise errors.BadValue("assumes must be a list of fixes, in which each starts like '- fix: trim'.")
    if not arguments.flag(independent, "independent"):
        if listed:
            raise errors.BadValue("assumes goes with 'independent: true'.")
        return None
    fixes = [one if isinstance(one, Fix) else from_given(one) for one in listed]
    if any(fix.column is None or fix.question or fix._assumed for fix in fixes):
        raise errors.BadValue("A fix under assumes changes one column, asks nothing and assumes nothing.")
    return tuple(fix._step for fix in fixes)


def from_plain(held: Mapping[str, object]) -> Fix:
    # As in a mapping of columns, a value may be called "date" or "time".
    as_pairs = ("mapping", "table", "units", "choices")
    given = {
        name: serialization.read(value, "columns" if name in as_pairs else "")
        for name, value in held.items()
        if name != "assumes"
    }
    if isinstance(listed := held.get("assumes", []), list):
        listed = [from_plain(one) if isinstance(one, Mapping) else one for one in listed]
    return from_given(given | {"assumes": listed})

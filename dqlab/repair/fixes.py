"""A list of fixes."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.common.files import FileVersions
from dqlab.repair.cleaning import Cleaning, clean_data
from dqlab.repair.fix import Fix, from_given

_SHOWN = 100
_ACCEPTING = "after fixes.accept(position) or fixes.accept(confidence=0.9)"


def fixes_in(given: Any) -> tuple[Fix, ...]:
    if isinstance(given, Fix | Mapping):
        return (given if isinstance(given, Fix) else from_given(given),)
    if isinstance(given, str | bytes | pd.DataFrame) or not isinstance(given, Iterable):
        hint = " To read a file, use dqlab.Fixes.load(path)." * isinstance(given, str | os.PathLike)
        raise errors.BadType(f"Expected fixes, as from dq.suggest_fixes(), not {type(given).__name__}.{hint}")
    return tuple(fix for one in given for fix in fixes_in(one))


def _example(fix: Fix) -> str:
    changes = [
        f"row {row:,}"
        if column is None
        else f"{display.quoted(old) or 'missing'} → {display.quoted(new) or 'missing'}"
        for row, column, old, new in fix.examples.head(3).itertuples(index=False)
    ]
    return ", ".join(changes)


class Fixes(display.Result):
    """Fixes that are applied in order. Each is a proposal, or a dict as in a file. It does not change.

    >>> fixes = Fixes([{"fix": "parse_number", "column": "size", "units": ["oz"]}])
    >>> fixes.apply(pd.DataFrame({"size": ["12 oz", "1,600 OZ"]})).data["size"].tolist()
    [12, 1600]
    """

    __slots__ = ("_files", "_fixes", "_remarks")

    def __init__(self, fixes: Any = ()) -> None:
        self._fixes = fixes_in(fixes)
        self._remarks: tuple[str, ...] = ()
        self._files = FileVersions()

    def _derived(self, fixes: Iterable[Fix]) -> "Fixes":
        """It knows which version of a file this one loaded or saved."""
        derived = Fixes(fixes)
        derived._files = self._files
        return derived

    @property
    def notes(self) -> tuple[str, ...]:
        """For proposals: what could not be looked at."""
        return self._remarks

    def accept(self, *places: int, confidence: float | None = None) -> "Fixes":
        """Another list, with some questions answered by yes.

        Parameters
        ----------
        *places
            The positions of the questions.
        confidence
            Also answers every question whose confidence is at least this, from 0 to 1.

        Examples
        --------
        >>> asked = {"fix": "blank", "column": "x", "high": 9, "question": "Too high?", "confidence": 0.9}
        >>> Fixes([asked]).accept(confidence=0.9)[0].question
        ''
        """
        chosen = {self._place(place) for place in places}
        if (lowest := arguments.optional_share(confidence, "confidence")) is not None:
            chosen |= {at for at, fix in enumerate(self) if fix.confidence >= lowest}
        accepted = self._derived(fix.accept() if at in chosen else fix for at, fix in enumerate(self))
        accepted._remarks = self._remarks
        return accepted

    def replace(self, place: int, /, **changes: Any) -> "Fixes":
        """With other arguments for the fix at a position."""
        chosen = self._place(place)
        return self._derived(fix.replace(**changes) if at == chosen else fix for at, fix in enumerate(self))

    def _place(self, place: Any) -> int:
        if (
            isinstance(place, bool)
            or not isinstance(place, int | np.integer)
            or not -len(self) <= place < len(self)
        ):
            raise errors.NoSuchPlace(
                f"There is no fix at {place!r}. The positions run from 0 to {len(self) - 1}."
            )
        return int(place) % len(self)

    def apply(self, data: Any) -> Cleaning:
        """As `dq.clean`, for a table such as a later batch."""
        return clean_data(data, self._fixes)

    def to_code(self) -> str:
        """Plain pandas that defines `clean(data)`."""
        from dqlab.repair import code

        return code.script(self._fixes)

    def to_yaml(self) -> str:
        from dqlab.repair import fix_file

        return fix_file.to_yaml(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_yaml()`, whole or not at all."""
        from dqlab.repair import fix_file

        fix_file.FILE.save(self.to_yaml(), path, self._files)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Fixes":
        """It runs no code, and an error names the line and the cause."""
        from dqlab.repair import fix_file

        loaded, origin = fix_file.FILE.load(path, files := FileVersions()), object()
        fixes = cls(dataclasses.replace(fix, _origin=origin) for fix in loaded)
        fixes._files = files
        return fixes

    def to_frame(self) -> pd.DataFrame:
        types = {"kind": str, "column": object, "count": int, "confidence": float}
        types |= dict.fromkeys(("question", "reason", "finding"), str)
        columns = {
            name: pd.Series([getattr(fix, name) for fix in self], dtype=kind) for name, kind in types.items()
        }
        examples = pd.Series(map(_example, self), dtype=str)
        return pd.DataFrame({"fix": pd.Series(map(str, self), dtype=str), **columns, "examples": examples})

    def __len__(self) -> int:
        return len(self._fixes)

    def __iter__(self) -> Iterator[Fix]:
        return iter(self._fixes)

    def __getitem__(self, place: Any) -> Any:
        """A position gives a fix. A slice, a list of positions or a mask gives those, in their own order."""
        if isinstance(place, slice):
            return self._derived(self._fixes[place])
        if not pd.api.types.is_list_like(place):
            return self._fixes[self._place(place)]
        is_mask = np.asarray(place).dtype == bool and len(place) == len(self)
        chosen = set(map(self._place, np.flatnonzero(place) if is_mask else place))
        return self._derived(fix for at, fix in enumerate(self) if at in chosen)

    def __add__(self, other: Any) -> "Fixes":
        """Proposals for another table, such as this list's result, run in turn on what this list leaves."""
        origins = {None, *(fix._origin for fix in self)}
        later = [
            fix if fix._origin in origins or len(origins) == 1 else dataclasses.replace(fix, _assumed=None)
            for fix in fixes_in(other)
        ]
        return self._derived([*self, *later])

    def __sub__(self, other: Any) -> "Fixes":
        unwanted = [(fix._step, fix.question) for fix in fixes_in(other)]
        return self._derived(fix for fix in self if (fix._step, fix.question) not in unwanted)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixes) and self._fixes == other._fixes

    def __hash__(self) -> int:
        return hash(self._fixes)

    def _heading(self) -> str:
        asked = sum(bool(fix.question) for fix in self)
        plain = display.count(len(self) - asked, "fix")
        return f"{plain} and {display.count(asked, 'question')}" if asked else plain

    def _table(self) -> pd.DataFrame:
        frame = self[:_SHOWN].to_frame()
        table = frame[["fix", "count", "confidence", "examples", "reason", "question"]].assign(
            count=[f"{count:,}" if count else "" for count in frame["count"]],
            confidence=frame["confidence"].map(display.percent),
        )
        return (
            table.loc[:, (table != "").any()].rename_axis("").reset_index().astype(str).map(display.printable)
        )

    def _notes(self, accepting: str = _ACCEPTING) -> list[str]:
        asked = [f"A question is applied only {accepting}."] if any(fix.question for fix in self) else []
        return [*self._remarks, *asked, *[f"The first {_SHOWN} are shown."] * (len(self) > _SHOWN)]

    def __repr__(self) -> str:
        return self._text()

    def _text(self, accepting: str = _ACCEPTING) -> str:
        lines = []
        for at, fix in enumerate(self._fixes[:_SHOWN]):
            lines.append(
                f"{at:>3}{'?' if fix.question else ' '} {fix}"
                + f" ({fix.count:,}): {_example(fix)}" * bool(fix.count)
            )
            if fix.question:
                sureness = f" (confidence {fix.confidence:g})" if fix.confidence >= 0 else ""
                lines.append(f"     {fix.question}{sureness}")
        return "\n".join(map(display.printable, [self._heading(), *lines, *self._notes(accepting)]))

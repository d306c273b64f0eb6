"""A list of fixes."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias, overload

import numpy as np
import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.common.files import FileVersions
from dqlab.common.types import FilePath, TableLike
from dqlab.repair.cleaning import Cleaning, clean_data
from dqlab.repair.fix import Fix, from_given

FixesLike: TypeAlias = "Fix | Mapping[str, object] | Iterable[FixesLike]"

_SHOWN = 100
_ACCEPTING = "after fixes.accept(position) or fixes.accept(confidence=0.9)"


def fixes_in(given: object) -> tuple[Fix, ...]:
    if isinstance(given, Fix | Mapping):
        return (given if isinstance(given, Fix) else from_given(given),)
    if isinstance(given, str | bytes | pd.DataFrame) or not isinstance(given, Iterable):
        hint = " To read a file, use dqlab.Fixes.load(path)." if isinstance(given, str | os.PathLike) else ""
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
    """A list of repairs that are applied in order, as `dq.suggest_fixes()` gives it.

    It does not change: indexing, `+`, `-`, `accept` and `replace` give another list.

    Parameters
    ----------
    fixes
        Each is a `Fix`, or a dict as in a file of fixes.

    Examples
    --------
    >>> fixes = Fixes([{"fix": "parse_number", "column": "size", "units": ["oz"]}])
    >>> fixes.apply(pd.DataFrame({"size": ["12 oz", "1,600 OZ"]})).data["size"].tolist()
    [12, 1600]
    """

    __slots__ = ("_files", "_fixes", "_remarks")

    def __init__(self, fixes: FixesLike = ()) -> None:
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
        """What could not be looked at when these were proposed."""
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

    def replace(self, place: int, /, **changes: object) -> "Fixes":
        """Another list, with other arguments for one fix.

        Parameters
        ----------
        place
            The position of the fix.
        **changes
            Arguments of its kind. None takes one away.

        Examples
        --------
        >>> Fixes({"fix": "blank", "column": "age", "high": 99}).replace(0, high=120)[0]
        <fix: Blank age where it is above 120>
        """
        chosen = self._place(place)
        return self._derived(fix.replace(**changes) if at == chosen else fix for at, fix in enumerate(self))

    def _place(self, place: object) -> int:
        if (
            isinstance(place, bool)
            or not isinstance(place, int | np.integer)
            or not -len(self) <= place < len(self)
        ):
            raise errors.NoSuchPlace(
                f"There is no fix at {place!r}. The positions run from 0 to {len(self) - 1}."
            )
        return int(place) % len(self)

    def apply(self, data: TableLike) -> Cleaning:
        """Clean a table, such as a later batch, as `dq.clean` does. The table itself is left as it is.

        Parameters
        ----------
        data
            A pandas or polars frame, or an Arrow table. The result's `data` is of the same type.

        Examples
        --------
        >>> fixes = Fixes({"fix": "trim", "column": "city"})
        >>> fixes.apply(pd.DataFrame({"city": [" Reno"]})).data["city"].tolist()
        ['Reno']
        """
        return clean_data(data, self._fixes)

    def to_code(self) -> str:
        """The source of a function `clean(data)` that applies these fixes with plain pandas.

        Examples
        --------
        >>> "def clean(data):" in Fixes({"fix": "trim", "column": "city"}).to_code()
        True
        """
        from dqlab.repair import code

        return code.script(self._fixes)

    def to_yaml(self) -> str:
        """The text of a file of fixes, which can be edited by hand.

        Examples
        --------
        >>> "fix: trim" in Fixes({"fix": "trim", "column": "city"}).to_yaml()
        True
        """
        from dqlab.repair import fix_file

        return fix_file.to_yaml(self)

    def save(self, path: FilePath) -> None:
        """Write `to_yaml()` to a file, whole or not at all.

        Parameters
        ----------
        path
            A new file, or a file of fixes. A file of any other kind is not replaced.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Fixes({"fix": "trim", "column": "city"}).save(f"{folder}/fixes.yaml")
        """
        from dqlab.repair import fix_file

        fix_file.FILE.save(self.to_yaml(), path, self._files)

    @classmethod
    def load(cls, path: FilePath) -> "Fixes":
        """Read a file of fixes. That runs no code, and an error names the line and the cause.

        Parameters
        ----------
        path
            A file that `save` wrote, or one written by hand.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Fixes({"fix": "trim", "column": "city"}).save(f"{folder}/fixes.yaml")
        ...     Fixes.load(f"{folder}/fixes.yaml")[0]
        <fix: Trim the spaces around city>
        """
        from dqlab.repair import fix_file

        loaded, origin = fix_file.FILE.load(path, files := FileVersions()), object()
        fixes = cls(dataclasses.replace(fix, _origin=origin) for fix in loaded)
        fixes._files = files
        return fixes

    def to_frame(self) -> pd.DataFrame:
        """A row for each fix: its sentence, the attributes of `Fix`, and a few `examples` of its changes."""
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

    @overload
    def __getitem__(self, place: int) -> Fix: ...

    @overload
    def __getitem__(self, place: slice | Sequence[int] | np.ndarray) -> "Fixes": ...

    def __getitem__(self, place: int | slice | Sequence[int] | np.ndarray) -> "Fix | Fixes":
        """A position gives a fix. A slice, a list of positions or a mask gives those, in their own order."""
        if isinstance(place, slice):
            return self._derived(self._fixes[place])
        if isinstance(place, int) or not pd.api.types.is_list_like(place):
            return self._fixes[self._place(place)]
        is_mask = np.asarray(place).dtype == bool and len(place) == len(self)
        chosen = set(map(self._place, np.flatnonzero(place) if is_mask else place))
        return self._derived(fix for at, fix in enumerate(self) if at in chosen)

    def __add__(self, other: FixesLike) -> "Fixes":
        """Proposals for another table, such as this list's result, run in turn on what this list leaves."""
        origins = {None, *(fix._origin for fix in self)}
        later = [
            fix if fix._origin in origins or len(origins) == 1 else dataclasses.replace(fix, _assumed=None)
            for fix in fixes_in(other)
        ]
        return self._derived([*self, *later])

    def __sub__(self, other: FixesLike) -> "Fixes":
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
        cut = [f"The first {_SHOWN} are shown."] if len(self) > _SHOWN else []
        return [*self._remarks, *asked, *cut]

    def __repr__(self) -> str:
        return self._text()

    def _text(self, accepting: str = _ACCEPTING) -> str:
        lines = []
        for at, fix in enumerate(self._fixes[:_SHOWN]):
            changes = f" ({fix.count:,}): {_example(fix)}" if fix.count else ""
            lines.append(f"{at:>3}{'?' if fix.question else ' '} {fix}{changes}")
            if fix.question:
                sureness = f" (confidence {fix.confidence:g})" if fix.confidence >= 0 else ""
                lines.append(f"     {fix.question}{sureness}")
        return "\n".join(map(display.printable, [self._heading(), *lines, *self._notes(accepting)]))

"""The base of each kind of fix. A step's fields are its arguments in a file."""

from collections.abc import Hashable, Mapping
from dataclasses import MISSING, dataclass, fields
from typing import ClassVar

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.common.registry import Registry
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.base import WithArguments

KINDS: Registry[type["FixStep"]] = Registry("fix")
# New values for some columns, and a mask of the rows to drop.
Edit = tuple[dict[ColumnKey, pd.Series], np.ndarray | None]


@dataclass(frozen=True)
class FixStep(WithArguments):
    kind: ClassVar[str]
    # What a step that parses text makes of it, as in "a number".
    parses: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS.define(cls.kind, cls)

    def sentence(self) -> str:
        raise NotImplementedError

    def edit(self, frame: WorkingFrame) -> Edit:
        raise NotImplementedError

    def reads(self, frame: WorkingFrame) -> list[pd.Series] | None:
        """All the columns that its result depends on. None if it drops rows, or a column is not there."""
        return None

    def spared(self, after: WorkingFrame) -> pd.Index:
        """The rows that it would have changed, had their own table not spoken against it."""
        return after.rows[:0]

    def edited(self, changes: Mapping[str, object]) -> "FixStep":
        return make(self.kind, self.given | dict(changes))

    @property
    def labels(self) -> list[Hashable]:
        """The columns that it names."""
        held = self.parameters
        single = [held[name] for name in ("column", "by", "time") if held.get(name) is not None]
        return [*single, *(label for name in ("groups", "key", "choices") for label in held.get(name) or ())]

    @property
    def is_row_local(self) -> bool:
        """Whether what it does to a row depends on no other row."""
        return False


def make(kind: object, given: Mapping[str, object]) -> FixStep:
    step = KINDS.find(kind)
    own = {field.name: field for field in fields(step)}
    for name in given.keys() - own.keys():
        raise errors.BadType(str(errors.unknown(f"{kind} argument", name, own)))
    for name, field in own.items():
        if field.default is MISSING and given.get(name) is None:
            raise errors.BadValue(f"{kind} needs {name}.")
    kept = {name: v for name, v in given.items() if not _is_empty(v) or own[name].default is MISSING}
    return step(**{name: own[name].metadata["parse"](value, name) for name, value in kept.items()})


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, list | dict) and not value)

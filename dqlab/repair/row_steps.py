"""The fixes that drop rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from dqlab.common import arguments, errors
from dqlab.detectors.remedies import recipes
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.repair.step import Edit, FixStep
from dqlab.validation.arguments import checked_label, required_labels
from dqlab.validation.checks.base import argument, named


@dataclass(frozen=True)
class DropDuplicates(FixStep):
    kind = "drop_duplicates"

    def sentence(self) -> str:
        return "Drop the rows that repeat an earlier one"

    def edit(self, frame: WorkingFrame) -> Edit:
        columns = [*frame.columns.values(), *frame.stamps]
        return {}, recipes.codes_of(columns).duplicated().to_numpy() if columns else None


CHOICES = ("first", "last", "mode", "mean", "median", "min", "max", "sum")


def _choices(value: object, name: str) -> dict[Hashable, str]:
    if not isinstance(value, Mapping):
        raise errors.BadValue(f"{name} must map columns to choices, as in {{temp: mean}}, not {value!r}.")
    return {
        checked_label(label, name): arguments.choice(*CHOICES)(how, "choice") for label, how in value.items()
    }


@dataclass(frozen=True)
class Collapse(FixStep):
    """A column with no choice keeps its first value."""

    kind = "collapse"
    key: list[Hashable] = argument(required_labels)
    choices: dict[Hashable, str] | None = argument(_choices, None)

    def sentence(self) -> str:
        return f"Collapse the rows that share {named(self.key)}"

    def edit(self, frame: WorkingFrame) -> Edit:
        codes = recipes.key_codes([frame.read(label) for label in self.key])
        choices = {frame.key(label): how for label, how in (self.choices or {}).items()}
        if not (is_repeat := codes.duplicated().to_numpy()).any():
            return {}, None
        columns = {}
        for key, values in frame.columns.items():
            try:
                columns[key] = recipes.collapsed(values, codes, choices.get(key, "first"))
            except TypeError:
                raise errors.BadType(f"The values of {key} have no {choices.get(key)}.") from None
        return columns, is_repeat

"""What a rule needs of a caller that supplies the rows itself, as a pipeline does, or keeps to its bounds."""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from dqlab.validation.checks.base import Bound, CheckScope
from dqlab.validation.data.where import Where
from dqlab.validation.rule import Rule


class RuleNeeds(NamedTuple):
    scope: CheckScope
    # The columns that it names: its own, and those of its filter, groups and windows.
    labels: list[Hashable]
    # Those of them without which it cannot be checked.
    inputs: list[Hashable]
    reads_all_columns: bool
    # The columns whose text it may take for numbers or dates, which one block cannot decide.
    parsed_labels: list[Hashable]
    where: Where | None
    # For a range of values: the sign and bound of each end.
    comparisons: list[tuple[str, Bound]]
    reads_earlier_batches: bool
    # The name of a foreign key's other table.
    table: str | None
    # The user's code by name, and what is passed to it.
    functions: Mapping[str, Callable[..., object]]
    arguments: Mapping[str, object]

    @property
    def is_filtered(self) -> bool:
        return self.where is not None


def needs_of(rule: Rule) -> RuleNeeds:
    check, where = rule._check, rule._options.get("where")
    return RuleNeeds(
        scope=rule._scope,
        labels=rule._labels_needed,
        inputs=rule._inputs,
        reads_all_columns=check.reads_all_columns,
        parsed_labels=rule._inputs if where is not None or check.reads_text_as_values else [],
        where=where,
        comparisons=check.comparisons,
        reads_earlier_batches=bool(check.remembered_key),
        table=check.foreign_table.name if check.foreign_table else None,
        functions=check.user_functions(),
        arguments=check.parameters.get("arguments") or {},
    )

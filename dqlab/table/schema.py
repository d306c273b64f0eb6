"""Which columns there are and what they hold."""

from dataclasses import dataclass, field
from functools import cached_property

from dqlab.common import errors
from dqlab.table import kinds
from dqlab.table.kinds import ColumnType
from dqlab.table.labels import INDEX, ColumnKey

_DESCRIPTIONS = {
    kinds.NUMBER: ("numbers", "pandas.to_numeric(..., errors='coerce')"),
    kinds.BOOLEAN: ("booleans", ".astype('boolean')"),
    kinds.TEXT: ("text", ".astype('string')"),
    kinds.TIMESTAMP: ("timestamps with no time zone", "pandas.to_datetime(...).dt.tz_localize(None)"),
    kinds.INSTANT: ("timestamps with a time zone", "pandas.to_datetime(..., utc=True)"),
    kinds.DURATION: ("durations", "pandas.to_timedelta(...)"),
    kinds.NESTED: ("nested values", ".map(json.loads)"),
}


@dataclass(frozen=True)
class Schema:
    """`rows_with` counts the rows whose batch had the column; `problems` says why one cannot be read."""

    rows: int = 0
    types: dict[ColumnKey, ColumnType] = field(default_factory=dict)
    rows_with: dict[ColumnKey, int] = field(default_factory=dict)
    problems: dict[ColumnKey, str] = field(default_factory=dict)
    index_name: str | None = None

    @cached_property
    def keys(self) -> tuple[ColumnKey, ...]:
        return tuple(key for key in self.types if key != INDEX)

    @cached_property
    def kinds(self) -> dict[ColumnKey, str]:
        return {key: self.types[key].kind for key in self.keys}

    def has_values(self, key: ColumnKey, family: str | None = None) -> bool:
        families = self.types[key].families if key in self.types else frozenset()
        return family in families if family else bool(families)

    def merge(self, other: "Schema") -> "Schema":
        types, rows_with = dict(self.types), dict(self.rows_with)
        for key, added in other.types.items():
            types[key] = types[key].merge(added) if key in types else added
            rows_with[key] = rows_with.get(key, 0) + other.rows_with[key]
        problems, index_name = other.problems | self.problems, self.index_name or other.index_name
        return Schema(self.rows + other.rows, types, rows_with, problems, index_name)

    def check_accepts(self, other: "Schema", name: str) -> None:
        for key, added in other.types.items():
            held = self.types.get(key, added)
            if held != added and held.clashes_with(added):
                ours, conversion = _DESCRIPTIONS[min(held.comparable)]
                theirs, _ = _DESCRIPTIONS[min(added.comparable)]
                if ours == "text" and theirs.startswith("timestamps"):
                    conversion += f", or read its file with schema={{{key.label!r}: 'text'}}"
                raise errors.BadType(
                    f"Column {key.label!r} holds {ours}, but in {name} it holds {theirs}, and the two cannot "
                    f"merge. Convert it there first, for example with {conversion}. Nothing was changed."
                )

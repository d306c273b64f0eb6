"""The rows under test, and what the rules that read them share."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from dqlab import errors
from dqlab.constraints import where as filters
from dqlab.metrics import planner
from dqlab.state.need import Columns, Need
from dqlab.tables.column import Column
from dqlab.tables.frames import to_table
from dqlab.tables.labels import INDEX, ColumnKey, as_key
from dqlab.tables.schema import Schema
from dqlab.tables.table import Table

T = TypeVar("T")
ROWS_GONE = "This needs the rows, which were let go (past keep_rows, or by save or merge)."


class NotEvaluated(Exception):
    """Raised, with the reason, by a check that has nothing to judge."""


class CannotJudge(NotEvaluated):
    """Raised, with the reason, by a check that has rows and cannot judge them. That is not a pass."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """`source` is None once rows are gone. `positions` are those in the whole, if these rows are filtered.

    `earlier` gives the hashes of the keys of earlier batches. `tables` are those given for foreign keys,
    and `bound` those that the rules were made with. `zone` is that of the stamps that have none of their own.
    """

    source: Table | None
    schema: Schema
    tables: Mapping[str, "Sheet"] = field(default_factory=dict)
    now: Any = None
    zone: str | None = None
    earlier: Callable[[Columns], np.ndarray] | None = None
    positions: np.ndarray | None = None
    bound: Mapping[str, "Sheet"] = field(default_factory=dict)
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Any) -> "Sheet":
        return cls(*to_table(data))

    @property
    def table(self) -> Table:
        if self.source is None:
            raise errors.RowsUnavailable(ROWS_GONE)
        return self.source

    def shared(self, name: Hashable, compute: Callable[[], T]) -> T:
        if name not in self._shared:
            self._shared[name] = compute()
        return self._shared[name]

    def has(self, label: Any) -> bool:
        return as_key(label) in self.schema.types or self._is_index(label)

    def locate(self, label: Any) -> ColumnKey:
        """A DatetimeIndex goes by its name, or by "index". A repeated label means its first column."""
        return INDEX if self._is_index(label) else as_key(label)

    def key(self, label: Any) -> ColumnKey:
        if (key := self.locate(label)) in self.schema.problems:
            raise errors.BadValue(self.schema.problems[key])
        return key

    def column(self, label: Any) -> Column:
        return self.table.column(self.key(label))

    def scan(self, needs: Iterable[Need]) -> None:
        """Makes the summaries that are still lacking, each once and side by side."""
        lacking = [need for need in dict.fromkeys(needs) if need not in self._shared]
        self._shared.update(planner.scan_all(self.table, lacking))

    def summary(self, need: Need) -> Any:
        self.scan([need])
        if isinstance(found := self._shared[need], Exception):
            raise found
        return found

    def filtered(self, where: Any) -> "Sheet":
        def pick() -> Sheet:
            rows = np.flatnonzero(filters.tree(where).mask(self.column))
            schema = replace(self.schema, rows=len(rows))
            return replace(self, source=self.table.take(rows), schema=schema, positions=rows, _shared={})

        return self if where is None else self.shared(("where", repr(where)), pick)

    def __reduce__(self) -> tuple[Any, ...]:
        """A foreign key takes its table's values along to another process."""
        return _of_columns, ({key: self.table.column(key) for key in self.schema.types}, self.schema)

    def _is_index(self, label: Any) -> bool:
        is_named = isinstance(label, str) and label in ("index", self.schema.index_name)
        return is_named and INDEX in self.schema.types and as_key(label) not in self.schema.types


def _of_columns(columns: dict[ColumnKey, Column], schema: Schema) -> Sheet:
    return Sheet(Table(schema.keys, schema.rows, columns.__getitem__, lambda _: None), schema)


def sheets_of(tables: Any) -> dict[str, Sheet]:
    if not isinstance(tables, Mapping | None) or not all(isinstance(name, str) for name in tables or ()):
        raise errors.BadType("tables maps names to tables, as in tables={'planes': planes}.")
    return {name: Sheet.of(data) for name, data in (tables or {}).items()}

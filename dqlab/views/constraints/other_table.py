"""The table that a new foreign key refers to: a frame of the notebook, or a file."""

from collections.abc import Sequence
from pathlib import PurePath

import pandas as pd
from IPython import get_ipython

from dqlab.common import errors
from dqlab.io.reading import read
from dqlab.table.labels import ColumnKey, keys_of
from dqlab.views import fields
from dqlab.views.scheduler import Worker

# No variable has this name.
FILE = "(a file)"


def notebook_frames() -> dict[str, pd.DataFrame]:
    """By their variables, without those in which IPython keeps outputs."""
    shell = get_ipython()
    variables = dict(shell.user_ns) if shell is not None else {}
    found = {name: one for name, one in variables.items() if isinstance(one, pd.DataFrame)}
    return {name: found[name] for name in sorted(found) if not name.startswith("_")}


class OtherTable:
    """It reaches the owner's variables and files, so a dashboard's visitor must never be given one."""

    def __init__(self, reader: Worker) -> None:
        self.reader = reader
        self.source = self.path = ""
        self._file: tuple[str, pd.DataFrame] | None = None
        self._partners: dict[ColumnKey, ColumnKey | None] = {}

    @property
    def sources(self) -> list[tuple[str, str]]:
        frames = [(name, f"{name} ({len(frame):,} rows)") for name, frame in notebook_frames().items()]
        return [("", "(choose)"), *frames, (FILE, FILE)]

    @property
    def is_file(self) -> bool:
        return self.source == FILE

    @property
    def names(self) -> dict[ColumnKey, str]:
        """Those of its columns."""
        return fields.column_names(keys_of(found[1].columns)) if (found := self._table()) else {}

    def choose(self, source: str) -> None:
        self.source, self._partners = source, {}

    def type_path(self, path: str) -> None:
        self.path = path
        if self.reader.job is None:
            self._file = None

    def read(self) -> None:
        def keep(frame: pd.DataFrame) -> None:
            self._file = PurePath(path).name.partition(".")[0] or "table", frame

        if path := self.path.strip():
            self._file, self._partners = None, {}
            self.reader.start(f"Reading {path}…", lambda **_pace: read(path), keep)

    def pair(self, ours: ColumnKey, place: str) -> None:
        self._partners[ours] = fields.column_at(self.names, place)

    def partner(self, ours: ColumnKey) -> ColumnKey | None:
        """Its column for one of ours: the one that was picked, or else the one with the same label."""
        theirs = self._partners.get(ours, ours)
        return theirs if theirs in self.names else None

    def table(self) -> dict[str, pd.DataFrame]:
        """As `foreign_key` takes it."""
        if found := self._table():
            return dict([found])
        raise errors.BadValue("Name the file, and read it." if self.is_file else "Choose the other table.")

    def references(self, columns: Sequence[ColumnKey]) -> list[ColumnKey] | None:
        """None if the labels are the same."""
        found = []
        for ours in columns:
            if (theirs := self.partner(ours)) is None:
                raise errors.BadValue(f"Choose the other table's column for {ours}.")
            found.append(theirs)
        return None if found == list(columns) else found

    def _table(self) -> tuple[str, pd.DataFrame] | None:
        if self.is_file:
            return self._file
        if (frame := notebook_frames().get(self.source)) is None:
            return None
        # A look-up table often has its key as its index.
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        return self.source, frame.reset_index(levels) if levels else frame

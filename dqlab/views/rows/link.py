"""How another tab leads to the rows of something that it shows."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from dqlab.browsing.filters import Filter
from dqlab.detectors.finding import Finding
from dqlab.repair.fix import Fix
from dqlab.table.labels import ColumnKey
from dqlab.validation.rule import Rule
from dqlab.views.templates import Macros
from dqlab.views.workspace import Workspace

LINK = Macros("rows/link.html")
# Text is a condition in the expression language.
Subject: TypeAlias = Finding | Rule | Fix | Filter | str


class SeekRows(NamedTuple):
    """`columns` are shown first, as are those that the subject itself names."""

    subject: Subject
    columns: Sequence[ColumnKey] = ()


def show_rows(workspace: Workspace, subject: Subject, columns: Sequence[ColumnKey] = ()) -> None:
    """Turns to the Rows tab, where the subject takes the place of any earlier filter."""
    workspace.open("Rows", SeekRows(subject, columns))

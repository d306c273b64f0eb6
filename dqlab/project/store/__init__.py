"""A project's store: one SQLite file with its runs, loads, results, states, keys and notices.

`Store` reads it, and a `TableWriter` changes one table. `schema` has the format.
"""

from dqlab.project.store.records import (
    ACCEPTED,
    OPEN,
    Backlog,
    CheckResult,
    Load,
    LoadStatus,
    NewLoad,
    ProjectRun,
    SourceVersion,
    StoredSample,
)
from dqlab.project.store.results import results_of
from dqlab.project.store.store import FILE_NAME, Store
from dqlab.project.store.writer import TableWriter

__all__ = [
    "ACCEPTED",
    "FILE_NAME",
    "OPEN",
    "Backlog",
    "CheckResult",
    "Load",
    "LoadStatus",
    "NewLoad",
    "ProjectRun",
    "SourceVersion",
    "Store",
    "StoredSample",
    "TableWriter",
    "results_of",
]

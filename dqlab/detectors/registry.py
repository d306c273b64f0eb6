"""The registered detectors.

A detector is a generator function under one of four decorators, in any module of this package:

- `column_detector` reads the summaries of a column, and yields findings;
- `table_detector` reads those of the table, and yields findings;
- `cell_detector` reads the rows of a column, and yields defects, from which findings and fixes are made;
- `row_detector` reads the rows of any columns, and yields findings that point at cells and have no fix.

The `subject` names what it looks for, in the plural, as in "Spellings in city were not checked".
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Generic, TypeAlias, TypeVar

from dqlab.common.registry import Registry, import_all
from dqlab.detectors.defect import Defect
from dqlab.detectors.evidence import ColumnEvidence, TableEvidence
from dqlab.detectors.finding import Finding
from dqlab.detectors.search import CellSearch
from dqlab.table.labels import ColumnKey

OfColumn: TypeAlias = Callable[[ColumnEvidence], Iterable[Finding]]
OfTable: TypeAlias = Callable[[TableEvidence], Iterable[Finding]]
OfCells: TypeAlias = Callable[[CellSearch, ColumnKey], Iterable[Defect]]
OfRows: TypeAlias = Callable[[CellSearch], Iterable[Finding]]
F = TypeVar("F", OfColumn, OfTable, OfCells, OfRows)


class Stage(IntEnum):
    """When a cell detector runs. It sees the columns with the likely defects of earlier stages mended."""

    MARKERS = auto()
    VARIANTS = auto()
    UNITS = auto()
    CONSISTENCY = auto()  # Repeated while it mends, as a corrected key can settle more cells.
    EXCEPTIONS = auto()  # Only guesses, which no finding shows. It runs when fixes are asked for.
    DATES = auto()
    NUMBERS = auto()
    VALUES = auto()


@dataclass(frozen=True)
class Detector(Generic[F]):
    subject: str
    detect: F
    marks_values: bool = False
    needs_rows: bool = True
    stage: Stage = Stage.VALUES
    right_to_left: bool = False


COLUMN_DETECTORS: Registry[Detector[OfColumn]] = Registry("detector")
TABLE_DETECTORS: Registry[Detector[OfTable]] = Registry("detector")
CELL_DETECTORS: Registry[Detector[OfCells]] = Registry("detector")
ROW_DETECTORS: Registry[Detector[OfRows]] = Registry("detector")


def column_detector(subject: str, *, marks_values: bool = False) -> Callable[[OfColumn], OfColumn]:
    """If it `marks_values`, rules and imputers learn nothing from the values that it calls wrong."""
    return lambda detect: _register(COLUMN_DETECTORS, Detector(subject, detect, marks_values=marks_values))


def table_detector(subject: str, *, needs_rows: bool = True) -> Callable[[OfTable], OfTable]:
    """Unless it `needs_rows`, it runs on an empty table too."""
    return lambda detect: _register(TABLE_DETECTORS, Detector(subject, detect, needs_rows=needs_rows))


def cell_detector(
    subject: str, stage: Stage = Stage.VALUES, *, right_to_left: bool = False
) -> Callable[[OfCells], OfCells]:
    """It is called for each column in turn."""
    return lambda detect: _register(
        CELL_DETECTORS, Detector(subject, detect, stage=stage, right_to_left=right_to_left)
    )


def row_detector(subject: str) -> Callable[[OfRows], OfRows]:
    """It is called once, after the cell detectors. `CellSearch.finding` makes what it yields."""
    return lambda detect: _register(ROW_DETECTORS, Detector(subject, detect))


def _register(registry: Registry[Detector[F]], detector: Detector[F]) -> F:
    name = f"{detector.detect.__module__}.{detector.detect.__name__}"
    return registry.define(name, detector, any_text=True).detect


def registered(registry: Registry[Detector[F]]) -> list[Detector[F]]:
    """In the order of their modules' names, and within a module as they are written."""
    import_all("dqlab.detectors")
    return sorted(registry.values(), key=lambda detector: detector.detect.__module__)

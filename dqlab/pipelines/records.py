"""The types of a job's JSON records. manifest.schema.json says what the manifest's fields mean."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict

from dqlab.common.types import Json
from dqlab.pipelines.dependencies import Dependency


class FileRecord(TypedDict):
    path: str
    bytes: int
    digest: str
    rows: NotRequired[int]


class PartitionFile(FileRecord):
    """`role` is what it holds `of` a stream or a step."""

    role: str
    of: str


class InputRecord(TypedDict):
    name: str
    bytes: int | None
    digest: str
    rows: int
    resumed: NotRequired[bool]


class PartitionRecord(TypedDict):
    """What a finished partition leaves beside its files, so that a later run can resume."""

    input: InputRecord
    files: list[PartitionFile]
    tally: list[tuple[str, str, str | int, int]]
    results: dict[str, object]
    messages: dict[str, dict[str, str]]
    dependencies: list[Dependency]
    skipped: list[str]
    writing: float


class Definition(TypedDict):
    version: int
    name: str
    format: str
    batch_rows: int
    max_quarantine_share: NotRequired[float]
    outputs: list[str]
    steps: list[dict[str, object]]


class TableRecord(TypedDict):
    name: str
    digest: str
    rows: int


class OutputRecord(TypedDict):
    name: str
    folder: str
    columns: list[dict[str, str]]
    files: list[FileRecord]


class Facts(TypedDict):
    """What a job's output depends on, besides its definition and its input."""

    functions: list[dict[str, str]]
    tables: list[TableRecord]
    secrets: NotRequired[list[dict[str, str]]]
    read: Mapping[str, object]
    omitted: list[str]


class ProvenanceRecord(Facts):
    started: str
    seconds: float
    versions: dict[str, str]
    source: str | list[str] | None
    dependencies: NotRequired[list[Dependency]]
    inputs: list[InputRecord]
    folder: str
    outputs: list[OutputRecord]
    repeats: str | None


class CheckRecord(TypedDict):
    rule: str
    kind: NotRequired[str]
    status: str
    tested: int
    failing: int
    message: str
    # Only until the verdict is reached.
    is_broken: NotRequired[bool]


class Reason(TypedDict):
    reason: str
    rows: int


class HistogramRecord(TypedDict, total=False):
    step: str
    measure: str
    column: str
    edges: list[float]
    labels: list[str]
    counts: list[int]
    missing: int
    outside: int


class StepReport(TypedDict, total=False):
    """What a step adds to the manifest."""

    notes: list[str]
    checks: list[CheckRecord]
    tolerated: int
    histogram: HistogramRecord


class StepRecord(StepReport):
    name: str
    kind: str
    inputs: list[str]
    output: str
    rows: dict[str, int]
    seconds: float
    reasons: list[Reason]
    quarantine: list[FileRecord]
    state: NotRequired[FileRecord]
    results: NotRequired[list[object]]


class Account(TypedDict):
    output: str
    rows: dict[str, int]


class SummaryRecord(TypedDict):
    passed: bool
    quarantine: NotRequired[dict[str, float]]
    accounts: list[Account]
    skipped: Mapping[str, Json]
    writing_seconds: float
    steps: list[StepRecord]
    histograms: list[HistogramRecord]


class Manifest(TypedDict):
    format: str
    version: int
    key: str
    definition: Definition
    provenance: ProvenanceRecord
    summary: SummaryRecord

"""The manifest: what a job was, what it read and wrote, and what it measured.

manifest.schema.json is made from this model. `python tests/support/manifest_schema.py` makes it again.
"""

import json
import math
import os
from collections.abc import Iterable, Mapping
from fractions import Fraction
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self

import xxhash
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError
from pydantic.json_schema import SkipJsonSchema

from dqlab.common import errors
from dqlab.common.files import FileKind, write_file
from dqlab.validation.results import outcome

NAME, FORMAT, VERSION = "_manifest.json", "dqlab-manifest", 2
FLOWS = ("filtered", "quarantined", "merged", "added")
_FILE = FileKind("a job's manifest", rb'\{\s*"format": "dqlab-manifest"')
_FLOAT = "$float"
_STEP_KEYS, _ROW_KEYS = ("step", "name", "input", "output"), ("in", "out", *FLOWS)


def digest_of(blocks: bytes | Iterable[bytes]) -> str:
    state = xxhash.xxh3_128()
    for block in [blocks] if isinstance(blocks, bytes) else blocks:
        state.update(block)
    return f"xxh3_128:{state.hexdigest()}"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return digest_of(iter(lambda: file.read(1 << 20), b""))


def _having(keys: Iterable[str]) -> AfterValidator:
    def checked(held: Mapping[str, object]) -> Mapping[str, object]:
        if lacking := [key for key in keys if key not in held]:
            raise ValueError(f"it lacks {lacking[0]}")
        return held

    return AfterValidator(checked)


Digest = Annotated[
    str,
    Field(description="XXH3, 128 bits, no seed.", json_schema_extra={"pattern": "^xxh3_128:[0-9a-f]{32}$"}),
]
RowCounts = Annotated[
    dict[str, NonNegativeInt],
    _having(_ROW_KEYS),
    Field(
        description="in + added = out + filtered + quarantined + merged",
        json_schema_extra={"required": [*_ROW_KEYS]},
    ),
]
PlainStep = Annotated[
    dict[str, object],
    _having(_STEP_KEYS),
    Field(
        description='With the arguments of its kind. A number that is not finite is as {"$float": "inf"}.',
        json_schema_extra={"required": [*_STEP_KEYS]},
    ),
]


class Record(BaseModel):
    """A field with a default is left out of the file unless it was given."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    def to_plain(self) -> dict[str, object]:
        return self.model_dump(exclude_unset=True)


class FileRecord(Record):
    path: str = Field(description="From the job's folder, with forward slashes.")
    rows: NonNegativeInt = 0
    bytes: NonNegativeInt
    digest: Digest

    @classmethod
    def of(cls, folder: Path, path: str, **more: int) -> Self:
        """The file is on the disk before anything points to it."""
        with (folder / path).open("rb+") as file:
            os.fsync(file.fileno())
        return cls(path=path, bytes=(folder / path).stat().st_size, digest=file_digest(folder / path), **more)

    def inside(self, folder: Path) -> Path:
        if ".." in PurePosixPath(self.path.replace("\\", "/")).parts or Path(self.path).anchor:
            raise damaged(folder / NAME, f"it points to {self.path}, outside of the job's folder")
        return folder / self.path


class DefinitionRecord(Record):
    """As in a pipeline file, with rules and fixes written out."""

    version: int
    name: str
    format: Literal["parquet", "ipc"]
    batch_rows: int
    max_quarantine_share: float = 0.1
    outputs: list[str] = Field(min_length=1, description="The streams that are written, the main one first.")
    steps: list[PlainStep] = Field(min_length=1)


class CodeRecord(Record):
    """The user's code. Its digest holds for one version of Python."""

    step: str
    name: str
    digest: Digest


class SecretRecord(Record):
    """A step whose passwords or tokens the definition has as ***, with a digest of their scrypt hash."""

    step: str
    digest: Digest


class Dependency(Record):
    """A file, folder or pattern that the user's code opened or named, or $ and a variable that it named."""

    name: str
    digest: str = Field(description="A digest, or the word absent.")
    opened: bool


class TableRecord(Record):
    """A look-up table."""

    name: str
    digest: Digest
    rows: NonNegativeInt


class InputRecord(TableRecord):
    """A partition."""

    bytes: int | None
    resumed: bool = Field(description="An earlier run finished it.")


class ColumnRecord(Record):
    name: str
    type: str = Field(description="An Arrow type.")


class OutputRecord(Record):
    name: str
    folder: str
    columns: list[ColumnRecord]
    files: list[FileRecord]


class Conditions(Record):
    """What a job's output depends on, besides its definition and its input."""

    functions: list[CodeRecord]
    tables: list[TableRecord]
    secrets: list[SecretRecord] = []
    read: dict[str, object] = Field(description="The reading options.")
    omitted: list[str] = Field(description="Reading options that JSON cannot hold, such as a connection.")


class ProvenanceRecord(Conditions):
    started: str = Field(json_schema_extra={"format": "date-time"})
    seconds: float
    versions: dict[str, str]
    source: str | list[str] | None = Field(description="Paths, URLs or SQL. Null for a frame or a stream.")
    dependencies: list[Dependency] = []
    inputs: list[InputRecord]
    folder: str = Field(description="Where the job was written.")
    outputs: list[OutputRecord] = Field(min_length=1)
    repeats: str | None = Field(description="The key of the job that this one ran again.")


class CheckRecord(Record):
    rule: str
    kind: str = ""
    status: Literal["passed", "quarantined", "warned", "failed", "error", "not evaluated"]
    tested: NonNegativeInt
    failing: NonNegativeInt
    message: str
    # Whether it fails if the quarantine is past its limit.
    is_broken: SkipJsonSchema[bool] = Field(default=False, exclude=True)


class ReasonRecord(Record):
    reason: str
    rows: NonNegativeInt


class StepRecord(Record):
    name: str
    kind: str
    inputs: list[str]
    output: str
    rows: RowCounts
    seconds: float = Field(description="Added up over threads and workers.")
    reasons: list[ReasonRecord]
    quarantine: list[FileRecord]
    notes: list[str]
    checks: list[CheckRecord] = []
    tolerated: int = Field(default=0, description="Quarantined rows that broke only rules with a tolerance.")
    state: FileRecord | None = Field(default=None, description="A mergeable state, which dqlab.load opens.")
    results: list[object] = Field(default=[], description="What a user's finish hook returned.")


class HistogramRecord(Record):
    """It has either labels, or one edge more than counts. A bin has its lower edge, and the last one both."""

    model_config = ConfigDict(
        json_schema_extra={"oneOf": [{"required": ["edges"]}, {"required": ["labels"]}]}
    )

    step: str
    measure: Literal[
        "values", "seconds", "batch_rows", "batch_bytes", "partition_bytes", "memory_bytes", "errors"
    ]
    column: str | None = None
    edges: list[float] = []
    labels: list[str] = []
    counts: list[NonNegativeInt]
    missing: NonNegativeInt = 0
    outside: NonNegativeInt = 0


class QuarantineRecord(Record):
    """The share of the rows that were set aside, and max_quarantine_share."""

    share: float
    limit: float


class Account(Record):
    """The rows from the source to one output."""

    output: str
    rows: RowCounts


class SkippedRecord(Record):
    """Lines that were no rows, such as titles, and the first places."""

    rows: NonNegativeInt
    places: list[str]


class SummaryRecord(Record):
    passed: bool = Field(description="The checks passed as in a suite, and the quarantine is within limit.")
    quarantine: QuarantineRecord | None = None
    accounts: list[Account] = Field(min_length=1)
    skipped: SkippedRecord
    writing_seconds: float
    steps: list[StepRecord] = Field(min_length=1, description="The source, then the steps as they ran.")
    histograms: list[HistogramRecord]


class Manifest(Record):
    """The manifest of a dqlab job.

    Version 2 adds max_quarantine_share, secrets, dependencies, summary.quarantine, tolerated and a check's
    kind, and has *** for a password.
    """

    model_config = ConfigDict(
        json_schema_extra={
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "$id": f"urn:dqlab:manifest:{VERSION}",
        }
    )

    format: Literal["dqlab-manifest"]
    version: Literal[1, 2]
    key: str = Field(description="The pipeline's name, the start in UTC and a random ending.")
    definition: DefinitionRecord
    provenance: ProvenanceRecord
    summary: SummaryRecord

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                head = file.read(4096)  # A large data file given by mistake is not read to its end.
                is_object = head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
                held = json.loads(head + file.read() if is_object else "{}")
        except OSError as cause:
            raise errors.file_problem("read", path, cause) from cause
        except (ValueError, RecursionError) as cause:
            raise damaged(path, f"it is not JSON ({cause})") from None
        if held.get("format") != FORMAT or type(held.get("version")) is not int:
            raise errors.BadValue(f"{path} is not the manifest of a dqlab job. That is {NAME} in its output.")
        if held["version"] > VERSION:
            raise errors.BadValue(
                f"{path} is of version {held['version']}, and this dqlab reads {VERSION}. Upgrade dqlab."
            )
        try:
            return cls.model_validate(held)
        except ValidationError as cause:
            fault = cause.errors()[0]
            *parents, last = map(str, fault["loc"])
            wrong = f" lacks {last}" if fault["type"] == "missing" else f".{last} is wrong ({fault['msg']})"
            raise damaged(path, ".".join(["the manifest", *parents]) + wrong) from None

    def save(self, path: Path) -> None:
        write_file(path, json.dumps(self.to_plain(), indent=1, allow_nan=False).encode() + b"\n", _FILE)

    @property
    def files(self) -> list[FileRecord]:
        """All that it lists in its folder."""
        outputs = [file for own in self.provenance.outputs for file in own.files]
        return outputs + [file for own in self.summary.steps for file in (*own.quarantine, own.state) if file]


def damaged(path: Path, why: str) -> errors.Error:
    return errors.BadValue(f"{path} is damaged: {why}. Restore a copy, or run the job again.")


def quarantine_share(steps: list[StepRecord]) -> float:
    """The share that is set aside on the way to the worst off stream.

    Each step's share is of the rows that reached it, so a filter before it cannot hide the loss.
    """
    kept: dict[str, Fraction] = {}
    for step in steps:
        lost = Fraction(step.rows["quarantined"] - step.tolerated, max(step.rows["in"], 1))
        kept[step.output] = (kept[step.inputs[0]] if step.inputs else 1) * (1 - lost)
    return float(1 - min(kept.values()))


def deciding_statuses(steps: list[StepRecord]) -> set[str]:
    return outcome.deciding((check.kind, check.status) for step in steps for check in step.checks)


def as_json(value: object) -> object:
    """JSON has no infinity, and only text as keys."""
    if isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            return {key: as_json(item) for key, item in value.items()}
        return {"pairs": as_json(list(value.items()))}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    return {_FLOAT: str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def float_from_json(held: dict[str, str]) -> object:
    """An `object_hook` for what `as_json` gave."""
    return float(held[_FLOAT]) if [*held] == [_FLOAT] else held

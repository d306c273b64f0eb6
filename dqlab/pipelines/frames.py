"""A manifest as frames."""

import itertools
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import errors
from dqlab.pipelines import manifest
from dqlab.pipelines.execution.batch import NOTES
from dqlab.pipelines.manifest import Dependency, Manifest, StepRecord, TableRecord

_ROWS = ["rows_in", "rows_out", *manifest.FLOWS]


def steps(held: Manifest) -> pd.DataFrame:
    written, rows = [own.output for own in held.summary.accounts], []
    for own in held.summary.steps:
        counts = [own.rows[name] for name in ("in", "out", *manifest.FLOWS)]
        wiring = own.name, own.kind, tuple(own.inputs), own.output, own.output in written
        rows.append((*wiring, *counts, own.seconds, " ".join(own.notes)))
    return pd.DataFrame(
        rows, columns=["step", "kind", "inputs", "output", "written", *_ROWS, "seconds", "note"]
    )


def histograms(held: Manifest) -> pd.DataFrame:
    rows: list[tuple[object, ...]] = []
    for own in held.summary.histograms:
        head = own.step, own.measure, own.column
        bins = [
            *((*ends, None) for ends in itertools.pairwise(own.edges)),
            *((None, None, n) for n in own.labels),
        ]
        for place, count in zip(bins, own.counts, strict=False):
            rows.append((*head, *place, count))
        rest = {"(missing)": own.missing, "(outside)": own.outside}
        rows += [(*head, None, None, label, count) for label, count in rest.items() if count]
    frame = pd.DataFrame(rows, columns=["step", "measure", "column", "low", "high", "label", "count"])
    return frame.astype({"low": float, "high": float, "count": int})


def of_steps(held: Manifest, name: Literal["reasons", "checks"], types: dict[str, type]) -> pd.DataFrame:
    """The entries of a list that each step may have."""
    rows = [{"step": own.name, **dict(one)} for own in held.summary.steps for one in getattr(own, name)]
    return pd.DataFrame(rows, columns=["step", *types]).astype({"step": str} | types)


def quarantine(entries: list[StepRecord], folder: Path, limit: int | None) -> pd.DataFrame:
    found, left = [], np.inf if limit is None else limit
    for own in entries:
        if (rows := int(min(own.rows["quarantined"], left))) == 0:
            continue
        paths = [str(file.inside(folder)) for file in own.quarantine]
        try:
            table = _head(paths, rows)
        except (OSError, pa.ArrowException) as cause:
            raise errors.FileProblem(f"Cannot read the quarantine in {folder}: {cause}") from cause
        frame = table.to_pandas(integer_object_nulls=True).rename(columns={"_step": "_step_"})
        found.append(frame.assign(_step=own.name))
        left -= rows
    first = ["_step", *NOTES]
    if not found:
        return pd.DataFrame(columns=first).astype({"_row": "Int64"})
    if len(found) > 1:  # A column that one step lacks must not turn another's whole numbers into floats.
        uneven = {name for own in found for name in own if not all(name in other for other in found)}
        found = [own.astype(dict.fromkeys(uneven & {*own}, object)) for own in found]
    frame = pd.concat([own.astype({"_row": "Int64"}) for own in found], ignore_index=True)
    return frame[[*first, *(name for name in frame if name not in first)]]


def _head(paths: list[str], rows: int) -> pa.Table:
    """Batch by batch, because a dataset's `head` reads hundreds of megabytes ahead."""
    import pyarrow.parquet as pq

    found = []
    for path in paths:
        with pa.OSFile(path) as file:
            if path.endswith(".arrow"):
                reader = pa.ipc.open_file(file)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                batches = pq.ParquetFile(file, pre_buffer=False).iter_batches(min(rows, 65_536))
            for batch in batches:
                found.append(batch[:rows])
                if (rows := rows - batch.num_rows) <= 0:
                    return pa.Table.from_batches(found)
    raise pa.ArrowInvalid("it has fewer rows than the manifest says")


def _facts(held: Manifest) -> dict[tuple[str, str, str], object]:
    made, summary = held.provenance, held.summary
    facts: dict[tuple[str, str, str], object] = {}
    for account in summary.accounts:
        facts |= {("rows", account.output, name): count for name, count in account.rows.items()}
    facts["time", "job", "seconds"] = made.seconds
    for own in summary.steps:
        facts |= {("step", own.name, name): count for name, count in own.rows.items()}
        facts |= {("quarantine", own.name, one.reason): one.rows for one in own.reasons}
        facts |= {("check", own.name, one.rule): one.status for one in own.checks}
        facts["time", own.name, "step seconds"] = own.seconds
    settings = held.definition.model_dump(include={"format", "batch_rows"})
    settings["max_quarantine_share"] = summary.quarantine and summary.quarantine.limit
    settings["outputs"] = ", ".join(own.name for own in made.outputs)
    facts |= {("definition", "job", name): str(value) for name, value in settings.items()}
    options = {name: value for name, value in made.read.items() if value is not None}
    facts |= {("definition", "source", name): str(value) for name, value in options.items()}
    for step in held.definition.steps:
        facts |= {
            ("definition", str(step["name"]), name): str(value)
            for name, value in step.items()
            if name != "name"
        }
    facts |= {("code", own.step, own.name): own.digest for own in made.functions}
    facts |= {("code", own.step, "secrets"): own.digest for own in made.secrets}
    inputs: list[TableRecord | Dependency] = [*made.inputs, *made.tables, *made.dependencies]
    facts |= {("input", own.name, "digest"): own.digest for own in inputs}
    for output in made.outputs:
        facts |= {("column", output.name, one.name): one.type for one in output.columns}
        facts |= {("output", one.path, "digest"): one.digest for one in output.files}
    return facts | {("version", name, "version"): version for name, version in made.versions.items()}


def comparison(ours: Manifest, theirs: Manifest, statuses: tuple[str, str]) -> pd.DataFrame:
    a, b, rows = _facts(ours), _facts(theirs), []
    a["folder", "job", "status"], b["folder", "job", "status"] = statuses
    sections = list(dict.fromkeys(key[0] for key in a | b))
    for key in sorted(a | b, key=lambda key: sections.index(key[0])):
        absent = 0 if key[0] == "quarantine" else None
        this, other = a.get(key, absent), b.get(key, absent)
        change = this - other if isinstance(this, int | float) and isinstance(other, int | float) else np.nan
        rows.append((*key, this, other, change, this == other))
    frame = pd.DataFrame(
        rows, columns=["section", "name", "measure", "this", "other", "change", "same"], dtype=object
    )
    return frame.astype(dict.fromkeys(("section", "name", "measure"), str) | {"change": float, "same": bool})

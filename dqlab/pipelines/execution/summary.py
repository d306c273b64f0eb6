"""The outputs and the summary of a manifest, from what the passes counted and wrote."""

from collections import Counter
from collections.abc import Mapping

from dqlab.common import display, errors
from dqlab.pipelines import manifest
from dqlab.pipelines.execution.batch import COUNTS, REASONS, ROWS, SECONDS
from dqlab.pipelines.execution.partition import OUTPUT, QUARANTINE
from dqlab.pipelines.execution.passes import Passes
from dqlab.pipelines.execution.staging import stored_schema
from dqlab.pipelines.graph import SOURCE
from dqlab.pipelines.kinds.base import blaming
from dqlab.pipelines.manifest import (
    FLOWS,
    Account,
    ColumnRecord,
    FileRecord,
    HistogramRecord,
    OutputRecord,
    QuarantineRecord,
    SkippedRecord,
    StepRecord,
    SummaryRecord,
)
from dqlab.validation.results import outcome


def outputs_of(passes: Passes, form: str) -> list[OutputRecord]:
    return [
        OutputRecord(
            name=name,
            folder=passes.graph.folder_of(name).rstrip("/") or ".",
            columns=[
                ColumnRecord(name=own.name, type=str(own.type))
                for own in stored_schema(passes.schemas[name], form)
            ],
            files=passes.files(OUTPUT, name),
        )
        for name in passes.graph.outputs
    ]


def summary_of(
    passes: Passes, states: Mapping[str, FileRecord], notes: list[str], limit: float
) -> SummaryRecord:
    tally, skipped = passes.tally, passes.tally[SOURCE, ROWS, "skipped"]
    skips = [f"{own.input.name}, {skip}" for own in passes.partitions for skip in own.skipped]
    if skips or skipped:
        said = f"The reader passed over {display.count(skipped, 'line')}" if skipped else "Not all was read"
        notes = [*notes, f"{said}: {display.listing(skips)}."]
    steps = {
        SOURCE: _record(passes, SOURCE, {"kind": "read", "inputs": [], "output": SOURCE, "notes": notes})
    }
    histograms = tally.histograms(SOURCE)
    for name, step in passes.steps.items():
        with blaming(step):
            report = step.report(tally.topic(name, COUNTS))
        if values := report.pop("histogram", None):
            histograms.append(HistogramRecord.model_validate({"step": name, **values}))
        histograms += tally.histograms(name)
        wiring = {"kind": step.kind, "inputs": step.inputs, "output": step.output}
        steps[name] = _record(passes, name, {**wiring, "notes": [], **report})
    for name, state in states.items():
        steps[name].state = state
    for name, results in passes.results.items():
        steps[name].results = results
    records = list(steps.values())
    share = manifest.quarantine_share(records)
    for check in (check for step in records for check in step.checks):
        if share > limit and check.is_broken:  # Past the limit, quarantine is no cure.
            check.status = "failed"
    return SummaryRecord(
        passed=share <= limit and outcome.has_passed(manifest.deciding_statuses(records)),
        quarantine=QuarantineRecord(share=share, limit=limit),
        accounts=[_account(passes, steps, stream) for stream in passes.graph.outputs],
        skipped=SkippedRecord(rows=skipped, places=skips[:100]),
        writing_seconds=sum(own.writing for own in passes.partitions),
        steps=records,
        histograms=histograms,
    )


def _record(passes: Passes, name: str, known: Mapping[str, object]) -> StepRecord:
    counted, files = passes.tally.topic(name, ROWS), passes.files(QUARANTINE, name)
    if name in passes.totals:
        came, left = counted["in"], passes.totals[name].num_rows
        counted = Counter(
            {"in": came, "out": left, "merged": max(came - left, 0), "added": max(left - came, 0)}
        )
    counted["quarantined"] = sum(own.rows for own in files)  # The files tell, and not the step's own counts.
    reasons = sorted(passes.tally.topic(name, REASONS).items(), key=lambda own: (-own[1], own[0]))
    measured = {
        "rows": {key: counted[key] for key in ("in", "out", *FLOWS)},
        "seconds": passes.tally[name, SECONDS, ""],
        "reasons": [{"reason": reason, "rows": count} for reason, count in reasons],
    }
    return StepRecord.model_validate({"name": name, "quarantine": files, **measured, **known})


def _account(passes: Passes, steps: Mapping[str, StepRecord], stream: str) -> Account:
    path = [steps[SOURCE], *(steps[step.name] for step in passes.graph.lineage(stream))]
    rows = {"in": path[0].rows["in"], "out": sum(own.rows for own in passes.files(OUTPUT, stream))}
    rows |= {name: sum(own.rows[name] for own in path) for name in FLOWS}
    if rows["in"] + rows["added"] != rows["out"] + rows["filtered"] + rows["quarantined"] + rows["merged"]:
        raise errors.Stopped(f"The rows of {stream} do not add up ({rows}), so nothing was published.")
    return Account(output=stream, rows=rows)

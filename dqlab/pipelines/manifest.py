"""The manifest: what a job was, what it read and wrote, and what it measured. Its schema lies beside it."""

import json
import math
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Any

from dqlab.common import display, errors
from dqlab.pipelines import meters, sinks, verdict
from dqlab.pipelines.graph import SOURCE
from dqlab.pipelines.kinds.aggregate import Aggregate
from dqlab.pipelines.kinds.base import Step, blaming
from dqlab.pipelines.partitions import OUTPUT, QUARANTINE
from dqlab.pipelines.records import Account, FileRecord, Manifest, OutputRecord, StepRecord, SummaryRecord
from dqlab.pipelines.runner import Runner
from dqlab.refresh.database import environment

NAME, FORMAT, VERSION = "_manifest.json", "dqlab-manifest", 2
FLOWS = ("filtered", "quarantined", "merged", "added")
_FLOAT = "$float"


def versions() -> dict[str, str]:
    return dict(json.loads(environment()[1]))


def folder_of(outputs: list[str], stream: str) -> str:
    """Readers of a dataset pass over what starts with an underscore."""
    return "" if stream == outputs[0] else f"_outputs/{stream}/"


def files_of(runner: Runner, role: str, owner: str) -> list[FileRecord]:
    files = (own for done in runner.done.values() for _, record, _ in done for own in record["files"])
    chosen = (own for own in files if (own["role"], own["of"]) == (role, owner))
    return [
        {"path": own["path"], "rows": own["rows"], "bytes": own["bytes"], "digest": own["digest"]}
        for own in chosen
    ]


def outputs_of(runner: Runner, form: str) -> list[OutputRecord]:
    return [
        {
            "name": name,
            "folder": folder_of(runner.graph.outputs, name).rstrip("/") or ".",
            "columns": [
                {"name": own.name, "type": str(own.type)}
                for own in sinks.stored_schema(runner.schemas[name], form)
            ],
            "files": files_of(runner, OUTPUT, name),
        }
        for name in runner.graph.outputs
    ]


def summary_of(
    runner: Runner, states: dict[str, FileRecord], notes: list[str], limit: float
) -> SummaryRecord:
    graph, tally = runner.graph, runner.tally
    steps = {SOURCE: _entry(runner, SOURCE)}
    histograms = meters.histograms(tally, SOURCE)
    for name, step in runner.steps.items():
        with blaming(step):
            report = step.report(meters.topic(tally, name, meters.COUNTS))
        if "histogram" in report:
            histograms.append({"step": name, **report.pop("histogram")})
        histograms += meters.histograms(tally, name)
        steps[name] = {**_entry(runner, name, step), **report}
        if name in states:
            steps[name]["state"] = states[name]
        if name in runner.results:
            steps[name]["results"] = runner.results[name]
    records = [record for done in runner.done.values() for _, record, _ in done]
    skips = [f"{record['input']['name']}, {skip}" for record in records for skip in record["skipped"]]
    if skipped := tally[SOURCE, meters.ROWS, "skipped"]:
        notes = [
            *notes,
            f"The reader passed over {display.count(skipped, 'line')}: {display.listing(skips)}.",
        ]
    elif skips:
        notes = [*notes, f"Not all was read: {display.listing(skips)}."]
    steps[SOURCE]["notes"] = notes
    accounts: list[Account] = []
    for stream in graph.outputs:
        path = [steps[name]["rows"] for name in (SOURCE, *(step.name for step in graph.lineage(stream)))]
        written = sum(own["rows"] for own in files_of(runner, OUTPUT, stream))
        rows = {"in": path[0]["in"], "out": written} | {
            name: sum(own[name] for own in path) for name in FLOWS
        }
        _check_balance(rows, stream)
        accounts.append({"output": stream, "rows": rows})
    passed, share = verdict.judged(list(steps.values()), limit)
    return {
        "passed": passed,
        "quarantine": {"share": share, "limit": limit},
        "accounts": accounts,
        "skipped": {"rows": skipped, "places": skips[:100]},
        "writing_seconds": sum(record["writing"] for record in records),
        "steps": list(steps.values()),
        "histograms": histograms,
    }


def _entry(runner: Runner, name: str, step: Step | None = None) -> StepRecord:
    counted = meters.topic(runner.tally, name, meters.ROWS)
    if isinstance(step, Aggregate):
        came, left = counted["in"], runner.rows_of(step)
        counted = Counter(
            {"in": came, "out": left, "merged": max(came - left, 0), "added": max(left - came, 0)}
        )
    reasons = sorted(
        meters.topic(runner.tally, name, meters.REASONS).items(), key=lambda own: (-own[1], own[0])
    )
    files = files_of(runner, QUARANTINE, name)
    # The files are the witnesses, and not the steps' own counts.
    rows = {key: counted[key] for key in ("in", "out", *FLOWS)} | {
        "quarantined": sum(f["rows"] for f in files)
    }
    return {
        "name": name,
        "kind": step.kind if step else "read",
        "inputs": step.inputs if step else [],
        "output": step.output if step else SOURCE,
        "rows": rows,
        "seconds": float(runner.tally[name, meters.SECONDS, ""]),
        "reasons": [{"reason": reason, "rows": count} for reason, count in reasons],
        "quarantine": files,
        "notes": [],
    }


def _check_balance(rows: dict[str, int], stream: str) -> None:
    if rows["in"] + rows["added"] != rows["out"] + rows["filtered"] + rows["quarantined"] + rows["merged"]:
        raise errors.Stopped(f"The rows of {stream} do not add up ({rows}), so nothing was published.")


def _strict(value: object) -> object:
    """JSON has no infinity, and only text as keys."""
    if isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            return {key: _strict(item) for key, item in value.items()}
        return {"pairs": [[_strict(key), _strict(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    return {_FLOAT: str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def with_floats(value: object) -> Any:
    if isinstance(value, dict):
        return float(value[_FLOAT]) if [*value] == [_FLOAT] else {k: with_floats(v) for k, v in value.items()}
    return list(map(with_floats, value)) if isinstance(value, list) else value


def to_bytes(held: object) -> bytes:
    return json.dumps(_strict(held), indent=1, allow_nan=False).encode() + b"\n"


def read(path: Path) -> Manifest:
    try:
        with path.open("rb") as file:
            head = file.read(4096)  # A large data file given by mistake is not read to its end.
            is_object = head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
            held: Manifest = json.loads(head + file.read() if is_object else "{}")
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
    if fault := _fault(held):
        raise damaged(path, fault)
    return held


def _fault(held: object) -> str | None:
    """The first field that is lacking or of the wrong shape.

    Only the shape is checked, which is all that opening a job needs.
    """
    from jsonschema import Draft202012Validator, validators

    full = Draft202012Validator
    shapes = {
        word: full.VALIDATORS[word]
        for word in ("$ref", "type", "required", "properties", "items", "minItems")
    }
    schema = json.loads(Path(__file__).with_name("manifest.schema.json").read_bytes())
    del schema["$schema"]  # It would bring all of the keywords back.
    for fault in validators.create(full.META_SCHEMA, shapes)(schema).iter_errors(held):
        place, wanted = f"the manifest{fault.json_path.removeprefix('$')}", fault.validator_value
        if fault.validator == "required":
            return f"{place} lacks {next(name for name in wanted if name not in fault.instance)}"
        return f"{place} is no {wanted}" if fault.validator == "type" else f"{place} lacks an entry"
    return None


def damaged(path: Path, why: str) -> errors.Error:
    return errors.BadValue(f"{path} is damaged: {why}. Restore a copy, or run the job again.")


def inside(folder: Path, path: str) -> Path:
    if ".." in PurePosixPath(path.replace("\\", "/")).parts or Path(path).anchor:
        raise damaged(folder / NAME, f"it points to {path}, outside of the job's folder")
    return folder / path

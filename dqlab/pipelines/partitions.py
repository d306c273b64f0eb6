"""The pass that writes: one partition's files and its record, or those that an earlier run left."""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from dqlab.common import errors
from dqlab.pipelines import meters, sinks, values
from dqlab.pipelines.definition import BATCH_ROWS
from dqlab.pipelines.dependencies import Dependencies
from dqlab.pipelines.graph import SOURCE
from dqlab.pipelines.kinds.base import blaming
from dqlab.pipelines.passes import PartPass, PartTask, Route
from dqlab.pipelines.records import PartitionFile, PartitionRecord
from dqlab.pipelines.staging import StagingDir

OUTPUT, QUARANTINE, PIECE = "output", "quarantine", "piece"


@dataclass(frozen=True)
class Writing:
    """`folders` has the start of the paths for each stream that is written. `basis` is all that the result
    depends on, other than the part."""

    route: Route
    folders: dict[str, str]
    form: str
    batch_rows: int
    staging: StagingDir
    dependencies: Dependencies
    basis: str

    def __call__(self, task: PartTask) -> tuple[Path, PartitionRecord, bool]:
        """Also says whether an earlier run did the work."""
        visit = PartPass(self.route, task)
        place = self.staging.place(self.basis, self.route.root, task.at, task.part.name, visit.digest)
        # Its code read other files then. That place stays, as another run may be using it.
        while record := self.staging.finished(place):
            if self.dependencies.allow_resuming(record["dependencies"]):
                return place, record, True
            place = self.staging.place(place.name)
        draft = self.staging.draft()
        try:
            return place, self.staging.keep(draft, place, self._written(visit, task, draft)), False
        except OSError as cause:
            if isinstance(cause, errors.Error):
                raise
            raise errors.file_problem("write to", self.staging.folder, cause) from cause

    def _written(self, visit: PartPass, task: PartTask, draft: Path) -> PartitionRecord:
        stem, writing = f"part-{task.at:06d}", 0.0
        with contextlib.ExitStack() as stack:

            def sink(
                start: str, schema: pa.Schema, form: str = self.form, rows: int = self.batch_rows
            ) -> sinks.Sink:
                return stack.enter_context(
                    contextlib.closing(sinks.Sink(draft, start + stem, schema, form, rows))
                )

            own = {
                (OUTPUT, name): sink(start, self.route.schemas[name]) for name, start in self.folders.items()
            }
            spills = {step.name: step for step in self.route.steps if step.spilled}
            for name, step in spills.items():
                schema = pa.schema(map(step.schema.field, step.spilled))
                own[PIECE, name] = sink(f"_spilled/{name}/", schema, "parquet", BATCH_ROWS)
            for flow in stack.enter_context(contextlib.closing(visit.flows())):  # type: ignore[type-var]
                began = time.perf_counter()
                for name in self.folders:
                    own[OUTPUT, name].write(flow.batch(name))
                for name, step in spills.items():
                    own[PIECE, name].write(flow.batch(step.input).select(step.spilled))
                for name, batch in flow.quarantined.items():
                    if (QUARANTINE, name) not in own:
                        own[QUARANTINE, name] = sink(f"_quarantine/{name}/", batch.schema)
                    own[QUARANTINE, name].write(batch)
                writing += time.perf_counter() - began
            files: list[PartitionFile] = [
                {**one.finish(), "role": role, "of": name} for (role, name), one in own.items()
            ]
        pieces = {name: result for name, result in visit.results.items() if isinstance(result, bytes)}
        for step, _ in self.route.gathers:
            with blaming(step):
                pieces[step.name] = values.to_bytes(visit.piles[step.name].total())
        for name, piece in pieces.items():
            (draft / f"{name}.piece").write_bytes(piece)
            files.append({**sinks.described(draft, f"{name}.piece"), "role": PIECE, "of": name})
        if self.route.root == SOURCE:
            meters.observe(visit.tally, SOURCE, "partition_bytes", task.part.size or 0)
        rows = visit.tally[SOURCE, meters.ROWS, "in"]
        return {
            "input": {"name": task.part.name, "bytes": task.part.size, "digest": visit.digest, "rows": rows},
            "files": files,
            "tally": meters.to_plain(visit.tally),
            "results": {name: result for name, result in visit.results.items() if name not in pieces},
            "messages": visit.messages,
            "dependencies": self.dependencies.listed(),
            "skipped": visit.skipped,
            "writing": writing,
        }

"""A job from start to end: the checks, the passes, the manifest, and bringing the output into view."""

import contextlib
import datetime as dt
import functools
import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from dqlab.common import display, errors, parallel
from dqlab.common.progress import ProgressBar
from dqlab.io import Input, revising
from dqlab.io.parts import Unforeseen
from dqlab.pipelines import conversions, dependencies, manifest, output_folder, reruns, sinks, sources
from dqlab.pipelines.definition import PipelineDefinition
from dqlab.pipelines.graph import SOURCE
from dqlab.pipelines.kinds.base import blaming
from dqlab.pipelines.kinds.function import Function
from dqlab.pipelines.kinds.profile import ProfileStep
from dqlab.pipelines.kinds.validate import Validate
from dqlab.pipelines.partitions import PIECE, Writing
from dqlab.pipelines.parts import StreamPart, digest_of, spooled
from dqlab.pipelines.passes import Route
from dqlab.pipelines.provenance import Provenance
from dqlab.pipelines.records import FileRecord, Manifest
from dqlab.pipelines.runner import Runner
from dqlab.pipelines.source_types import SourceTypes
from dqlab.pipelines.staging import StagingDir
from dqlab.pipelines.text_survey import Hints
from dqlab.quality import DataQuality
from dqlab.state.totals import merged
from dqlab.validation import files

if TYPE_CHECKING:
    from distributed import Client


@dataclass
class JobRun:
    """One run of a pipeline. `earlier` is the manifest of a job that this one must repeat."""

    definition: PipelineDefinition
    source: object
    options: Mapping[str, object]
    output: Path
    client: "Client | None"
    bar: ProgressBar
    resume: bool = True
    earlier: Manifest | None = None

    def __call__(self) -> tuple[Manifest, bool]:
        """The manifest, and whether this run published it."""
        self._started, self._clock = dt.datetime.now(dt.UTC), time.perf_counter()
        tables = [own.source for step in self.definition.graph.steps for own in step.lookups]
        inputs = [one for own in (self.source, *tables) for one in (own if isinstance(own, list) else [own])]
        output_folder.check_new(self.output, inputs)
        self._dependencies = dependencies.Dependencies(self.output)
        self._provenance = Provenance(self.definition, self._dependencies)
        found, staging, is_done = self._opened(), StagingDir(self.output), False
        is_read_once = sources.is_read_once(self.source, self.options)
        existing = functools.partial(reruns.finished_job, self.output, self._provenance, self.resume)
        try:
            if is_read_once or not self._is_taken():
                staging.open()
            found = spooled(found, staging.draft()) if is_read_once else found
            if self.earlier:
                found = reruns.as_before(found, self.earlier, self._provenance)
            held = None if self._is_taken() else self._attempted(found, staging)
            is_done = True
            return held or existing(found), held is not None
        except Exception as cause:
            if not is_done and self._is_taken():  # Another run was quicker, and has cleared the work away.
                return existing(found), not (is_done := True)
            if isinstance(cause, OSError) and not isinstance(cause, errors.Error):
                raise errors.file_problem("write to", self.output, cause) from cause
            raise
        finally:
            staging.close(is_done=is_done)
            self._provenance.forgive_own_changes()

    def _is_taken(self) -> bool:
        return output_folder.is_taken(self.output)

    def _opened(self) -> Input:
        """All that can be refused without data is refused here."""
        graph = self.definition.graph
        rules = [rule for step in graph.steps if isinstance(step, Validate) for rule in step.rules]
        found = sources.opened(self.source, self.options, files.stated_text(rules))
        self._provenance.complete(self.options, found.schema.names)
        if any(map(self._fits, revising.guesses(found))) and not self._fits(found.schema):
            found = self._revised(found)
        self._stated = {*sources.types_of(self.options.get("schema") or {}), *files.stated_text(rules)}
        # A stream can be read only once, so its types are taken as they are while it is still unread.
        is_stream = isinstance(found.parts[0], StreamPart)
        waits = None if is_stream else functools.partial(conversions.must_wait, self._stated)
        graph.check(sources.working_schema(found.schema), waits)
        return found

    def _fits(self, schema: pa.Schema) -> bool:
        with contextlib.suppress(errors.Error):
            self.definition.graph.check(sources.working_schema(schema))
            return True
        return False

    def _attempted(self, found: Input, staging: StagingDir) -> Manifest:
        """An output has one schema, so the job starts over if later rows call for another."""
        graph, left = self.definition.graph, staging.places()
        if revising.can_revise(found):
            other = pa.field(staging.token, pa.string())
            wants_all = other.name in graph.columns(sources.working_schema(found.schema).append(other))
            found = revising.watchful(found, new_columns=wants_all)
            if not self._has_shared_object:  # That is promised to see each batch once.
                with contextlib.suppress(Unforeseen):
                    return self._published(self._written(found, staging), staging, left)
            found, left = self._revised(found), set()
        return self._published(self._written(found, staging), staging, left)

    def _written(self, found: Input, staging: StagingDir) -> Runner:
        types = SourceTypes(found, self.definition.graph, self.client)
        found = types.without_rare_text(found)
        if self._has_shared_object:
            found = types.with_common_text(found, types.counted(found)) or found
        runner = self._passes(found, staging, types.hints)
        if again := types.with_common_text(found, runner.tally):
            return self._passes(again, staging, types.hints)
        return runner

    def _revised(self, found: Input) -> Input:
        return revising.revised(found, functools.partial(parallel.each, client=self.client))

    @property
    def _has_shared_object(self) -> bool:
        return any(isinstance(step, Function) and step.is_shared for step in self.definition.graph.steps)

    @property
    def _is_fresh(self) -> bool:
        """An object's state would lack the partitions that were passed over."""
        return not self.resume or self._has_shared_object

    def _passes(self, found: Input, staging: StagingDir, hints: Hints) -> Runner:
        own, graph = self.definition, self.definition.graph
        runner = Runner(graph, found, self.client, self.bar, self._dependencies, self._stated, hints)
        token = staging.token if self._is_fresh else ""
        facts = [self._provenance.plain, self._provenance.facts, manifest.versions(), token]

        def writing(route: Route, basis: object) -> Writing:
            folders = {
                s: manifest.folder_of(graph.outputs, s) for s in graph.outputs if graph.root(s) == route.root
            }
            digest = digest_of(json.dumps([facts, basis]).encode())
            return Writing(route, folders, own.format, own.batch_rows, staging, self._dependencies, digest)

        runner.prepare()
        runner.write(writing)
        return runner

    def _published(self, runner: Runner, staging: StagingDir, left: set[Path]) -> Manifest:
        """`left` are the partitions that earlier runs finished."""
        own, draft = self.definition, staging.draft()
        done, notes = (
            [one for records in runner.done.values() for one in records],
            list(runner.found.notes),
        )
        if not self._is_fresh and (stale := left - {place for place, _, _ in done}):
            lost = display.count(len(stale), "partition")
            notes.append(f"{lost} of an earlier run went unused, as the inputs, steps or code had changed.")
        summary = manifest.summary_of(runner, self._stored(runner, draft), notes, own.max_quarantine_share)
        is_named = sources.is_named(self.source)
        held: Manifest = {
            "format": manifest.FORMAT,
            "version": manifest.VERSION,
            "key": f"{own.name}-{self._started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
            "definition": self._provenance.plain,
            "provenance": {
                "started": self._started.isoformat(),
                "seconds": time.perf_counter() - self._clock,
                "versions": manifest.versions(),
                "source": sources.without_secrets(self.source) if is_named else None,
                **self._provenance.facts,
                "dependencies": self._dependencies.merged(record["dependencies"] for _, record, _ in done),
                "inputs": [{**record["input"], "resumed": was} for _, record, was in runner.done[SOURCE]],
                "folder": str(self.output),
                "outputs": manifest.outputs_of(runner, own.format),
                "repeats": self.earlier["key"] if self.earlier else None,
            },
            "summary": summary,
        }
        paths = [
            (place, f["path"]) for place, record, _ in done for f in record["files"] if f["role"] != PIECE
        ]
        staging.publish(draft, paths, manifest.NAME, saved := manifest.to_bytes(held))
        held = json.loads(saved)
        return held

    def _stored(self, runner: Runner, draft: Path) -> dict[str, FileRecord]:
        """Writes the frames that were looked up in, and the merged state of each profile step."""
        states = {}
        for lookup in (lookup for step in runner.graph.steps for lookup in step.lookups if lookup.is_frame):
            (draft / lookup.name).parent.mkdir(exist_ok=True)
            with pa.ipc.new_file(str(draft / lookup.name), lookup.table().schema) as writer:
                writer.write_table(lookup.table())
        for name, step in runner.steps.items():
            if isinstance(step, ProfileStep):
                (draft / "_states").mkdir(exist_ok=True)
                with blaming(step):
                    total = parallel.in_a_tree(step.restored, runner.pieces(step), merged, client=self.client)
                    DataQuality._of(total.state()).save(draft / f"_states/{name}.dq")
                states[name] = sinks.described(draft, f"_states/{name}.dq")
        return states

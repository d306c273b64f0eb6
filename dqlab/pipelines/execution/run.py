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
from dqlab.pipelines import output, sources
from dqlab.pipelines.definition import PipelineDefinition
from dqlab.pipelines.execution import summary
from dqlab.pipelines.execution.partition import PIECE
from dqlab.pipelines.execution.passes import Passes, RunContext
from dqlab.pipelines.execution.provenance import Provenance
from dqlab.pipelines.execution.source_types import SourceTypes
from dqlab.pipelines.execution.staging import StagingDir
from dqlab.pipelines.execution.text_types import ImplicitCasts
from dqlab.pipelines.kinds.base import blaming
from dqlab.pipelines.kinds.function import shared_objects
from dqlab.pipelines.kinds.profile import ProfileStep
from dqlab.pipelines.kinds.validate import Validate
from dqlab.pipelines.manifest import FileRecord, Manifest, ProvenanceRecord
from dqlab.quality import of_state
from dqlab.refresh.history import environment
from dqlab.state.summariser import merged
from dqlab.validation.executor import files

if TYPE_CHECKING:
    from distributed import Client


@dataclass
class JobRun:
    """One run of a pipeline. `earlier` is the manifest of a job that this one must repeat."""

    definition: PipelineDefinition
    source: object
    options: Mapping[str, object]
    folder: Path
    client: "Client | None"
    bar: ProgressBar
    resume: bool
    earlier: Manifest | None

    def __call__(self) -> tuple[Manifest, bool]:
        """The manifest, and whether the job was in the folder already."""
        self._started, self._clock = dt.datetime.now(dt.UTC), time.perf_counter()
        tables = [own.source for step in self.definition.graph.steps for own in step.lookups]
        inputs = [one for own in (self.source, *tables) for one in (own if isinstance(own, list) else [own])]
        output.check_new(self.folder, inputs)
        self._provenance, self._staging = Provenance(self.definition, self.folder), StagingDir(self.folder)
        self._shared = shared_objects(self.definition.graph.steps)
        found = self._opened()
        is_read_once = sources.is_read_once(self.source, self.options)
        try:
            if is_read_once or not output.is_taken(self.folder):
                self._staging.open()
            found = sources.spooled(found, self._staging.draft()) if is_read_once else found
            found = self._provenance.as_before(found, self.earlier) if self.earlier else found
            if not output.is_taken(self.folder):
                return self._attempted(found), False
        except Exception as cause:
            if output.is_taken(self.folder):  # Another run was quicker, and has cleared the work away.
                return self._provenance.finished_job(found, self.resume), True
            if isinstance(cause, OSError) and not isinstance(cause, errors.Error):
                raise errors.file_problem("write to", self.folder, cause) from cause
            raise
        else:
            return self._provenance.finished_job(found, self.resume), True
        finally:
            self._staging.close(is_done=output.is_taken(self.folder))
            self._provenance.forgive_own_changes()

    def _opened(self) -> Input:
        """All that can be refused without data is refused here."""
        graph = self.definition.graph
        if self.client is not None and self._shared:
            with blaming(self._shared[0]):
                raise errors.BadValue("An object's state cannot be shared among workers. Give its class.")
        texts = files.stated_text(
            [r for step in graph.steps if isinstance(step, Validate) for r in step.rules]
        )
        found = sources.opened(self.source, self.options, texts)
        self._provenance.complete(self.options, found.schema.names)
        if any(map(self._fits, revising.guesses(found))) and not self._fits(found.schema):
            found = self._revised(found)
        self._casts = ImplicitCasts({*sources.types_of(self.options.get("schema") or {}), *texts})
        # A stream can be read only once, so its types are taken as they are while it is still unread.
        is_stream = isinstance(found.parts[0], sources.StreamPart)
        graph.check(sources.working_schema(found.schema), None if is_stream else self._casts.must_wait)
        return found

    def _fits(self, schema: pa.Schema) -> bool:
        with contextlib.suppress(errors.Error):
            self.definition.graph.check(sources.working_schema(schema))
            return True
        return False

    def _revised(self, found: Input) -> Input:
        return revising.revised(found, functools.partial(parallel.each, client=self.client))

    def _attempted(self, found: Input) -> Manifest:
        """An output has one schema, so the job starts over if later rows call for another."""
        left = self._staging.places()
        if revising.can_revise(found):
            other = pa.field(self._staging.token, pa.string())
            wanted = self.definition.graph.columns(sources.working_schema(found.schema).append(other))
            found = revising.watchful(found, new_columns=other.name in wanted)
            if not self._shared:  # Such an object is promised to see each batch once.
                with contextlib.suppress(Unforeseen):
                    return self._published(self._passes(found), left)
            found, left = self._revised(found), set()
        return self._published(self._passes(found), left)

    @property
    def _may_resume(self) -> bool:
        """An object's state would lack the partitions that were passed over."""
        return self.resume and not self._shared

    def _passes(self, found: Input) -> Passes:
        made, staging = self._provenance, self._staging
        basis = [
            made.plain.to_plain(),
            made.conditions.to_plain(),
            _versions(),
            self._may_resume or staging.token,
        ]
        context = RunContext(
            self.definition, self.client, self.bar, staging, made.dependencies, self._casts, basis
        )
        types = SourceTypes(found, self.definition.graph, self.client)
        found = types.without_rare_text(found)
        if self._shared:
            found = types.with_common_text(found, types.counted(found)) or found
        passes = Passes(context, found, types.hints).run()
        again = types.with_common_text(found, passes.tally)
        return Passes(context, again, types.hints).run() if again else passes

    def _published(self, passes: Passes, left: set[Path]) -> Manifest:
        """`left` are the partitions that earlier runs finished."""
        own, done, draft, notes = (
            self.definition,
            passes.partitions,
            self._staging.draft(),
            [*passes.found.notes],
        )
        if self._may_resume and (stale := left - {part.folder for part in done}):
            lost = display.count(len(stale), "partition")
            notes.append(f"{lost} of an earlier run went unused, as the inputs, steps or code had changed.")
        held = Manifest(
            format="dqlab-manifest",
            version=2,
            key=f"{own.name}-{self._started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
            definition=self._provenance.plain,
            summary=summary.summary_of(passes, self._stored(passes, draft), notes, own.max_quarantine_share),
            provenance=ProvenanceRecord(
                **dict(self._provenance.conditions),
                started=self._started.isoformat(),
                seconds=time.perf_counter() - self._clock,
                versions=_versions(),
                source=sources.without_secrets(self.source) if sources.is_named(self.source) else None,
                dependencies=self._provenance.dependencies.merged(part.dependencies for part in done),
                inputs=[part.input for part in done[: len(passes.found.parts)]],
                folder=str(self.folder),
                outputs=summary.outputs_of(passes, own.format),
                repeats=self.earlier.key if self.earlier else None,
            ),
        )
        paths = [(part.folder, one.file.path) for part in done for one in part.files if one.role != PIECE]
        self._staging.publish(draft, paths, held)
        return held

    def _stored(self, passes: Passes, draft: Path) -> dict[str, FileRecord]:
        """Writes the frames that were looked up in, and the merged state of each profile step."""
        states = {}
        for lookup in (lookup for step in passes.graph.steps for lookup in step.lookups if lookup.is_frame):
            (draft / lookup.name).parent.mkdir(exist_ok=True)
            with pa.ipc.new_file(str(draft / lookup.name), lookup.table().schema) as writer:
                writer.write_table(lookup.table())
        for name, step in passes.steps.items():
            if isinstance(step, ProfileStep):
                (draft / "_states").mkdir(exist_ok=True)
                with blaming(step):
                    total = parallel.in_a_tree(step.restored, passes.pieces(step), merged, client=self.client)
                    of_state(total.state()).save(draft / f"_states/{name}.dq")
                states[name] = FileRecord.of(draft, f"_states/{name}.dq")
        return states


def _versions() -> dict[str, str]:
    return dict(json.loads(environment()[1]))

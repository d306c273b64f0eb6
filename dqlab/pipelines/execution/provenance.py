"""All that a job's output depends on, and so whether an earlier job is this one, or can be repeated."""

import datetime as dt
import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from dqlab.common import display, errors, parallel
from dqlab.common.secrets import redact, secrets_in
from dqlab.io import Input
from dqlab.pipelines import manifest, output, sources
from dqlab.pipelines.code_digest import Code
from dqlab.pipelines.definition import PipelineDefinition
from dqlab.pipelines.dependencies import Dependencies, slow_digest
from dqlab.pipelines.kinds.base import blaming, with_arguments
from dqlab.pipelines.manifest import (
    CodeRecord,
    Conditions,
    DefinitionRecord,
    Manifest,
    SecretRecord,
    TableRecord,
)


class Provenance:
    """`complete` sets `plain`, the definition, and `conditions`, the rest. Neither holds a secret."""

    def __init__(self, definition: PipelineDefinition, folder: Path) -> None:
        self._definition, self._folder, self.dependencies = definition, folder, Dependencies(folder)
        self._codes: list[Code] = []
        self._functions: list[CodeRecord] = []
        for step in definition.graph.steps:
            with blaming(step):
                for name, function in step.functions().items():
                    self._codes.append(code := Code(function))
                    self._functions.append(CodeRecord(step=step.name, name=name, digest=code.digest))
                    self.dependencies.add(code, Code(step.user_arguments()))

    def complete(self, options: Mapping[str, object], columns: Collection[str]) -> None:
        """Reads the look-up tables. An argument such as key="id" is no secret if it is one of `columns`."""
        tables, secrets = {}, []
        for step in self._definition.graph.steps:
            with blaming(step):
                for own in step.lookups:
                    own.refresh()
                    tables[own.name] = TableRecord(name=own.name, digest=own.digest, rows=len(own.table()))
            if found := secrets_in(step.user_arguments(), public=columns):
                salt = json.dumps([self._definition.name, step.name, [f.to_plain() for f in self._functions]])
                secrets.append(SecretRecord(step=step.name, digest=slow_digest(repr(found), salt)))
        read, omitted = sources.plain_options(options)
        held = {"functions": self._functions, "tables": [*tables.values()], "secrets": secrets}
        self.conditions = Conditions.model_validate(
            manifest.as_json(held | {"read": read, "omitted": omitted})
        )
        settings, steps = self._definition.to_plain()
        steps = [with_arguments(own, lambda given: redact(given, public=columns)) for own in steps]
        saved = json.dumps(manifest.as_json(settings | {"steps": steps}))
        self.plain = DefinitionRecord.model_validate(json.loads(saved))

    def forgive_own_changes(self) -> None:
        for code in self._codes:
            code.forgive_own_changes()

    def finished_job(self, found: Input, resume: bool) -> Manifest:
        """The manifest in the folder, if it is this job's. That run may have been killed at its very end."""
        held = Manifest.load(self._folder / manifest.NAME)
        if why := self._difference(held, found, resume):
            raise errors.BadValue(
                f"{self._folder} holds the job {held.key}, which had {why}. "
                "An output is written once, so name a new folder. A job that recurs needs one for each run, "
                f"as in --output {self._folder.name}-{dt.datetime.now(dt.UTC):%Y-%m-%d}."
            )
        if message := output.state_of(self._folder, held.key, held.files, by_digest=True).message:
            raise errors.FileProblem(message)
        return held

    def _difference(self, held: Manifest, found: Input, resume: bool) -> str | None:
        """What the job of this manifest had that this one has not."""
        then, now = held.provenance, self.conditions
        changed = self.dependencies.changed(then.dependencies)
        steps = held.definition.to_plain() | {"version": self.plain.version}
        # A manifest from before there was a limit may have passed beyond it.
        is_past_limit = manifest.quarantine_share(held.summary.steps) > self._definition.max_quarantine_share
        differences = {
            "other steps or settings": (steps, then.read) != (self.plain.to_plain(), now.read),
            "other code": then.functions != now.functions,
            "other look-up tables": then.tables != now.tables,
            "another password or token": then.secrets != now.secrets,
            f"another version of {display.listing(changed or [''])}": bool(changed),
            "no limit on its quarantine": is_past_limit and held.summary.passed,
            "code whose earlier results resume=False rules out": not resume and bool(then.functions),
        }
        if why := next((words for words, differs in differences.items() if differs), None):
            return why
        inputs = list(zip((part.name for part in found.parts), _digests(found), strict=True))
        return None if inputs == [(own.name, own.digest) for own in then.inputs] else "other inputs"

    def as_before(self, found: Input, earlier: Manifest) -> Input:
        """Only the partitions that the earlier job read, and only if they are as they were."""
        then, parts = earlier.provenance, {part.name: part for part in found.parts}
        if all(own.name in parts for own in then.inputs):
            found = replace(found, parts=[parts[own.name] for own in then.inputs])
        digests = [*_digests(found), *(own.digest for own in self.conditions.tables)]
        changed = [own.name for own in [*then.inputs, *then.tables] if own.digest not in digests]
        # What the code only names may not bear on it. If it does, the files differ, and a warning tells.
        if changed := changed + self.dependencies.changed(own for own in then.dependencies if own.opened):
            raise errors.BadValue(
                f"The job cannot give the same output again: {display.listing(changed)} changed or went. "
                "To run its steps on today's data, use job.pipeline.run."
            )
        if digests[: len(found.parts)] != [own.digest for own in then.inputs]:
            raise errors.BadValue(
                "The job cannot give the same output again: the source has other partitions."
            )
        return found


def _digests(found: Input) -> list[str | None]:
    return parallel.mapped(lambda part: part.digest(), found.parts)

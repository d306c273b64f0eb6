"""All that a job's output depends on besides its input, and how that differs from an earlier job's."""

import json
from collections.abc import Collection, Mapping

from dqlab.common import display
from dqlab.common.secrets import redact, secrets_in
from dqlab.pipelines import manifest, sources, verdict
from dqlab.pipelines.code_digest import Code
from dqlab.pipelines.definition import PipelineDefinition
from dqlab.pipelines.dependencies import Dependencies, slow_digest
from dqlab.pipelines.kinds.base import blaming, with_arguments
from dqlab.pipelines.records import Facts, Manifest, TableRecord


class Provenance:
    """`plain` is the definition and `facts` are the rest, both as a manifest holds them: with no secrets."""

    def __init__(self, definition: PipelineDefinition, dependencies: Dependencies) -> None:
        self._definition, self.dependencies = definition, dependencies
        self._codes: list[Code] = []
        self.facts: Facts = {"functions": [], "tables": [], "secrets": [], "read": {}, "omitted": []}
        for step in definition.graph.steps:
            with blaming(step):
                for name, function in step.functions().items():
                    self._codes.append(code := Code(function))
                    self.facts["functions"].append({"step": step.name, "name": name, "digest": code.digest})
                    dependencies.add(code, Code(step.user_arguments()))
        self.plain = definition.to_plain()

    def complete(self, options: Mapping[str, object], columns: Collection[str]) -> None:
        """Reads the look-up tables. An argument such as key="id" is no secret if it is one of `columns`."""
        tables: dict[str, TableRecord] = {}
        for step in self._definition.graph.steps:
            with blaming(step):
                for own in step.lookups:
                    own.refresh()
                    tables[own.name] = {"name": own.name, "digest": own.digest, "rows": len(own.table())}
            if secrets := secrets_in(step.user_arguments(), public=columns):
                salt = json.dumps([self._definition.name, step.name, self.facts["functions"]])
                self.facts["secrets"].append({"step": step.name, "digest": slow_digest(repr(secrets), salt)})
        read, omitted = sources.plain_options(options)
        self.facts |= {"tables": list(tables.values()), "read": read, "omitted": omitted}
        steps = [
            with_arguments(own, lambda given: redact(given, public=columns)) for own in self.plain["steps"]
        ]
        self.plain = json.loads(manifest.to_bytes(self.plain | {"steps": steps}))

    def forgive_own_changes(self) -> None:
        for code in self._codes:
            code.forgive_own_changes()

    def difference(self, held: Manifest) -> str | None:
        """What the job of this manifest had that this one has not."""
        then, now = held["provenance"], self.facts
        changed = self.dependencies.changed(then.get("dependencies", ()))
        # A manifest from before there was a limit may have passed beyond it.
        is_past_limit = (
            verdict.quarantine_share(held["summary"]["steps"]) > self._definition.max_quarantine_share
        )
        differences = {
            "other steps or settings": (
                held["definition"] | {"version": self.plain["version"]} != self.plain
                or then["read"] != now["read"]
            ),
            "other code": then["functions"] != now["functions"],
            "other look-up tables": then["tables"] != now["tables"],
            "another password or token": then.get("secrets", []) != now["secrets"],
            f"another version of {display.listing(changed or [''])}": bool(changed),
            "no limit on its quarantine": is_past_limit and held["summary"]["passed"],
        }
        return next((words for words, differs in differences.items() if differs), None)

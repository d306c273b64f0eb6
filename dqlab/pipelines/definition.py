"""A pipeline as plain data, which files and manifests hold."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dqlab.common import arguments, errors
from dqlab.pipelines import sources
from dqlab.pipelines import steps as built_in
from dqlab.pipelines.graph import Graph
from dqlab.pipelines.kinds.base import KINDS, WIRING, Step, blaming, checked_name
from dqlab.repair import fix_file
from dqlab.validation import plain, rule_file

VERSION = 2
BATCH_ROWS, _MOST_BATCH_ROWS = 2**16, 2**26  # Parquet's writer cuts longer row groups.
SETTINGS = ("name", "format", "batch_rows", "outputs", "max_quarantine_share")
MAX_QUARANTINE_SHARE = 0.1


@dataclass(frozen=True)
class PipelineDefinition:
    graph: Graph
    name: str
    format: str
    batch_rows: int
    max_quarantine_share: float

    def with_steps(self, steps: list[Step]) -> "PipelineDefinition":
        return replace(self, graph=Graph(steps, self.graph.outputs))

    def to_plain(self) -> tuple[dict[str, object], list[dict[str, object]]]:
        """The settings and the steps."""
        listed = []
        for step in self.graph.listed:
            with blaming(step):
                listed.append(
                    {"step": step.kind, **{key: getattr(step, key) for key in WIRING}, **step.arguments()}
                )
        has_limit = self.max_quarantine_share != MAX_QUARANTINE_SHARE
        # The lowest version that can hold it, which more releases can read.
        version = max(
            2 if has_limit else 1,
            rule_file.version_of([rule for step in listed for rule in step.get("rules", ())]),
            fix_file.version_of([fix for step in listed for fix in step.get("fixes", ())]),
        )
        settings = {
            "version": version,
            "name": self.name,
            "format": self.format,
            "batch_rows": self.batch_rows,
        }
        limit = {"max_quarantine_share": self.max_quarantine_share} if has_limit else {}
        return {**settings, **limit, "outputs": self.graph.outputs}, listed


def checked_setting(name: str, value: object) -> Any:
    if name == "format":
        return arguments.choice("parquet", "ipc")("ipc" if value == "arrow" else value, name)
    if name == "batch_rows":
        return arguments.whole_number(value, name, 1, _MOST_BATCH_ROWS)
    if name == "max_quarantine_share":
        return arguments.share(value, name)
    if name == "outputs":
        listed = [] if value is None else value if isinstance(value, list | tuple) else [value]
        return list(dict.fromkeys(checked_name(one, "An output") for one in listed))
    return checked_name(value, name)


def steps_in(given: object) -> list[Step]:
    """Each is a step, a dict as in a file, or the user's function or class."""
    if isinstance(given, str | os.PathLike):
        raise errors.BadType(
            "A Pipeline takes a list of steps. To read a file, use dqlab.Pipeline.load(path)."
        )
    listed = (
        [given] if isinstance(given, Step | Mapping) or callable(given) else arguments.listed(given, "steps")
    )
    for one in listed:
        if isinstance(one, type) and issubclass(one, Step):
            raise errors.BadType(f"Call the step to make it, as in steps.{one.kind}(...).")
    return [
        one
        if isinstance(one, Step)
        else step_from(one)
        if isinstance(one, Mapping)
        else built_in.function(one)
        for one in listed
    ]


def parameters_of(kind: object) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(KINDS.find(kind)).parameters
    return {name: own for name, own in parameters.items() if name != "wiring"}


def step_from(held: Mapping[str, object], base: Path = Path()) -> Step:
    """Paths are read from `base`."""
    given = dict(held)
    if "step" not in given:
        raise errors.BadValue("A step starts with its kind, as in 'step: filter'.")
    known = parameters_of(kind := given.pop("step"))
    for name in given.keys() - {*known, *WIRING}:
        raise errors.BadType(str(errors.unknown(f"{kind} argument", name, [*known, *WIRING])))
    for name, parameter in known.items():
        if parameter.default is parameter.empty and given.get(name) is None:
            raise errors.BadValue(f"{kind} needs {name}.")
    for name in given.keys() & {"rules", "fixes", "table"}:
        is_listed = name != "table" and isinstance(given[name], list)
        given[name] = given[name] if is_listed else _from(base, given[name])
    if isinstance(tables := given.get("tables"), Mapping):
        given["tables"] = {name: _from(base, table) for name, table in tables.items()}
    if "arguments" in given:
        given["arguments"] = plain.read(given["arguments"], "columns")
    make: Callable[..., Step] = KINDS.find(kind)
    return make(**given)


def _from(base: Path, given: object) -> object:
    if isinstance(given, Mapping) and "source" in given:
        return {**given, "source": sources.absolute(given["source"], base)}
    return sources.absolute(given, base)

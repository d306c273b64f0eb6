"""A pipeline's settings and steps: from code, from plain data in a manifest, and from a YAML file."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator

from dqlab.common import arguments, display, errors
from dqlab.common.config import ConfigFile, list_layout
from dqlab.common.config_schema import ConfigModel, Several, Text, Value, built, checked, checked_text, loaded
from dqlab.common.files import FileVersions
from dqlab.common.types import FilePath
from dqlab.common.yaml_text import Items, Section, Tree, written
from dqlab.pipelines import sources
from dqlab.pipelines.graph import Graph
from dqlab.pipelines.kinds.base import KINDS, WIRING, Step, blaming, checked_name
from dqlab.pipelines.steps import function
from dqlab.repair import fix_file
from dqlab.validation.rule_files import rule_file, serialization

FILE = ConfigFile("pipeline", "steps", 4, list_layout("pipeline", "steps", 4))
SETTINGS = ("name", "format", "batch_rows", "outputs", "max_quarantine_share")
BATCH_ROWS, _MOST_BATCH_ROWS = 2**16, 2**26  # Parquet's writer cuts longer row groups.
MAX_QUARANTINE_SHARE = 0.1
# The arguments that are never numbers, however they are spelled.
_TEXTS = ("step", *WIRING, "where", "prefix", "lookup", "function", "method", "column")


@dataclass(frozen=True)
class PipelineDefinition:
    graph: Graph
    name: str
    format: str
    batch_rows: int
    max_quarantine_share: float

    def with_steps(self, change: Callable[[Step], Step]) -> Self:
        return replace(self, graph=Graph(list(map(change, self.graph.listed)), self.graph.outputs))

    def to_plain(self) -> tuple[dict[str, object], list[dict[str, object]]]:
        """The settings and the steps."""
        listed: list[dict[str, object]] = []
        for step in self.graph.listed:
            with blaming(step):
                listed.append({"step": step.kind, **step.wiring, **step.arguments()})
        has_limit = self.max_quarantine_share != MAX_QUARANTINE_SHARE
        # The lowest version that can hold it, which more releases can read.
        version = 2 if has_limit else 1
        for held in listed:
            if isinstance(rules := held.get("rules"), list):
                version = max(version, rule_file.version_of(rules))
            if isinstance(fixes := held.get("fixes"), list):
                version = max(version, fix_file.version_of(fixes))
        head = {"version": version, "name": self.name, "format": self.format, "batch_rows": self.batch_rows}
        limit = {"max_quarantine_share": self.max_quarantine_share} if has_limit else {}
        return {**head, **limit, "outputs": self.graph.outputs}, listed

    def to_yaml(self, defaults: Mapping[str, object]) -> str:
        settings, steps = self.to_plain()
        if "project" in defaults:
            settings["version"] = 4
        head = written({"version": settings["version"], **defaults, **settings})
        return head + "steps:\n" + "\n".join(written([step], open_levels=2) for step in steps)


def checked_format(value: object, name: str = "format") -> str:
    return arguments.choice("parquet", "ipc")("ipc" if value == "arrow" else value, name)


def checked_batch_rows(value: object, name: str = "batch_rows") -> int:
    return arguments.whole_number(value, name, 1, _MOST_BATCH_ROWS)


def checked_outputs(value: object, name: str = "outputs") -> list[str]:
    listed = [] if value is None else value if isinstance(value, list | tuple) else [value]
    return list(dict.fromkeys(checked_name(one, "An output") for one in listed))


def steps_in(given: object) -> list[Step]:
    """Each is a step, a dict as in a file, or the user's function or class."""
    if isinstance(given, str | os.PathLike):
        raise errors.BadType(
            "A Pipeline takes a list of steps. To read a file, use dqlab.Pipeline.load(path)."
        )
    is_one, found = isinstance(given, Step | Mapping) or callable(given), []
    for one in arguments.listed([given] if is_one else given, "steps"):
        if isinstance(one, type) and issubclass(one, Step):
            raise errors.BadType(f"Call the step to make it, as in steps.{one.kind}(...).")
        one = step_from(one) if isinstance(one, Mapping) else one
        found.append(one if isinstance(one, Step) else function(one))
    return found


def _parameters(kind: object) -> dict[str, bool]:
    """The arguments of a kind of step, each with whether it is required."""
    own = inspect.signature(KINDS.find(kind)).parameters.values()
    return {p.name: p.default is p.empty for p in own if p.name != "wiring"} | dict.fromkeys(WIRING, False)


def step_from(held: Mapping[str, object], base: Path = Path()) -> Step:
    """Paths are read from `base`."""

    def placed(table: object) -> object:
        if isinstance(table, Mapping) and "source" in table:
            return {**table, "source": sources.absolute(table["source"], base)}
        return sources.absolute(table, base)

    given = dict(held)
    if "step" not in given:
        raise errors.BadValue("A step starts with its kind, as in 'step: filter'.")
    known = _parameters(kind := given.pop("step"))
    for name in given.keys() - known:
        raise errors.BadType(str(errors.unknown(f"{kind} argument", name, known)))
    for name in (name for name, is_required in known.items() if is_required and given.get(name) is None):
        raise errors.BadValue(f"{kind} needs {name}.")
    for name, value in held.items():
        if name == "table" or (name in ("rules", "fixes") and not isinstance(value, list)):
            given[name] = placed(value)
        elif name == "tables" and isinstance(value, Mapping):
            given[name] = {key: placed(table) for key, table in value.items()}
        elif name == "arguments":
            given[name] = serialization.read(value, "columns")
    make: Callable[..., Step] = KINDS.find(kind)
    return make(**given)


class _PipelineFile(ConfigModel):
    version: Value
    source: Several[Text] = ()
    read: dict[str, Value] = Field(default={})
    output: Text = ""
    project: Text = ""
    name: Annotated[str, checked_text(lambda name: checked_name(name, "name"))] = ""
    format: Annotated[str, checked(checked_format)] = "parquet"
    batch_rows: Annotated[int, checked(checked_batch_rows)] = BATCH_ROWS
    outputs: Annotated[list[str] | None, checked(checked_outputs)] = None
    max_quarantine_share: Annotated[float, checked(arguments.share)] = MAX_QUARANTINE_SHARE
    steps: list[Annotated[Section, built(lambda tree, _: _step_section(tree))]]

    @field_validator("steps", mode="before")
    @classmethod
    def _listed(cls, given: Tree) -> Items:
        if not isinstance(given, Items) or not given:
            raise errors.BadValue("steps must be a list, in which each starts like '- step: filter'.")
        return given


def load(path: FilePath, files: FileVersions) -> tuple[PipelineDefinition, dict[str, object]]:
    """Also gives the `source`, `read`, `output` and `project` that the file has."""
    base, stem = FILE.path(path).absolute().parent, Path(path).stem
    with loaded(FILE, _PipelineFile, FILE.read(path, files), FILE.path(path)) as job:
        with job.section.at("read", also=serialization.MISFITS):
            sources.check_options(job.read)
        graph = Graph([_step_in_file(section, Path(path), base) for section in job.steps])
        with job.section.at("outputs"):  # What is wrong with a step has named the step's own line.
            graph = Graph(graph.listed, job.outputs or ())
    name = job.name or (re.fullmatch(r"(?!\d)\w+", stem) and stem.strip("_")[:64]) or "job"
    source = (
        [*job.source] if len(job.source) != 1 or isinstance(job.section["source"], Items) else job.source[0]
    )
    given = {"source": source, "read": job.read, "output": sources.absolute(job.output, base)}
    given["project"] = sources.absolute(job.project, base)
    defaults = {key: value for key, value in given.items() if key in job.section}
    return PipelineDefinition(graph, name, job.format, job.batch_rows, job.max_quarantine_share), defaults


def _step_section(tree: Tree) -> Section:
    if not isinstance(tree, Section):
        raise errors.BadValue("A step starts with its kind, as in '- step: filter'.")
    return tree


def _step_in_file(section: Section, path: Path, base: Path) -> Step:
    held = section.fields(_TEXTS, cells=["value"])
    for name, file in (("rules", rule_file.FILE), ("fixes", fix_file.FILE)):
        if isinstance(section.get(name), Items):
            held[name] = file.entries(section[name])
    if "step" in held:
        with section.at("step"):
            section.check_keys(f"{held['step']} argument", ["step", *_parameters(held["step"])])
    with section.at(also=serialization.MISFITS):
        step = step_from(held, base)
    step.place = display.printable(f"{path}, line {section.line}")
    return step

"""job.yaml: a definition, and optionally what to read and where to write, for people to edit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from dqlab.common import display, errors
from dqlab.common.config_file import ConfigFile, MappingFile, list_layout
from dqlab.common.config_section import ConfigSection, at
from dqlab.common.files import FileVersions
from dqlab.common.types import FilePath
from dqlab.common.yaml_text import ConfigError, Document, written
from dqlab.pipelines import definition, sources
from dqlab.pipelines.graph import Graph
from dqlab.pipelines.kinds.base import WIRING, Step
from dqlab.repair import fix_file
from dqlab.validation import plain, rule_file

_KEYS = ("source", "read", "output", *definition.SETTINGS)
_TEXTS = ("step", *WIRING, "where", "prefix", "lookup", "function", "method", "column")
_INLINE: dict[str, ConfigFile[Any]] = {"rules": rule_file.FILE, "fixes": fix_file.FILE}
FILE = MappingFile(
    "pipeline", "steps", definition.VERSION, list_layout("pipeline", "steps", definition.VERSION), _KEYS
)


def load(path: FilePath, files: FileVersions) -> dict[str, Any]:
    """Pipeline's arguments, and `source`, `read` and `output`."""
    with FILE.parsed(FILE.read(path, files), FILE.path(path)) as top:
        return _job(top, Path(path))


def to_yaml(own: definition.PipelineDefinition, defaults: Mapping[str, object]) -> str:
    settings, steps = own.to_plain()
    head = written({"version": settings["version"], **defaults, **settings})
    return head + "steps:\n" + "\n".join(written([step], open_levels=2) for step in steps)


def _job(top: ConfigSection, path: Path) -> dict[str, Any]:
    found: dict[str, Any] = {}
    steps = top.entries("steps", "- step: filter", may_be_empty=False)
    base = path.expanduser().absolute().parent
    for name, node in top.values.items():
        if name == "steps":
            found[name] = [_step(top.document, one, path, base) for one in steps]
        elif name != "version":
            is_text = name in ("name", "output") or (name == "source" and not isinstance(node, SequenceNode))
            with at(top.keys[name], *plain.MISFITS):
                found[name] = _setting(name, top.document.value(node, as_text=is_text), base)
    if "outputs" in found:
        Graph(found["steps"])  # What is wrong with a step names the step's own line.
        with at(top.keys["outputs"], *plain.MISFITS):
            Graph(found["steps"], found["outputs"])
    return found


def _setting(name: str, value: object, base: Path) -> object:
    if value is None:
        raise errors.BadValue(f"{name} has no value. Give it one, or remove it. A # starts a comment.")
    if name in definition.SETTINGS:
        return definition.checked_setting(name, value)
    if name == "source":
        return [*map(str, value)] if isinstance(value, list) else value
    if name == "output":
        return sources.absolute(value, base)
    if not isinstance(value, dict):
        raise errors.BadValue("read must be a mapping of reading options, such as {separator: ';'}.")
    sources.check_options(value)
    return value


def _step(document: Document, node: Node, path: Path, base: Path) -> Step:
    if not isinstance(node, MappingNode):
        raise ConfigError(node, "A step starts with its kind, as in '- step: filter'.")
    section, held = ConfigSection(document, node, "A step"), dict[str, object]()
    for name, value in section.values.items():
        if name in _INLINE and isinstance(value, SequenceNode):
            held[name] = [_INLINE[name].entry(document, one) for one in value.value]
            continue
        held[name] = document.value(value, as_text=name in _TEXTS, codes=name == "value")
    if "step" in held:
        with at(section.keys["step"], *plain.MISFITS):
            known = [*definition.parameters_of(held["step"]), *WIRING]
        for name in [name for name in held if name not in (*known, "step")]:
            raise ConfigError(
                section.keys[name], str(errors.unknown(f"{held['step']} argument", name, known))
            )
    with at(node, *plain.MISFITS):
        step = definition.step_from(held, base)
    step.place = display.printable(f"{path}, line {node.start_mark.line + 1}")
    return step

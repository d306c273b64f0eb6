"""job.yaml: a definition, and optionally what to read and where to write, for people to edit."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from dqlab.common import display, errors
from dqlab.common.config_file import ConfigFile
from dqlab.common.yaml_text import ConfigError, Document, written
from dqlab.pipelines import definition, sources
from dqlab.pipelines.graph import Graph
from dqlab.pipelines.kinds.base import WIRING, Step
from dqlab.repair import fix_file
from dqlab.validation import plain, rule_file

_KEYS = ("version", "source", "read", "output", *definition.SETTINGS, "steps")
_TEXTS = ("step", *WIRING, "where", "prefix", "lookup", "function", "method", "column")
_INLINE: dict[str, ConfigFile[Any]] = {"rules": rule_file.FILE, "fixes": fix_file.FILE}


@contextlib.contextmanager
def _at(node: Node) -> Iterator[None]:
    try:
        yield
    except ConfigError:
        raise
    except (errors.Error, *plain.MISFITS) as cause:
        raise ConfigError(node, str(cause)) from None


class _JobFile(ConfigFile[Any]):
    """Its one entry is the whole file: Pipeline's arguments, and `source`, `read` and `output`."""

    def _listed(self, document: Document) -> list[Node]:
        if not isinstance(root := document.root, MappingNode):
            raise ConfigError(root or 1, self._layout)
        entries = document.entries(root)
        if "version" in entries:
            self._check_version(document.value(entries["version"][1]), entries["version"][0])
        for name, (key, _) in entries.items():
            if name not in _KEYS:
                raise ConfigError(key, str(errors.unknown("top-level key", name, _KEYS)))
        for name in {"version", "steps"} - entries.keys():
            raise ConfigError(root, f"'{name}:' is missing. {self._layout}")
        key, listed = entries["steps"]
        if not isinstance(listed, SequenceNode) or not listed.value:
            raise ConfigError(key, f"steps must be a list, in which each starts like '{self.example}'.")
        return [root]


def file_at(path: Any) -> _JobFile:
    return _JobFile(
        "pipeline",
        "steps",
        definition.VERSION,
        "- step: filter",
        lambda document, root: _job(document, root, Path(path)),
    )


def to_yaml(held: dict[str, Any]) -> str:
    head = written({name: value for name, value in held.items() if name != "steps"})
    return head + "steps:\n" + "\n".join(written([step], open_levels=2) for step in held["steps"])


def _job(document: Document, root: Node, path: Path) -> dict[str, Any]:
    found: dict[str, Any] = {}
    base = path.expanduser().absolute().parent
    for name, (key, node) in document.entries(root).items():  # type: ignore[arg-type]
        if name == "steps":
            found[name] = [_step(document, one, path, base) for one in node.value]
        elif name != "version":
            is_text = name in ("name", "output") or (name == "source" and not isinstance(node, SequenceNode))
            with _at(key):
                found[name] = _setting(name, document.value(node, as_text=is_text), base)
    if "outputs" in found:
        Graph(found["steps"])  # What is wrong with a step names the step's own line.
        with _at(document.entries(root)["outputs"][0]):  # type: ignore[arg-type]
            Graph(found["steps"], found["outputs"])
    return found


def _setting(name: str, value: Any, base: Path) -> Any:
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
    entries, held = document.entries(node), dict[str, Any]()
    for name, (key, value) in entries.items():
        if name in _INLINE and isinstance(value, SequenceNode):
            held[name] = [_INLINE[name].entry(document, one) for one in value.value]
            continue
        held[name] = document.value(value, as_text=name in _TEXTS, codes=name == "value")
        if held[name] is None and not value.value:
            raise ConfigError(key, f"{name} has no value. Give it one, or remove it. A # starts a comment.")
    if "step" in held:
        with _at(entries["step"][0]):
            known = [*definition.parameters_of(held["step"]), *WIRING]
        for name in [name for name in held if name not in (*known, "step")]:
            raise ConfigError(entries[name][0], str(errors.unknown(f"{held['step']} argument", name, known)))
    with _at(node):
        step = definition.step_from(held, base)
    step.place = display.printable(f"{path}, line {node.start_mark.line + 1}")
    return step

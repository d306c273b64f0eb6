"""A mapping in feeds.yaml, whose values are checked with their lines at hand."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from dqlab.common import errors
from dqlab.common.yaml_text import ConfigError, Document

_NUMBERS = ("rate", "largest_mb", "keep_mb", "sensitivity", "expected", "spread")


@contextlib.contextmanager
def at(node: Node) -> Iterator[None]:
    """Any refusal inside is about this node."""
    try:
        yield
    except ConfigError:
        raise
    except errors.Error as error:
        raise ConfigError(node, str(error)) from None


def items(node: Node) -> list[Node]:
    """One value may stand for a list of one."""
    return list(node.value) if isinstance(node, SequenceNode) else [node]


class ConfigSection:
    def __init__(self, document: Document, node: Node, title: str, keys: Sequence[str] | None = None) -> None:
        if not isinstance(node, MappingNode):
            raise ConfigError(
                node, f"{title} must be indented lines of 'name: value', with no '- ' before them."
            )
        self.document, self.node, self.keys, self.values = document, node, {}, {}
        for key, value in document.entries(node).values():
            name = document.value(key, as_text=True)
            if keys is not None and name not in keys:
                raise ConfigError(key, str(errors.unknown(f"key of {title} named", name, keys)))
            if isinstance(value, ScalarNode) and not value.value and not value.style:
                raise ConfigError(
                    key, f"{name} has no value. Give it one, or remove it. A # starts a comment."
                )
            self.keys[name], self.values[name] = key, value

    def __contains__(self, name: str) -> bool:
        return name in self.keys

    def need(self, name: str, example: str) -> Node:
        if name not in self:
            raise ConfigError(self.node, f"'{name}:' is missing. Add a line such as '{name}: {example}'.")
        return self.values[name]

    def text_of(self, node: Node) -> str:
        if not (text := self.document.value(node, as_text=True)) or not text.strip():
            raise ConfigError(node, "This is empty. Give it a value, or remove it.")
        return str(text)

    def value_of(self, name: str) -> Any:
        return _unquoted(self.document.value(self.values[name]), name)

    def get(self, name: str, check: Callable[[Any], Any], default: Any = None, *, text: bool = False) -> Any:
        if name not in self:
            return default
        with at(node := self.values[name]):
            return check(self.text_of(node) if text else self.value_of(name))

    def texts(self, name: str, check: Callable[[str], object] = str) -> tuple[str, ...]:
        nodes = items(self.values[name]) if name in self else []
        for node in nodes:
            with at(node):
                check(self.text_of(node))
        return tuple(dict.fromkeys(map(self.text_of, nodes)))

    def options(self, build: Callable[[dict[str, Any]], object]) -> dict[str, Any]:
        """The values, if `build` takes them. Its refusals start with the name of the option."""
        given = {name: self.value_of(name) for name in self.values}
        try:
            build(given)
        except errors.Error as error:
            named = [name for name in given if str(error).startswith(name)]
            named = named or [name for name in given if not _fails(build, _without(given, name), error)]
            if not named:
                raise ConfigError(self.node, str(error)) from None
            name, place = named[0], self.keys[named[0]]
            if isinstance(given[name], list):
                for end, item in reversed(list(enumerate(self.values[name].value, 1))):
                    place = item if _fails(build, given | {name: given[name][:end]}, error) else place
            raise ConfigError(place, str(error)) from None
        return given


def _unquoted(value: Any, key: str) -> Any:
    """Templates put quotes around every value. Where only a number can be meant, they change nothing."""
    if isinstance(value, dict):
        return {name: _unquoted(item, name) if key == "priors" else item for name, item in value.items()}
    if isinstance(value, list):
        return [_unquoted(item, key) for item in value]
    if key in _NUMBERS and isinstance(value, str):
        with contextlib.suppress(ValueError):
            return int(value) if value.isdecimal() else float(value)
    return value


def _without(options: dict[str, Any], name: str) -> dict[str, Any]:
    return {other: value for other, value in options.items() if other != name}


def _fails(build: Callable[[dict[str, Any]], object], options: dict[str, Any], alike: errors.Error) -> bool:
    try:
        build(options)
    except errors.Error as error:
        return str(error) == str(alike)
    return False

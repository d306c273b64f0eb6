"""A mapping in a YAML file, whose values are checked with their lines at hand."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from dqlab.common import errors
from dqlab.common.yaml_text import ConfigError, Document

T = TypeVar("T")


@contextlib.contextmanager
def at(node: Node, *also: type[Exception]) -> Iterator[None]:
    """An error inside is about this node, if it is dqlab's or of a type in `also`."""
    caught: tuple[type[Exception], ...] = (errors.Error, *also)
    try:
        yield
    except ConfigError:
        raise
    except caught as error:
        raise ConfigError(node, str(error)) from None


def items(node: Node) -> list[Node]:
    """One value may stand for a list of one."""
    return list(node.value) if isinstance(node, SequenceNode) else [node]


class ConfigSection:
    """The nodes of the `keys` and `values`, by name. With `known`, any other key is refused."""

    def __init__(
        self, document: Document, node: Node, title: str, known: Sequence[str] | None = None
    ) -> None:
        if not isinstance(node, MappingNode):
            raise ConfigError(
                node, f"{title} must be indented lines of 'name: value', with no '- ' before them."
            )
        self.document, self.node = document, node
        self.keys: dict[str, Node] = {}
        self.values: dict[str, Node] = {}
        for key, value in document.entries(node).values():
            name = document.value(key, as_text=True)
            if known is not None and name not in known:
                what = "top-level key" if node is document.root else f"key of {title} named"
                raise ConfigError(key, str(errors.unknown(what, name, known)))
            # It would be dropped without a word, and the file would do less than it seems to.
            if isinstance(value, ScalarNode) and not value.value and document.value(value) is None:
                raise ConfigError(
                    key, f"{name} has no value. Give it one, or remove it. A # starts a comment."
                )
            self.keys[name], self.values[name] = key, value

    def __contains__(self, name: str) -> bool:
        return name in self.keys

    def section(self, name: str, known: Sequence[str] | None = None) -> "ConfigSection":
        return ConfigSection(self.document, self.values[name], name, known)

    def require(self, name: str, example: str) -> None:
        if name not in self:
            raise ConfigError(self.node, f"'{name}:' is missing. Add a line such as '{name}: {example}'.")

    def entries(self, name: str, example: str, *, may_be_empty: bool = True) -> list[Node]:
        """The items of a list, of which `example` is a first line."""
        if not isinstance(listed := self.values[name], SequenceNode) or not (listed.value or may_be_empty):
            raise ConfigError(
                self.keys[name], f"{name} must be a list, in which each starts like '{example}'."
            )
        return list(listed.value)

    def get(self, name: str, check: Callable[[object, str], T], default: T) -> T:
        """`check` is like those of `common.arguments`."""
        if name not in self:
            return default
        with at(node := self.values[name]):
            return check(self.document.value(node), name)

    def text(self, name: str, check: Callable[[str], T], default: T) -> T:
        """For a value that is never a number."""
        if name not in self:
            return default
        with at(node := self.values[name]):
            return check(self._text_of(node))

    def texts(self, name: str, check: Callable[[str], object] = str) -> tuple[str, ...]:
        nodes = items(self.values[name]) if name in self else []
        for node in nodes:
            with at(node):
                check(self._text_of(node))
        return tuple(dict.fromkeys(map(self._text_of, nodes)))

    def _text_of(self, node: Node) -> str:
        if not (text := self.document.value(node, as_text=True)) or not text.strip():
            raise ConfigError(node, "This is empty. Give it a value, or remove it.")
        return str(text)

    def check_together(
        self, options: dict[str, object], build: Callable[[dict[str, object]], object]
    ) -> None:
        """Blames the option, or its item, from which on `build` fails. Each may depend on those before it."""
        fault = None
        for place, prefix in reversed(list(self._prefixes(options))):
            try:
                build(prefix)
                break
            except errors.Error as error:
                fault = ConfigError(place, str(error))
        if fault:
            raise fault

    def _prefixes(self, options: dict[str, object]) -> Iterator[tuple[Node, dict[str, object]]]:
        """The options up to each key, or each item of a list, with the node at which they end."""
        earlier: dict[str, object] = {}
        for name, value in options.items():
            if isinstance(value, list) and value:
                for end, item in enumerate(self.values[name].value, 1):
                    yield item, earlier | {name: value[:end]}
            else:
                yield self.keys[name], earlier | {name: value}
            earlier[name] = value

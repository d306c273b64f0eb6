"""The arguments that steps are given: checks of names and columns, and those for the user's code."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from dqlab.common import errors
from dqlab.validation.arguments import checked_labels

T = TypeVar("T")


def checked_name(value: object, what: str) -> str:
    """Names become those of folders, so they must be safe on every system."""
    if not isinstance(value, str) or not re.fullmatch(r"[^\W_](?:[\w .-]{0,62}\w)?", value):
        raise errors.BadValue(
            f"{what} takes up to 64 letters, digits, spaces and _ . -, and starts with a letter or a digit; "
            f"not {value!r}."
        )
    return value


def with_arguments(held: dict[str, object], change: Callable[[object], object]) -> dict[str, object]:
    """A step as plain data, with a `change` to the arguments that it or its rules give to the user's code."""
    if isinstance(rules := held.get("rules"), list):
        return held | {"rules": [with_arguments(rule, change) for rule in rules]}
    return held | {"arguments": change(held["arguments"])} if held.get("arguments") else held


def names(value: object, what: str) -> list[str]:
    """A header is text, although `2013` in YAML is a number."""
    listed = checked_labels(list(value) if isinstance(value, tuple) else value, what)
    if len(set(found := list(map(str, listed)))) < len(found):
        raise errors.BadValue(f"{what} lists a column twice: {found}.")
    return found


def by_column(value: Mapping[str, T], what: str, example: str) -> dict[str, T]:
    if not isinstance(value, Mapping) or not value:
        raise errors.BadValue(f"{what} must be a mapping such as {example}, not {value!r}.")
    return {str(name): item for name, item in value.items()}

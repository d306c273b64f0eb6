"""Things known by name: metrics, rules, imputers and steps, built in or defined by the user."""

import functools
import importlib
import pkgutil
from collections.abc import Collection, Sequence
from typing import TypeVar

from dqlab.common import errors

T = TypeVar("T")


@functools.cache
def import_all(package: str) -> None:
    """Imports every module below a package, so that each registers what it defines. `_name` is skipped."""
    for found in pkgutil.iter_modules(importlib.import_module(package).__path__):
        if not found.name.startswith("_"):
            (import_all if found.ispkg else importlib.import_module)(f"{package}.{found.name}")


def function_name(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


class Registry(dict[str, T]):
    """A dict by name, which checks new names and explains unknown ones.

    Parameters
    ----------
    noun
        What messages call an entry, such as "metric".
    built_in
        Collections of names that a user cannot take. They are read at each use, so they may still grow.
    advice
        The next step for someone who asked for an unknown name.
    """

    def __init__(self, noun: str, *, built_in: Sequence[Collection[str]] = (), advice: str = "") -> None:
        super().__init__()
        self._noun, self._built_in, self._advice = noun, built_in, advice

    def define(self, name: object, entry: T, *, any_text: bool = False) -> T:
        """Add an entry, or replace one when a cell is run again. A name is an identifier, or `any_text`."""
        if not isinstance(name, str) or not (any_text or name.isidentifier()):
            raise errors.BadValue(
                f"The {self._noun} needs a name such as 'my_{self._noun}', not {name!r}. Give name=."
            )
        if any(name in names for names in self._built_in):
            raise errors.BadValue(f"{name!r} is a built-in {self._noun}. Rename the function, or give name=.")
        self[name] = entry
        return entry

    def find(self, name: object) -> T:
        """The entry of that name, or an error that gives the nearest name and the choices."""
        if isinstance(name, str) and name in self:
            return self[name]
        raise self.unknown(name)

    def unknown(self, name: object) -> errors.UnknownName:
        # Sorted, since the order of registration is that of the imports.
        choices = sorted([*(own for names in self._built_in for own in names), *self])
        return errors.UnknownName(f"{errors.unknown(self._noun, name, choices)} {self._advice}".rstrip())

    def name_of(self, entry: object) -> str | None:
        """The name under which this very object is known."""
        return next((name for name, own in self.items() if own is entry), None)

"""A digest of the user's code, so that a rerun does not mix partitions from before and after an edit."""

import dis
import functools
import inspect
import itertools
import os
import pickle
import sysconfig
import types
from typing import Any

from dqlab.pipelines.parts import digest_of

_GROWING = ("append", "extend", "add", "update", "setdefault")
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def code_digest(code: Any) -> str:
    """It covers the user's own functions and classes that `code` reaches, and the values that they read."""
    return digest_of(repr(_traits(code, {})).encode(errors="backslashreplace"))


def _is_users(function: Any) -> bool:
    file = function.__code__.co_filename
    return not file.startswith((*_INSTALLED, "<frozen", os.path.dirname(os.path.dirname(__file__)) + os.sep))


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(own) for own in code.co_consts if isinstance(own, types.CodeType))
    return set(code.co_names).union(*inner)


def _written(code: types.CodeType) -> set[str]:
    """The outer names that it changes itself, as with a log or a cache. They are no part of what it does."""
    steps = [own for own in dis.get_instructions(code) if own.opname != "EXTENDED_ARG"]
    stores = {_start(own) for own in steps if own.opname in ("STORE_SUBSCR", "STORE_ATTR")}
    found = {own.argval for own in steps if own.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    for own, following in itertools.pairwise(steps):
        is_grown = following.opname in ("LOAD_ATTR", "LOAD_METHOD") and following.argval in _GROWING
        if own.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and (is_grown or _start(own) in stores - {None}):
            found.add(own.argval)
    return found.union(*(_written(own) for own in code.co_consts if isinstance(own, types.CodeType)))


def _start(step: dis.Instruction) -> tuple[Any, int] | None:
    place = step.positions
    return (place.lineno, place.col_offset) if place and place.col_offset is not None else None


def _traits(value: Any, seen: dict[int, Any]) -> Any:
    def of(*items: Any) -> list[Any]:
        return [_traits(item, seen) for item in items]

    if value is None or isinstance(value, str | bytes | int | float):
        return value
    if isinstance(value, tuple):
        return of(*value)
    if id(value) in seen:
        return "again"
    seen[id(value)] = value
    if isinstance(value, list | dict):
        return of(*(value.items() if isinstance(value, dict) else value))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_names, of(*value.co_consts)]
    if isinstance(value, functools.partial):
        return of(value.func, value.args, value.keywords)
    if isinstance(value, types.MethodType):
        return of(value.__func__, value.__self__)
    if isinstance(wrapped := inspect.getattr_static(value, "__wrapped__", None), types.FunctionType):
        return of(wrapped, getattr(value, "__code__", None))
    if isinstance(value, types.FunctionType) and _is_users(value):
        written = _written(value.__code__)
        used = sorted(_names(value.__code__) - written)
        read = [value.__globals__[name] for name in used if name in value.__globals__]
        modules = [own for own in read if isinstance(own, types.ModuleType)]
        read += [f for own in modules for name in used if inspect.isfunction(f := vars(own).get(name))]
        outer = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        cells = [
            cell.cell_contents for name, cell in outer if name not in written and cell != types.CellType()
        ]
        return of(value.__code__, value.__defaults__, value.__kwdefaults__, *cells, *read)
    if isinstance(value, type):
        members = [own for cls in value.__mro__ for name, own in vars(cls).items() if _counts(name, own)]
        is_users = any(inspect.isfunction(own) and _is_users(own) for own in members)
        return [value.__qualname__, of(*members) if is_users else []]
    if isinstance(value, staticmethod | classmethod | property):
        return of(value.fget if isinstance(value, property) else value.__func__)
    if isinstance(value, types.ModuleType) or inspect.isroutine(value):
        return getattr(value, "__name__", "")
    if hasattr(value, "__dict__") and (kind := of(type(value))[0]) != [type(value).__qualname__, []]:
        return [kind, of(vars(value))]
    try:
        return digest_of(pickle.dumps(value))  # It is only hashed, and never loaded.
    except Exception:  # A lock or a connection has no content to go by.
        return type(value).__qualname__


def _counts(name: str, member: Any) -> bool:
    return inspect.isfunction(member) or not name.startswith(("__", "_abc_"))

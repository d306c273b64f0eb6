"""A digest of the user's code and its values, so that a rerun never gives output from before an edit."""

import contextlib
import dis
import functools
import importlib
import importlib.util
import inspect
import io
import os
import pickle
import re
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator

from dqlab.pipelines.manifest import digest_of

_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        os.path.dirname(os.path.dirname(__file__)),
    )
)
_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
# These open files only through calls with such names. Of other packages, nothing is known.
_COMPUTING = {"builtins", "collections", "datetime", "decimal", "functools", "itertools", "math", "operator"}
_COMPUTING |= {"re", "numpy", "pandas", "pyarrow"}
_OPENING = re.compile(
    "(?i)open|read|load|file|store|dataset|memmap|genfromtxt|fromregex|glob|walk|dir|exec|import"
)
# The digest that code had before a job, by the one that it had after.
_BEFORE: dict[str, str] = {}


def is_installed(path: str) -> bool:
    return path.startswith((*_INSTALLED, "<frozen")) or "site-packages" in path


class Code:
    """A function, class or object, with the user's own code that it reaches and the values that they read.

    `texts` are the strings and paths among those values.
    """

    def __init__(self, code: object) -> None:
        self._code, walk = code, _Walk(code)
        self.digest, self.texts = _BEFORE.get(walk.digest, walk.digest), walk.texts
        self.reads_environment = bool(walk.names & {"environ", "getenv"})
        self.may_open_files = bool(walk.packages - _COMPUTING) or any(map(_OPENING.search, walk.names))

    def forgive_own_changes(self) -> None:
        """Call it after a job. What the code did to its own log or cache is no edit."""
        _BEFORE[_Walk(self._code).digest] = self.digest


class _Walk:
    def __init__(self, code: object) -> None:
        self.texts: list[str] = []
        # What the user's code calls things, and the installed packages that it reaches.
        self.names: set[str] = set()
        self.packages: set[str] = set()
        self._seen: dict[int, tuple[int, object]] = {}
        # The package that a step comes from is the user's, even if it is installed.
        inner = code.func if isinstance(code, functools.partial) else code
        self._package = str(getattr(inner, "__module__", "")).partition(".")[0]
        self.digest = digest_of(ascii(self.traits(code)).encode())

    def _is_users(self, name: str, file: str | None) -> bool:
        package = name.partition(".")[0]
        if package == self._package and package not in ("dqlab", *sys.stdlib_module_names):
            return True
        return file is not None and not is_installed(file)

    def _is_users_module(self, module: object) -> bool:
        if not isinstance(module, types.ModuleType):
            return False
        is_built_in = module.__name__.partition(".")[0] in sys.stdlib_module_names
        return self._is_users(module.__name__, vars(module).get("__file__", None if is_built_in else ""))

    def traits(self, value: object) -> object:
        if isinstance(value, str | os.PathLike):
            self.texts.append(text := os.fsdecode(value))
            return text
        if value is None or isinstance(value, bytes | int | float):
            return value
        if value is os.environ:
            return "environ"
        if type(value) is tuple:
            return tuple(map(self.traits, value))
        if id(value) in self._seen:
            return {"again": self._seen[id(value)][0]}
        self._seen[id(value)] = len(self._seen), value
        self._note_origin(value if callable(value) or inspect.ismodule(value) else type(value))
        return self._of_new(value)

    def _note_origin(self, value: object) -> None:
        name = vars(value).get("__name__") if inspect.ismodule(value) else getattr(value, "__module__", None)
        if isinstance(name, str) and name in sys.modules and not self._is_users_module(sys.modules[name]):
            self.packages.add(name.partition(".")[0])
        if inspect.isroutine(value) or inspect.isclass(value):
            self.names.add(getattr(value, "__name__", ""))

    def _of_new(self, value: object) -> object:
        if type(value) is list or type(value) is dict:
            return self.traits(tuple(value.items() if isinstance(value, dict) else value))
        if isinstance(value, set | frozenset):
            return sorted(ascii(self.traits(item)) for item in sorted(value, key=repr))
        if isinstance(value, types.CodeType):
            return value.co_code, value.co_names, self.traits(value.co_consts)
        if isinstance(value, types.MethodType):
            return self.traits((value.__func__, value.__self__))
        if isinstance(value, types.FunctionType):
            return self._of_function(value)
        if isinstance(value, type):
            return self._of_class(value)
        if isinstance(value, property | functools.cached_property):
            return self.traits(value.fget if isinstance(value, property) else value.func)
        if isinstance(wrapped := inspect.getattr_static(value, "__wrapped__", None), types.FunctionType):
            return self.traits(wrapped)
        if isinstance(value, staticmethod | classmethod):
            return self.traits(value.__func__)
        if isinstance(value, types.BuiltinMethodType) and not inspect.ismodule(value.__self__):
            return value.__name__, self.traits(value.__self__)
        if inspect.ismodule(value) or inspect.isroutine(value):
            return getattr(value, "__name__", "")
        return self._of_object(value)

    def _of_function(self, function: types.FunctionType) -> object:
        code = function.__code__
        if not self._is_users(function.__module__ or "", code.co_filename):
            cells = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
            inner = [vars(function).get("__wrapped__"), *filter(inspect.isfunction, cells)]
            return function.__qualname__, self.traits(tuple(inner))
        steps = [step for own in _nested(code) for step in dis.get_instructions(own)]
        names = {name for own in _nested(code) for name in own.co_names}
        self.names |= names
        self.packages |= {step.argval.partition(".")[0] for step in steps if step.opname == "IMPORT_NAME"}
        # A text may be a name too, as in getattr(settings, "rate").
        names |= {step.argval for step in steps if type(step.argval) is str and step.opname == "LOAD_CONST"}
        loaded = names if "globals" in names else {s.argval for s in steps if s.opname in _GLOBAL_LOADS}
        read = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
        read += [function.__globals__[name] for name in sorted(loaded) if name in function.__globals__]
        read += self._imported(step.argval for step in steps if step.opname == "IMPORT_NAME")
        modules = list(filter(self._is_users_module, read))
        for module in modules:  # It grows by the modules that these hold.
            members = [vars(module)[name] for name in sorted(names) if name in vars(module)]
            modules += [own for own in members if self._is_users_module(own) and own not in modules]
            read += members
        return self.traits((code, function.__defaults__, function.__kwdefaults__, vars(function), *read))

    def _imported(self, names: Iterable[str]) -> Iterator[types.ModuleType]:
        """The user's own among the modules that a function imports in its body."""
        for name in names:
            with contextlib.suppress(ImportError, ValueError):
                spec = importlib.util.find_spec(name.partition(".")[0])
                if spec and spec.has_location and self._is_users(spec.name, spec.origin):
                    yield from map(importlib.import_module, (spec.name, name))

    def _is_users_class(self, cls: type) -> bool:
        module = sys.modules.get(cls.__module__)
        functions = (own for own in vars(cls).values() if inspect.isfunction(own))
        has_own_code = any(own.__globals__.get("__name__") is None for own in functions)  # Made by exec.
        return module is None or has_own_code or self._is_users_module(module)

    def _of_class(self, cls: type) -> object:
        members = [
            (name, member)
            for base in filter(self._is_users_class, cls.__mro__)
            for name, member in vars(base).items()
            if inspect.isfunction(member) or not name.startswith(("__", "_abc_"))
        ]
        return cls.__qualname__, self.traits(tuple(members))

    def _of_object(self, value: object) -> object:
        """By its pickle, which is only hashed and never loaded. The code inside goes by its traits."""
        if (
            self._is_users_class(type(value))
            and type(value).__base__ is object
            and hasattr(value, "__dict__")
        ):
            return self.traits((type(value), vars(value)))
        saved = io.BytesIO()
        try:
            _Pickler(saved, self).dump(value)
        except Exception:  # A lock or a connection has no content to go by.
            return self.traits((type(value), getattr(value, "__dict__", None)))
        return digest_of(saved.getvalue())


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, walk: _Walk) -> None:
        super().__init__(file)
        self._walk = walk

    def persistent_id(self, value: object) -> str | None:
        # A pickle has only the name of a function, and the items of a set in no fixed order.
        if isinstance(value, types.FunctionType | types.ModuleType | type | set | frozenset | os.PathLike):
            return ascii(self._walk.traits(value))
        if type(value) is str and os.sep in value:
            self._walk.texts.append(value)
        return None


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for own in code.co_consts:
        if isinstance(own, types.CodeType):
            yield from _nested(own)

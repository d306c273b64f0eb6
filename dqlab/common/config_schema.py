"""Checking a config against pydantic models, with errors in plain words at their lines.

Import this, and the modules that declare models, only where a config is loaded: pydantic is slow to import.
Every scalar reaches pydantic as the text that was written, so the type of a field decides what it means.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Annotated, ClassVar, Self, TypeAlias, TypeVar

import pydantic
from pydantic import BeforeValidator, PlainValidator, ValidationInfo

from dqlab.common import arguments, errors
from dqlab.common.config import ConfigFile
from dqlab.common.types import FilePath
from dqlab.common.yaml_text import NO_VALUE, NOT_TEXT, ConfigError, Section, Tree, text_of, value_of

T = TypeVar("T")
M = TypeVar("M", bound="ConfigModel")

_NOT_MAPPING = "{name} must be indented lines of 'name: value', with no '- ' before them."
_EMPTY = "This is empty. Give it a value, or remove it."
# What a value must be, by the start of pydantic's type of error.
_WANTED = {"int": "a whole number", "float": "a number", "bool": "true or false"}
_WANTED |= {"list": "a list", "tuple": "a list", "too_short": "a list of at least one"}


class ConfigModel(pydantic.BaseModel):
    """A mapping in a config. Unknown keys are refused. A required field gives one of its `examples`."""

    model_config: ClassVar[pydantic.ConfigDict] = pydantic.ConfigDict(
        frozen=True, defer_build=True, arbitrary_types_allowed=True, protected_namespaces=()
    )
    _section: Section

    @property
    def section(self) -> Section:
        """What was written, for errors that are found later: `with model.section.at("key"): ...`."""
        return self._section

    @classmethod
    def expanded(cls, given: Tree) -> Tree:
        """A model that has a short form gives the mapping that it stands for."""
        return given

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _check_keys(cls, given: Tree, handler: Callable[[object], Self], info: ValidationInfo) -> Self:
        name = cls.model_config.get("title") or info.field_name or "the file"
        section = _section(cls.expanded(given), name)
        section.check_keys(f"key of {name} named", cls.model_fields)
        for key, field in cls.model_fields.items():
            if field.is_required() and key not in section:
                advice = f" Add a line such as '{key}: {field.examples[0]}'." if field.examples else ""
                raise ConfigError(section.line, f"'{key}:' is missing.{advice}")
        model = handler(section)
        model._section = section
        # A null would pass for a key that was left out.
        for key in (key for key, value in section.items() if value is None):
            raise section.error(f"{key} {NO_VALUE}", key)
        return model


def _section(tree: Tree, name: str) -> Section:
    if not isinstance(tree, Section):
        raise errors.BadValue(_NOT_MAPPING.format(name=name))
    return tree


def checked(check: Callable[[object, str], object]) -> PlainValidator:
    """For `Annotated`: a check like those of `common.arguments` gets the value, typed by its spelling."""
    return built(lambda tree, name: check(value_of(tree), name))


def checked_text(check: Callable[[str], object]) -> PlainValidator:
    """For `Annotated`: a check of text that is not empty, and is never taken for a number."""

    def build(tree: Tree, name: str) -> object:
        if not (text := text_of(tree)) or not text.strip():
            raise errors.BadValue(_EMPTY)
        return check(text)

    return built(build)


def built(build: Callable[[Tree, str], object]) -> PlainValidator:
    """For `Annotated`: `build` gets what was written, and the key."""

    def validate(tree: Tree, info: ValidationInfo) -> object:
        try:
            return build(tree, info.field_name or "It")
        except (errors.BadType, errors.UnknownName, errors.FileProblem, errors.MissingExtra) as error:
            raise errors.BadValue(str(error)) from None  # pydantic locates only a ValueError.

    return PlainValidator(validate)


Text: TypeAlias = Annotated[str, checked_text(str)]
Value: TypeAlias = Annotated[object, checked(lambda value, name: value)]
# A mapping whose keys are not a model's to check.
Mapped: TypeAlias = Annotated[Section, built(_section)]
# One value may stand for a list of one.
Several: TypeAlias = Annotated[
    tuple[T, ...], BeforeValidator(lambda given: given if isinstance(given, list) else [given])
]


@contextlib.contextmanager
def loaded(file: ConfigFile, schema: type[M], text: str, source: FilePath) -> Iterator[M]:
    """Gives the config in `text`. An error at a line, inside the block too, names the `source`."""
    with file.parsed(text, source) as top:
        file.check_top(top, [*schema.model_fields])
        yield validated(schema, top)


def validated(schema: type[M], section: Section) -> M:
    """Raises the first error, at its line."""
    try:
        return schema.model_validate(section)
    except pydantic.ValidationError as failure:
        error = failure.errors()[0]
    if isinstance(cause := error.get("ctx", {}).get("error"), ConfigError):
        raise cause from None
    name = next((step for step in reversed(error["loc"]) if isinstance(step, str)), "It")
    words = str(cause) if cause else _worded(name, error["type"], error["input"], error["msg"])
    raise ConfigError(section.line_of(*error["loc"]), words)


def _worded(name: str, kind: str, given: object, message: str) -> str:
    if kind == "dict_type":
        return _NOT_MAPPING.format(name=name)
    if kind == "string_type":
        return _EMPTY if given is None else NOT_TEXT
    for start, wanted in _WANTED.items():
        if kind.startswith(start):
            return str(arguments.refusal(value_of(given), name, wanted))
    return f"{name} cannot be {value_of(given)!r}. {message}."

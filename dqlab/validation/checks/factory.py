"""What the public function of a rule is made with."""

import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeAlias

import pandas as pd

from dqlab.common.types import DurationLike, TimeLike
from dqlab.validation.checks.base import FUNCTIONS, Check
from dqlab.validation.rule import Rule, RuleOptions, make

Limit: TypeAlias = float | TimeLike | DurationLike
P = ParamSpec("P")
_OPTIONS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    for name, annotation in RuleOptions.__annotations__.items()
]
_OPTIONS_DOC = (inspect.getdoc(RuleOptions) or "").partition("----------\n")[2]


def rule_function(function: Callable[P, Rule]) -> Callable[P, Rule]:
    """Offers a function in `dqlab.rules`, with `**options` spelled out for help() and for completion.

    Its name is the `kind` of its check.
    """
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *_OPTIONS])
    doc = inspect.getdoc(function) or ""
    function.__doc__ = doc.replace("\n\nExamples\n", f"\n{_OPTIONS_DOC}\n\nExamples\n")
    FUNCTIONS[function.__name__] = function
    return function


def rule_of(check: type[Check], options: RuleOptions, **given: object) -> Rule:
    return make(check.kind, {**given, **options})


def spread(columns: tuple[object, ...]) -> list[object]:
    """Labels given one after another, or as one list."""
    return (
        list(columns[0]) if len(columns) == 1 and isinstance(columns[0], list | pd.Index) else list(columns)
    )

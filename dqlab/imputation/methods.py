"""From a user's method to an imputer: a name with settings, a function or a scikit-learn imputer."""

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.imputation.pool import POOL, Filler, Imputer
from dqlab.imputation.pool.base import each_series
from dqlab.imputation.task import Task
from dqlab.imputation.workspace import Workspace
from dqlab.metrics.users import name_of
from dqlab.table import times
from dqlab.table.labels import ColumnKey


class Estimator(Protocol):
    """A scikit-learn model, pipeline or imputer."""

    @property
    def fit(self) -> Callable[..., object]: ...


Method: TypeAlias = str | Callable[..., object] | Estimator
AUTO, LOOKUP = "auto", "lookup"
DEFINED: dict[str, tuple[Any, bool]] = {}


def define_imputer(imputer: Any = None, *, name: str | None = None, online: bool = False) -> Any:
    """Adds a function, or a scikit-learn imputer, to the pool. It is returned unchanged.

    A function gets one group's Series in order of time and returns it filled. If it has a second parameter,
    it gets the other columns too. `online` is the user's word that it reads no later row.

    >>> import dqlab
    >>> @dqlab.define_imputer(online=True)
    ... def zero(values):
    ...     return values.fillna(0)
    >>> pd.DataFrame({"x": [1, None, 3]}).dq.impute(method="zero").data["x"].tolist()
    [1.0, 0.0, 3.0]
    """
    if imputer is None:
        return functools.partial(define_imputer, name=name, online=online)
    _check_users(imputer)
    name = name or name_of(imputer)
    if not isinstance(name, str) or not name.isidentifier() or name in (*POOL, AUTO, LOOKUP):
        raise errors.BadValue(f"{name!r} cannot be an imputer's name, or is a built-in one's. Give name=.")
    DEFINED[name] = imputer, bool(online)
    return imputer


def imputers() -> pd.DataFrame:
    """The pool: each method, whether it is `online`, and whether it fills `numbers` and `categories`."""
    rows = [
        (
            name,
            cls.online,
            cls.numbers,
            cls.categories,
            ", ".join(f"{f.name}={f.default!r}" for f in fields(cls)),
            cls,
        )
        for name, cls in POOL.items()
    ] + [(name, online, True, True, "", given) for name, (given, online) in DEFINED.items()]
    frame = pd.DataFrame(rows, columns=["method", "online", "numbers", "categories", "settings", "meaning"])
    return frame.assign(meaning=[(inspect.getdoc(one) or "").partition("\n")[0] for one in frame["meaning"]])


def _check_users(given: Any) -> None:
    if isinstance(given, type) or not (
        callable(given) or (hasattr(given, "fit") and hasattr(given, "transform"))
    ):
        raise errors.BadType(
            f"A method is a name, a function, or an imputer such as KNNImputer(); not {given!r}."
        )


@dataclass(frozen=True, eq=False)
class UserImputer(Imputer):
    """It gets copies of the values as the user knows them."""

    categories = True
    given: Any
    title: str
    is_online: bool
    space: Workspace
    columns: Sequence[ColumnKey]

    @property
    def online(self) -> bool:  # type: ignore[override]
        return self.is_online

    def __str__(self) -> str:
        return self.title

    def seconds(self, task: Task) -> float:
        return 0.05  # Unknown. This puts it after the quick ones.

    def fit(self, task: Task, seed: int) -> Filler:
        if not hasattr(self.given, "transform"):
            return each_series(self._call)
        from sklearn.base import clone

        model = clone(self.given, safe=False)
        if getattr(model, "random_state", 0) is None:
            model.random_state = seed
        model.fit(_matrix(task))

        def filler(new: Task) -> np.ndarray:
            found, answer = new.values.copy(), np.asarray(model.transform(_matrix(new)[new.wanted]))[:, 0]
            found[new.wanted] = new.encodings[0].encode(pd.Series(answer)) if new.classes else answer
            return found

        return filler

    def _call(self, task: Task) -> np.ndarray:
        (key, *features), space = self.columns, self.space
        index = pd.RangeIndex(len(task))
        if task.step:
            grain = 1000 if task.step >= 1000 else 1  # Steps are floats, which blur the microseconds.
            micros = np.rint(task.times * task.step / grain).astype(np.int64) * grain
            index = times.as_index(micros, space.arrangement.layout.zone)
        own, *encodings = task.encodings
        given = [own.decode(task.values).set_axis(index).rename(key.label)]
        if _takes_two(self.given):
            columns = {at: encoding.decode(task.others[:, at]) for at, encoding in enumerate(encodings)}
            others = pd.DataFrame(columns, index=range(len(task))).set_axis(
                [k.label for k in features], axis=1
            )
            given.append(others.set_axis(index))
        answer = self.given(*given)
        if np.ndim(answer) != 1 or len(answer) != len(task):
            raise errors.BadValue(
                f"{self.title} must return a value for each of the {len(task):,} rows it gets."
            )
        found = pd.Series(answer)
        if isinstance(answer, pd.Series) and not found.index.equals(index):
            found = _realigned(found, index)
        return own.encode(found)


def _realigned(answer: pd.Series, index: pd.Index) -> pd.Series:
    """A function may hand back its rows in another order. Under other labels, they count by position."""
    if not answer.index.isin(index).all():
        return answer
    if not (index.is_unique and answer.index.is_unique):
        raise errors.BadValue("It changed the order of rows that share a stamp. Keep the order.")
    return answer.reindex(index)


def _matrix(task: Task) -> np.ndarray:
    """For scikit-learn. Categories go by name and alone, as an average of their codes would mean nothing."""
    if not task.classes:
        return np.column_stack([task.values, task.others])
    return task.encodings[0].decode(task.values).to_numpy(object, na_value=np.nan)[:, None]


def as_method(imputer: Imputer) -> Any:
    """As `impute` takes it."""
    return (
        imputer.given if isinstance(imputer, UserImputer) and imputer.title not in DEFINED else str(imputer)
    )


def _takes_two(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return (
        sum(
            p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
            for p in parameters
        )
        > 1
    )


def imputer_for(method: Any, space: Workspace, columns: Sequence[ColumnKey]) -> Imputer:
    """`columns` are the one to fill and then its features."""
    if isinstance(method, str) and method not in DEFINED:
        return built_in(method)
    name = (
        method if isinstance(method, str) else next((n for n, (f, _) in DEFINED.items() if f is method), None)
    )
    given, online = DEFINED[name] if name else (method, False)
    _check_users(given)
    return UserImputer(given, name or name_of(given), online, space, columns)


def built_in(method: str) -> Imputer:
    name, bracket, rest = (part.strip() for part in method.partition("("))
    if name not in POOL:
        raise errors.unknown("method", name, [AUTO, LOOKUP, *POOL, *DEFINED])
    try:
        call = ast.parse(f"f({rest}" if bracket else "f()", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError
        return POOL[name](**{str(setting.arg): ast.literal_eval(setting.value) for setting in call.keywords})
    except errors.Error:
        raise
    except (SyntaxError, ValueError, TypeError):
        settings = ", ".join(f"{f.name}={f.default!r}" for f in fields(POOL[name]))
        raise errors.BadValue(f"{method!r} cannot be read. Write it like '{name}({settings})'.") from None


def candidates(
    methods: Any, task: Task, space: Workspace, columns: Sequence[ColumnKey], *, online: bool
) -> list[Imputer]:
    """The whole pool with a few settings each, or the methods that are listed."""
    if methods is None:
        found = [variant for cls in POOL.values() for variant in cls.variants(task)]
        found += [imputer_for(name, space, columns) for name in DEFINED]
        return [imputer for imputer in found if imputer.online or not online]
    return listed_imputers(methods, space, columns, online=online)


def listed_imputers(
    methods: Any, space: Workspace, columns: Sequence[ColumnKey], *, online: bool
) -> list[Imputer]:
    listed = list(methods) if isinstance(methods, list | tuple) else [methods]
    found = [imputer_for(method, space, columns) for method in listed]
    if not found:
        raise errors.BadValue("methods is empty. List some, or leave it out for the whole pool.")
    for imputer in found:
        if online and not imputer.online:
            raise errors.BadValue(f"{imputer} reads later values, so it cannot be used with online=True.")
    return _named_apart(found)


def _named_apart(found: list[Imputer]) -> list[Imputer]:
    named: dict[str, Imputer] = {}
    for imputer in found:
        if isinstance(imputer, UserImputer) and str(imputer) in named:
            imputer = UserImputer(
                imputer.given, f"{imputer} {len(named) + 1}", imputer.online, imputer.space, imputer.columns
            )
        named.setdefault(str(imputer), imputer)
    return list(named.values())

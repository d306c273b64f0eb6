"""From a user's method to an imputer: a name with settings, a function or a scikit-learn imputer."""

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, TypeAlias, TypeVar, overload

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.common.registry import Registry, function_name
from dqlab.imputation.pool import POOL, Filler, Imputer
from dqlab.imputation.pool.base import each_series
from dqlab.imputation.task import Task
from dqlab.imputation.workspace import Workspace
from dqlab.table import times
from dqlab.table.labels import ColumnKey


class Estimator(Protocol):
    """A scikit-learn model, pipeline or imputer."""

    @property
    def fit(self) -> Callable[..., object]: ...


UsersMethod: TypeAlias = Callable[..., object] | Estimator
Method: TypeAlias = str | UsersMethod
Methods: TypeAlias = Method | Sequence[Method]
# A Mapping is invariant in its keys, so with Hashable a dict[str, str] would be refused.
MethodsByColumn: TypeAlias = Mapping[Any, Methods]
AUTO, LOOKUP = "auto", "lookup"
DEFINED: Registry[tuple[UsersMethod, bool]] = Registry("method", built_in=[(AUTO, LOOKUP), POOL])
M = TypeVar("M", bound=UsersMethod)


@overload
def define_imputer(imputer: M, *, name: str | None = None, online: bool = False) -> M: ...
@overload
def define_imputer(*, name: str | None = None, online: bool = False) -> Callable[[M], M]: ...
def define_imputer(
    imputer: M | None = None, *, name: str | None = None, online: bool = False
) -> M | Callable[[M], M]:
    """Add your own imputer to those that `impute` chooses from. It works as a decorator too.

    Parameters
    ----------
    imputer
        A scikit-learn imputer; or a function that gets one group's Series in order of time, and returns it
        filled. If the function has a second parameter, that gets the other columns.
    name
        Its name as a `method`. By default, the function's or the class's.
    online
        Your word that it reads no later row.

    Examples
    --------
    >>> @dqlab.define_imputer(online=True)
    ... def zero(values):
    ...     return values.fillna(0)
    >>> pd.DataFrame({"x": [1, None, 3]}).dq.impute(method="zero").data["x"].tolist()
    [1.0, 0.0, 3.0]
    """

    def define(given: M) -> M:
        _check_users(given)
        DEFINED.define(name or function_name(given), (given, bool(online)))
        return given

    return define if imputer is None else define(imputer)


def imputers() -> pd.DataFrame:
    """List the methods that `impute` chooses from, your own too.

    Returns
    -------
    pandas.DataFrame
        A row per `method`: whether it is `online`, whether it fills `numbers` and `categories`, its
        `settings` and its `meaning`.

    Examples
    --------
    >>> dqlab.imputers().set_index("method").loc["last", "online"].item()
    True
    """
    built_in = [
        (name, cls.online, cls.numbers, cls.categories, _settings(cls), cls) for name, cls in POOL.items()
    ]
    rows = [*built_in, *((name, online, True, True, "", given) for name, (given, online) in DEFINED.items())]
    frame = pd.DataFrame(rows, columns=["method", "online", "numbers", "categories", "settings", "meaning"])
    return frame.assign(meaning=[(inspect.getdoc(one) or "").partition("\n")[0] for one in frame["meaning"]])


def _settings(imputer: type[Imputer]) -> str:
    return ", ".join(f"{setting.name}={setting.default!r}" for setting in fields(imputer))


def _check_users(given: object) -> None:
    if isinstance(given, type) or not (
        callable(given) or (hasattr(given, "fit") and hasattr(given, "transform"))
    ):
        raise errors.BadType(
            f"A method is a name, a function, or an imputer such as KNNImputer(); not {given!r}."
        )


@dataclass(frozen=True, eq=False)
class UserImputer(Imputer):
    """It gets copies of the values as the user knows them."""

    categories = is_users = True
    given: UsersMethod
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
        assert callable(self.given)
        if _takes_two(self.given):
            columns = {at: encoding.decode(task.others[:, at]) for at, encoding in enumerate(encodings)}
            others = pd.DataFrame(columns, index=range(len(task))).set_axis(
                [k.label for k in features], axis=1
            )
            given.append(others.set_axis(index))
        answer: pd.Series = self.given(*given)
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


def as_method(imputer: Imputer) -> Method:
    """As `impute` takes it."""
    return (
        imputer.given if isinstance(imputer, UserImputer) and imputer.title not in DEFINED else str(imputer)
    )


def _takes_two(function: Callable[..., object]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return (
        sum(
            p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
            for p in parameters
        )
        > 1
    )


def imputer_for(method: Method, space: Workspace, columns: Sequence[ColumnKey]) -> Imputer:
    """`columns` are the one to fill and then its features."""
    if isinstance(method, str) and method not in DEFINED:
        return built_in(method)
    if isinstance(method, str):
        given, online = DEFINED[method]
        return UserImputer(given, method, online, space, columns)
    _check_users(method)
    defined = ((name, online) for name, (given, online) in DEFINED.items() if given is method)
    name, online = next(defined, (function_name(method), False))
    return UserImputer(method, name, online, space, columns)


def built_in(method: str) -> Imputer:
    name, bracket, rest = (part.strip() for part in method.partition("("))
    if name not in POOL:
        raise DEFINED.unknown(name)
    try:
        call = ast.parse(f"f({rest}" if bracket else "f()", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError
        return POOL[name](**{str(setting.arg): ast.literal_eval(setting.value) for setting in call.keywords})
    except errors.Error:
        raise
    except (SyntaxError, ValueError, TypeError):
        settings = _settings(POOL[name])
        raise errors.BadValue(f"{method!r} cannot be read. Write it like '{name}({settings})'.") from None


def candidates(
    methods: Methods | None, task: Task, space: Workspace, columns: Sequence[ColumnKey], *, online: bool
) -> list[Imputer]:
    """The pool with a few settings each, or the methods that are listed."""
    if methods is None:
        suited = [cls for cls in POOL.values() if task.is_ordered or not cls.uses_order]
        found = [variant for cls in suited for variant in cls.variants(task)]
        found += [imputer_for(name, space, columns) for name in DEFINED]
        return [imputer for imputer in found if imputer.online or not online]
    return listed_imputers(methods, space, columns, online=online)


def is_chosen_by_dqlab(method: Methods | MethodsByColumn) -> bool:
    """Whether it is "auto" or "lookup", for any column."""
    listed = method.values() if isinstance(method, Mapping) else [method]
    return any(isinstance(one, str) and one in (AUTO, LOOKUP) for one in listed)


def named_imputers(method: Methods | None, space: Workspace, *, online: bool) -> list[Imputer]:
    """None for "auto" and "lookup". These tell what the methods can do, and are not for running."""
    return (
        []
        if method is None or is_chosen_by_dqlab(method)
        else listed_imputers(method, space, [], online=online)
    )


def listed_imputers(
    methods: Methods, space: Workspace, columns: Sequence[ColumnKey], *, online: bool
) -> list[Imputer]:
    listed = methods if isinstance(methods, Sequence) and not isinstance(methods, str) else [methods]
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
            imputer = replace(imputer, title=f"{imputer} {len(named) + 1}")
        named.setdefault(str(imputer), imputer)
    return list(named.values())

"""The options that a user changes in the explorer. Each change can be undone, the latest first."""

import itertools
import weakref
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from dqlab.state.options import AUTO
from dqlab.table import meanings
from dqlab.table.labels import ColumnKey, as_key
from dqlab.views import wording
from dqlab.views.workspace import Workspace

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

MEANINGS = (*meanings.NAMES, *(word for word in meanings.DETAILS if word not in meanings.NAMES))


class Choice(NamedTuple):
    """`given` are the keywords of `dq.configure` that make it."""

    text: str
    given: Mapping[str, object]


class Change(NamedTuple):
    serial: int
    words: str
    before: Mapping[str, object]


# By the data explored, so that a change can still be undone after its cell is run again.
_CHANGES: "weakref.WeakKeyDictionary[DataQuality, list[Change]]" = weakref.WeakKeyDictionary()
_SERIALS = itertools.count()


def held(dq: "DataQuality", name: str) -> object:
    """An option as it was given."""
    options = dq.options
    return AUTO if options.is_automatic(name) else getattr(options, name)


def choose(workspace: Workspace, title: str, choice: Choice) -> None:
    before = {name: held(workspace.dq, name) for name in choice.given}
    if before != choice.given:
        _configure(workspace, choice.given)
        change = Change(next(_SERIALS), f"{title}: {choice.text}", before)
        _CHANGES.setdefault(workspace.original, []).append(change)


def choose_meaning(workspace: Workspace, column: ColumnKey, word: str) -> None:
    """With no `word`, the meaning is inferred again."""
    given = workspace.dq.options.meanings
    others = {label: one for label, one in given.items() if as_key(label) != column}
    choice = Choice(word or "automatic", {"meanings": others | ({column.label: word} if word else {})})
    choose(workspace, f"Meaning of {column}", choice)


def meaning_choices(dq: "DataQuality", column: ColumnKey) -> tuple[list[tuple[str, str]], str]:
    """The choices of a picker, and the chosen one."""
    given = {as_key(label): word for label, word in dq.options.meanings.items()}.get(column, "")
    inferred = "automatic" if given else f"{wording.meanings(dq)[dq.columns.index(column)]} (auto)"
    return [("", inferred), *((word, wording.meaning(word)) for word in MEANINGS)], given


def latest(workspace: Workspace) -> Change | None:
    return next(reversed(_CHANGES.get(workspace.original, [])), None)


def undo(workspace: Workspace, serial: int) -> None:
    """Only the latest change, so that a click that arrives twice undoes one."""
    if (change := latest(workspace)) and change.serial == serial:
        _CHANGES[workspace.original].pop()  # One that the data no longer allows must not block the rest.
        _configure(workspace, change.before)


def _configure(workspace: Workspace, given: Mapping[str, object]) -> None:
    configure: Callable[..., object] = workspace.dq.configure
    configure(**given)

"""The exceptions, warnings, and messages that carry their parts."""

import difflib
import inspect
import re
import warnings
from collections.abc import Iterable
from typing import Self

_CHOICES_LISTED = 12
_SHORTEST_FORM = 3
_INSIDE = re.compile(r"dqlab\.(?!views)|(contextlib|functools)$")


class Error(Exception):
    """The base of every error that dqlab raises. Each is also the matching built-in, such as ValueError.

    Examples
    --------
    >>> try:
    ...     pd.DataFrame({"price": [2, 4]}).dq.metric("mean", "prize")
    ... except dqlab.Error as error:
    ...     print(error)
    There is no column 'prize'. Did you mean 'price'? The choices are 'price'.
    """

    def __str__(self) -> str:
        # KeyError would put the message in quotes.
        return str(self.args[0]) if self.args else ""


class RowsUnavailable(Error, LookupError):
    """The answer needs rows or values that were not kept, as after `load` or beyond `keep_rows`."""


class UnknownName(Error, KeyError):
    """No such column, metric, group or data set."""


class NoSuchPlace(Error, IndexError):
    """A position is beyond the end of a list."""


class BadValue(Error, ValueError):
    """An argument, or the content of a file, cannot be used."""


class BadType(Error, TypeError):
    """An argument, or a column, is of a kind that cannot be used."""


class FileProblem(Error, OSError):
    """A file cannot be opened or written."""


class MissingFile(FileProblem, FileNotFoundError):
    """A file or its folder does not exist."""


class FileLocked(FileProblem):
    """Another process has the file's lock, so a later attempt may succeed."""


class DatabaseProblem(Error, OSError):
    """A database cannot be reached, or refuses a query."""


class MissingExtra(Error, ImportError):
    """An optional dependency is not installed."""


class MetricFailed(Error, RuntimeError):
    """A metric's function raised."""


class Stopped(Error, RuntimeError):
    """The user cancelled the work."""


class NotAllowed(Error, PermissionError):
    """A visitor tried what the owner of a dashboard has not allowed."""


class ValidationFailed(Error, ValueError):
    """A report did not pass."""

    report: object = None


def unknown(what: str, given: object, choices: Iterable[object]) -> UnknownName:
    """An error that names the bad input and the nearest valid choice."""
    options = list(choices)
    message = f"There is no {what} {given!r}."
    if not options:
        return UnknownName(f"{message} There are none to choose from.")
    folded = {str(option).casefold(): option for option in reversed(options)}
    if (nearest := _nearest(str(given).casefold(), list(folded))) is not None:
        message += f" Did you mean {folded[nearest]!r}?"
    # "And 1 more" would be no shorter than the choice that it hides.
    shown = options if len(options) <= _CHOICES_LISTED + 1 else options[:_CHOICES_LISTED]
    listed = ", ".join(map(repr, shown))
    more = f" and {len(options) - len(shown)} more" if len(shown) < len(options) else ""
    return UnknownName(f"{message} The choices are {listed}{more}.")


def _nearest(given: str, choices: list[str]) -> str | None:
    """A slip of the keys, or else a short form such as "sep", or else whatever is somewhat alike."""
    longer = [one for one in choices if len(given) >= _SHORTEST_FORM and one.startswith(given)]
    found = (
        difflib.get_close_matches(given, choices, n=1, cutoff=0.75)
        or sorted(longer, key=len)
        or difflib.get_close_matches(given, choices, n=1, cutoff=0.5)
    )
    return found[0] if found else None


def reason(cause: BaseException) -> str:
    """dqlab's own errors are whole sentences. Another needs its type to make sense."""
    return str(cause) if isinstance(cause, Error) else f"{type(cause).__name__}: {cause}"


def warn(message: str) -> None:
    """Points at the line that called dqlab, however deep the cause lies. A view is a caller too."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and _INSIDE.match(frame.f_globals.get("__name__", "")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def file_problem(action: str, path: object, cause: Exception) -> FileProblem:
    kind = MissingFile if isinstance(cause, FileNotFoundError) else FileProblem
    return kind(f"Cannot {action} {path}: {getattr(cause, 'strerror', None) or cause}.")


class Note(str):
    """A message with advice that needs Python. `fact` says the same without it, for a dashboard's visitor.

    `command` says it with the flags of the command line in place of keywords.

    >>> fact_of(ValueError(Note("No rows. Call sync.", fact="No rows."))), fact_of("No rules.")
    ('No rows.', 'No rules.')
    """

    fact: str
    command: str

    def __new__(cls, text: str, fact: str = "", command: str = "") -> Self:
        note = super().__new__(cls, text)
        note.fact, note.command = fact or text, command or text
        return note


def naming_option(before: str, option: str, after: str) -> Note:
    """A message that names an option between two texts, such as "max_gap=" or "online=True"."""
    flag = "--" + option.partition("=")[0].replace("_", "-")
    return Note(before + option + after, command=before + flag + after)


def for_command(message: str) -> str:
    return message.command if isinstance(message, Note) else message


def fact_of(said: str | Exception) -> str:
    message = said.args[0] if isinstance(said, Exception) and said.args else said
    return message.fact if isinstance(message, Note) else str(said)

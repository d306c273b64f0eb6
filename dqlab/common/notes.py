"""Messages that carry their parts, so that no code has to read one."""

from typing import Self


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

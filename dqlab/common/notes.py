"""Messages that carry their parts, so that no code has to read one."""

from typing import Self


class Note(str):
    """A message with advice that needs Python. `fact` says the same without it, for a dashboard's visitor.

    >>> fact_of(ValueError(Note("No rows. Call sync.", fact="No rows."))), fact_of("No rules.")
    ('No rows.', 'No rules.')
    """

    fact: str

    def __new__(cls, text: str, fact: str = "") -> Self:
        note = super().__new__(cls, text)
        note.fact = fact or text
        return note


def fact_of(said: str | Exception) -> str:
    message = said.args[0] if isinstance(said, Exception) and said.args else said
    return message.fact if isinstance(message, Note) else str(said)

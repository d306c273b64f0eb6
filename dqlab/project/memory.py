"""What a project remembers of a table between runs, beside its loads. It is bounded, and saved as JSON."""

import json
from dataclasses import dataclass, field, fields

from dqlab.common.types import Json
from dqlab.project.history.measures import LoadHistory


@dataclass(frozen=True)
class Memory:
    """The names of the fields are the saved format.

    `came` is when the latest load came, `zone` that of its stamps, and `cursor` is the source's own.
    `keys` has the keys whose hashes are stored, each with the number of loads that could not be read
    again when it was first needed.
    """

    history: LoadHistory = field(default_factory=LoadHistory)
    came: str | None = None
    zone: str | None = None
    cursor: Json = None
    keys: dict[str, int] = field(default_factory=dict)
    approvals: int = 0

    def to_bytes(self) -> bytes:
        held = {own.name: getattr(self, own.name) for own in fields(self)}
        return json.dumps(held | {"history": self.history.saved()}).encode()

    @classmethod
    def from_bytes(cls, saved: bytes | None) -> "Memory":
        if saved is None:
            return cls()
        held = json.loads(saved)
        return cls(**held | {"history": LoadHistory.loaded(held["history"])})

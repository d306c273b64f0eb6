"""What is saved with a load for later runs, beside its verdict."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields

from dqlab.common.types import Json
from dqlab.project.history.measures import LoadHistory
from dqlab.project.store import Load


@dataclass(frozen=True)
class Details:
    """The names of the fields are the saved format. Those from `measures` on are only for a failed load."""

    # What finds the load again in its source, if its name does not.
    where: str | None = None
    # Whether its night is known, and not just that of the run; and the first and last date of its stamps.
    is_dated: bool = False
    dates: Sequence[str] = ()
    # What it teaches if it is approved.
    measures: LoadHistory | None = None
    is_snapshot: bool = False
    is_copy: bool = False
    # It is judged again if its `Intake.basis` changes, or a parent gets some keys: the parent's name, the
    # key's and their hashes.
    basis: str = ""
    awaited: Sequence[tuple[str, str, list[int]]] = ()
    # The time that its freshness counts to. None if it came in a backlog, and need not be fresh.
    now: str | None = None

    def saved(self) -> dict[str, Json]:
        held = {own.name: value for own in fields(self) if (value := getattr(self, own.name))}
        return held | ({"measures": self.measures.saved()} if self.measures else {})

    @classmethod
    def of(cls, load: Load) -> "Details":
        held = json.loads(json.dumps(load.details))
        if "measures" in held:
            held["measures"] = LoadHistory.loaded(held["measures"])
        return cls(**{own.name: held[own.name] for own in fields(cls) if own.name in held})

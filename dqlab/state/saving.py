"""What a saved state holds: options, schema, batch ids and summaries, and never rows."""

import warnings
from dataclasses import replace
from typing import Any

from dqlab import errors
from dqlab.state import codec, envelope
from dqlab.state.by_cell import CellSummary
from dqlab.state.cells import Layout
from dqlab.state.column import ColumnSummary
from dqlab.state.duplicates import KEYS
from dqlab.state.joint import JOINT
from dqlab.state.need import Need, Revive, Scanner
from dqlab.state.options import Options
from dqlab.state.retention import lasting_needs
from dqlab.state.state import State
from dqlab.state.store import Store
from dqlab.state.windows import Width

USERS_PREFIX = "metric "


def to_bytes(state: State, revive: Revive, *, values: bool) -> bytes:
    needs = lasting_needs(state.schema, state.options)
    if not values:
        needs = [need for need in needs if need.scanner not in (KEYS, JOINT)]
    summaries = []
    for need, pieces in state.store.lasting(needs, revive).items():
        name = need.scanner.name
        if not values:
            # A hash gives a short value away, and a user's state may hold anything.
            if name in (KEYS.name, JOINT.name) or name.startswith(USERS_PREFIX):
                continue
            pieces = tuple(
                p.without_values() if isinstance(p, ColumnSummary | CellSummary) else p for p in pieces
            )
        if not name.startswith(USERS_PREFIX) or _can_be_saved(name, pieces):
            summaries.append([name, need.columns, pieces])
    layout = state.options.layout
    content = {
        "options": state.options.given(),
        "layout": layout and [layout.time, layout.width and str(layout.width), layout.zone, layout.by],
        "schema": state.schema,
        "batch_ids": state.batch_ids,
        "summaries": sorted(summaries, key=lambda entry: (entry[0], repr(entry[1]))),
    }
    try:
        return envelope.seal(content)
    except TypeError as cause:
        raise errors.BadType(f"A column label cannot be saved: it is {cause}. Rename it to text.") from cause


def from_bytes(saved: bytes, name: str) -> State:
    content = envelope.unseal(saved, name)
    try:
        options = Options(**content["options"])
        if content["layout"]:
            time, width, zone, by = content["layout"]
            options = replace(options, layout=Layout(time, width and Width.parse(width), zone, by))
        pieces = {Need(Scanner(scanner), columns): held for scanner, columns, held in content["summaries"]}
        return State(Store.without_rows(content["schema"], pieces), options, content["batch_ids"])
    except (KeyError, TypeError, ValueError, AttributeError) as cause:
        raise envelope.damaged(name, f"a part is missing or wrong ({cause})") from cause


def check_batch_id(batch_id: Any) -> None:
    try:
        hash(batch_id)
        codec.Writer().write(batch_id)
    except TypeError:
        raise errors.BadType(
            f"batch_id must be text, a number, a date, a path or a tuple, not {type(batch_id).__name__}."
        ) from None


def _can_be_saved(name: str, pieces: tuple[Any, ...]) -> bool:
    try:
        codec.Writer().write(pieces)
    except TypeError as cause:
        warnings.warn(
            f"The state of the {name} holds {cause}, which cannot be saved, so it is left out. "
            "Use numbers, text, lists, tuples, sets, dicts, NumPy arrays or Series.",
            stacklevel=5,
        )
        return False
    return True

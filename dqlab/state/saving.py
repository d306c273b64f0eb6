"""What a saved state holds: options, schema, batch ids, rules and summaries, and never rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from dqlab import errors
from dqlab.state import codec, envelope
from dqlab.state.batch_ids import BatchIds
from dqlab.state.by_cell import CellSummary, cell_need
from dqlab.state.cells import Layout
from dqlab.state.column import ColumnSummary
from dqlab.state.duplicates import KEYS
from dqlab.state.grid import grid_of
from dqlab.state.joint import JOINT
from dqlab.state.losses import Losses
from dqlab.state.need import Need, Revive, Scanner
from dqlab.state.options import Options
from dqlab.state.state import State
from dqlab.state.store import Store
from dqlab.state.weighting import Weighting
from dqlab.state.windows import Width

T = TypeVar("T")
USERS_PREFIX = "metric "


def to_bytes(state: State, revive: Revive, tracking: Any, *, values: bool) -> bytes:
    """`tracking` is plain data, from a part that lies above the state."""
    needs = state.lasting_needs(state.schema, state.options)
    # A hash gives a short value away, and a user's state may hold anything.
    private = () if values else (KEYS.name, JOINT.name, "stamps", USERS_PREFIX)
    needs = [need for need in needs if not need.scanner.name.startswith(private)]
    summaries = []
    for need, pieces in state.store.lasting(needs, revive).items():
        name = need.scanner.name
        if name.startswith(private):
            continue
        pieces = pieces if values else tuple(map(_without_values, pieces))
        if not name.startswith(USERS_PREFIX) or _can_be_saved(name.rpartition(" ")[0], pieces):
            summaries.append([name, need.columns, need.scanner.call, pieces])
    layout = state.options.layout
    content = {
        "options": state.options.given(),
        "layout": layout and [layout.time, layout.width and str(layout.width), layout.zone, layout.by],
        "schema": state.schema,
        "weighting": state.weighting.saved(lambda: grid_of(state.store, state.layout).ages),
        "batch_ids": state.batch_ids.saved(values=values),
        "arrivals": state.arrivals,
        "has_ranges": state.store.has_ranges,
        "appends": state.appends,
        "cutoff": state.cutoff,
        "rules": state.rules and state.rules.saved(values=values),
        "turnover": [state.turnover, state.version],
        "tracking": tracking,
        "summaries": sorted(summaries, key=lambda entry: (entry[0], repr(entry[1]))),
    }
    if state.losses:
        content["losses"] = state.losses.saved(values=values)
    try:
        return envelope.seal(content)
    except TypeError as cause:
        raise errors.BadType(f"A column label cannot be saved: it is {cause}. Rename it to text.") from cause


def from_bytes(saved: bytes, name: str, finish: Callable[[State, Any, Any], T]) -> T:
    """`finish` gets the state, and the saved rules and tracking."""
    content = envelope.unseal(saved, name)
    try:
        options = Options(**content["options"])
        if content["layout"]:
            time, width, zone, by = content["layout"]
            options = replace(options, layout=Layout(time, width and Width.parse(width), zone, by))
        pieces = {
            Need(Scanner(kind, call=call), columns): held
            for kind, columns, call, held in content["summaries"]
        }
        has_ranges = content["has_ranges"] if "has_ranges" in content else _has_ranges(pieces, content)
        store = Store.without_rows(content["schema"], pieces, has_ranges=has_ranges)
        weighting, batch_ids = Weighting.loaded(content["weighting"]), BatchIds.loaded(content["batch_ids"])
        state = State(store, options, weighting, batch_ids, content["appends"], content["cutoff"])
        # Format version 1 has none of these.
        turnover, version = content.get("turnover", (state.schema.rows, 1))
        losses = Losses.loaded(content.get("losses", ()))
        state = replace(state, turnover=turnover, version=version, losses=losses)
        state = replace(state, arrivals=content.get("arrivals", ()))
        return finish(state, content.get("rules"), content.get("tracking"))
    except (KeyError, TypeError, ValueError, AttributeError) as cause:
        raise envelope.damaged(name, f"a part is missing or wrong ({cause})") from cause


def _has_ranges(pieces: dict[Need, Any], content: dict[str, Any]) -> bool:
    """Before format version 3, it shows only in there being more windows than batches."""
    held = pieces.get(cell_need(Layout()).by_name(), ())
    return bool(sum(len(set(piece.cells.windows.tolist())) for piece in held) > content["appends"])


def _without_values(summary: Any) -> Any:
    if isinstance(summary, CellSummary):
        return summary.without_values
    return summary.without_values() if isinstance(summary, ColumnSummary) else summary


def _can_be_saved(name: str, pieces: tuple[Any, ...]) -> bool:
    try:
        codec.Writer().write(pieces)
    except TypeError as cause:
        errors.warn(
            f"The state of the {name} holds {cause}, which cannot be saved, so it is left out. "
            "Use numbers, text, lists, tuples, sets, dicts, NumPy arrays or Series."
        )
        return False
    return True

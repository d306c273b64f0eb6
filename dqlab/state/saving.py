"""What a saved state holds: options, schema, batch ids, rules and summaries, and never rows."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from enum import Enum
from typing import Any, TypeVar

from dqlab.common import errors
from dqlab.engines.cache import SummaryCache
from dqlab.engines.read_errors import ReadErrors
from dqlab.state import codec, container, withholding
from dqlab.state.batch_ids import BatchIds
from dqlab.state.options import Options
from dqlab.state.row_results import RowResults
from dqlab.state.state import Roles, SavableRules, State
from dqlab.state.users import users_needs
from dqlab.state.weighting import Weighting
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.cells import Layout
from dqlab.summaries.request import SavedAggregator, Summaries, SummaryRequest
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.table.schema import Schema

T = TypeVar("T")


class Disclosure(Enum):
    """How much of the values a saved state holds."""

    ALL, SHOWN_IN_APP, NONE = range(3)


def to_bytes(
    state: State,
    kept: dict[SummaryRequest, tuple[object, ...]],
    disclosure: Disclosure,
    *,
    tracking: object,
    recorded: dict[Hashable, object],
) -> bytes:
    """`kept` are the `saved_summaries`. `tracking` and `recorded` are plain data, from the layers above."""
    is_whole = disclosure is Disclosure.ALL
    summaries = [
        [need.scanner.name, need.columns, need.scanner.call, pieces]
        for need, pieces in kept.items()
        if need.scanner.call is None or _can_be_saved(need.scanner.call[0], pieces)
    ]
    layout = state.options.layout
    # Months differ in length, so their ages are any number of days.
    step = (layout.width.micros or times.DAY) if layout and layout.width else 1
    content = {
        "options": state.options.saved(),
        "layout": layout and [layout.time, layout.width and str(layout.width), layout.zone, layout.by],
        "schema": state.schema if disclosure is not Disclosure.NONE else _without_causes(state.schema),
        "weighting": state.weighting.saved(lambda: state.grid.ages, step),
        "batch_ids": state.batch_ids.saved(values=is_whole),
        "arrivals": state.arrivals,
        "has_ranges": state.store.has_ranges,
        "unbatched": state.store.unbatched,
        "appends": state.appends,
        "cutoff": state.cutoff,
        "rules": state.rules and _saved_rules(state.rules, disclosure),
        "roles": list(state.roles),
        "row_results": state.row_results.saved(values=is_whole),
        "recorded": recorded,
        "turnover": [state.turnover, state.version],
        "tracking": tracking,
        "summaries": sorted(summaries, key=lambda entry: (entry[0], repr(entry[1]))),
    }
    if state.losses:
        content["losses"] = state.losses.saved(values=is_whole)
    try:
        return container.dumps(content)
    except TypeError as cause:
        raise errors.BadType(f"A column label cannot be saved: it is {cause}. Rename it to text.") from cause


def from_bytes(saved: bytes, name: str, finish: Callable[[State, Any, Any], T]) -> T:
    """`finish` gets the state, and the saved rules and tracking."""
    content = container.loads(saved, name)
    try:
        options = Options.loaded(content["options"])
        if content["layout"]:
            time, width, zone, by = content["layout"]
            options = replace(
                options, layout=Layout(time, width and Width.parse(width), zone, by, rows=options.window_rows)
            )
        pieces = {
            SummaryRequest(SavedAggregator(kind, call), columns): held
            for kind, columns, call, held in content["summaries"]
        }
        has_ranges = (
            content["has_ranges"] if "has_ranges" in content else _has_ranges(pieces, content["appends"])
        )
        store = SummaryCache.without_rows(
            content["schema"], pieces, has_ranges=has_ranges, unbatched=content.get("unbatched", ())
        )
        weighting, batch_ids = Weighting.loaded(content["weighting"]), BatchIds.loaded(content["batch_ids"])
        state = State(
            store, options, batch_ids=batch_ids, appends=content["appends"], cutoff=content["cutoff"]
        )
        state = state.weighted_by(weighting)
        # Format version 1 has none of these.
        turnover, version = content.get("turnover", (state.schema.rows, 1))
        losses = ReadErrors.loaded(content.get("losses", ()))
        state = replace(state, turnover=turnover, version=version, losses=losses)
        state = replace(state, arrivals=content.get("arrivals", ()), roles=Roles(*content.get("roles", ())))
        state = replace(state, row_results=RowResults.loaded(*content.get("row_results", ({}, {}))))
        store.recorded = content.get("recorded", {})
        return finish(state, content.get("rules"), content.get("tracking"))
    except (KeyError, TypeError, ValueError, AttributeError) as cause:
        raise container.damaged(name, f"a part is missing or wrong ({cause})") from cause


def _has_ranges(pieces: Summaries, appends: int) -> bool:
    """Before format version 3, it shows only in there being more windows than batches."""
    held = pieces.get(cell_need(Layout()).by_name(), ())
    return bool(sum(len(set(piece.cells.windows.tolist())) for piece in held) > appends)


def saved_summaries(state: State, disclosure: Disclosure) -> dict[SummaryRequest, tuple[Any, ...]]:
    needs = state.lasting_needs(state.schema, state.options)
    if disclosure is Disclosure.ALL:
        return state.store.lasting([*users_needs(state.store), *needs])
    needs = [need for need in needs if not withholding.is_private(need)]
    known = {need.by_name() for need in needs}
    whole = {need: pieces[0] for need, pieces in state.store.lasting(needs).items() if need in known}
    withhold = withholding.without_values if disclosure is Disclosure.NONE else withholding.for_app
    return {need: (summary,) for need, summary in withhold(whole).items()}


def _saved_rules(rules: SavableRules, disclosure: Disclosure) -> dict[str, object]:
    saved = dict(rules.saved(values=disclosure is not Disclosure.NONE))
    if disclosure is Disclosure.SHOWN_IN_APP:
        # A rejected rule may list far more values than its name shows.
        bare = rules.saved(values=False)
        saved |= {name: bare[name] for name in ("rejected", "withheld")}
    return saved


def _without_causes(schema: Schema) -> Schema:
    """An exception may quote a cell."""
    return replace(schema, problems={key: f"The values of {key} cannot be read." for key in schema.problems})


def _can_be_saved(metric: str, pieces: tuple[object, ...]) -> bool:
    try:
        codec.Writer().write(pieces)
    except TypeError as cause:
        errors.warn(
            f"The state of the metric {metric} holds {cause}, which cannot be saved, so it is left out. "
            "Use numbers, text, lists, tuples, sets, dicts, NumPy arrays or Series."
        )
        return False
    return True

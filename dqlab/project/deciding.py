"""What a person decides of a failed load: that it was right after all, or that it is to be forgotten."""

from dataclasses import replace

from dqlab.common import display, errors
from dqlab.project.details import Details
from dqlab.project.intake import learned, predecessors
from dqlab.project.memory import Memory
from dqlab.project.store import OPEN, Load, Store


def approve(store: Store, table: str, batch: str | Load | None) -> Load:
    """All that it teaches was saved when it failed, so its file need not be there."""
    with store.writing(table) as writer:
        load = _failed(store, table, batch)
        if (details := Details.of(load)).measures is None:
            raise errors.BadValue(f"{load.batch} could not be read, so it cannot be approved. {load.message}")
        is_snapshot, memory = details.is_snapshot, Memory.from_bytes(store.state(table))
        memory = learned(memory, details.measures.as_approved(), is_snapshot=is_snapshot)
        earlier = predecessors(store, table, load.batch, is_snapshot=is_snapshot)
        state = replace(memory, approvals=memory.approvals + 1).to_bytes()
        return writer.approve(load.id, state=state, replaces=[one.id for one in earlier])


def discard(store: Store, table: str, batch: str | None) -> Load:
    with store.writing(table) as writer:
        writer.close([(load := _failed(store, table, batch)).id])
        return load


def _failed(store: Store, table: str, batch: str | Load | None) -> Load:
    """A file's name may be given without its folders or its ending, if only one failed load fits."""
    failed = {one.batch: one for one in store.loads(table, statuses=OPEN) if one.batch}
    if isinstance(batch, Load):
        if batch.batch not in failed or failed[batch.batch].id != batch.id:
            raise errors.BadValue("This load has been approved, discarded or judged again since.")
        return failed[batch.batch]
    fitting = [name for name in failed if batch is None or batch in _short_forms(name)]
    if batch in failed or len(fitting) == 1:
        return failed[batch if batch in failed else fitting[0]]
    if fitting:
        listed = display.listing(list(map(repr, fitting)), 10)
        raise errors.BadValue(f"Several loads of {table} have failed. Name one of {listed}.")
    if not failed:
        raise errors.UnknownName(f"No load of {table} awaits a decision.")
    raise errors.unknown(f"failed load of {table} named", batch, failed)


def _short_forms(batch: str) -> set[str]:
    name = batch.rpartition("/")[2]
    return {name, name.partition(".")[0], batch.rpartition(".")[0]}

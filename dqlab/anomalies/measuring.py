"""One metric's value, plain or weighted."""

from dqlab.anomalies.weights import window_weights
from dqlab.common import errors
from dqlab.metrics import scoped, weighted
from dqlab.metrics.measurement import Measurement, require_rows
from dqlab.metrics.request import MetricRequest
from dqlab.metrics.scope import Scope
from dqlab.state.state import State

_WAYS = {"rows": weighted.over_rows, "windows": weighted.over_windows}


def measure(
    state: State, request: MetricRequest, scope: Scope, way: str | None, *, exact: bool
) -> Measurement:
    if way is not None and not (isinstance(way, str) and way in _WAYS):
        raise errors.BadValue(f"weighted= is None, 'rows' or 'windows', not {way!r}.")
    if way is None or request.need is None:
        return require_rows(scoped.measure(state.store, request, scope, exact=exact))
    return require_rows(_WAYS[way](state, request, scope, window_weights(state), exact=exact))

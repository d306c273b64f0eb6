from typing import Any

from dqlab.constraints.suite import Suite


def suggest(*_: Any) -> Suite:
    return Suite()

"""The steps of a pipeline. Each also takes `name`, `input` and `output`.

`input` is "source" or another step's output; left out, it is that of the step listed before. `output` is the
step's name unless given.
"""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from dqlab.common.registry import import_all
from dqlab.pipelines.kinds.base import KINDS

if TYPE_CHECKING:  # Only for editors and the API reference. A step works without a line here.
    from dqlab.pipelines.kinds.aggregate import Aggregate as aggregate
    from dqlab.pipelines.kinds.cast import Cast as cast
    from dqlab.pipelines.kinds.clean import Clean as clean
    from dqlab.pipelines.kinds.columns import Derive as derive
    from dqlab.pipelines.kinds.columns import Filter as filter
    from dqlab.pipelines.kinds.columns import Select as select
    from dqlab.pipelines.kinds.function import Function as function
    from dqlab.pipelines.kinds.histogram import Histogram as histogram
    from dqlab.pipelines.kinds.impute import ImputeStep as impute
    from dqlab.pipelines.kinds.join import Join as join
    from dqlab.pipelines.kinds.profile import ProfileStep as profile
    from dqlab.pipelines.kinds.validate import Validate as validate

import_all("dqlab.pipelines.kinds")
globals().update(KINDS)
__all__ = sorted(KINDS)

"""The steps of a pipeline. Each also takes `name`, `input` and `output`.

`input` is "source" or another step's output; left out, it is that of the step listed before. `output` is the
step's name unless given.
"""

from dqlab.pipelines.kinds.aggregating import Aggregate as aggregate
from dqlab.pipelines.kinds.casting import Cast as cast
from dqlab.pipelines.kinds.cleaning import Clean as clean
from dqlab.pipelines.kinds.columns import Derive as derive
from dqlab.pipelines.kinds.columns import Filter as filter
from dqlab.pipelines.kinds.columns import Select as select
from dqlab.pipelines.kinds.imputing import ImputeStep as impute
from dqlab.pipelines.kinds.joining import Join as join
from dqlab.pipelines.kinds.users import Function as function
from dqlab.pipelines.kinds.validating import Validate as validate
from dqlab.pipelines.kinds.watching import Histogram as histogram
from dqlab.pipelines.kinds.watching import ProfileStep as profile

__all__ = [
    "aggregate",
    "cast",
    "clean",
    "derive",
    "filter",
    "function",
    "histogram",
    "impute",
    "join",
    "profile",
    "select",
    "validate",
]

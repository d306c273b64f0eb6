"""Steps as a script that runs as it is pasted into the user's session."""

import re
import sys
from collections.abc import Sequence

import pandas as pd

from dqlab.quality import DataQuality
from dqlab.quality.steps.step import Step, joined

# What the literals of values may need, by the text that they start with.
_IMPORTS = {
    "datetime.": "import datetime",
    "zoneinfo.": "import zoneinfo",
    "Decimal(": "from decimal import Decimal",
    "np.": "import numpy as np",
    "pd.": "import pandas as pd",
}
_RESULT = "cleaned"


def script(steps: Sequence[Step], dq: DataQuality) -> str:
    """The steps stand in a function, so that they take none of the user's names, such as `dq`."""
    lines = []
    for at, step in enumerate(steps):
        lines.append(f"# {at + 1}. {step}")
        if not any(map(joined, steps[at + 1 : at + 2])):
            lines += ["dq = dqlab.DataQuality(data)", *step.code()]
    body = "".join(f"    {line}\n" for line in [*lines, "return data"])
    imports = [line for start, line in _IMPORTS.items() if re.search(rf"\b{re.escape(start)}", body)]
    source = _source(dq)
    result = f"{_RESULT}_again" if source and source.partition(".")[0] == _RESULT else _RESULT
    call = f"{result} = apply_steps({source or 'df'})"
    remark = "" if source else "  # df is the table that was explored."
    return "\n".join(
        [*imports, "import dqlab", "", "", f"def apply_steps(data):\n{body}", "", call + remark, ""]
    )


def name_of(dq: DataQuality) -> str | None:
    """An expression for it in the user's session, such as ``df.dq``. None if no name leads to it."""
    # IPython keeps each output under a name such as _3. Its plain underscores move on with every cell.
    named = [(name, held) for name, held in vars(sys.modules["__main__"]).copy().items() if name.strip("_")]
    frames = [
        f"{name}.dq" for name, held in named if isinstance(held, pd.DataFrame) and dq._holder.follows(held)
    ]
    found = [*frames, *(name for name, held in named if held is dq)]
    return min(found, key=lambda name: name.startswith("_"), default=None)


def _source(dq: DataQuality) -> str | None:
    """An expression for its rows. Batches and expiry make them other than those of a followed frame."""
    if (name := name_of(dq)) is None:
        return None
    is_the_frame = name.endswith(".dq") and not dq.has_batches and dq._state.cutoff is None
    return name.removesuffix(".dq") if is_the_frame else f"{name}.clean([]).data"

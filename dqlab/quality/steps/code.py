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


def _source(dq: DataQuality) -> str | None:
    """An expression for the rows of `dq`, by the names in the user's session. None if it has no name."""
    session = vars(sys.modules["__main__"]).copy()
    # IPython keeps each output under a name such as _3. Its plain underscores move on with every cell.
    names = sorted((name for name in session if name.strip("_")), key=lambda name: name.startswith("_"))
    for name in names:
        if isinstance(held := session[name], pd.DataFrame) and dq._holder.follows(held):
            is_all = not dq.has_batches and dq.metric("rows") == len(held)
            return name if is_all else f"{name}.dq.clean([]).data"
    return next((f"{name}.clean([]).data" for name in names if session[name] is dq), None)

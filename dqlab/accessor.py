"""`df.dq`: the frame's own DataQuality, which follows its edits."""

from typing import Any

import pandas as pd

_SLOT = "_dqlab"


@pd.api.extensions.register_dataframe_accessor("dq")
def _attach(frame: pd.DataFrame) -> Any:
    """The DataQuality of this frame."""
    # In the frame's own __dict__ it is freed with the frame, and copies and pickles do not inherit it.
    if _SLOT not in frame.__dict__:
        from dqlab.quality import following

        frame.__dict__.setdefault(_SLOT, following(frame))
    return frame.__dict__[_SLOT]

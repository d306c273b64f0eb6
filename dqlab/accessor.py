"""`df.dq`: the frame's own DataQuality, which follows its edits."""

import pandas as pd

from dqlab import quality

_SLOT = "_dqlab"


@pd.api.extensions.register_dataframe_accessor("dq")
def _attach(frame: pd.DataFrame) -> quality.DataQuality:
    """The DataQuality of this frame."""
    # In the frame's own __dict__ it is freed with the frame, and copies and pickles do not inherit it.
    held = frame.__dict__.get(_SLOT)
    return held or frame.__dict__.setdefault(_SLOT, quality.following(frame))

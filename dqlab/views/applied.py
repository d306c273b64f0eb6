"""The latest result of an Impute tab, for as long as its DataQuality lives.

It is not kept on the view, because `df.dq` as a cell's last line leaves the user no handle on that.
"""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from dqlab.imputation.result import Imputation
    from dqlab.quality import DataQuality

LATEST: "WeakKeyDictionary[DataQuality, Imputation]" = WeakKeyDictionary()

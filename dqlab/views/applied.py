"""The latest results of the Impute and Repair tabs, for as long as their DataQuality lives.

They are not kept on the view, because `df.dq` as a cell's last line leaves the user no handle on that.
"""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from dqlab.imputation.result import Imputation
    from dqlab.quality import DataQuality
    from dqlab.repair.cleaning import Cleaning

LATEST: "WeakKeyDictionary[DataQuality, Imputation]" = WeakKeyDictionary()
CLEANED: "WeakKeyDictionary[DataQuality, Cleaning]" = WeakKeyDictionary()

"""`df.dq`: the frame's own DataQuality, which follows its edits. Dask's dataframes get it too."""

import importlib.util
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from dask.dataframe import DataFrame as DaskFrame

_SLOT = "_dqlab"
_DASK = "dask.dataframe"


@pd.api.extensions.register_dataframe_accessor("dq")
def _attach(frame: pd.DataFrame) -> object:
    """The DataQuality of this frame."""
    # In the frame's own __dict__ it is freed with the frame, and copies and pickles do not inherit it.
    if _SLOT not in frame.__dict__:
        from dqlab.quality import following

        frame.__dict__.setdefault(_SLOT, following(frame))
    return frame.__dict__[_SLOT]


def _attach_to_partitions(frame: "DaskFrame") -> object:
    """The DataQuality of this Dask dataframe."""
    from dqlab.scanning.partitioned import OfPartitions

    return OfPartitions(frame)  # Dask keeps it in the frame's __dict__.


def _register_with_dask() -> None:
    from dask.dataframe.extensions import register_dataframe_accessor

    register_dataframe_accessor("dq")(_attach_to_partitions)


class _DaskWatcher:
    """Importing Dask takes a second, so it is left to the user. This finder notices when they do."""

    def __init__(self) -> None:
        self._is_looking = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != _DASK or self._is_looking:
            return None
        self._is_looking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_looking = False
        if spec is not None and spec.loader is not None:
            spec.loader = _Registering(spec.loader)  # type: ignore[assignment]
        return spec


class _Registering:
    """A loader that registers the accessor once the real one is done. Loaders may be shared, so it wraps."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        if _WATCHER in sys.meta_path:
            sys.meta_path.remove(_WATCHER)
            _register_with_dask()


_WATCHER = _DaskWatcher()
if sys.modules.get(_DASK) is not None:
    _register_with_dask()
else:
    sys.meta_path.insert(0, _WATCHER)

"""`df.dq`: the frame's own DataQuality, which follows its edits. Dask's dataframes get it too."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.abc import Loader

    import pandas as pd
    from dask.dataframe import DataFrame as DaskFrame

_SLOT = "_dqlab"


def _attach(frame: "pd.DataFrame") -> object:
    """The DataQuality of this frame."""
    # In the frame's own __dict__ it is freed with the frame, and copies and pickles do not inherit it.
    if _SLOT not in frame.__dict__:
        from dqlab.quality import following

        frame.__dict__.setdefault(_SLOT, following(frame))
    return frame.__dict__[_SLOT]


def _attach_to_partitions(frame: "DaskFrame") -> object:
    """The DataQuality of this Dask dataframe."""
    from dqlab.engines.sources import Partitions
    from dqlab.quality import following

    return following(Partitions(frame))  # Dask keeps it in the frame's __dict__.


class _ImportWatcher:
    """Registers the accessor once `module` is imported. That is slow, so it is left to whoever needs it."""

    def __init__(self, module: str, extensions: str, attach: Callable[..., object]) -> None:
        self._module, self._extensions, self._attach, self._is_looking = module, extensions, attach, False

    def start(self) -> None:
        if sys.modules.get(self._module) is None:
            sys.meta_path.insert(0, self)
        else:
            self._register()

    def _register(self) -> None:
        importlib.import_module(self._extensions).register_dataframe_accessor("dq")(self._attach)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._module or self._is_looking:
            return None
        self._is_looking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_looking = False
        if spec is not None and spec.loader is not None:
            spec.loader = _Notifying(spec.loader, self._finish)  # type: ignore[assignment]
        return spec

    def _finish(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            self._register()


class _Notifying:
    """A loader that calls `done` after the real one. Loaders may be shared, so it wraps."""

    def __init__(self, loader: "Loader", done: Callable[[], None]) -> None:
        self._loader, self._done = loader, done

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None:  # Some tools find a package's files by the class of its loader.
            module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._done()


_ImportWatcher("pandas", "pandas.api.extensions", _attach).start()
_ImportWatcher("dask.dataframe", "dask.dataframe.extensions", _attach_to_partitions).start()

"""The files that a state was read from, so that a dashboard can tell when it has fallen behind them."""

import contextlib
import glob
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Origin:
    """`path` is a file, a folder or a pattern. `versions` has each file's name, size and time of change."""

    path: Path
    versions: frozenset[tuple[str, int, int]]

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> "Origin":
        """Call it before reading, so that a change during the read is noticed."""
        whole, versions = Path(path).expanduser().absolute(), set()
        for found in [whole] if whole.exists() else map(Path, glob.glob(str(whole), recursive=True)):
            for file in found.rglob("[!.]*") if found.is_dir() else [found]:
                with contextlib.suppress(OSError):
                    if file.is_file():
                        versions.add((str(file), (status := file.stat()).st_size, status.st_mtime_ns))
        return cls(whole, frozenset(versions))

    def now(self) -> "Origin":
        return Origin.of(self.path)

    def change(self) -> str:
        """What has become of the files, in words; empty if they are as they were."""
        if (versions := self.now().versions) == self.versions:
            return ""
        return f"{self.path.name} has {'changed' if versions else 'been removed'} since it was read"

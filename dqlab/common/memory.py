"""How much memory there is, for calls that refuse what cannot fit."""

import contextlib
import functools
from pathlib import Path

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@functools.cache
def total() -> int:
    """In bytes: the machine's, or its container's if that has less."""
    import psutil

    sizes = [int(psutil.virtual_memory().total)]
    with contextlib.suppress(OSError, ValueError):  # There is no container, or its limit is "max".
        sizes.append(int(_CONTAINER_LIMIT.read_text()))
    return min(sizes)


def spelled(size: float) -> str:
    """
    >>> spelled(3 << 29), spelled(512 << 20)
    ('1.5 GB', '512 MB')
    """
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{size / 2**20:,.0f} MB"

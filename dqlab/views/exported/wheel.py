"""The installed dqlab as a wheel. No package index has it, and a path would hold on this machine only."""

import base64
import hashlib
import io
import re
import zipfile
from importlib import metadata
from pathlib import Path

from dqlab.common import errors

_WHEEL = b"Wheel-Version: 1.0\nGenerator: dqlab\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def of_this_package() -> tuple[str, str, bytes]:
    """Its version, its file's name and its content.

    The version ends with a digest of the code. PyPI takes no such version, so no stranger's upload can match.
    """
    try:
        installed = metadata.distribution("dqlab")
    except metadata.PackageNotFoundError:
        raise errors.MissingFile(
            "An app takes dqlab along, so dqlab must be installed with pip first."
        ) from None
    home = Path(__file__).parents[2]
    files = {
        path.relative_to(home.parent).as_posix(): path.read_bytes()
        for path in sorted(home.rglob("*"))
        if path.is_file()
        and not any(part.startswith((".", "__pycache__")) for part in path.relative_to(home).parts)
    }
    version = (
        f"{installed.version.partition('+')[0]}+app{hashlib.sha256(b''.join(files.values())).hexdigest()[:8]}"
    )
    info = f"dqlab-{version}.dist-info"
    described = installed.read_text("METADATA") or ""
    files[f"{info}/METADATA"] = re.sub(
        r"(?m)^Version: .*", f"Version: {version}", described, count=1
    ).encode()
    files[f"{info}/entry_points.txt"] = (installed.read_text("entry_points.txt") or "").encode()
    for name in installed.metadata.get_all("License-File") or ():
        files[f"{info}/licenses/{name}"] = (installed.read_text(f"licenses/{name}") or "").encode()
    files[f"{info}/WHEEL"] = _WHEEL
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return version, f"dqlab-{version}-py3-none-any.whl", sink.getvalue()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")

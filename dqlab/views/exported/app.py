"""A dashboard as a folder that `panel serve` runs on another machine: its script, data and wheel."""

import base64
import contextlib
import copy
import hashlib
import io
import re
import warnings
import zipfile
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from dqlab import recording
from dqlab.common import display, errors
from dqlab.state.saving import Disclosure
from dqlab.state.state import State
from dqlab.table.frames import to_table
from dqlab.table.schema import Schema
from dqlab.table.table import Table
from dqlab.views.exported import loading

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_APP = '''"""A dqlab dashboard. In this folder:

    pip install -r requirements.txt
    panel serve app.py --address 127.0.0.1

Then open http://localhost:5006/app. Without --address, Panel serves it to your whole network.
"""

from pathlib import Path

import panel as pn

from dqlab.views.exported.loading import open_app

HERE = Path(__file__).parent


def load():
{steps}
    return dq


# The files are read once. Each visitor has their own sliders, and cannot change the rules.
pn.state.as_cached(str(HERE), load).dashboard(editable=False).servable()
'''
_REQUIREMENTS = """# dqlab comes from the wheel beside this file, and what it needs from your package index.
--find-links .
dqlab=={version}
"""


def write(dq: "DataQuality", folder: Path, *, rows: bool) -> None:
    _check_empty(folder)
    files = _files(copy.copy(dq), rows)
    is_new, written = not folder.exists(), []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            with (folder / name).open("xb") as file:
                written.append(folder / name)
                file.write(content)
    except BaseException as cause:
        with contextlib.suppress(OSError):
            for path in written:
                path.unlink()
            for inner in {path.parent for path in written} - {folder}:
                inner.rmdir()
            if is_new:
                folder.rmdir()
        if isinstance(cause, OSError):
            raise errors.file_problem("export to", folder, cause) from cause
        raise


def _check_empty(folder: Path) -> None:
    try:
        is_taken = folder.exists() and any(folder.iterdir())
    except OSError as cause:
        raise errors.file_problem("export to", folder, cause) from cause
    if is_taken:
        raise errors.FileProblem(
            f"Cannot export to {folder}: it is not empty. Name a new or an empty folder."
        )


def _files(dq: "DataQuality", rows: bool) -> dict[str, bytes]:
    state, rules, weights = dq._state, dq.constraints, dq.weights
    steps = [
        f"dq = open_app(HERE)  # state.dq and rules.yaml, {'and the rows' if rows else 'with no rows'}",
        f"dq.weights.anomalous = {weights.anomalous!r}",
        f"dq.weights.sensitivity = {weights.sensitivity!r}",
    ]
    files = parquet_files(state) if rows else {}
    lacking = list(dict.fromkeys(need for rule in rules for need in rule.outside_needs))
    steps += [f"# The rules need {need}." for need in lacking]
    files["rules.yaml"] = rules.to_yaml().encode()
    if rows:
        batches: recording.Recorded = {loading.BATCHES: loading.batches_of(state.store)}
        files["state.dq"] = recording.to_bytes(state, dq._tracker, Disclosure.ALL, batches)
        # With no rows, the app checks no rule: it shows the last check.
        if lacking:
            errors.warn(f"The app's rules need {display.listing(lacking, 10)}. Add that to its app.py.")
    else:
        files["state.dq"] = recording.to_bytes(state, dq._tracker, Disclosure.SHOWN_IN_APP)
    version, name, package = wheel_of_dqlab()
    script = _APP.format(steps="\n".join(f"    {step}" for step in steps))
    return files | {
        name: package,
        "requirements.txt": _REQUIREMENTS.format(version=version).encode(),
        "app.py": script.encode(),
    }


_ADVICE = "Clean or rename it, or export with rows=False."


def parquet_files(state: State) -> dict[str, bytes]:
    """Batches stay apart if they are the windows, or if one table would change their columns or types."""
    store = state.store
    if not store.has_rows:
        raise store.rows_unavailable()
    parts = [(_frame(part.table, part.schema), part.schema) for part in (store.base, *store.appended.kept)]
    types = [frame.dtypes for frame, _ in parts if frame.shape != (0, 0)]
    if len(parts) > 1 and state.layout.time is not None and all(own.equals(types[0]) for own in types):
        parts = [(store.rows().to_frame(), state.schema)]
    names = ["rows.parquet", *(f"batches/{number:07}.parquet" for number in range(1, len(parts)))]
    return {name: _parquet(*part) for name, part in zip(names, parts, strict=True)}


def _frame(table: Table, schema: Schema) -> pd.DataFrame:
    """Without the blank columns that stand in for those of other batches."""
    return table.to_frame().loc[:, [key in schema.kinds for key in table.keys]]


def _parquet(frame: pd.DataFrame, schema: Schema) -> bytes:
    """Read back, because Parquet would turn some labels and values into others without a word."""
    sink = io.BytesIO()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            frame.to_parquet(sink, compression="zstd")
            kinds = to_table(pd.read_parquet(io.BytesIO(sink.getvalue())))[1].kinds
    except Exception as cause:  # Arrow has many kinds.
        why = display.printable(str(cause.args[-1] if cause.args else cause))
        raise errors.BadType(f"Parquet cannot hold one of the columns ({why}). {_ADVICE}") from cause
    for key, kind in schema.kinds.items():
        if kinds.get(key) != kind:
            name = display.cell(str(key))
            raise errors.BadType(f"Parquet cannot hold the column {name} as it is. {_ADVICE}")
    return sink.getvalue()


_WHEEL = b"Wheel-Version: 1.0\nGenerator: dqlab\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def wheel_of_dqlab() -> tuple[str, str, bytes]:
    """The installed dqlab, which no package index has, as a wheel: its version, file name and content.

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

"""A dashboard as a folder that `panel serve` runs on another machine."""

import contextlib
import copy
import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from dqlab import display, errors
from dqlab.tables.frames import to_table
from dqlab.views.exported import wheel

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_APP = '''"""A dqlab dashboard. In this folder:

    pip install -r requirements.txt
    panel serve app.py --address 127.0.0.1

Then open http://localhost:5006/app. Without --address, Panel serves it to your whole network.
"""

from pathlib import Path

{imports}import panel as pn

import dqlab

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
            with (folder / name).open("xb") as file:
                written.append(folder / name)
                file.write(content)
    except BaseException as cause:
        with contextlib.suppress(OSError):
            for path in written:
                path.unlink()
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
    files, rules, weights = {}, dq.constraints, dq.weights
    steps = ['dq = dqlab.load(HERE / "state.dq")  # summaries, options and weights; no rows']
    if rows:
        files["rows.parquet"] = _rows(dq)
        steps.append('dq.sync(pd.read_parquet(HERE / "rows.parquet"))')
    files["rules.yaml"] = rules.to_yaml().encode()
    steps += [
        'dq.accept(dqlab.Suite.load(HERE / "rules.yaml"))',
        f"dq.weights.anomalous = {weights.anomalous!r}",
        f"dq.weights.sensitivity = {weights.sensitivity!r}",
    ]
    # The rule file is their one home, so that a rule deleted there is gone.
    files["state.dq"] = dq.reject(rules, remember=False).to_bytes()
    version, name, package = wheel.of_this_package()
    script = _APP.format(
        imports="import pandas as pd\n" * rows, steps="\n".join(f"    {step}" for step in steps)
    )
    return files | {
        name: package,
        "requirements.txt": _REQUIREMENTS.format(version=version).encode(),
        "app.py": script.encode(),
    }


def _rows(dq: "DataQuality") -> bytes:
    """Read back, because Parquet would turn some labels and values into others without a word."""
    state, advice = dq._state, "Clean or rename it, or export with rows=False."
    frame, sink = state.store.rows().to_frame(), io.BytesIO()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            frame.to_parquet(sink, compression="zstd")
            kinds = to_table(pd.read_parquet(io.BytesIO(sink.getvalue())))[1].kinds
    except Exception as cause:  # Arrow has many kinds.
        why = display.printable(str(cause.args[-1] if cause.args else cause))
        raise errors.BadType(f"Parquet cannot hold one of the columns ({why}). {advice}") from cause
    for key, kind in state.schema.kinds.items():
        if kinds.get(key) != kind:
            raise errors.BadType(
                f"Parquet cannot hold the column {display.cell(str(key))} as it is. {advice}"
            )
    return sink.getvalue()

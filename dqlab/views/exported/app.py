"""A dashboard as a folder that `panel serve` runs on another machine."""

import contextlib
import copy
from pathlib import Path
from typing import TYPE_CHECKING

from dqlab import recording
from dqlab.common import display, errors
from dqlab.state import users
from dqlab.state.saving import Disclosure
from dqlab.validation.checks import functions
from dqlab.validation.suite import Suite
from dqlab.views.exported import loading, wheel
from dqlab.views.exported.rows import parquet_files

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
    lacking = _not_copied(rules)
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
    version, name, package = wheel.of_this_package()
    script = _APP.format(steps="\n".join(f"    {step}" for step in steps))
    return files | {
        name: package,
        "requirements.txt": _REQUIREMENTS.format(version=version).encode(),
        "app.py": script.encode(),
    }


def _not_copied(rules: Suite) -> list[str]:
    """Other tables, and users' code. `!r` keeps a name on the one line of its comment."""
    needs = []
    for rule in rules:
        given = rule.parameters
        if rule.kind == "foreign_key":
            needs.append(f"the table {given['table']!r} (dq.accept's tables=)")
        elif rule.kind == "satisfies" and given["function"] in functions.DEFINED:
            needs.append(f"the function {given['function']!r} (@dqlab.define_rule)")
        elif rule.kind == "metric" and given["metric"] in users.DEFINED:
            needs.append(f"the metric {given['metric']!r} (@dqlab.define_metric)")
    return list(dict.fromkeys(needs))

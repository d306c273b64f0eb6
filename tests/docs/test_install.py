"""dqlab as users get it: built, and installed away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dqlab.io.sources import locating, stored

ROOT = Path(__file__).parents[2]
PREBUILT = Path("extensions", "prebuilt")
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
USE = """
import dqlab, pandas
print(dqlab.__file__)
print(pandas.DataFrame({"a": [1, 2, 6]}).dq.profile().to_frame().loc["a", "mean"])
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def files_in(package):
    found = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {path for path in found if "__pycache__" not in path.parts and not path.name.startswith(".")}


def wheel(folder):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("dqlab-*-py3-none-any.whl"))


def git_url(folder):
    if not shutil.which("git"):
        pytest.skip("git is not on PATH")
    # A repository of its own, so that uncommitted work is tested too.
    shutil.copytree(ROOT / "dqlab", folder / "dqlab")
    shutil.copytree(ROOT / PREBUILT, folder / PREBUILT)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    # Inside a git hook, GIT_DIR and its like would point these commands at the checkout.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["GIT_CONFIG_GLOBAL"] = os.devnull
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *step, cwd=folder, env=environment)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_is_whole_and_works(tmp_path, source):
    site = tmp_path / "site"
    run(*PIP, "install", "--no-deps", "--no-compile", "--target", site, source(tmp_path / "source"))

    shipped = files_in(site / "dqlab")
    assert shipped == files_in(ROOT / "dqlab")
    assert Path("py.typed") in shipped
    assert {".js", ".css"} <= {path.suffix for path in shipped if path.parts[0] == "views"}

    manifest = json.loads((ROOT / PREBUILT / "package.json").read_text())
    extension = site / "share" / "jupyter" / "labextensions" / manifest["name"]
    assert files_in(extension) == files_in(ROOT / PREBUILT)
    assert (extension / manifest["jupyterlab"]["_build"]["load"]).is_file()

    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    location, mean = run(sys.executable, "-c", USE, **outside).splitlines()
    assert Path(location) == site / "dqlab" / "__init__.py"
    assert float(mean) == 3

    (tmp_path / "table.csv").write_text("height,name\n1,x\n2,y\n6,z\n")
    report = run(site / "bin" / "dqlab", "report", "table.csv", **outside)
    assert "3 rows" in report
    assert "height" in report


def test_the_extension_offers_every_ending_that_the_reader_knows():
    offered = json.loads((ROOT / "extensions" / "src" / "endings.json").read_text())
    tables, packed = re.findall(r"\\\.\(([^()]+)\)", locating._DATA.pattern)

    def spelled(choices):
        """Each choice is a stem, perhaps with an optional last letter: `arrows?` or `xls[xmb]?`."""
        for choice in choices.split("|"):
            stem, letters = re.fullmatch(r"(\w+?)(?:\[?((?<=\[)\w+|\w)]?\?)?", choice).groups("")
            yield from (stem + letter for letter in ["", *letters])

    # A folder's reader passes over these names, since they are often no tables. One by one, they are read.
    assert set(offered["table"]) == {*spelled(tables), "txt", "dat", "fwf"}
    assert set(offered["packed"]) == set(spelled(packed))
    assert len(offered["packed"]) == len(stored._CODECS)

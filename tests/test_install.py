"""dqlab as users get it: built, and installed away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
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

    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    location, mean = run(sys.executable, "-c", USE, **outside).splitlines()
    assert Path(location) == site / "dqlab" / "__init__.py"
    assert float(mean) == 3

    (tmp_path / "table.csv").write_text("height,name\n1,x\n2,y\n6,z\n")
    report = run(site / "bin" / "dqlab", "report", "table.csv", **outside)
    assert "3 rows" in report
    assert "height" in report

"""A command imports only what it needs."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from dqlab.cli import main


def imported_by(*words, cwd):
    script = "import sys\nfrom dqlab.cli import main\nmain(standalone_mode=False)\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *words], cwd=cwd, capture_output=True, check=True)
    return set(done.stdout.decode().splitlines()[-1].split())


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_help_and_version_import_no_command(option, tmp_path):
    found = imported_by(option, cwd=tmp_path)
    assert "click" in found
    assert not {name for name in found if name.startswith(("dqlab.cli.", "dqlab.io", "numpy", "pandas"))}


def test_a_report_imports_no_other_command_and_no_config_reader(tmp_path):
    (tmp_path / "t.csv").write_text("a\n1\n2\n")
    found = imported_by("report", "t.csv", cwd=tmp_path)
    assert "dqlab.quality" in found
    assert not found & {"pydantic", "panel", "dqlab.cli.check", "dqlab.feeds.monitoring.state"}


@pytest.mark.parametrize("modules", ["dqlab, pandas", "pandas, dqlab", "dqlab, pandas.core.frame"])
def test_frames_get_their_accessor_in_any_order_of_imports(modules):
    script = f"import {modules}; assert pandas.DataFrame({{'a': [2, 4]}}).dq.metric('mean', 'a') == 3"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_help_lists_every_command_and_each_has_its_own():
    listed = CliRunner().invoke(main, ["--help"]).output.partition("Commands:")[2]
    assert [line.split()[0] for line in listed.strip().splitlines()] == list(main.commands)
    assert [main.commands[name].name for name in main.commands] == list(main.commands)
    assert "No such command" in CliRunner().invoke(main, ["chek"]).output

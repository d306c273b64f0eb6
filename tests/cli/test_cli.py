import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import dqlab
from dqlab import rules
from dqlab.cli import main

COMMAND = [sys.executable, "-c", "from dqlab.cli import main; main()"]


@pytest.fixture
def frame():
    return pd.DataFrame({"größe": [1.5, None, 2.5, None] * 10, "city": ["Zürich", "Bern"] * 20})


@pytest.fixture
def file(tmp_path, frame):
    frame.to_csv(tmp_path / "table.csv", index=False)
    return str(tmp_path / "table.csv")


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_report_prints_the_profile_and_the_findings(file, frame):
    result = run("report", file)
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout == f"{frame.dq.profile()!r}\n\n{frame.dq.findings()!r}\n"
    assert "größe" in result.stdout


def test_the_encoding_option(file, frame):
    expected = run("report", file).stdout
    frame.to_csv(file, index=False, encoding="cp1252")
    refused = run("report", file)
    assert (refused.exit_code, refused.stdout) == (1, "")
    assert "encoding option" in refused.stderr
    assert run("report", file, "--encoding", "cp1252").stdout == expected


def test_an_error_is_one_line(tmp_path):
    result = run("report", str(tmp_path / "absent.csv"))
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr == f"Error: Cannot read {tmp_path / 'absent.csv'}: No such file or directory.\n"


def test_a_warning_is_one_line(tmp_path):
    path = tmp_path / "gap.csv"
    path.write_text("a,b\n1,2\n,\n3,4\n")
    result = run("report", str(path))
    assert result.exit_code == 0
    assert result.stderr == f"Warning: {path}: left out 1 row in which every cell is empty.\n"


def test_a_file_with_no_rows(tmp_path):
    (tmp_path / "header.csv").write_text("a,b\n")
    result = run("report", str(tmp_path / "header.csv"))
    assert result.exit_code == 0
    assert "0 rows" in result.stdout


def test_version():
    assert run("--version").stdout == f"dqlab, version {dqlab.__version__}\n"


def test_a_terminal_that_is_not_utf8(file):
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    result = subprocess.run([*COMMAND, "report", file], capture_output=True, env=environment)
    assert (result.returncode, result.stderr) == (0, b"")
    assert rb"gr\xf6\xdfe" in result.stdout


def test_a_closed_pipe_is_quiet(file):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        result = subprocess.run([*COMMAND, "report", file], stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, b"")


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("data.csv").write_text("n,code,2013\n1,10,5\n2,20,6\n")

    def checked(listed, *options):
        dqlab.Suite(listed).save("rules.yaml")
        return run("check", "data.csv", "--rules", "rules.yaml", *options).exit_code

    return checked


@pytest.mark.parametrize(
    ("listed", "status"),
    [
        ([rules.between(2013, 5, 6), rules.between("n", 5, severity="warning")], 0),
        ([rules.between("n", 5), rules.satisfies("absent", "n")], 1),
        ([rules.not_null("absent")], 1),
        ([rules.not_null("n"), rules.satisfies("absent", "n")], 2),
        ([rules.not_null("n", where="n > 9")], 2),
        ([], 2),
    ],
)
def test_the_status_of_check(check, listed, status):
    assert check(listed) == status


def test_digits_are_text_if_the_rules_say_so(check):
    Path("codes.csv").write_text("id\n10\n20\n")
    listed = [rules.schema({"code": "text"}), rules.foreign_key("code", "codes", "id")]
    assert check(listed, "--table", "codes=codes.csv", "--json", "r.json", "--junit", "r.xml") == 0
    assert json.loads(Path("r.json").read_text())["counts"]["passed"] == 2
    assert Path("r.xml").read_text().count("<testcase") == 2


def test_check_imports_functions(check):
    Path("mine.py").write_text("import dqlab\ndqlab.define_rule(lambda n: n < 2, name='below_two')\n")
    assert check([rules.satisfies("below_two", "n")], "--import", "mine.py") == 1
    Path("mine.py").write_text("raise SystemExit(0)\n")
    assert check([rules.not_null("n")], "--import", "mine.py") == 2


def test_inputs_are_never_overwritten(check):
    assert check([rules.not_null("n")], "--json", "./rules.yaml") == 2
    assert run("suggest", "data.csv", "-o", "./data.csv").exit_code == 2
    assert Path("data.csv").read_text().startswith("n,code")


def test_suggested_rules_pass_and_catch(file, frame, tmp_path):
    saved = tmp_path / "rules.yaml"
    assert run("suggest", file, "-o", str(saved)).exit_code == 0
    assert run("suggest", file).stdout == saved.read_text(encoding="utf-8")
    assert run("check", file, "--rules", str(saved)).exit_code == 0
    frame.drop(columns="city").to_csv(file, index=False)
    assert run("check", file, "--rules", str(saved)).exit_code == 1

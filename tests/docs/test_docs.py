"""The manual's examples give what they show, its links lead somewhere, and it lists all that is public.

A page's code blocks run in order, in one namespace and one empty folder:

- `python` is executed. If a comment is a plain value, as in `report.passed  # False`, the line must give it.
- `pycon` is a doctest, and `console` is a `dqlab` command with its output. In both, `...` matches any text.
- A block with `title="name"` is written to that file.
- `sh` is not run, but its `dqlab` commands and options must exist.
"""

import ast
import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import dqlab
from dqlab import cli
from dqlab.detectors.finding import KINDS
from dqlab.metrics.definition import BUILT_IN

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def text_of(page):
    return page.read_text(encoding="utf-8")


def pages_with(*languages):
    found = [page for page in PAGES if any(block[0] in languages for block in BLOCK.findall(text_of(page)))]
    return [pytest.param(page, id=page.relative_to(ROOT).as_posix()) for page in found]


def run_python(code, names):
    lines = code.splitlines()
    for statement in ast.parse(code).body:
        line = lines[statement.end_lineno - 1]
        comment = line.encode()[statement.end_col_offset :].decode().strip().removeprefix("# ")
        if isinstance(statement, ast.Expr) and re.fullmatch(r"True|False|None|-?\d+(\.\d+)?", comment):
            assert eval(ast.unparse(statement), names) == ast.literal_eval(comment), line
        else:
            exec(compile(ast.Module([statement], []), "<example>", "exec"), names)


def run_session(session, names):
    test = doctest.DocTestParser().get_doctest(session, names, "example", None, 0)
    differences = []
    doctest.DocTestRunner(optionflags=LOOSELY).run(test, out=differences.append, clear_globs=False)
    assert not differences, "".join(differences)
    names.update(test.globs)


def run_command(session, names):
    command, _, shown = session.partition("\n")
    result = CliRunner().invoke(cli.main, shlex.split(command.removeprefix("$ dqlab ")))
    assert result.exit_code == 0, result.output
    assert doctest.OutputChecker().check_output(shown, result.stdout, LOOSELY), result.stdout


RUNNERS = {"python": run_python, "pycon": run_session, "console": run_command}


@pytest.mark.parametrize("page", pages_with(*RUNNERS))
def test_the_examples_run_and_give_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"dqlab": dqlab}
    for language, title, code in BLOCK.findall(text_of(page)):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(code, encoding="utf-8")
        elif language in RUNNERS:
            RUNNERS[language](code, names)


@pytest.mark.parametrize(
    ("language", "code"),
    [("python", "1 > 2  # True"), ("pycon", ">>> 1 + 1\n3\n"), ("console", "$ dqlab --version\nother\n")],
)
def test_an_example_that_shows_a_wrong_result_fails(language, code):
    with pytest.raises(AssertionError):
        RUNNERS[language](code, {})


USE_THE_BUILT_INS = """
import dqlab, pandas as pd
frame = pd.DataFrame({"x": [2, 4, None, 9] * 400 + [-1]})
assert frame.dq.metric("midrange", "x") == 4
assert len(dqlab.Suite([dqlab.rules.even("x")]).validate(frame).failing_rows()) == 401
assert "rare_negatives" in set(frame.dq.findings().to_frame()["kind"])
assert frame.dq.impute("x", method="highest").data["x"][2] == 9
assert dqlab.Pipeline([Complete("x")]).run(frame, output="out").dq.metric("rows") == 1201
"""


def test_the_built_ins_that_a_contributor_is_shown_work(tmp_path):
    """In a process of their own, since they stay registered."""
    blocks = BLOCK.findall(text_of(DOCS / "how-to" / "contribute.md"))
    assert all((ROOT / title).parent.is_dir() for _, title, _ in blocks)
    code = "".join(code for _, _, code in blocks) + USE_THE_BUILT_INS
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", pages_with("sh"))
def test_shell_examples_use_commands_and_options_that_exist(page):
    scripts = [code for language, _, code in BLOCK.findall(text_of(page)) if language == "sh"]
    for line in re.findall(r"(?m)^dqlab (\w.*)", "".join(scripts)):
        name, *words = shlex.split(line, comments=True)
        known = {
            flag for option in cli.main.commands[name].params for flag in option.opts + option.secondary_opts
        }
        assert {word for word in words if word.startswith("-")} <= known, line


def test_the_api_reference_has_every_public_name():
    """A class, `rules` and `datasets` are rendered with all their public members."""
    listed = re.findall(r"(?m)^::: (\S+)", "".join(map(text_of, DOCS.glob("reference/api/*.md"))))
    packages = [dqlab, dqlab.feeds, dqlab.pipelines, dqlab.pipelines.steps]
    public = {f"{package.__name__}.{name}" for package in packages for name in package.__all__}
    assert sorted(listed) == sorted(public - {"dqlab.feeds", "dqlab.pipelines"})


SUBJECT, MEMBERS = slice(0, 1), slice(1, 3)


def names_in_tables(page, cells):
    """The names that the rows of a page's tables are about. A mention in a sentence does not count."""
    rows = [line.split("|")[1:] for line in text_of(page).splitlines() if line.startswith("|")]
    return {name for row in rows for name in re.findall(r"`(\w+)[^`]*`", " ".join(row[cells]))}


@pytest.mark.parametrize(
    ("page", "cells", "names"),
    [
        ("metrics.md", SUBJECT, list(BUILT_IN)),
        ("findings.md", SUBJECT, KINDS),
        (
            "rules.md",
            SUBJECT,
            [name for name in dqlab.rules.__all__ if name.islower() and name != "available"],
        ),
        ("pipelines.md", SUBJECT, dqlab.pipelines.steps.__all__),
        ("imputation.md", MEMBERS, dqlab.imputers()["method"]),
        ("index.md", SUBJECT, cli.main.commands),
        ("index.md", MEMBERS, [name for name in dir(dqlab.DataQuality) if not name.startswith("_")]),
    ],
    ids=["metrics", "findings", "rules", "steps", "imputers", "commands", "DataQuality"],
)
def test_each_has_a_row_in_the_table_of_its_page(page, cells, names):
    assert set(names) - names_in_tables(DOCS / "reference" / page, cells) == set()


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", text_of(page)))
        return {re.sub(r"[ -]+", "-", re.sub(r"[^\w -]", "", title.lower())) for title in titles}

    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("notebooks/*.ipynb")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text_of(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


def test_the_paths_that_pages_and_code_name_exist():
    in_pages = r"`((?:dqlab|tests|benchmarks|notebooks|docs)/[\w./-]+)[` ]"
    named = {path for page in PAGES for path in re.findall(in_pages, text_of(page))}
    for source in ROOT.glob("dqlab/**/*.py"):
        named.update(re.findall(r"\bdocs/[\w/-]+\.md", text_of(source)))
    assert [path for path in named if not (ROOT / path).exists()] == []

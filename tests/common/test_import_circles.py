"""No module imports itself by way of others. import-linter checks that only between packages."""

import ast
import graphlib
from pathlib import Path

import pytest

import dqlab

ROOT = Path(dqlab.__file__).parent
# `Pipeline.run` gives a Job and `Job.pipeline` gives a Pipeline, so one must import the other on first use.
# The same goes for a database's table, and the `.dq` and engine that read it.
ALLOWED = {
    ("dqlab.pipelines.job", "dqlab.pipelines.pipeline"),
    ("dqlab.engines.sql.table", "dqlab.engines.sql.engine"),
    ("dqlab.engines.sql.table", "dqlab.quality"),
}


def imported(node):
    """All that can run, inside functions too: each name as a module, and the module that it is from."""
    if isinstance(node, ast.ImportFrom):
        yield from ((f"{node.module}.{own.name}", node.module) for own in node.names)
    elif isinstance(node, ast.Import):
        yield from ((own.name, own.name) for own in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


def circle_in(sources):
    graph = {}
    for name, text in sources.items():
        others = {inner if inner in sources else outer for inner, outer in imported(ast.parse(text))}
        graph[name] = {other for other in others if (name, other) not in ALLOWED}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def test_the_package_has_no_circle():
    files = {file.relative_to(ROOT.parent).with_suffix("").parts: file for file in ROOT.rglob("*.py")}
    sources = {".".join(parts).removesuffix(".__init__"): file.read_bytes() for parts, file in files.items()}
    assert circle_in(sources) == []


@pytest.mark.parametrize("back", ["from p import a", "import p.a", "def f():\n    from p.a import x"])
def test_a_circle_is_found(back):
    assert set(circle_in({"p.a": "from p.b import y", "p.b": back})) == {"p.a", "p.b"}

"""The templates escape every value, and nothing gets round them."""

import ast
import pickle
import re
import subprocess
import sys
from pathlib import Path

import jinja2
import pandas as pd
import pytest
from test_views import HOSTILE

import dqlab
from dqlab.common.errors import Note, fact_of
from dqlab.views.templates import ENVIRONMENT, controls, ui

VIEWS = Path(dqlab.__file__).parent / "views"
TEMPLATES = sorted(path.relative_to(VIEWS).as_posix() for path in VIEWS.rglob("*.html"))
QUOTING = f"\"'{HOSTILE}"


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_compiles_and_never_turns_escaping_off(name):
    source = (VIEWS / name).read_text(encoding="utf-8")
    tree = ENVIRONMENT.parse(source)
    unescaped = [one.node.name for one in tree.find_all(jinja2.nodes.Filter) if one.name == "safe"]
    assert unescaped == (["css"] if name == "ui.html" else [])
    assert not list(tree.find_all(jinja2.nodes.EvalContextModifier))
    assert not re.search(r"[\w-]=\{\{", source), "An attribute without quotes can be left with a space."
    assert ENVIRONMENT.get_template(name).name == name


def test_no_python_of_the_views_writes_html_or_vouches_for_text():
    tags, vouched = [], []
    for path in VIEWS.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                tags += [(path.name, tag) for tag in re.findall(r"</[a-z]+>", node.value)]
            elif isinstance(node, ast.Call) and node.args and ast.unparse(node.func) == "Markup":
                vouched.append(path.name)
    assert tags == []
    assert vouched == ["report.py", "report.py"]  # Vega's scripts, and dqlab's own.


def test_every_argument_of_the_shared_macros_stays_text():
    text = QUOTING
    pieces = [
        ui.heading(text, text),
        ui.badge(text, text),
        ui.not_done(ValueError(text)),
        ui.first(1, 2, text, text),
        ui.sample(pd.DataFrame({text: [text, f" {text}"]})),
        controls.button(text, text, text, look=text),
        controls.text_box(text, text, text, text, text),
        controls.tick_box(text, text, True, text),
        controls.picker(text, text, [(text, text)], text),
        controls.slider(text, text, {text: 1}, 1, text, text),
    ]
    for html in pieces:
        assert "&lt;img" in html
        assert "<img" not in html
        assert "\"'" not in html


def test_a_line_break_is_a_space_only_within_text():
    source = '<p a="1"\n  b="2">\n  One\n  two {{ x }}\n  {% if x %}\n    <b>!</b>\n  {% endif %}\n</p>'
    assert ENVIRONMENT.from_string(source).render(x="a\n b") == '<p a="1" b="2">One two a\n b<b>!</b></p>'


def test_a_misspelt_name_is_an_error():
    with pytest.raises(jinja2.UndefinedError):
        ENVIRONMENT.from_string("{{ row.nmae }}").render(row={"name": 1})


def test_a_note_keeps_its_fact_on_the_way_from_a_worker():
    error = pickle.loads(pickle.dumps(dqlab.RowsUnavailable(Note("No rows. Sync.", fact="No rows."))))
    assert (str(error), fact_of(error)) == ("No rows. Sync.", "No rows.")


def test_the_first_paint_compiles_two_templates_and_loads_no_front_end_library():
    script = """
import sys, pandas as pd, dqlab
from dqlab.views.templates import ENVIRONMENT
pd.DataFrame({"a": [1, 2]}).dq.explore()._picture()
print(sorted(one.name for one in ENVIRONMENT.cache.values()), {"panel", "altair"} & set(sys.modules))
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed.strip() == "['snapshot.html', 'ui.html'] set()"

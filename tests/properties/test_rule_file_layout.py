"""Whatever is revised in a rule file, the other rules keep their very text, and no comment is lost."""

import random
import re
import textwrap

import pytest

import dqlab
from dqlab import rules
from dqlab.validation.rule_files.updates import RuleFile

ENTRIES = [
    "- {rule: between,   column: a, low: 1, high: 5.0}   # ask Bo\n",
    '# Их правило\n\n# more\n- rule: "one_of"\n  column: "b #1"\n  values:\n  - x  # rare\n  - y\n  # - z\n',
    "-\n  column: c\n  rule: not_null\n",
    "- {rule: unique,\n   columns: d}\n",
    "- rule: not_null\n  column: e\n  reason: |\n    - one\n\n    two\n",
    "-   rule: between  # wide\n    column: f\n    low: 1e3\n",
]


@pytest.mark.parametrize("seed", range(40))
def test_untouched_rules_keep_their_text(tmp_path, seed):
    draw, path = random.Random(seed), tmp_path / "rules.yaml"
    indent, gap, ending = (
        draw.choice(["", "  ", "    "]),
        draw.choice(["", "\n"]),
        draw.choice(["\n", "\r\n"]),
    )
    entries = [textwrap.indent(entry, indent) for entry in draw.sample(ENTRIES, draw.randint(1, 6))]
    top, end = draw.choice([("# Ours\n\nversion: 1  # pinned\n", ""), ("", "version: 1\n")])
    text = f"{top}rules:  # all\n{gap.join(entries)}{end}# The end"
    path.write_bytes(text.replace("\n", ending).encode())
    file = RuleFile(path)
    newer = rules.not_null("g").replace(max_share=0.1, warn_tolerated=True)
    replaced = {
        one: draw.choice([None, one.replace(severity="warning")]) for one in file.rules if draw.random() < 0.3
    }
    file.revise(replaced, added := [newer] if seed % 3 else [])
    assert list(dqlab.Suite.load(path)) == [
        *filter(None, (replaced.get(one, one) for one in file.rules)),
        *added,
    ]
    after = path.read_bytes().decode()
    for rule, entry in zip(file.rules, entries, strict=True):
        assert rule in replaced or entry.replace("\n", ending) in after
    assert all(after.count(comment) == 1 for comment in re.findall("# .*", text))
    assert ("version: 3" in after) == bool(added)


def test_a_rule_keeps_its_meaning_when_its_anchor_goes(tmp_path):
    path = tmp_path / "rules.yaml"
    listed = "- {rule: one_of, column: a, values: &v [x, y]}\n- {rule: one_of, column: b, values: *v}\n"
    path.write_text(f"version: 1\nrules:\n{listed}")
    (file := RuleFile(path)).revise({file.rules[0]: None}, [])
    assert list(dqlab.Suite.load(path)) == [rules.one_of("b", ["x", "y"])]

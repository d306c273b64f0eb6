import re
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dqlab
from dqlab import Suite, rules
from dqlab.validation.checks import KINDS

SAMPLE = Path(__file__).parents[1] / "samples" / "rules-v1.yaml"
DAILY = {"time": "ts", "window": "1D", "tz": "Europe/Oslo", "rows": 900}
EVERY_KIND = Suite(
    [
        rules.schema({"id": "number", "country": "text", "ts": "timestamp"}, exact=True),
        rules.not_null(("price", "max"), max_share=0.00001),
        rules.has_type("qty", "integer", parse=True),
        rules.between("qty", 0, 1000.5, inclusive="left", where="country == 'NO'"),
        rules.between("ts", "2024-01-01"),
        rules.one_of("country", ["NO", "yes", "00501", "1e3", "Åland"], severity="warning"),
        rules.matches("code", r"[A-Z]{3}\d+", name="Codes: three letters"),
        rules.length("2013", 1, 8, max_count=2),
        rules.unique(0, "id"),
        rules.primary_key("id", across_batches=True),
        rules.foreign_key("shop", "shops", "id", by="country"),
        rules.compare("start", "<=", "end", where={"country": ["NO", None]}),
        rules.same_sign("qty", "total", opposite=True),
        rules.determines("shop", "country"),
        rules.increasing("id", strict=True),
        rules.satisfies("common.country_code", "country", arguments={"letters": 2}),
        rules.row_count(700, 1100, per=DAILY),
        rules.expected_groups(["country", "shop"], [("NO", 1), ("SE", 2)]),
        rules.metric("quantile", "qty", q=0.9, high=50),
        rules.correlation("qty", "total", -1, -0.5),
        rules.drift("qty", {"up_to": [1, 5], "counts": [60, 30, 10]}),
        rules.max_gap("ts", "6h"),
        rules.frequency("ts", "1h"),
        rules.freshness("ts", "2D"),
        rules.no_leakage("returned", ignore=["id"]),
        rules.no_spikes("qty", 20.5, time="ts", by="shop"),
        rules.not_flat("qty", 12, time="ts", ignore=[0]),
    ]
)


def opened(*lines):
    return Suite.from_yaml("version: 1\nrules:\n" + "\n".join(lines))


def test_the_sample_of_version_1_opens():
    assert Suite.load(SAMPLE) == EVERY_KIND
    kinds = {rule.kind for rule in EVERY_KIND}
    assert len(kinds) == 26
    assert kinds <= set(KINDS)  # Later kinds are not in the frozen sample.


def test_the_output_is_stable():
    assert EVERY_KIND.to_yaml() == SAMPLE.read_text(encoding="utf-8")
    assert Suite.from_yaml(Suite().to_yaml()) == Suite()


@settings(max_examples=100, deadline=None)
@given(st.text() | st.text("01eE.-+:#'\"!&*?,[]{}%~ nNoO<="), st.floats(allow_nan=False) | st.integers())
def test_any_text_and_number_come_back(text, number):
    suite = Suite([rules.one_of(text, [text, number], where={text: text}, name=text)])
    assert Suite.from_yaml(suite.to_yaml()) == suite


def test_a_file_from_windows(tmp_path):
    (tmp_path / "r.yaml").write_text(EVERY_KIND.to_yaml(), encoding="utf-8-sig", newline="\r\n")
    assert Suite.load(tmp_path / "r.yaml") == EVERY_KIND


def test_words_are_read_as_typed():
    assert list(
        opened(
            "- {rule: one_of, column: on, values: &codes [NO, yes, 00501, 2024-01-31, 0x1F, 1_0, 7]}",
            "- {rule: one_of, column: b, values: *codes}",
            "- {rule: between, column: a, high: 1e3, name: 2024}",
        )
    ) == [
        *(rules.one_of(c, ["NO", "yes", "00501", "2024-01-31", "0x1F", "1_0", 7]) for c in ("on", "b")),
        rules.between("a", high=1000, name="2024"),
    ]


BOMB = "[&a0 [1, 1], " + ", ".join(f"&a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12)) + "]"


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("valeus: [1]", "Did you mean 'values'"),
        ("values: [1", "not valid YAML"),
        ("values: x", "must be a list"),
        ("values: [1e3]", "text or a number"),
        ("values: [a, NULL]", "missing value"),
        ("values: #1", "has no value"),
        ("column: b", "given twice"),
        ("values: !!python/object/apply:os.getcwd []", "YAML tag"),
        ("values: &a [*a]", "too large"),
        (f"values: {BOMB}", "too large"),
        ("values: " + "[" * 40 + "]" * 40, "too large"),
        ("max_share: 5%\n  values: [1]", "share from 0 to 1"),
    ],
)
def test_a_fault_has_its_file_line_and_cause(tmp_path, last, cause):
    (tmp_path / "r.yaml").write_text(f"version: 1\nrules:\n- rule: one_of\n  column: a\n  {last}")
    with pytest.raises(dqlab.Error, match=rf"r\.yaml, line 5: .*{cause}"):
        Suite.load(tmp_path / "r.yaml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rules"),
        ("rules: []", "'version:' is missing"),
        ("new: 1\nversion: 4\nrules: []", "line 2: .*Upgrade"),
        ("version: 1\nrules:\n- column: a\n  rule: notnull", "line 4: .*Did you mean 'not_null'"),
    ],
)
def test_a_bad_outline(text, cause):
    with pytest.raises(dqlab.Error, match=cause):
        Suite.from_yaml(text)


def test_a_failed_save_leaves_the_file(tmp_path):
    EVERY_KIND.save(tmp_path / "r.yaml")
    with pytest.raises(dqlab.Error, match="registered name"):
        Suite([rules.satisfies(lambda values: values > 0, "a")]).save(tmp_path / "r.yaml")
    assert Suite.load(tmp_path / "r.yaml") == EVERY_KIND


def test_the_manual(tmp_path, monkeypatch):
    page = (SAMPLE.parents[2] / "docs" / "reference" / "rule-files.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {"pd": pd}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert re.findall(r"```yaml\n(.*?)```", page, re.DOTALL) == [names["suite"].to_yaml()]

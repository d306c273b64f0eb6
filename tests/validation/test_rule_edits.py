"""Edits of suggested rules, in Python and in rule files, and the last check."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import reloaded

import dqlab
from dqlab import DataQuality, Suite, rules
from dqlab.cli import main
from dqlab.state import container

SMALL = rules.between("id", 0, 5)


def parts(start=0, level=50, days=10):
    random = np.random.default_rng(start)
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(np.arange(start, start + 48 * days) * 30, "min"),
            "part": [f"P{number:05}" for number in range(start, start + 48 * days)],
            "size": random.uniform(level - 5, level + 5, 48 * days).round(2),
            "mail": random.choice(["ann@example.org", "bob@example.org"], 48 * days),
        }
    )


def one(suite, kind, column):
    [rule] = (rule for rule in suite if (rule.kind, rule.columns) == (kind, (column,)))
    return rule


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture
def rule_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parts().to_csv("old.csv", index=False)
    parts(480, level=70).to_csv("new.csv", index=False)
    assert run("suggest", "old.csv", "-o", "rules.yaml").exit_code == 0
    return Path("rules.yaml")


def test_an_edited_bound_gets_its_own_record():
    frame = parts()
    frame.loc[[0, 100], "size"] = 56
    dq = DataQuality(frame, window="1D")
    edited = one(dq.suggest(), "between", "size").replace(high=55.5)
    assert (edited.evidence, len(edited.record)) == ("", 0)
    [accepted] = dq.accept(edited).constraints
    assert accepted.record["held"].tolist() == [False, True, False] + [True] * 7
    assert Suite.from_yaml(dq.constraints.to_yaml())[0].evidence == "Edited. It held in 8 of 10 windows."


def test_a_bound_that_is_edited_in_the_file_loses_the_old_record_and_stays():
    dq = DataQuality(parts())
    suggested = one(dq.suggest(), "between", "size")
    text = Suite(suggested).to_yaml().replace(f"high: {suggested.parameters['high']}", "high: 999")
    [edited] = Suite.from_yaml(text)
    assert (edited.evidence, edited.reason) == ("", suggested.reason)
    assert (
        one(dq.accept(edited).accept(dq.suggest()).constraints, "between", "size").parameters["high"] == 999
    )


def test_rejecting_a_suggestion_takes_its_edit_along_and_leaves_her_own_rule():
    dq = DataQuality(parts())
    suggested, own = one(dq.suggest(), "between", "size"), rules.between("size", 0, 500)
    dq.accept([own, suggested.replace(high=99)]).reject(suggested)
    assert (list(dq.constraints), list(dq.rejected)) == ([own], [suggested.replace(high=99)])
    assert list(dq.reject(suggested).reject(suggested, remember=False).constraints) == [own]


def test_her_own_rule_is_not_lost_by_once_being_equal_to_a_suggestion():
    dq = DataQuality(parts())
    own = rules.one_of("mail", ["ann@example.org", "bob@example.org"])
    assert own in dq.accept(own).suggest()
    dq.accept(dq.suggest()).sync(parts().replace("bob@example.org", "eve@example.org"))
    assert own in dq.accept(dq.suggest()).constraints


def test_suggesting_again_keeps_edits_own_rules_comments_and_deletions(rule_file):
    old = Suite.load(rule_file)
    size, present = one(old, "between", "size"), one(old, "not_null", "mail")
    (old - present).save(rule_file)
    text = rule_file.read_text().replace(
        f"high: {size.parameters['high']}\n", "high: 999  # agreed with Ann\n"
    )
    own = "rules:\n  # From the contract.\n  - {rule: length, column: mail, high: 40}\n"
    rule_file.write_text("# Reviewed in May.\n" + text.replace("rules:\n", own))
    for _ in range(2):
        said = run("suggest", "new.csv", "-o", "rules.yaml").stderr
        assert "edited them: 2 rules" in said
        assert "deleted them: 1 rule" in said
        new, text = Suite.load(rule_file), rule_file.read_text()
        assert one(new, "between", "size") == size.replace(high=999)
        assert (new[0], present in new) == (rules.length("mail", high=40), False)
        assert text.startswith(f"# Reviewed in May.\nversion: 3\n{own}")
        assert text.count("high: 999  # agreed with Ann\n") == text.count("Suggested so far") == 1
        means = [rule.parameters for rule in new if rule.parameters.get("metric") == "mean"]
        assert [mean["low"] < 70 < mean["high"] for mean in means] == [True]


def test_suggesting_over_a_file_with_a_slip_leaves_it_alone(rule_file):
    rule_file.write_text(text := rule_file.read_text().replace("rule: between", "rule: betwen"))
    result = run("suggest", "new.csv", "-o", "rules.yaml")
    assert (result.exit_code, rule_file.read_text()) == (2, text)
    assert "may hold your edits" in result.stderr


def test_suggestions_from_before_there_were_stamps_keep_their_meaning():
    text = (
        "version: 1\nrules:\n- {rule: primary_key, columns: [part], reason: It is., evidence: None repeat.}"
    )
    text += "\n- {rule: between, column: size, low: 0, high: 999, reason: Usual., evidence: Seen.}"
    dq = DataQuality(parts()).accept(Suite.from_yaml(text))
    assert dq.validate(parts()).passed
    assert one(dq.accept(dq.suggest()).constraints, "between", "size").parameters["high"] == 999


def test_saving_moves_comments_with_their_rules(tmp_path):
    path = tmp_path / "rules.yaml"
    path.write_bytes(
        b"version: 1\r\nrules:\r\n# a\r\n- rule: between\r\n  column: a\r\n  high: 5  # five\r\n"
        b"- {rule: not_null, column: 'b #c'}  # b\r\n# gone\r\n- {rule: not_null, column: g}\r\n"
    )
    first, second, _ = Suite.load(path)
    Suite([second, first.replace(high=6)]).save(path)
    assert path.read_text() == (
        "version: 1\nrules:\n  - rule: not_null  # b\n    column: 'b #c'\n\n"
        "  # a\n  - rule: between\n    column: a\n    high: 6  # five\n# gone\n"
    )


def test_a_suggested_key_holds_within_a_file_and_across_batches_once_accepted(rule_file):
    assert run("check", "old.csv", "--rules", "rules.yaml").exit_code == 0
    key = one(Suite.load(rule_file), "primary_key", "part")
    dq = DataQuality(pd.concat([parts(), parts(480)])).accept(key)
    assert dq.constraints.validate(parts()).passed
    report = dq.validate("old.csv")
    assert (report.rules, len(report.failing_rows(key))) == ((key,), 480)
    later = dqlab.load(dq.to_bytes(values=False)).append(parts(960))
    assert later.last_report.passed
    assert "were let go" in later.last_report.to_frame()["message"][0]
    assert len(later.append(parts(960)).last_report.failing_rows()) == 480
    assert (
        dq.accept(key.replace(across_batches=False)).accept(dq.suggest()).validate(parts(), rules=key).passed
    )
    assert DataQuality(parts()).accept(rules.primary_key("part")).validate(parts()).passed


@pytest.mark.parametrize("options", [{"keep_for": "3D"}, {"keep_windows": 3, "window": "1D"}])
@pytest.mark.parametrize("keep_rows", [50, 10_000])
def test_accepted_keys_go_on_judging_while_old_rows_expire(options, keep_rows):
    dq = DataQuality(parts(), keep_rows=keep_rows, **options)
    dq.accept([rule for rule in dq.suggest() if rule.kind == "primary_key"])
    for day in range(10, 18):
        assert dq.append(parts(48 * day, days=1)).last_report.passed
        dq = reloaded(dq) if day == 13 else dq
    assert dq.append(parts(48 * 17, days=1)).last_report.to_frame()["failing"].tolist() == [48, 48]


@pytest.mark.parametrize("option", [{"where": "shpo == 1"}, {"by": "shpo"}])
def test_a_filter_on_no_column_is_refused(option):
    dq = DataQuality(pd.DataFrame({"id": [1], "shop": [1]}))
    with pytest.raises(dqlab.Error, match=r"shpo.*shop"):
        dq.accept([rules.not_null("id"), SMALL.replace(**option)])
    assert not dq.constraints


def test_with_no_rules_there_is_no_last_check():
    dq = DataQuality().accept(SMALL).append(pd.DataFrame({"id": [9]}))
    assert dq.reject(SMALL).append(pd.DataFrame({"id": [1]})).last_report is None


def test_each_thread_gets_the_verdict_on_its_own_batch():
    dq, barrier = DataQuality().accept(SMALL), threading.Barrier(4)

    def failing(count):
        dq.append(pd.DataFrame({"id": [1] + [9] * count}))
        barrier.wait(30)
        return [len(dq.last_report.failing_rows()) for _ in range(2)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(failing, range(4))) == [[count] * 2 for count in range(4)]
        assert dq.append(pd.DataFrame({"id": [1]})).last_report.passed
        pool.submit(dq.append, pd.DataFrame({"id": [9]})).result()
        assert not dq.last_report.passed


def test_a_retried_batch_gets_its_own_verdict():
    bad, good = pd.DataFrame({"id": [9]}), pd.DataFrame({"id": [1]})
    dq = reloaded(DataQuality().accept(SMALL).append(bad, "monday").append(good, "tuesday"))
    assert not dq.append(bad, "monday").last_report.passed
    assert dq.append(good, "tuesday").last_report.passed


def test_without_values_rejected_and_reported_rules_hold_none():
    dq = DataQuality(parts())
    listed = one(dq.suggest(), "one_of", "mail")
    dq.accept([listed, rules.not_null("size", by="mail")]).append(parts(480).assign(mail="eve@example.org"))
    saved = dq.reject(dq.suggest()).reject(listed).to_bytes(values=False)
    assert "@example.org" not in repr(container.loads(saved, "saved")["rules"])
    loaded = dqlab.load(saved)
    assert loaded.last_report.to_frame()["status"].tolist() == ["failed", "passed"]
    assert listed.id not in {rule.id for rule in loaded.sync(parts()).suggest()}


@pytest.mark.parametrize("padded", [[" Male", "Female"], [" Male", " Female"], [" Male", "Female", "Female"]])
def test_mending_the_padding_breaks_no_suggestion(padded):
    people = pd.DataFrame(
        {"sex": padded * 1200, "code": [f" A{number:04}" for number in range(1200)] * len(padded)}
    )
    suite = people.dq.suggest()
    assert suite.validate(people.apply(lambda column: column.str.strip())).passed
    assert not suite.validate(people.replace({"sex": {" Male": "Mail"}})).passed


def test_the_code_of_a_suggested_key_makes_a_rule_that_means_the_same():
    dq = DataQuality(parts())
    pasted = eval(one(dq.suggest(), "primary_key", "part").code)
    assert Suite(pasted).validate(parts()).passed
    assert not dq.accept(pasted).append(parts()).last_report.passed


def test_a_learned_row_count_is_held_against_each_batch_that_is_held():
    dq = DataQuality()
    for day in range(10):
        dq.append(parts(48 * day, days=1).drop(columns="at"), f"day {day}")
    assert dq.accept(dq.suggest()).validate().passed
    report = dq.append(parts(480, days=3).drop(columns="at"), "thrice").validate()
    assert report.segments()[["start", "observed"]].to_numpy().tolist() == [["thrice", 144]]


def test_a_suite_does_not_erase_what_another_writer_saved(rule_file):
    ours, theirs = Suite.load(rule_file), Suite.load(rule_file)
    (theirs + SMALL).save(rule_file)
    with pytest.raises(dqlab.Error, match="has changed"):
        ours[1:].save(rule_file)
    assert SMALL in Suite.load(rule_file)


def test_a_rule_on_a_column_labelled_nan_can_be_read_back():
    [rule] = Suite.from_yaml(Suite(rules.not_null(np.nan)).to_yaml())
    assert np.isnan(rule.columns[0])


def test_stored_suggestions_are_still_known_to_be_unedited():
    stored = Suite.load(Path(__file__).parents[1] / "samples" / "rules-v2.yaml")
    dq = DataQuality(parts(level=70)).accept(stored)
    assert not dq.validate(parts(), rules=one(stored, "primary_key", "part")).passed
    assert one(dq.accept(dq.suggest()).constraints, "between", "size").parameters["high"] > 75

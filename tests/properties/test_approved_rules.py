"""What she approves is what happens: her edits stay, and a saved copy gives the same answers."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import rules


def batch(random, start, rows=300, level=50):
    return pd.DataFrame(
        {
            "part": [f"P{number:06}" for number in range(start, start + rows)],
            "size": random.normal(level, 5, rows).round(2),
            "shop": random.choice(["north", "south", "west"], rows),
        }
    )


def through_yaml(suite):
    return dqlab.Suite.from_yaml(dqlab.Suite(suite).to_yaml())


def edit_of(rule, random):
    changes = [{"severity": "warning"}, {"name": f"mine {random.integers(1000)}"}]
    if rule.kind == "between":
        changes += [{"high": 1000 + int(random.integers(1000))}, {"where": "shop == 'north'"}]
    if rule.kind in ("one_of", "not_null", "primary_key"):
        changes += [{"max_count": int(random.integers(1, 9))}]
    return rule.replace(**changes[random.integers(len(changes))])


@pytest.mark.parametrize("seed", range(8))
def test_edits_own_rules_and_rejections_outlast_new_suggestions_and_saves(seed):
    random = np.random.default_rng(seed)
    dq = dqlab.DataQuality(batch(random, 0))
    first = list(dq.suggest())
    random.shuffle(first)
    edits = [edit_of(rule, random) for rule in first[:4]]
    own = rules.length("shop", 1, 20)
    dq.accept([*edits, own, *first[5:]]).reject(first[4])
    for step in range(1, 5):
        data = batch(random, 300 * step, level=50 + step)
        way = random.integers(3)
        if way:
            saved = dqlab.load(dq.to_bytes(values=bool(way - 1)))
            assert list(saved.constraints) == list(dq.constraints)
            dq = saved.sync(data)
        else:
            dq.append(data)
        suggested = dq.suggest()
        dq.accept(through_yaml(suggested) if random.integers(2) else suggested)
        held = list(dq.constraints)
        for edit in [*edits, own]:
            subject = edit.kind, edit.columns, edit.parameters.get("metric")
            assert [r for r in held if (r.kind, r.columns, r.parameters.get("metric")) == subject] == [edit]
        assert first[4].id not in {rule.id for rule in held}
        untouched = {rule.id for rule in first[5:]}
        assert all(rule in held for rule in suggested if rule.id in untouched)


@pytest.mark.parametrize("seed", range(8))
def test_a_saved_state_has_the_last_check_and_judges_the_next_batch_alike(seed):
    random = np.random.default_rng(seed)
    dq = dqlab.DataQuality(batch(random, 0))
    dq.accept(dq.suggest())
    dq.append(batch(random, 300, level=random.choice([50, 90])))
    saved, bare = (dqlab.load(dq.to_bytes(values=values)) for values in (True, False))
    pd.testing.assert_frame_equal(saved.last_report.to_frame(), dq.last_report.to_frame())
    figures = ["rule", "status", "tested", "failing"]
    assert bare.last_report.to_frame()[figures].equals(dq.last_report.to_frame()[figures])
    following = batch(random, random.choice([450, 600]))
    assert saved.append(following).last_report.to_json() == dq.append(following).last_report.to_json()


@pytest.mark.parametrize("seed", range(8))
def test_an_accepted_key_fails_exactly_the_rows_whose_key_has_come_before(seed):
    random = np.random.default_rng(seed)
    dq = dqlab.DataQuality(batch(random, 0), keep_rows=400)
    dq.accept(through_yaml(rule for rule in dq.suggest() if rule.kind == "primary_key"))
    seen, start = set(batch(random, 0)["part"]), 300
    for _ in range(6):
        way = random.integers(3)
        if way == 1:
            dq = dqlab.load(dq.to_bytes())
        elif way == 2:
            other = batch(random, start)
            dq, start = dq.merge(dqlab.DataQuality(other)), start + 300
            seen |= set(other["part"])
        data = batch(random, start - random.choice([0, 0, 7, 250]))
        report = dq.append(data).last_report
        assert report.failing_rows()["part"].tolist() == [part for part in data["part"] if part in seen]
        assert report.passed == seen.isdisjoint(data["part"])
        seen, start = seen | set(data["part"]), start + 300

"""The Constraints tab with no browser: what it draws, and what each action does."""

import re
import threading
from dataclasses import dataclass
from html import unescape

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape
from test_views import AWKWARD, FORMS, HOSTILE
from view_helpers import drawn, mounted, open_tab, refresh, send, settle

import dqlab
from dqlab import rules
from dqlab.common import arguments
from dqlab.validation.arguments import checked_label
from dqlab.validation.checks import KINDS
from dqlab.validation.checks.base import FUNCTIONS, RowCheck, argument
from dqlab.validation.checks.factory import rule_of
from dqlab.views.constraints import boxes, model
from dqlab.views.constraints.tab import ConstraintsTab

SECTIONS = ("accepted", "rejected", "checked", "form", "suggested")
RANGE, PRESENT, SITES = (
    rules.between("level", 0, 100),
    rules.not_null("level"),
    rules.one_of("site", ["a", "b"]),
)
PER_DAY = {"time": "time", "window": "1D"}


def readings(start="2024-03-01", days=10):
    """The level is the number of the day."""
    times = pd.date_range(start, periods=4 * days, freq="6h")
    return pd.DataFrame(
        {"time": times, "level": times.day * 1.0, "site": ["a", "b"] * 2 * days, "code": "007"}
    )


@pytest.fixture
def dq():
    return dqlab.DataQuality(readings(), window="1D")


@pytest.fixture
def offered(monkeypatch):
    """Stands in for the learning, so that these tests hold whatever is learned."""

    class Offer:
        def __init__(self):
            self.rules, self.calls = [RANGE, SITES, PRESENT], []

    def suggest(_dq, **options):
        offer.calls.append(options)
        return dqlab.Suite(offer.rules)

    offer = Offer()
    monkeypatch.setattr(dqlab.DataQuality, "suggest", suggest)
    return offer


@pytest.fixture
def tab(dq, offered):
    return opened(dq)


def opened(dq):
    return settle(mounted(ConstraintsTab, dq))


def html_of(tab):
    return "".join(tab.parts[part] for part in tab.PARTS)


def text_of(html):
    return unescape(re.sub("<[^>]*>", "", html))


def card(tab, start):
    cards = ('<div class="' + one for one in tab.parts["body"].split('<div class="dq-rule ')[1:])
    [found] = (one for one in cards if re.match(f"(failed)?{re.escape(start)}", text_of(one)))
    return found


def act(tab, name, value="", on=None):
    key = re.search('data-key="(.*?)"', card(tab, on))[1] if on else ""
    send(tab, name, value, key)
    settle()
    assert "dq-failure" not in html_of(tab)


def fill(tab, **typed):
    act(tab, "section", "form")
    for name, value in typed.items():
        for one in value if isinstance(value, list) else [value]:
            act(tab, f"edit:{name}", one)


def test_it_learns_when_opened_and_groups_by_column(dq, offered):
    revision, shown = dq.revision, drawn(dq)
    assert not offered.calls
    tab = settle(open_tab(shown, "Constraints"))
    assert "3 rules are suggested." in tab.parts["lead"]
    assert re.findall("<b>(.*?)</b>", tab.parts["body"]) == ["level", "site"]
    assert dq.revision == revision


def test_a_learned_suggestion_has_its_reason_and_its_record(dq):
    tab, suite = opened(dq), dq.suggest()
    assert all(escape(rule.reason) in tab.parts["body"] for rule in suite)
    assert tab.parts["body"].count(">Held in") == len(suite) > 0
    act(tab, "tick_all", "on")
    act(tab, "accept_ticked")
    assert set(dq.constraints) == set(suite)
    assert "No suggestion is waiting" in tab.parts["body"]


def test_an_edit_moves_the_strip_and_a_bad_one_loses_nothing(dq, tab):
    act(tab, "tick_all", "on")
    act(tab, "edit:high", "7", on="level must be")
    assert "Held in 7 of 10 windows" in card(tab, "level must be between 0 and 7")
    assert 'title="2024-03-08 to 2024-03-10"' in card(tab, "level must be")
    act(tab, "edit:low", "8", on="level must be")
    assert "is above high" in card(tab, "level must be between 0 and 7")
    for export in ("copy", "download"):
        act(tab, export)
        assert "Correct the edit" in tab.parts["notice"]
        assert not tab.parts["parcel"]
    act(tab, "accept_ticked")
    assert set(dq.constraints) == {SITES, PRESENT}
    assert 'value="8"' in card(tab, "level must be")
    act(tab, "edit:high", "9", on="level must be")
    act(tab, "accept_ticked")
    assert dq.constraints[-1] == rules.between("level", 8, 9)


def test_appends_do_not_relearn_and_edits_outlive_a_relearning(dq, tab, offered):
    act(tab, "tick", "on", on="site must")
    act(tab, "edit:high", "10", on="level must be")
    dq.append(readings("2024-03-11", 2))
    refresh(tab)
    settle()
    assert len(offered.calls) == 1
    assert "The data has changed" in tab.parts["settings"]
    assert "Held in 10 of 12 windows" in card(tab, "level must be")
    offered.rules = [rules.between("level", -5, 200)]
    act(tab, "learn")
    assert "The data has changed" not in tab.parts["settings"]
    assert "No longer suggested" in card(tab, "site must")
    assert "must not be missing" not in tab.parts["body"]
    act(tab, "reset", on="level must be between -5 and 10")
    assert card(tab, "level must be between -5 and 200")


def test_a_change_of_rules_is_not_one_of_data(dq, tab):
    act(tab, "accept", on="site must")
    dq.accept(RANGE.replace(high=5)).reject(PRESENT).validate()
    refresh(tab)
    settle()
    assert re.findall(r"\((\d)\)", tab.parts["lead"]) == ["0", "2", "1"]
    assert "The data has changed" not in tab.parts["settings"]
    dq.sync(readings().assign(level=0.0))
    refresh(tab)
    settle()
    assert "The data has changed" in tab.parts["settings"]


def test_the_budget_and_the_target_are_passed_on(dq, tab, offered):
    act(tab, "false_alarms", 0.05)
    act(tab, "target", 2)
    assert offered.calls[-1] == {"false_alarms": 0.05, "target": dq.columns[2]}


def test_a_failure_to_learn_leaves_the_rest(dq, offered):
    offered.rules = "broken"
    tab = opened(dq.accept(RANGE))
    assert "dq-failure" in tab.parts["settings"]
    act(tab, "section", "accepted")
    assert card(tab, "level must be")


def test_a_rejection_is_remembered_and_can_be_undone(dq, tab):
    act(tab, "tick", "on", on="site must")
    act(tab, "reject_ticked")
    assert list(dq.rejected) == [SITES]
    tab = opened(dq)
    assert "site must" not in tab.parts["body"]
    act(tab, "section", "rejected")
    act(tab, "accept", on="site must")
    assert (list(dq.constraints), list(dq.rejected)) == ([SITES], [])


def test_an_accepted_rule_changes_only_when_saved(dq, tab):
    twin = RANGE.replace(high=50, severity="warning")
    dq.accept([RANGE, twin])
    act(tab, "section", "accepted")
    act(tab, "edit:low", "1", on="level must be between 0 and 50")
    act(tab, "edit:tolerated", "2", on="level must be between 0 and 100")
    assert list(dq.constraints) == [RANGE, twin]
    act(tab, "save", on="level must be between 0 and 100")
    assert (set(dq.constraints), list(dq.rejected)) == ({RANGE.replace(max_count=2), twin}, [])
    act(tab, "reject", on="level must be between 1 and 50")
    assert list(dq.constraints) == [RANGE.replace(max_count=2)]


def test_a_removed_foreign_key_comes_back_with_its_table(dq, tab):
    dq.accept(rules.foreign_key("site", pd.DataFrame({"site": ["a", "b"]})))
    for section, action in (("accepted", "reject"), ("rejected", "accept")):
        act(tab, "section", section)
        act(tab, action, on="site must")
    assert dq.validate().passed


def test_an_undone_rejection_is_a_suggestion_again(dq, tab):
    act(tab, "reject", on="site must be")
    [rule] = dq.rejected
    act(tab, "section", "rejected")
    act(tab, "restore", on="site must be")
    assert not dq.rejected + dq.constraints
    act(tab, "section", "suggested")
    act(tab, "accept", on="site must be")
    assert list(dq.constraints) == [rule]


def test_a_click_on_a_rule_that_has_gone_does_nothing(dq, tab):
    dq.reject(SITES)
    act(tab, "accept", on="site must")
    assert not dq.constraints


def test_the_last_check_leads_and_shows_its_rows_and_windows(dq, tab):
    dq.accept([PRESENT, RANGE.replace(high=8), rules.metric("mean", "level", high=9, per=PER_DAY)])
    act(tab, "section", "checked")
    assert "Nothing has been checked" in tab.parts["body"]
    act(tab, "validate")
    assert "<b>The last check did not pass: 2 failed, 1 passed." in tab.parts["lead"]
    act(tab, "rows", on="level must be")
    assert tab.parts["body"].count("<tr>") == 1 + 8
    act(tab, "rows", on="the mean")
    assert "<td>2024-03-10</td>" in tab.parts["body"]


def test_a_loaded_state_says_that_it_has_no_rows(dq, offered):
    tab = opened(dqlab.load(dq.to_bytes()))
    act(tab, "rows", on="level must be")
    assert "dq-empty" in card(tab, "level must be")
    assert "Held in 10 of 10" in card(tab, "level must not")


def test_exports_hold_the_ticked_rules_with_their_edits(tab):
    act(tab, "download")
    assert set(dqlab.Suite.from_yaml(tab.parts["parcel"])) == {RANGE, SITES, PRESENT}
    act(tab, "tick", "on", on="site must")
    act(tab, "edit:values", "a, b, c", on="site must")
    act(tab, "copy")
    assert tab.parts["parcel"] == dqlab.Suite(rules.one_of("site", list("abc"))).to_code()


def test_a_wide_table_is_paged_and_searched(offered):
    dq = dqlab.DataQuality(pd.DataFrame(np.eye(3, 120)).add_prefix("c"))
    offered.rules = [rules.not_null(column) for column in dq.columns]
    tab = opened(dq)
    assert tab.parts["body"].count('"dq-rule ') == model.PAGE
    act(tab, "page", 1)
    assert "101 to 120 of 120" in tab.parts["body"]
    act(tab, "search", "C11")
    act(tab, "tick_all", "on")
    act(tab, "accept_ticked")
    assert len(dq.constraints) == 11
    assert "No rule here has" in tab.parts["body"]


FILLED = [
    ({"column": 1, "where": "site == 'a'", "by": 2}, rules.not_null("level", where="site == 'a'", by="site")),
    ({"column": 0, "low": "2024-01-01"}, rules.between("time", "2024-01-01")),
    ({"column": 3, "values": "007, 8"}, rules.one_of("code", ["007", "8"])),
    ({"statement": "level <= 100", "tolerance": 0.5}, rules.holds("level <= 100", tolerance=0.5)),
    ({"column": 1, "values": "1, 2.5", "tolerated": "7%"}, rules.one_of("level", [1, 2.5], max_share=0.07)),
    (
        {"column": 3, "pattern": r"\d+", "severity": "warning"},
        rules.matches("code", r"\d+", severity="warning"),
    ),
    ({"column": 3, "high": 3}, rules.length("code", high=3)),
    ({"column": 3, "type": "integer", "parse": "on"}, rules.has_type("code", "integer", parse=True)),
    ({"columns": [0, 1, 2], "drop": 1}, rules.unique("time", "site")),
    ({"columns": 0, "across_batches": "on"}, rules.primary_key("time", across_batches=True)),
    ({"column": 0, "strict": "on"}, rules.increasing("time", strict=True)),
    ({"column": 2, "operator": "!=", "other": 3}, rules.compare("site", "!=", "code")),
    ({"column": 1, "other": 1}, rules.same_sign("level", "level")),
    ({"columns": 2, "other": 3}, rules.determines("site", "code")),
    ({"exact": "on"}, rules.schema(["time", "level", "site", "code"], exact=True)),
    ({"last": "3h"}, rules.reaches_end("3h", per=PER_DAY)),
    ({"low": 4}, rules.row_count(4, per=PER_DAY)),
    ({"column": 2, "groups": "a, b", "per": ""}, rules.expected_groups("site", ["a", "b"])),
    ({"column": 1, "metric": "max", "high": 9}, rules.metric("max", "level", high=9, per=PER_DAY)),
    ({"column": 1, "other": 1, "low": 0, "per": ""}, rules.correlation("level", "level", 0)),
    ({"column": 2, "per": ""}, rules.drift("site", readings())),
    ({"column": 0, "longest": "1D"}, rules.max_gap("time", "1D")),
    ({"column": 0, "every": "6h"}, rules.frequency("time", "6h")),
    ({"column": 0, "max_age": "2D"}, rules.freshness("time", "2D")),
    ({"column": 1}, rules.no_leakage("level")),
    ({"column": 1, "ignore": "time, code"}, rules.no_leakage("level", ignore=["time", "code"])),
    ({"column": 1, "size": 2.5, "by": 2}, rules.no_spikes("level", 2.5, time="time", by="site")),
    ({"column": 1, "max_rows": 6, "ignore": "0, 1"}, rules.not_flat("level", 6, time="time", ignore=[0, 1])),
]


@pytest.mark.parametrize(("typed", "wanted"), FILLED, ids=[rule.kind for _, rule in FILLED])
def test_the_form_makes_each_kind(dq, tab, typed, wanted):
    fill(tab, kind=wanted.kind, **typed)
    act(tab, "add")
    assert list(dq.constraints) == [wanted]


def test_a_rule_of_a_series_goes_by_the_tables_groups(dq, tab):
    dq.configure(by="site")
    fill(tab, kind="not_flat", column=1, max_rows=6)
    act(tab, "add")
    assert list(dq.constraints) == [rules.not_flat("level", 6, time="time", by="site")]


def test_the_form_offers_the_packs_and_says_what_it_lacks(dq, tab):
    fill(tab, kind="satisfies", column=2)
    act(tab, "add")
    assert "Not added. Choose a check." in text_of(tab.parts["body"])
    name = re.search(r'<option value="(\w+\.\w+)"', tab.parts["body"])[1]
    act(tab, "edit:function", name)
    act(tab, "add")
    assert list(dq.constraints) == [rules.satisfies(name, "site")]


def test_a_new_kind_of_rule_gets_its_form_and_its_boxes(dq, tab, request):
    request.addfinalizer(lambda: (KINDS.pop("multiple"), FUNCTIONS.pop("multiple")))

    @dataclass(frozen=True)
    class Multiple(RowCheck):
        kind, title = "multiple", "A multiple"
        amount: object = argument(checked_label)
        step: int = argument(arguments.whole_number, 2, title="Step", holds="number")

        @property
        def labels(self):
            return [self.amount]

        def sentence(self):
            return f"{self.amount} must be a multiple of {self.step}"

        @property
        def predicate(self):
            return self.expression("amount % step == 0")

    FUNCTIONS["multiple"] = lambda amount, *, step=2, **options: rule_of(
        Multiple, options, amount=amount, step=step
    )
    fill(tab, kind="multiple", column=1)
    assert "selected>A multiple" in tab.parts["body"]
    assert "Held in 5 of 10 windows" in tab.parts["body"]
    act(tab, "add")
    act(tab, "section", "accepted")
    act(tab, "edit:step", "5", on="level must be a multiple of 2")
    act(tab, "save", on="level must be a multiple of 5")
    assert list(dq.constraints) == [rules.multiple("level", step=5)]


def test_the_tab_knows_every_kind_of_rule(tab):
    fill(tab)
    assert all(f'<option value="{kind}"' in tab.parts["body"] for kind in KINDS)


@pytest.mark.parametrize(
    "rule",
    [
        rules.one_of("a", ["x", " y", "p, q", 'say "hi"', "", "1", "a\nb", "C:\\", "é"]),
        rules.one_of("a", [1, "1", 2.5, True, "true", "x", 1e-9]),
        rules.one_of("a", list(pd.date_range("2024-01-01", periods=2, freq="h", tz="UTC"))),
        rules.between("a", -0.1 - 0.2, 2**62 + 1, max_share=1e-7),
        rules.between("a", "2024-01-01", "2024-01-02 10:30", max_count=3),
        rules.between("a", "-90min", "2D"),
        rules.metric("missing_rate", "a", low=0, high=0.07),
        rules.matches("a", " 1,000 "),
        rules.no_spikes("a", 0.1, time="t"),
        rules.not_flat("a", 7),
        rules.holds("`a b` == c * 1.1", tolerance=1e-9, where="d > 0"),
        rules.unique("a", across_batches=True),
        rules.unique("a", across_batches="once accepted"),
        rules.row_count(4, 9, seasons={"Sat-Sun": [None, 3], "Mon": [1, 2]}, per=PER_DAY),
        rules.metric("missing_rate", "a", high=0.07, seasons={"Sun": [0.1 + 0.2, 0.7]}, per=PER_DAY),
        rules.not_flat("a", 7, ignore=[0, 2.5]),
    ],
    ids=str,
)
def test_the_boxes_read_back_as_the_same_rule(rule):
    assert rule.replace(**boxes.changes_of(rule, boxes.boxes_of(rule))) == rule


@pytest.mark.parametrize(
    ("start", "name", "text"),
    [
        *(("level must be", "tolerated", text) for text in ("0.05", "120%", "-1", "some")),
        *(("level must be", "low", text) for text in ("1,5", "nan", "1e999", "2024-13-45", "2024-01-01")),
        *(("site must", "values", text) for text in ("", 'a, "b', r'"\q"')),
    ],
)
def test_a_bad_edit_is_told_beside_its_rule(tab, start, name, text):
    act(tab, f"edit:{name}", text, on=start)
    assert "Not applied." in card(tab, start)
    assert f'value="{escape(text)}"' in card(tab, start)


def test_users_text_stays_text(offered):
    dq = dqlab.DataQuality(pd.DataFrame({HOSTILE: [HOSTILE, "b"]}, index=[HOSTILE, "b"]))
    offered.rules = [rules.one_of(HOSTILE, [HOSTILE])]
    dq.accept(rules.matches(HOSTILE, HOSTILE, name=HOSTILE)).reject(rules.not_null(HOSTILE)).validate()
    tab, seen = opened(dq), []
    for name, value in [("rows", ""), ("edit:tolerated", HOSTILE), ("accept", ""), ("reset", "")]:
        act(tab, name, value, on=HOSTILE)
        seen.append(html_of(tab))
    steps = [("copy", ""), ("search", HOSTILE * 2), ("edit:column", 0), ("edit:where", HOSTILE)]
    for name, value in [*steps, *(("section", section) for section in SECTIONS)]:
        act(tab, name, value)
        seen.append(html_of(tab))
    assert all("<img" not in html and escape(HOSTILE) in html for html in seen)


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_frames_are_drawn(name):
    dq = dqlab.DataQuality(AWKWARD[name])
    tab = opened(dq)
    act(tab, "tick_all", "on")
    act(tab, "accept_ticked")
    if dq.constraints:
        act(tab, "validate")
    for section in SECTIONS:
        act(tab, "section", section)
    if dq.columns:
        fill(tab, kind="one_of", column=len(dq.columns) - 1, values="1")


@pytest.mark.parametrize("form_of", ["loaded", "no values"])
def test_a_state_without_rows_is_drawn(dq, form_of):
    tab = opened(FORMS[form_of](dq.accept(SITES)))
    for section in SECTIONS:
        act(tab, "section", section)
    fill(tab, kind="one_of", column=3, values="007")
    assert '"007"' in text_of(tab.parts["body"])


def test_an_empty_tab_learns_when_rows_arrive(offered):
    dq = dqlab.DataQuality()
    tab = opened(dq)
    assert "There are no rules yet" in tab.parts["lead"]
    dq.append(readings())
    refresh(tab)
    settle()
    assert "3 rules are suggested" in tab.parts["lead"]


def box_names(rule):
    return [box.name for box in boxes.boxes_of(rule)]


def test_the_columns_that_a_leakage_rule_ignores_can_be_edited():
    assert box_names(rules.no_leakage("a")) == ["max_strength", "ignore", "severity", "where"]


def test_a_rule_that_can_tolerate_nothing_has_no_box_for_it():
    assert "tolerated" not in box_names(rules.schema(["a"]))
    assert "tolerated" not in box_names(rules.row_count(low=1))
    assert "tolerated" in box_names(rules.row_count(low=1, by="a"))


def test_undo_brings_back_a_removed_rule_with_its_edit(dq, offered):
    own = rules.between("level", 0, 50, where="site == 'a'")
    tab = opened(dq.accept(own))
    act(tab, "section", "accepted")
    act(tab, "edit:high", "60", on="level must be")
    act(tab, "reject", on="level must be")
    assert (list(dq.constraints), list(dq.rejected)) == ([], [own.replace(high=60)])
    for again in (tab, opened(dq)):
        dq.reject(dq.constraints)
        refresh(again)
        settle()
        act(again, "section", "rejected")
        act(again, "restore", on="level must be")
        assert (list(dq.constraints), list(dq.rejected)) == ([own.replace(high=60)], [])


@pytest.mark.parametrize("way_back", ["accept", "restore"])
def test_the_edit_of_a_rejected_suggestion_comes_back_with_it(dq, way_back):
    tab = opened(dq)
    act(tab, "edit:high", "777", on="level must be")
    act(tab, "reject", on="level must be")
    act(tab, "learn")
    act(tab, "section", "rejected")
    act(tab, way_back, on="level must be")
    if way_back == "restore":
        assert not dq.constraints
        act(tab, "section", "suggested")
        act(tab, "accept", on="level must be")
    assert ([rule.parameters["high"] for rule in dq.constraints], len(dq.rejected)) == ([777], 0)


def test_a_suggestion_can_be_edited_and_edited_back(dq):
    [suggested] = (rule for rule in dq.suggest() if rule == PRESENT)
    tab = opened(dq.accept(suggested))
    act(tab, "section", "accepted")
    for severity in ("warning", "error"):
        act(tab, "edit:severity", severity, on="level must not")
        act(tab, "save", on="level must not")
        assert (list(dq.constraints), len(dq.rejected)) == ([PRESENT.replace(severity=severity)], 0)


def test_the_form_refuses_a_filter_on_no_column(dq, tab):
    fill(tab, column=1, where="sight == 'a'")
    act(tab, "add")
    assert not dq.constraints
    assert "could never be checked" in tab.parts["notice"]


def test_ticks_that_find_hides_and_edits_that_a_download_lacks_are_told(dq, tab):
    act(tab, "tick_all", "on")
    act(tab, "search", "site")
    assert "Accept 3 (2 hidden)" in tab.parts["toolbar"]
    act(tab, "accept_ticked")
    act(tab, "section", "accepted")
    act(tab, "edit:high", "7", on="level must be")
    act(tab, "download")
    assert "without 1 unsaved edit" in tab.parts["result"]


def test_a_saved_last_check_shows_without_its_rows(dq, offered):
    dq.accept(RANGE.replace(high=5)).validate()
    tab = opened(dqlab.load(dq.to_bytes()))
    act(tab, "section", "checked")
    act(tab, "rows", on="level must be")
    assert "did not pass" in tab.parts["lead"]
    assert "saved without its rows" in tab.parts["body"]


def test_a_failing_value_shows_the_digits_by_which_it_fails(offered):
    tab = opened(dqlab.DataQuality(pd.DataFrame({"x": [1.5, 2000.04]})).accept(rules.between("x", high=2000)))
    act(tab, "section", "accepted")
    act(tab, "rows", on="x must be")
    assert "2,000.04" in tab.parts["body"]


def test_learning_leaves_the_tab_usable_and_can_be_cancelled(dq, monkeypatch):
    gate = threading.Event()
    monkeypatch.setattr(dqlab.DataQuality, "suggest", lambda _dq, **_: gate.wait(60) and dqlab.Suite([RANGE]))
    tab = mounted(ConstraintsTab, dq)
    assert "Learning rules" in tab.parts["body"]
    send(tab, "cancel")
    gate.set()
    assert "It was cancelled" in settle(tab).parts["settings"]
    assert "level must be" not in html_of(tab)
    act(tab, "learn")
    assert "1 rule is suggested" in tab.parts["lead"]

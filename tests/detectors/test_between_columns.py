import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.validation.rule import make

ROWS, WRONG = 600, [7, 250, 411]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def found(frame, kind):
    return [one for one in dqlab.DataQuality(frame).findings() if one.kind == kind]


def rows_of(frame, kind):
    return sorted(row for one in found(frame, kind) for row in one.cells[0].rows)


def parts(random):
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 10**7, ROWS), unit="s")
    return pd.DataFrame(
        {
            "qty": random.integers(1, 9, ROWS),
            "price": random.uniform(5, 50, ROWS).round(2),
            "tip": random.uniform(1, 9, ROWS).round(2),
            "toll": np.where(random.random(ROWS) < 0.08, random.choice([5.76, 10.5], ROWS), 0),
            "discount": random.choice([0, 0.05, 0.1, 0.25], ROWS),
            "start": start,
            "end": start + pd.to_timedelta(random.integers(600, 9000, ROWS), unit="s"),
        }
    )


FORMULAS = {
    "price + tip + toll": lambda f: f.price + f.tip + f.toll,
    "qty * price": lambda f: f.qty * f.price,
    "qty * price * (1 - discount)": lambda f: f.qty * f.price * (1 - f.discount),
    "tip + qty * price": lambda f: f.qty * f.price + f.tip,
    "price / tip": lambda f: f.price / f.tip,
    "1.19 * price": lambda f: 1.19 * f.price,
    "seconds(end - start) / 60": lambda f: (f.end - f.start).dt.total_seconds() / 60,
}


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_is_found_with_the_rows_that_break_it(random, formula):
    frame = parts(random)
    frame["result"] = due = FORMULAS[formula](frame).round(2)
    assert not found(frame, "broken_arithmetic")
    frame.loc[WRONG, "result"] += 3
    for stored in (frame, frame.astype(str)):
        [one] = found(stored, "broken_arithmetic")
        assert f"result equals {formula} in" in one.message
        assert one.cells[0].rows.tolist() == WRONG
        assert one.cells[0].expected.tolist() == pytest.approx(due[WRONG].tolist(), abs=0.011)
        assert dqlab.Suite(make(*one.expectation)).validate(stored).failing_rows().index.tolist() == WRONG


@pytest.mark.parametrize("given", [["born", "seen"], ["born"]])
def test_an_age_is_held_to_the_day_of_birth(random, given):
    born = pd.Timestamp("1940-01-01") + pd.to_timedelta(random.integers(0, 20_000, ROWS), unit="D")
    seen = pd.Timestamp("2020-06-01") + pd.to_timedelta(
        random.integers(0, 3000, ROWS) * (len(given) - 1), "D"
    )
    age = seen.year - born.year - (seen.strftime("%m%d") < born.strftime("%m%d"))
    people = pd.DataFrame({"born": born, "seen": seen})[given].assign(age=age.to_numpy())
    assert not found(people, "broken_arithmetic")
    people.loc[WRONG, "age"] += 7
    [one] = found(people, "broken_arithmetic")
    assert (one.cells[0].rows.tolist(), one.cells[0].expected.tolist()) == (WRONG, age[WRONG].tolist())


def test_columns_that_only_go_together_have_no_wrong_cells(random):
    school = random.integers(1, 20, ROWS)
    moved = np.where(random.random(ROWS) < 0.015, random.integers(1, 20, ROWS), school)
    assert not found(pd.DataFrame({"school_id_1": school, "school_id_2": moved}), "broken_dependency")


def test_a_duration_is_held_to_its_start_and_end(random):
    trips = parts(random)[["start", "end"]]
    trips["taken"] = due = trips.end - trips.start
    trips.loc[WRONG, "taken"] += pd.Timedelta(minutes=20)
    [one] = found(trips, "broken_arithmetic")
    assert one.cells[0].expected.tolist() == due[WRONG].tolist()
    assert dqlab.Suite(make(*one.expectation)).validate(trips).failing_rows().index.tolist() == WRONG


def test_a_term_that_no_formula_has_is_no_error(random):
    frame = parts(random)[["qty", "price"]]
    frame["coupon"] = np.where(random.random(ROWS) < 0.03, random.integers(5, 60, ROWS), 0)
    frame["total"] = (frame.qty * frame.price * np.exp(-frame.coupon / 50)).round(2)
    assert not found(frame, "broken_arithmetic")


def test_an_end_must_follow_its_start_and_leave_time_for_the_distance(random):
    trips = parts(random)[["start", "end"]]
    hours = (trips.end - trips.start).dt.total_seconds() / 3600
    trips["distance"] = (hours * random.uniform(10, 30, ROWS)).round(1)
    assert not found(trips, "end_before_start") + found(trips, "implausible_rate")
    trips.loc[[3, 4], "end"] = trips.start[[3, 4]] - pd.to_timedelta([0, 500], unit="s")
    trips.loc[WRONG, "end"] = trips.start[WRONG] + pd.Timedelta(seconds=20)
    assert rows_of(trips, "end_before_start") == [3, 4]
    assert rows_of(trips, "implausible_rate") == WRONG


def test_a_flag_is_held_to_the_column_that_it_describes(random):
    score = np.where(random.random(ROWS) < 0.5, random.normal(50, 5, ROWS), np.nan)
    frame = pd.DataFrame({"score": score, "has_score": ~np.isnan(score)})
    frame.loc[WRONG, "has_score"] = ~frame.has_score[WRONG]
    assert rows_of(frame, "contradicted_flag") == WRONG


def test_an_amount_that_one_category_never_has(random):
    frame = parts(random)[["tip"]].assign(payment=random.choice(["cash", "card"], ROWS))
    frame.loc[frame.payment == "cash", "tip"] = 0
    [one] = found(frame, "zero_for_a_category")
    assert (one.rows, '"cash"' in one.message) == ((frame.payment == "cash").sum(), True)


@pytest.mark.parametrize("stored", ["datetime64[ns]", str])
def test_dates_that_are_off_by_one_offset_are_found_even_where_they_tie(random, stored):
    person = np.append(np.repeat(np.arange(100), 6), [100, 100])
    born = pd.Timestamp("1940-01-01") + pd.to_timedelta(random.integers(0, 15_000, 101), unit="D")
    right = pd.DataFrame({"member": [f"M{n:04}" for n in person], "birthday": born[person]})
    terms = right.assign(votes=random.permutation(len(right)))
    terms.loc[[*WRONG, 600], "birthday"] -= pd.Timedelta(days=1462)
    terms = terms.astype({"birthday": stored})
    [one] = found(terms, "broken_dependency")
    assert (one.cells[0].rows.tolist(), "1,462 days before" in one.message) == ([*WRONG, 600], True)
    dq = dqlab.DataQuality(terms)
    fixes = dq.suggest_fixes()
    assert pd.to_datetime(dq.clean(fixes).data.birthday).tolist() == pd.to_datetime(terms.birthday).tolist()
    mended = dq.clean(fixes.accept(confidence=0.5)).data
    assert pd.to_datetime(mended.birthday).tolist() == right.birthday.tolist()


def test_a_state_lies_in_its_range_of_postal_codes(random):
    codes = random.choice(np.arange(10_000, 50_000, 23), ROWS)
    codes[WRONG] = [15_001, 25_001, 35_001]
    frame = pd.DataFrame({"zip": codes, "state": np.array(["AA", "BB", "CC", "DD"])[codes // 10_000 - 1]})
    assert not found(frame, "broken_dependency")
    frame.loc[WRONG, "state"] = "DD"
    assert rows_of(frame, "broken_dependency") == WRONG


def test_a_pair_that_is_nearly_a_key():
    frame = pd.DataFrame(
        {"member": [f"M{n // 20:03}" for n in range(ROWS)], "year": np.arange(ROWS) % 20 + 2000}
    )
    frame["votes"] = np.arange(ROWS) * 7 % 101
    assert not found(frame, "near_key")
    frame.loc[9, "year"] = 2008
    assert rows_of(frame, "near_key") == [9]


def reports(random, names):
    truth = random.integers(100, 10_000, 60)
    copied = truth + (random.random(60) < 0.5) * 7
    told = [truth + (random.random(60) < 0.1) * random.integers(10, 90, 60) for _ in range(3)] + [copied] * 4
    frame = pd.DataFrame({"book": [f"B{n:03}" for n in range(60)] * 7, "seller": np.repeat(names, 60)})
    return frame.assign(pages=np.concatenate(told)), np.tile(truth, 7)


def test_sources_that_disagree_are_found_but_not_changes_between_periods(random):
    frame, truth = reports(random, ["ash", "birch", "cedar", "elm", "fir", "oak", "yew"])
    frame = frame[:300]
    flagged, wrong = (
        set(rows_of(frame, "conflicting_sources")),
        set(np.flatnonzero(frame.pages != truth[:300])),
    )
    assert len(flagged & wrong) >= 0.85 * max(len(flagged), len(wrong))
    assert not found(reports(random, [f"FY{year}" for year in range(2010, 2017)])[0], "conflicting_sources")


def test_a_total_of_a_product_is_found_among_many_numbers(random):
    frame = parts(random).assign(**{f"x{n}": random.normal(50, 9, ROWS).round(2) for n in range(8)})
    frame["total"] = (frame.qty * frame.price + frame.tip).round(2)
    frame.loc[WRONG, "total"] += 10
    assert rows_of(frame, "broken_arithmetic") == WRONG


@pytest.mark.parametrize("style", ["%H:%M", "%I:%M %p"])
def test_a_duration_is_held_against_two_times_of_day_across_midnight(random, style):
    start, minutes = parts(random).start.dt.floor("min"), random.integers(20, 400, ROWS)
    end = start + pd.to_timedelta(minutes, unit="min")
    frame = pd.DataFrame({"in": start.dt.strftime(style), "out": end.dt.strftime(style), "worked": minutes})
    frame.loc[WRONG, "worked"] += 60
    [one] = found(frame, "broken_arithmetic")
    assert (one.cells[0].rows.tolist(), one.cells[0].expected.tolist()) == (WRONG, minutes[WRONG].tolist())


def test_an_id_that_repeats_is_found_unless_another_id_names_the_rows(random):
    frame = parts(random).assign(order_id=[f"A{n:05}" for n in range(ROWS)])
    frame.loc[WRONG, "order_id"] = frame.order_id[0]
    assert rows_of(frame, "near_key") == WRONG
    assert not found(frame.assign(line_id=range(ROWS)), "near_key")


def test_a_model_year_may_run_one_ahead(random):
    sold = random.integers(1980, 2020, 3000)
    frame = pd.DataFrame({"model_year": sold - random.integers(0, 6, 3000), "year_sold": sold})
    frame.loc[:29, "model_year"] = sold[:30] + 1
    assert not found(frame, "end_before_start")
    frame.loc[:29, "model_year"] = sold[:30] + 3
    assert rows_of(frame, "end_before_start") == list(range(30))


def test_two_pairs_of_mostly_equal_columns_are_no_proportion(random):
    first = pd.DataFrame({"school": random.integers(1, 80, ROWS), "system": random.integers(1, 40, ROWS)})
    frame = first.join(first, rsuffix="_later")
    frame.loc[WRONG, "school_later"] += 7
    assert not found(frame, "broken_arithmetic")

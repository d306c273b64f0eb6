"""Text in a job: what stays text, and rules that are about how a file writes its values."""

import pandas as pd
import pytest

import dqlab
from dqlab import rules
from dqlab.pipelines import steps


@pytest.fixture
def run(tmp_path):
    def running(listed, text, **options):
        source = text
        if isinstance(text, str):
            (source := tmp_path / "in.csv").write_text(text)
        output = tmp_path / f"out{len(list(tmp_path.glob('out*')))}"
        return dqlab.Pipeline(listed).run(source, output=output, **options)

    return running


def column(job, name):
    return dqlab.read(job.output)[name].tolist()


def test_words_codes_and_stated_text_keep_their_order(run):
    text = "name,zip,n\nAnn,00501,9\nBo,99501,10\nCy,10001,8\n"
    top = steps.aggregate({name: f"max({name})" for name in ("name", "zip", "n")})
    job = run([top], text, schema={"n": "text"})
    assert dqlab.read(job.output).to_numpy().tolist() == [["Cy", "99501", "9"]]
    assert column(run([steps.cast({"n": "text"}), top], text), "n") == ["9"]
    assert job.to_frame()["step"].tolist() == ["source", "aggregate"]


def test_two_columns_of_text_are_joined_and_not_added(run):
    frame = pd.DataFrame({"a": ["1", "2", "3"], "b": ["4", "5", "6"]})
    assert column(run([steps.derive({"c": "a + b"})], frame), "c") == ["14", "25", "36"]


def test_a_file_with_no_rows_serves_any_step(run):
    job = run([steps.filter("x > 5 and year(day) == 2024"), steps.aggregate({"n": "rows()"})], "x,day\n")
    assert column(job, "n") == [0]


def test_decimal_commas_are_read_around_a_stray_and_a_doubt_is_refused(run):
    total = [steps.aggregate({"y": "sum(x)"})]
    assert column(run(total, "id;x\n1;1.234,5\n2;k.A.\n3;0,5\n"), "y") == [1235]
    unclear = "id;x\n1;1.200\n2;k.A.\n3;3.400\n"
    with pytest.raises(dqlab.Error, match="decimal"):
        run(total, unclear)
    assert column(run(total, unclear, decimal=","), "y") == [4600]


def test_a_histogram_counts_the_numbers_and_lets_a_stray_pass(run):
    job = run([steps.histogram("x", bins=[0, 5, 20])], "x\n1\n2\nmany\n10\n")
    assert job.histograms().query("measure == 'values'")["count"].tolist() == [2, 1, 1]
    assert column(job, "x") == ["1", "2", "many", "10"]


def test_a_pattern_sees_the_text_of_a_number_and_the_output_has_the_number(run):
    checks = [rules.matches("price", r"\d+\.\d\d"), rules.between("price", 0, 20)]
    text = "id,price\n0,1.00\n1,10.50\n2,3.1\n3,30.00\n4,7.00\n"
    job = run([steps.filter("id > 0"), steps.validate(checks)], text)
    assert column(job, "price") == [10.5, 7]
    assert job.quarantine()["_reasons"].tolist() == [rule.name for rule in checks]


def test_a_column_that_a_rule_calls_text_is_read_as_text(run):
    job = run([steps.validate([rules.schema({"zip": "text"})])], "zip\n10001\n99501\n")
    assert (job.passed, column(job, "zip")) == (True, ["10001", "99501"])


def test_a_key_written_as_a_sign_is_in_no_table_and_an_empty_one_is_missing(run):
    check = steps.validate(
        [rules.foreign_key("shop", "shops")], tables={"shops": pd.DataFrame({"shop": [1, 2]})}
    )
    job = run([check], "id,shop\n0,1\n1,?\n2,\n3,2\n4,NA\n5,3\n")
    assert job.quarantine()["id"].tolist() == [1, 5]


def test_a_rule_reads_formatted_text_by_the_whole_column(run, tmp_path):
    (folder := tmp_path / "days").mkdir()
    for at, days in enumerate([["01/02/2024", "03/02/2024"], ["25/02/2024", "03/04/2024"]]):
        pd.DataFrame({"day": days}).to_parquet(folder / f"{at}.parquet")
    job = run([steps.validate([rules.between("day", "2024-02-01", "2024-02-28")])], folder)
    assert job.quarantine()["day"].tolist() == ["03/04/2024"]


def test_words_among_the_numbers_of_a_frame_are_strays(run):
    frame = pd.DataFrame({"x": [9, "ask", 10, None, "later", 100, 7.5]})
    job = run([steps.aggregate({"y": "max(x)"})], frame)
    assert (column(job, "y"), job.quarantine()["x"].tolist()) == ([100], ["ask", "later"])
    assert frame["x"][0] == 9


@pytest.mark.parametrize(
    "step",
    [
        steps.select(drop="id"),
        steps.filter("id >= 0"),
        steps.histogram("year"),
        steps.clean([{"fix": "drop_duplicates"}]),
    ],
)
def test_a_column_that_a_job_only_carries_is_as_read_gives_it(run, tmp_path, step):
    job = run([step], "id,year\n" + "".join(f"{n},{'unknown' if n == 7 else 1700 + n}\n" for n in range(300)))
    assert column(job, "year") == dqlab.read(tmp_path / "in.csv")["year"].tolist()


def test_a_stray_does_not_keep_duplicates_apart(run):
    text = "x,y\n" + "1.5,a\n1.50,a\n" * 20 + "oops,a\n"
    job = run([steps.clean([{"fix": "drop_duplicates"}])], text)
    assert (column(job, "x"), job.quarantine()["x"].tolist()) == ([1.5], ["oops"])


@pytest.mark.parametrize(
    ("words", "options", "groups"),
    [
        (["ask"] * 3, {}, {"1": 40, "ask": 3}),
        (["ask"] * 3, {"schema": {"k": "text"}}, {"1": 20, "1.0": 20, "ask": 3}),
        (["E9", "V4", "V5"], {}, {"1": 20, "1.0": 20, "E9": 1, "V4": 1, "V5": 1}),
    ],
)
def test_a_number_is_one_group_however_it_is_spelled_unless_it_is_a_code(run, words, options, groups):
    text = "k,v\n" + "".join(f"{key},1\n" for key in ["1.0", "1"] * 20 + words)
    job = run([steps.aggregate({"n": "rows()"}, by="k")], text, **options)
    assert dict(zip(column(job, "k"), column(job, "n"), strict=True)) == groups
    assert column(run([steps.aggregate({"n": "distinct(k)"})], text, **options), "n") == [len(groups)]


@pytest.mark.parametrize("odd", ["oops", ""])
def test_an_expression_may_deal_with_a_stray_whether_or_not_there_is_one(run, odd):
    text = f"id,x\n0,3\n1,{odd}\n2,10\n3,7\n"
    assert column(run([steps.filter("x != 'oops' and x > 5")], text), "id") == [2, 3]
    assert column(run([steps.filter("x not in ['oops', 3]")], text), "id") == [2, 3]
    job = run([steps.derive({"y": "0 if x == 'oops' else coalesce(x, 0) * 2"})], text)
    assert column(job, "y") == [6, 0, 20, 14]
    assert column(run([steps.aggregate({"y": "sum(0 if x == 'oops' else x)"})], text), "y") == [20]


def test_a_join_goes_by_the_numbers_if_both_keys_have_a_stray(run, tmp_path):
    (tmp_path / "shops.csv").write_text("shop,rate\n1.0,10\n2.0,20\nother,5\n4.0,40\n")
    job = run([steps.join(tmp_path / "shops.csv", on="shop")], "shop\n1\nother\n4\n2.0\n")
    assert column(job, "rate") == [10, 5, 40, 20]


def test_a_stray_in_the_stream_that_a_join_looks_in_matches_nothing(run):
    join = steps.join(input="source", lookup="bosses", on="id", references="boss", unmatched="drop")
    job = run([steps.select(["boss"], name="bosses"), join], "id,boss\n1,3\n2,vacant\n3,4\n4,9\n")
    assert column(job, "id") == [3, 4]

"""What only the later rows of a file show gives a stream the values, and the notes, that `read` gives."""

import pytest
from file_helpers import columns_of, put, through_a_job

import dqlab
from dqlab import rules
from dqlab.io import opening
from dqlab.pipelines import steps

pytestmark = pytest.mark.filterwarnings("ignore:Later rows called for")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(opening, "BLOCK", 2000)


@pytest.mark.parametrize(
    ("early", "usual", "late", "expected"),
    [
        ("1,NULL", "1,Rome", "NULL,Oslo", [None, "Oslo"]),
        ("1,Rome", "1,Rome", "NA,NA", ["Rome", None]),
        ("1,N/A", "1,Rome", "1,Oslo", ["N/A", "Oslo"]),
        ("1,NA", "1,IT", "NA,NO", ["NA", "NO"]),
        ('1,"NA"', '1,"Rome"', "NA,NA", ["NA", None]),
        ('"1","NA"', '"1","Rome"', '"NA","Oslo"', [None, "Oslo"]),
        ("NA,NA", "NA,Rome", "1,Oslo", [None, "Oslo"]),
    ],
)
def test_a_late_marker_among_numbers_is_missing_in_text_too(tmp_path, early, usual, late, expected):
    rows = [early, *[usual] * 900, late]
    path = put(tmp_path, "id,n,place\n" + "".join(f"{at},{row}\n" for at, row in enumerate(rows)))
    for places in (columns_of(dqlab.read(path))["place"], through_a_job(path, tmp_path)["place"]):
        assert [places[0], places[-1]] == expected
    report = dqlab.Suite([rules.not_null("place")]).validate(path)
    assert len(report.failing_rows()) == expected.count(None)


def test_a_doubt_that_later_rows_settle_leaves_no_note(tmp_path):
    path = put(tmp_path, "id,day\n" + "1,01/02/2024\n" * 900 + "2,13/02/2024\n")
    job = dqlab.Pipeline([steps.profile()]).run(path, output=tmp_path / "out", progress=False)
    assert set(dqlab.read(tmp_path / "out")["day"].dt.month) == {2}
    assert len(job.notes) == 1
    assert "Later rows" in job.notes[0]


@pytest.mark.parametrize("code", ["007", "+441632960961"])
def test_a_late_code_keeps_its_spelling_in_a_scan(tmp_path, code):
    path = put(tmp_path, "id,agent\n" + "".join(f"{at},{at}\n" for at in range(900)) + f"900,{code}\n")
    assert dqlab.read(path)["agent"].iloc[-1] == through_a_job(path, tmp_path)["agent"][-1] == code
    assert dqlab.scan(path, keep_rows=0).metric("distinct", "agent") == 901


def test_late_decimal_commas_show_that_the_early_points_were_thousands(tmp_path):
    path = put(tmp_path, "id\tnet\n" + "1\t1.200\n" * 900 + "2\t1.200,5\n3\t7,25\n")
    expected = [1200] * 900 + [1200.5, 7.25]
    assert dqlab.read(path)["net"].tolist() == through_a_job(path, tmp_path)["net"] == expected
    assert dqlab.scan(path, keep_rows=0).metric("sum", "net") == sum(expected)

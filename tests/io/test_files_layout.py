"""Where the table is in a CSV file: what is header, what is left out, and what must stay data."""

import pytest
from file_helpers import both, put, streamed

import dqlab
from dqlab.common import errors
from dqlab.io import opening

ROWS = "Oslo,1,2.5\nRome,2,4.5\nBern,3,6.5\nRiga,4,8.5\n"
VALUES = [["Oslo", "Rome", "Bern", "Riga"], [1, 2, 3, 4], [2.5, 4.5, 6.5, 8.5]]
TABLE = "city,n,net\n" + ROWS
COLUMNS = dict(zip(["city", "n", "net"], VALUES, strict=True))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(opening, "BLOCK", 200)


@pytest.mark.parametrize(
    "below",
    [
        ",,$",
        ",-,$",
        ",-,-",
        ",s,m/s",
        "-,[kg],(£000)",
        ",°C,%",
        "string,int,float",
        "#adm1+name,#affected,#value",
        "----,-,---",
        "-----+---+-----",
        "1,2,3",
        "Which one is it?,How many are there?,",
        "City,How many were there?,Net amount",
        'Where?,How many?,How much?\n"{""ImportId"":""a""}","{""ImportId"":""b""}","{""ImportId"":""c""}"',
        "Response,Response,Open-Ended Response",
        "TS,RN,Volts\n,,Min",
        "\n,kg,m",
    ],
)
def test_units_and_questions_are_left_out_and_named(tmp_path, below):
    found, said = both(put(tmp_path, f"city,n,net\n{below}\n{ROWS}"))
    assert found == COLUMNS
    assert "left out line" in said


@pytest.mark.parametrize(
    "first",
    [
        "Graz,,",
        "Graz,unknown,unknown",
        "Graz,n/a,-",
        "Graz,closed,closed",
        "Graz,ten,2.5",
        "Graz,ten,",
        "Graz,<5,<0.1",
        "Graz,Nil return,",
        "Oslo,ten,much",
        ",1,2",
        "Graz,5 kg,3 m",
        "Graz,(D),(S)",
        "Graz,M,T",
        "C,,",
    ],
)
def test_an_odd_first_row_is_data(tmp_path, first):
    for content in (f"city,n,net\n{first}\n{ROWS}", f"city,n,net\n{ROWS}\n{first}\n{ROWS}"):
        found, said = both(put(tmp_path, content))
        assert list(found) == list(COLUMNS)
        assert len(found["city"]) == len(content.strip().replace("\n\n", "\n").splitlines()) - 1
        assert "left out" not in said


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("City,Sales,\n,Units,Net", ["City", "Sales Units", "Sales Net"]),
        ("City,Sales,\n,,\n,Units,Net", ["City", "Sales Units", "Sales Net"]),
        ("Our shops,,\nCity,2024,\n,Units,Net", ["City", "2024 Units", "2024 Net"]),
        (",Sales,Sales\nCity,2023,2024", ["City", "Sales 2023", "Sales 2024"]),
        (",Units,Net\nCity,sum,sum", ["City", "Units sum", "Net sum"]),
        (",net,net\n,min,max\ncity,,", ["city", "net min", "net max"]),
        ("City,Units,Net\n,,amount", ["City", "Units", "Net amount"]),
        ("City,Sales,\n,Units,Net\n,kg,$", ["City", "Sales Units", "Sales Net"]),
    ],
)
def test_a_header_of_several_rows_is_joined(tmp_path, header, names):
    found, said = both(put(tmp_path, f"{header}\n{ROWS}"))
    assert found == dict(zip(names, VALUES, strict=True))
    assert "the header takes lines" in said


def test_three_rows_of_header(tmp_path):
    header = "Body,Staff,,,,Costs,,All\n,Junior,,Senior,,Pay,Other,\n,n,FTE,n,FTE,,,\n"
    found, _ = both(put(tmp_path, header + 'A,1,.5,2,1.5,"£1,200",£3,7\nB,1,.5,2,1.5,£900,£4,8\n'))
    staff = [f"Staff {grade} {what}" for grade in ("Junior", "Senior") for what in ("n", "FTE")]
    assert list(found) == ["Body", *staff, "Costs Pay", "Costs Other", "All"]
    assert found["All"] == [7, 8]


def test_the_choices_of_a_survey_name_their_columns(tmp_path):
    content = "Id,Age?,Fruit?,\n,Response,Apple,Pear\n11,young,Apple,\n12,old,,Pear\n13,old,Apple,Pear\n"
    found, _ = both(put(tmp_path, content))
    assert (list(found), found["Id"]) == (
        ["Id", "Age? Response", "Fruit? Apple", "Fruit? Pear"],
        [11, 12, 13],
    )


@pytest.mark.parametrize(
    "above",
    [
        "Period:,January 2024,",
        "Device,X1\nRate,10\nGain,high",
        "Device,X1,\nRate,10,\nOperator,Ann,\n,,",
        "Model,X1,Serial,4711\nMode,fast\n",
        '"TOA5","mast","CR1000","4711","Std.32","prog.CR1","9","Hourly"',
        "[Header]\nName,run one\nDate,2024-01-31\n[Data]",
        "\n".join(f"# remark {n}, with commas{',' * (n % 4)}" for n in range(300)),
        "\n".join(f"setting {n},{n if n % 2 else 'on'}" for n in range(60)),
        "# by us\n# version 1, May, draft",
        "Sales report,,Page 1\n,,",
    ],
)
def test_settings_and_comments_above_the_table(tmp_path, small_blocks, above):
    found, said = both(put(tmp_path, f"{above}\n{TABLE}{ROWS * 30}"))
    assert found == {name: values * 31 for name, values in COLUMNS.items()}
    assert "above the table" in said


@pytest.mark.parametrize(
    "below",
    [
        "Source: us",
        "Source: us,,",
        "(4 rows affected)",
        "\nBalance,22",
        ",,\nAll of these payments were made by card in that month,,",
        ",,\nNotes,,\nNet,Less tax and fees,\nn,How many were sold,",
        "\n* provisional figures,,\n1. Counted in May,,\n,,\n,,",
        '"---"\n"Dataset: deaths"\n"---"',
        "\nFootnotes:\n1,Counted in May\n2,Rounded",
        "\nGenerated by our system\nPage 1 of 1",
    ],
)
def test_notes_below_the_table(tmp_path, small_blocks, below):
    found, said = both(put(tmp_path, f"{TABLE}{ROWS * 100}{below}\n" + ",,\n" * 300))
    assert found == {name: values * 101 for name, values in COLUMNS.items()}
    assert "a note below the table" in said


@pytest.mark.parametrize("last", ["Graz,,", ",,\nNew York,,", "Key,,", "Source,5,", "Total,10,22"])
def test_a_sparse_last_row_is_data(tmp_path, last):
    assert len(both(put(tmp_path, f"{TABLE}{last}\n"))[0]["n"]) == 5


@pytest.mark.parametrize("last", ["Total,,3", ",,\nTotal,,3", "Mean,,3\n,,\nSource: us,,"])
def test_totals_among_dates_are_kept_and_pointed_out(tmp_path, last):
    found, said = both(put(tmp_path, f"day,who,n\n2024-01-01,Ann,1\n2024-01-02,Bob,2\n{last}\n"))
    assert (found["n"], "looks like totals" in said) == ([1, 2, 3], True)


@pytest.mark.parametrize("between", ["", "\n", "\ufeff", ",,\nIn the south,,\n,,\n"])
def test_a_repeated_header_is_left_out(tmp_path, small_blocks, between):
    found, said = both(put(tmp_path, between.join([TABLE + ROWS * 40] * 3)))
    assert found == {name: values * 123 for name, values in COLUMNS.items()}
    assert "the header again" in said


@pytest.mark.parametrize("times", [1, 60])
@pytest.mark.parametrize(
    ("between", "second", "columns"),
    [
        ("\n", "who,age\nAnn,3\nBob,4\n", {"who": ["Ann", "Bob"], "age": [3, 4]}),
        (",,\nStaff,,\n", "who,age,\nAnn,3,\nBob,4,\n", {"who": ["Ann", "Bob"], "age": [3, 4]}),
        (
            "Staff,,\n",
            "age,who,role\n3,Ann,cook\n4,Bob,chef\n",
            {"age": [3, 4], "who": ["Ann", "Bob"], "role": ["cook", "chef"]},
        ),
        ("", "city,a,b,c\nGraz,1,2,3\n", {"city": ["Graz"], "a": [1], "b": [2], "c": [3]}),
        ("\n", "shop,low,high\nA,1,2\n", {"shop": ["A"], "low": [1], "high": [2]}),
        ("\n", "Q,P,D,F,A\n1,2,3,4,5\n", {name: [at] for at, name in enumerate("QPDFA", 1)}),
        ("\n", "name,role\nAnn,cook\nBob,chef\n", {"name": ["Ann", "Bob"], "role": ["cook", "chef"]}),
    ],
)
def test_stacked_tables_are_refused_until_one_is_chosen(
    tmp_path, small_blocks, times, between, second, columns
):
    path = put(tmp_path, above := f"city,n,net\n{ROWS * times}{between}")
    path.write_text(above + second)
    for way in (dqlab.read, streamed):
        with pytest.raises(
            errors.BadValue, match=f"line 1, and the next in line {above.count(chr(10)) + 1},"
        ):
            way(path)
    assert both(path, table_number=1)[0] == {name: values * times for name, values in COLUMNS.items()}
    assert both(path, table_number=2)[0] == columns
    with pytest.raises(errors.BadValue, match="it has 2 tables"):
        dqlab.read(path, table_number=3)


def test_a_narrow_first_table_is_no_title(tmp_path):
    path = put(tmp_path, "Gifts,,\nfrom,worth,\nAnn,3,\nBob,4,\nShops,,\n" + TABLE + ROWS * 30)
    with pytest.raises(errors.BadValue, match="several tables"):
        dqlab.read(path)
    assert both(path, table_number=1)[0] == {"from": ["Ann", "Bob"], "worth": [3, 4]}


def test_tables_side_by_side(tmp_path):
    right = ["who,age", "Ann,3", "Bob,4", ",", ","]
    path = put(tmp_path, "".join(f"{a},,{b}\n" for a, b in zip(TABLE.splitlines(), right, strict=True)))
    with pytest.raises(errors.BadValue, match="side by side, in columns 1 to 3 and 5 to 6"):
        dqlab.read(path)
    assert both(path, table_number=1) == (COLUMNS, "")
    assert both(path, table_number=2) == ({"who": ["Ann", "Bob"], "age": [3, 4]}, "")
    assert list(both(put(tmp_path, "a,b,,c,d\n1,2,,3,4\n5,6,,7,8\n"))[0]) == list("abcd")


def test_a_column_with_no_name_is_kept_wherever_its_first_value_is(tmp_path, small_blocks):
    found, said = both(put(tmp_path, "a,,c\n1,2,3\n4,5,6\n"))
    assert found == {"a": [1, 4], "Unnamed: 1": [2, 5], "c": [3, 6]}
    assert "column 2 has values but no name" in said
    path = put(tmp_path, "a,b,\n" + "1,2,\n" * 900 + "3,4,late\n" + "1,2,\n" * 900)
    with pytest.warns(UserWarning, match="column 3 has values but no name"):
        assert dqlab.read(path)["Unnamed: 2"].dropna().to_dict() == {900: "late"}
    with pytest.warns(UserWarning, match="Unnamed: 2"):
        assert dqlab.scan(path).metric("distinct", "Unnamed: 2") == 1


def test_rows_that_leave_out_their_empty_last_cells(tmp_path):
    found, _ = both(put(tmp_path, "a,b,c\n1,2\n3,4,x\n5,6\n7,8\n"))
    assert found == {"a": [1, 3, 5, 7], "b": [2, 4, 6, 8], "c": [None, "x", None, None]}
    with pytest.raises(errors.BadValue, match="line 7 has 2 cells"):
        dqlab.read(put(tmp_path, "a,b,c\n" + "1,2\n3,4,x\n" * 2 + "5,6\n7,x\n" + "1,2\n" * 9))
    with pytest.raises(errors.BadValue, match="line 2 has 2 cells"):
        dqlab.read(put(tmp_path, "a,b,c\n" + "1,two\nlines,3\n4,one,5\n" * 3))


@pytest.mark.parametrize(
    "content",
    [
        "Ann,Oslo\nBob,Rome\nCy,Oslo\n",
        "ann@a.org,Ann\nbob@b.org,Bob\ncy@c.org,Cy\n",
        "AB-123,red\nCD-456,blue\nEF-789,green\n",
        "Ann,$5\nBob,$7\nCy,$9\n",
        "nan,nan\n1.5,2\n2.5,3\n",
        "# made by us\n# on Monday\n1,2.5\n2,3.5\n3,4.5\n",
    ],
)
def test_text_with_no_header_keeps_every_row(tmp_path, content):
    found, said = both(put(tmp_path, content))
    assert (list(found), len(found["column_1"])) == (["column_1", "column_2"], 3)
    assert "holds values, so it was read as data" in said


def test_a_header_that_may_be_data_is_pointed_out(tmp_path):
    rows = "Bob,Rome\nCy,Bern\n"
    assert "line 1 was read as the header" in both(put(tmp_path, "Ann,Oslo\n" + rows))[1]
    for header in ("Name,Town", "wer,wo", "WER,WO"):
        assert both(put(tmp_path, f"{header}\n{rows}"))[1] == ""
    assert both(put(tmp_path, "Apple,Pear\nApple,\n,Pear\nApple,Pear\nApple,\n"), header=True)[1] == ""


def test_numbers_as_names(tmp_path):
    assert list(both(put(tmp_path, "Sample,400,410,420\nA,.1,.3,.2\nB,.2,.1,.4\n"))[0])[1] == "400"


def test_numbers_name_columns_of_another_kind(tmp_path):
    assert list(both(put(tmp_path, "gene,17,12\ng1,TRUE,FALSE\ng2,TRUE,TRUE\n"))[0]) == ["gene", "17", "12"]
    assert list(both(put(tmp_path, "id,1,2\nland,no,se\nsize,5,10\n"))[0]) == ["id", "1", "2"]


def test_a_blank_cell_after_the_last_is_no_row_label(tmp_path):
    assert both(put(tmp_path, '"a";"b"\n"x";"1";" "\n"y";"2";""\n'))[0] == {"a": ["x", "y"], "b": [1, 2]}


@pytest.mark.parametrize(
    "content", ['"n" "net"\n"a" 1 2.5\n"b" 2 4.5\n"c" 3 1\n', "n\tnet\na\t1\t2.5\nb\t2\t4.5\nc\t3\t1\n"]
)
def test_row_labels_with_spaces_or_no_quotes(tmp_path, content):
    assert both(put(tmp_path, content))[0] == {
        "Unnamed: 0": list("abc"),
        "n": [1, 2, 3],
        "net": [2.5, 4.5, 1],
    }


def test_spaces_part_measurements_and_nothing_else(tmp_path):
    assert both(put(tmp_path, "   t     v\n 0.5  10.1 \n10.0   2.0\n"))[0] == {"t": [0.5, 10], "v": [10.1, 2]}
    assert both(put(tmp_path, "a b c\n5 162 60\n2 110 6\n12 99 101\n9 8 7\n"))[0]["c"] == [60, 6, 101, 7]
    assert both(put(tmp_path, "yr wind gust\nyr m/s m/s\n1 5.5 7.5\n2 6.5 8.5\n"))[0]["gust"] == [7.5, 8.5]
    for content in ("net weight\n5.5 kg\n7.5 kg\n", "home phone number\n20 555 1234\n20 555 1235\n"):
        assert len(both(put(tmp_path, content))[0]) == 1


@pytest.mark.parametrize("names", ["5%,95%", "$5,$10", "<18,>18", "Jan-24,Feb-24", "00:00,00:30"])
def test_values_of_another_form_are_names(tmp_path, names):
    assert both(put(tmp_path, f"city,{names}\n{ROWS}")) == (
        dict(zip(["city", *names.split(",")], VALUES, strict=True)),
        "",
    )


def test_the_header_of_a_later_table_does_not_make_the_first_one_data(tmp_path):
    path = put(tmp_path, "Host,Guest,\nAnn,Bob,\nCy,Di,\n,,\nTrips,,\nHost,Guest,Miles\nAnn,Ed,5\n")
    with pytest.raises(errors.BadValue, match="several tables"):
        dqlab.read(path)
    assert both(path, table_number=1)[0] == {"Host": ["Ann", "Cy"], "Guest": ["Bob", "Di"]}


def test_a_stated_header_still_leaves_out_notes(tmp_path):
    assert both(put(tmp_path, f"{TABLE}\nSource: us\n\x1a"), header=True)[0] == COLUMNS


@pytest.mark.parametrize("last", ["Total,x,3", ",,3", ",Total,3"])
def test_totals_beside_text_are_kept_and_pointed_out(tmp_path, last):
    found, said = both(put(tmp_path, f"a,b,n\np,q,1\nr,s,2\n{last}\n"))
    assert (found["n"], "looks like totals" in said) == ([1, 2, 3], True)


@pytest.mark.parametrize("above", ["CITY   N  NET\n", "Shops\n\nTown  No Paid\n----- -- ----\n"])
def test_the_header_of_fixed_width_lines_is_left_out(tmp_path, above):
    lines = "".join(f"{city:5}{n:3}{net:5}\n" for city, n, net in zip(*VALUES, strict=True))
    layout = {"city": 5, "n": 3, "net": 5}
    found, said = both(put(tmp_path, above + lines), layout=layout)
    assert (found, "the header" in said) == (COLUMNS, True)
    assert len(both(put(tmp_path, "Graz  na n/k.\n" + lines), layout=layout)[0]["n"]) == 5


def test_a_scan_finds_the_table_that_read_finds(tmp_path):
    path = put(tmp_path, f"who,age\nAnn,3\nBob,4\n\nShops\ncity,n,net\n,kg,$\n{ROWS}\nSource: us\n")
    with pytest.warns(UserWarning, match="a row of units"):
        assert dqlab.scan(path, table_number=2).metric("sum", "net") == 22
    with pytest.raises(errors.BadValue, match="several tables"):
        dqlab.scan(path)


def test_late_rows_may_leave_out_a_column_that_is_empty(tmp_path, small_blocks):
    content = "a,b,vat\n" + "1,2,\n" * 400 + "3,4\n" * 16
    assert both(put(tmp_path, content))[0]["b"] == [2] * 400 + [4] * 16
    with pytest.raises(errors.BadValue, match="cut short"):
        dqlab.read(put(tmp_path, "a,b,vat\n" + "1,25,\n" * 20 + "1,2"))


def test_a_sparse_row_above_a_repeated_header_is_data(tmp_path):
    assert both(put(tmp_path, f"{TABLE}Graz,,\n{TABLE}"))[0]["city"] == [*VALUES[0], "Graz", *VALUES[0]]


@pytest.mark.parametrize("first", ["year,cpi,gdp\n1610,,\n1620,,\n1630,,\n", "p,q\nA1,C1\nA2,C2\nA3,C3\n"])
def test_a_first_table_with_little_in_it_is_not_dropped(tmp_path, first):
    path = put(tmp_path, f"{first}\n{TABLE}{ROWS * 30}")
    with pytest.raises(errors.BadValue, match="several tables"):
        dqlab.read(path)
    assert {len(values) for values in both(path, table_number=1)[0].values()} == {3}


@pytest.mark.parametrize(
    "content",
    [
        "state,side\nUT,\nVA,C\nVT,U\nWA,O\n",
        "iso,land,domain\n,Guam,\n,Guinea,.gn\nGY,Guyana,.gy\nHK,Hong Kong,.hk\n",
        "who,swim,bike,run\nAnn Lee,DNS,DNF,DSQ\nBob Ray,1.5,3.5,2.5\nCy Fox,1.25,3.75,2\n",
        "who,score,score\nAnn,absent,ill\nBob,1,2\nCy,3,4\nDi,5,6\n",
        "subject,body\nHow do I log in?,Can you help me?\nBroken,It fails\nSlow,It hangs\n",
        "variable,unit,low,high\nDate,yyyy-mm-dd,,\nmass,kg,1,2\nsize,cm,3,4\nage,years,0,9\n",
        "title,author\n\nEmma,Austen\n\nUlysses,Joyce\n\nDune,Herbert\n\nOne Flew Over the Old Nest,\n",
        "supplier,check\nold supplier,pass\n\nold supplier,fail\nnew supplier,pass\nnew supplier,fail\n",
        "field,meaning\nage,Years\nsex,\n\n,Whether they took any drug that year\n",
        "\r\r\n".join(["short,SAS,long", "role,ROLE,Its role", "a,B,One", "c,D,Two", "e,F,Three"]),
        ",1,2,3\n1,.5,.25,.25\n2,.1,.8,.1\n3,.3,.3,.4\n",
    ],
)
def test_every_row_of_an_ordinary_table_stays(tmp_path, content):
    header, *rows = (line.split(",") for line in content.splitlines() if line)
    frame = dqlab.read(put(tmp_path, content))
    assert (list(frame)[1:], len(frame)) == (header[1:], len(rows))


@pytest.mark.parametrize(
    "below",
    [
        "Ticker,AAPL,AAPL\nDate,,",
        "Unit:,Percent,Percent\nMultiplier:,1,1\nCurrency:,NA,NA\nSeries:,H15/A,H15/B\nReleased,17 July,",
    ],
)
def test_labelled_rows_above_a_series_are_left_out(tmp_path, below):
    found, said = both(put(tmp_path, f"Title,low,high\n{below}\n2021 Q1,1,4\n2021 Q2,2,5\n2021 Q3,3,6\n"))
    assert (found["low"], found["high"], "describes the columns" in said) == ([1, 2, 3], [4, 5, 6], True)


def test_the_labels_of_a_census_table_are_left_out(tmp_path):
    rows = "04US01,Alabama,50\n04US02,Alaska,7\n04US04,Arizona,71\n"
    found, _ = both(put(tmp_path, f"GEO_ID,NAME,B01E\nGeography,Geographic Area Name,Estimate\n{rows}"))
    assert found["B01E"] == [50, 7, 71]


def test_a_second_table_of_words_is_known_by_its_other_values(tmp_path):
    content = "wood,bark\n" + "oak,rough\nash,smooth\n" * 5 + ",\ngp,chl\n" + "fs,son\nms,son\n" * 3
    with pytest.raises(errors.BadValue, match="several tables"):
        dqlab.read(put(tmp_path, content))
    groups = "wood,bark\n" + ",\n".join(f"{wood},{wood} bark\n" * 6 for wood in ("oak", "ash", "elm"))
    assert len(both(put(tmp_path, groups))[0]["wood"]) == 18


@pytest.mark.parametrize("above", [0, 500])
def test_quotes_that_are_escaped_by_a_backslash_or_not_at_all(tmp_path, small_blocks, above):
    cells = {
        r'"say \"hi\" twice, now"': 'say "hi" twice, now',
        r'"5\""': '5"',
        '"Weird Al" Yankovic': '"Weird Al" Yankovic',
        '"a \\"b\\" c\\\\d\ne"': 'a "b" c\\d\ne',
        r'"C:\tmp\\x\"': "C:\\tmp\\\\x\\",
        r'"\""q"""': '\\"q"',
    }
    content = "n,text\n" + "0,x\n" * above + "".join(f"1,{cell}\n" for cell in cells) * 40
    assert both(put(tmp_path, content))[0]["text"] == ["x"] * above + list(cells.values()) * 40


def test_all_rows_may_leave_out_a_column_of_remarks(tmp_path):
    assert both(put(tmp_path, f"city,n,net,comment\n{ROWS}"))[0] == COLUMNS | {"comment": [None] * 4}
    with pytest.raises(errors.BadValue, match="line 2 has 3 cells where the table has 4"):
        dqlab.read(put(tmp_path, f"city,land,n,net\n{ROWS}"))


@pytest.mark.parametrize("content", [TABLE.replace("\n", ";;\n"), TABLE.replace(",", ",\t")])
def test_a_mark_that_parts_no_values_is_not_the_separator(tmp_path, content):
    assert list(both(put(tmp_path, content))[0].values())[:2] == VALUES[:2]


def test_fixed_width_pages_repeat_their_header_and_units(tmp_path, small_blocks):
    page = "city   n  net\n      kg  m/s\n" + "Oslo   1  2.5\n" * 30
    found, said = both(put(tmp_path, page * 3), layout={"city": 5, "n": 3, "net": 5})
    assert (found["net"], "a row of units" in said, "header again" in said) == ([2.5] * 90, True, True)


@pytest.mark.parametrize("content", ["p,x,s\ne,b,y\np,x,y\ne,b,s\n", "0,1\n1,5\n2,3\n3,8\n", "Ann,31,Oslo\n"])
def test_letters_a_counter_or_one_record_have_no_header(tmp_path, content):
    found, said = both(put(tmp_path, content))
    assert (len(found["column_1"]), "line 1 holds values" in said) == (content.count("\n"), True)


def test_numbered_columns_that_hold_their_own_numbers_are_pointed_out(tmp_path):
    assert "line 1 was read as the header" in both(put(tmp_path, "0,1\n1,1\n0,0\n0,1\n"))[1]
    assert both(put(tmp_path, "0,1\n.5,1.5\n.25,3.5\n")) == ({"0": [0.5, 0.25], "1": [1.5, 3.5]}, "")


def test_names_in_a_second_language_are_left_out(tmp_path):
    found, _ = both(
        put(tmp_path, "Who,Weight,Height,Age\nNom,Poids,Taille,Âge\nAnn,60,170,30\nBo,70,180,40\n")
    )
    assert found["Weight"] == [60, 70]


def test_a_title_with_commas_and_a_year_is_no_header(tmp_path):
    found, _ = both(put(tmp_path, f"Payments, April, 2016\ncity,count,amount\n{ROWS}"))
    assert found == dict(zip(["city", "count", "amount"], VALUES, strict=True))


def test_a_header_of_two_rows_above_a_nil_return(tmp_path):
    found, _ = both(put(tmp_path, "Day,Travel,,,Total\n,Air,Rail,Taxi,\nNil return,,,,\n"))
    assert list(found) == ["Day", "Travel Air", "Travel Rail", "Travel Taxi", "Total"]


def test_a_spare_separator_is_harmless_after_a_column_with_no_gaps(tmp_path):
    assert both(put(tmp_path, TABLE.replace("4.5", "4.5,,")))[0] == COLUMNS
    with pytest.raises(errors.BadValue, match="line 3 has 4 cells"):
        dqlab.read(put(tmp_path, "who,town,note\nAnn,Oslo,\nBob, Jr,Rome,\nCy,Bern,late\n"))

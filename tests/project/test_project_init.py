"""`dqlab init`: the tables of a folder or a database, their keys, and what it leaves alone."""

import re
import sqlite3
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dqlab
from dqlab.cli import main
from dqlab.project.suggesting.databases import without_password

DAYS = [f"2026-01-{day:02}" for day in range(5, 9)]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def customers(count=60):
    return pd.DataFrame({"id": range(1, count + 1), "name": [f"Shop {n}" for n in range(count)]})


def orders(night, rows=80):
    rng = np.random.default_rng(night)
    qty, price = rng.integers(1, 6, rows), rng.uniform(1, 90, rows).round(2)
    at = pd.Timestamp(DAYS[0]) + pd.to_timedelta(night * 86_400 + np.sort(rng.integers(0, 86_400, rows)), "s")
    columns = {"id": night * rows + np.arange(rows), "due": at + pd.Timedelta("30D"), "at": at}
    columns |= {"customer_id": rng.integers(1, 61, rows), "qty": qty, "price": price}
    return pd.DataFrame(columns | {"total": (qty * price).round(2)})


def put(name, content):
    path = Path("data", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    elif name.endswith("parquet"):
        content.to_parquet(path)
    else:
        content.to_csv(path, index=False)


def init(source="data", **options):
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        return dqlab.Project.init(source, **options), " ".join(str(note.message) for note in notes)


def keys(project):
    suites = {name: dqlab.Suite.load(own.rules) for name, own in project.config.tables.items()}
    rules = [(name, rule) for name, suite in suites.items() for rule in suite]
    primary = {name: rule.columns for name, rule in rules if rule.kind == "primary_key"}
    foreign = {
        (n, *rule.columns, rule.parameters["table"]) for n, rule in rules if rule.kind == "foreign_key"
    }
    return primary, foreign


@pytest.mark.parametrize("nights", [1, 3])
@pytest.mark.parametrize(
    "name",
    [
        "orders/{day}.csv",
        "orders_{day}.csv",
        "{day}_orders.parquet",
        "{day}/orders.csv",
        "raw/orders/dt={day}/part-00000-{night}a1b2c3d-aaaa-bbbb-cccc-0123456789ab-c000.snappy.parquet",
        "orders/part-{night}.parquet",
        "exports/orders-{day}T03-00-00Z.csv.gz",
    ],
)
def test_nightly_files_are_one_table_however_they_are_kept(name, nights):
    put("customers.csv", customers())
    for night in range(nights):
        put(name.format(day=DAYS[night], night=night), orders(night))
    project, _ = init()
    assert project.tables == ("customers", "orders")
    assert project.config.tables["orders"].time == "at"
    assert keys(project) == (
        {"customers": ("id",), "orders": ("id",)},
        {("orders", "customer_id", "customers")},
    )
    put(name.format(day=DAYS[nights], night=nights), orders(nights))
    assert project.check().passed
    assert project["orders"].metric("rows") == 80 * (nights + 1)


@pytest.mark.parametrize("column", ["total", "customer_id", "id"])
def test_the_rules_of_one_night_catch_a_fault_of_the_next(column):
    put("customers.csv", customers())
    put(f"orders/{DAYS[0]}.csv", orders(0))
    project, _ = init()
    wrong = orders(1)
    wrong.loc[::4, column] += -80 if column == "id" else 100
    put(f"orders/{DAYS[1]}.csv", wrong)
    [rule] = project.check().to_frame().query("status == 'failed'")["rule"]
    assert column in rule
    assert len(dqlab.Suite.load("rules/orders.yaml")) <= 10


def test_junk_copies_and_an_unreadable_file_are_left_out_and_named():
    put("customers.csv", customers())
    put("customers (1).csv", customers())
    for night, ending in enumerate(["csv", "parquet"]):
        put(f"orders_{DAYS[night]}.{ending}", orders(night))
        put(
            f"orders_items_{DAYS[night]}.csv",
            pd.DataFrame({"order_id": orders(night)["id"].repeat(2), "g": 5}),
        )
    for junk in (
        "README.md",
        ".DS_Store",
        "load.log",
        "_SUCCESS",
        "~$plan.xlsx",
        "env/pyvenv.cfg",
        "env/a.csv",
    ):
        put(junk, "a,b\n1,2\n")
    put("package.json", '{"name": "shop"}')
    put("broken.parquet", "PAR1\x15 cut off")
    project, notes = init()
    assert project.tables == ("customers", "orders", "orders_items")
    assert "broken.parquet" in notes
    assert "customers (1).csv" in notes
    assert project.check().passed
    assert project["orders"].metric("rows") == 160


def test_a_folder_is_one_table_only_if_its_files_are_parts_of_one():
    for night, month in enumerate(["jan", "feb"]):
        put(f"sales/{month}.csv", orders(night))
    put("dims/colors.csv", "id,name,rank\n1,red,1\n2,blue,2\n")
    put("dims/sizes.csv", "id,name,rank\n1,S,1\n2,M,2\n")
    put("table1.csv", "a,b\n1,2\n")
    put("table2.csv", "c,d\n1,2\n")
    assert init()[0].tables == ("colors", "sales", "sizes", "table1", "table2")


@pytest.mark.parametrize("nights", [1, 3])
def test_dated_copies_of_a_whole_table_are_snapshots(nights):
    def deliver(night):
        put(f"customers_{DAYS[night]}.csv", customers(60 + night))
        put(f"orders_{DAYS[night]}.csv", orders(night))

    for night in range(nights):
        deliver(night)
    project, _ = init()
    assert [own.snapshot for own in project.config.tables.values()] == [True, None]
    deliver(nights)
    assert project.check().passed


def test_ids_that_come_every_night_are_no_key_alone():
    def deliver(night):
        sold = np.random.default_rng(night).integers(100, 900, 40)
        put(
            f"takings/{DAYS[night]}.csv",
            pd.DataFrame({"store_id": range(40), "day": DAYS[night], "sold": sold}),
        )

    deliver(0)
    project, _ = init()
    deliver(1)
    assert project.check().passed


def test_small_numbers_need_a_name_to_be_a_foreign_key_and_codes_do_not():
    rng = np.random.default_rng(0)
    codes = [f"A{letter}X" for letter in "BCDEFGHIJK"]
    put("airports.csv", pd.DataFrame({"faa": codes, "height": range(10)}))
    put("items.csv", customers())
    put("ratings.csv", customers())
    small = {
        name: rng.integers(1, 9, 200)
        for name in ("qty", "items", "rating", "item_count", "zone_id", "item_id")
    }
    put("trips.csv", pd.DataFrame({"id": range(1, 201), "origin": rng.choice(codes, 200), **small}))
    assert keys(init()[0])[1] == {("trips", "origin", "airports"), ("trips", "item_id", "items")}


def test_one_faulty_night_among_many_does_not_loosen_a_rule():
    put("customers.csv", customers())
    for night in range(6):
        own = orders(night)
        own.loc[::8, "customer_id"] += 1000 * (night == 2)
        put(f"orders/part-{night}.csv", own)
    put("orders/part-6.csv", orders(5))
    failed = init()[0].check().to_frame().query("status == 'failed'")
    assert set(failed["batch"]) == {"part-2.csv", "part-6.csv"}


def test_a_column_that_came_later_does_not_fail_the_older_loads():
    put(f"orders/{DAYS[0]}.csv", orders(0).drop(columns="total"))
    for night in range(1, 4):
        put(f"orders/{DAYS[night]}.csv", orders(night))
    project, _ = init()
    assert project.check().passed
    assert project.suggest().to_frame()["rule"].str.contains("qty * price", regex=False).any()


def test_files_get_the_reading_options_that_they_need():
    for night, day in enumerate(DAYS):
        put(
            f"addresses [raw]/{day}.csv",
            f"id,zip\n{night}1,10115\n{night}2,{'SW1A' if night % 2 else 80331}\n",
        )
    Path("data/bakers [de].csv").write_bytes("id;name\n1;Müller\n2;Öz\n".encode("cp1252"))
    with pd.ExcelWriter("data/book.xlsx") as book:
        customers().to_excel(book, sheet_name="customers", index=False)
        orders(0).to_excel(book, sheet_name="orders", index=False)
    project, notes = init()
    assert [own.reading for own in project.config.tables.values()] == [
        {"schema": {"zip": "text"}},
        {"encoding": "cp1252"},
        {"sheet": "customers"},
        {"sheet": "orders"},
    ]
    assert "cp1252" in notes
    assert keys(project)[1] == {("orders", "customer_id", "customers")}
    assert project.check().passed
    assert init()[0].tables == project.tables


def test_a_parent_and_a_time_are_a_key_together():
    put("customers.csv", customers())
    for night, day in enumerate(DAYS):
        put(f"usage/{day}.csv", pd.DataFrame({"customer_id": range(1, 61), "day": day, "used": 9 + night}))
    assert keys(init()[0])[0]["usage"] == ("customer_id", "day")


@pytest.mark.parametrize("sandbox", ["postgres"], indirect=True)
def test_a_server_is_reached_by_the_variable_that_stands_for_its_password(sandbox, monkeypatch):
    sandbox.load("customers", customers())
    url = f"{sandbox.url}{'&' if '?' in sandbox.url else '?'}password=hunter2"
    said = CliRunner().invoke(main, ["init", url]).output
    assert "hunter2" not in said + "".join(path.read_text() for path in Path().rglob("*.yaml"))
    monkeypatch.setenv(re.search(r"Set (\w+)", said)[1], url)
    assert dqlab.Project.load().check().tables == {"customers": "passed"}


def test_what_moves_with_the_loads_gets_no_range_and_a_month_is_no_key():
    def deliver(part):
        own = {"city": [f"City {n}" for n in range(200)], "month": part % 12 + 1, "level": 500.5 + part}
        put(f"homes/part-{part}.csv", pd.DataFrame(own).assign(sold=np.random.default_rng(part).random(200)))

    for first in (7, 15):
        for part in range(first):
            deliver(part)
        rules = dqlab.Suite.load(init(path=f"p{first}")[0].path.parent / "rules/homes.yaml")
        assert not [rule for rule in rules if rule.kind == "primary_key" and "level" not in rule.columns]
        assert not [rule for rule in rules if rule.columns == ("level",) and rule.parameters.get("high")]


def test_a_second_run_only_adds_tables():
    put("customers.csv", customers())
    put("old.csv", customers())
    init()
    entry = "clients: {source: ./data/cust*.csv, rules: rules/customers.yaml}"
    mine = f"version: 1\ntables:\n    # ours\n    {entry}\n"
    rules = "version: 1\nrules:\n- {rule: unique, columns: id}  # mine\n"
    Path("dqlab.yaml").write_text(f"{mine}\n# a year\nkeep: 365D\n")
    Path("rules/customers.yaml").write_text(rules)
    put("orders.csv", orders(0).rename(columns={"customer_id": "client_id"}))
    project, notes = init()
    assert project.tables == ("clients", "orders")
    assert "Left out old" in notes
    assert keys(project)[1] == {("orders", "client_id", "clients")}
    text = Path("dqlab.yaml").read_text()
    assert text.startswith(mine)
    assert text.endswith("\n# a year\nkeep: 365D\n")
    assert Path("rules/customers.yaml").read_text() == rules
    assert "Nothing to add" in CliRunner().invoke(main, ["init", "data"]).output
    assert Path("dqlab.yaml").read_text() == text


def test_the_declared_keys_are_taken_and_no_others(sandbox):
    sandbox.execute(
        "CREATE TABLE people (nr INTEGER PRIMARY KEY, id INTEGER)",
        "CREATE TABLE pets (a INTEGER, b INTEGER, keeper INTEGER REFERENCES people (nr), person_id INTEGER,"
        " PRIMARY KEY (a, b))",
        "CREATE VIEW owners AS SELECT * FROM people",
        "INSERT INTO people VALUES (1, 1), (2, 2)",
        "INSERT INTO pets VALUES (1, 1, 2, 1), (1, 2, 2, 2)",
    )
    project, _ = init(sandbox.url)
    assert keys(project) == ({"people": ("nr",), "pets": ("a", "b")}, {("pets", "keeper", "people")})
    assert project.check().passed
    assert len(project.suggest()) == 0


def test_a_database_that_declares_nothing_has_its_keys_inferred_and_its_new_rows_checked():
    connection = sqlite3.connect("shop.db")
    customers().to_sql("customers", connection, index=False)
    pd.concat(map(orders, range(4))).to_sql("orders", connection, index=False)
    result = CliRunner().invoke(main, ["init", "shop.db", "--project", "guard"])
    assert result.exit_code == 0, result.output
    project = dqlab.Project.load("guard")
    assert project.config.tables["orders"].connection == "sqlite:///../shop.db"
    assert project.check().passed
    orders(4).assign(customer_id=999).to_sql("orders", connection, index=False, if_exists="append")
    connection.close()
    assert project.check().to_frame().query("status == 'failed'")["failing"].tolist() == [80]


@pytest.mark.parametrize(
    ("url", "written"),
    [
        ("postgresql://etl:hunter2@db/shop", "postgresql://etl:${SHOP_PASSWORD}@db/shop"),
        ("postgresql://etl:hun%40ter2@db/shop", "${SHOP_URL}"),
        ("postgresql://etl:hun@ter/2@db/shop", "${SHOP_URL}"),
        ("postgresql://db/shop?user=etl&password=hunter2", "${SHOP_URL}"),
        ("postgresql://etl:${PW}@db/shop", "postgresql://etl:${PW}@db/shop"),
        ("postgresql://etl@db/shop", "postgresql://etl@db/shop"),
    ],
)
def test_no_password_is_written(url, written):
    notes = []
    assert without_password(url, notes) == written
    assert ["Set SHOP_" in note for note in notes] == ([] if url == written else [True])


@pytest.mark.parametrize(
    ("source", "words"),
    [("nowhere", "no such folder"), ("data", "No table was found"), ("s3://b/x", "local folders")],
)
def test_with_no_tables_nothing_is_written(source, words):
    put("README.md", "Hello")
    result = CliRunner().invoke(main, ["init", source])
    assert (result.exit_code, words in result.output) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["data"]


@pytest.mark.parametrize("is_database", [True, False])
def test_keys_may_be_bytes_that_are_no_text(is_database):
    ids = [bytes([255, at, 254]) for at in range(60)]
    tables = {"customers": customers().assign(id=ids), "orders": orders(0).assign(customer_id=ids + ids[:20])}
    for name, frame in tables.items():
        if is_database:
            frame.to_sql(name, db := sqlite3.connect("shop.db"), index=False)
            db.close()
        else:
            put(f"raw/{name}.parquet", frame)
    project, _ = init("shop.db" if is_database else "data")
    assert keys(project)[1] == {("orders", "customer_id", "customers")}
    assert project.check().passed


def test_an_equals_sign_inside_a_name_is_no_partition():
    put("shops with n=60.csv", customers())
    assert init()[0].tables == ("shops with n=60",)


@pytest.mark.parametrize(
    "later", ["insert into notes values (1, 2.5, 'a', '2026-01-05 10:00')", "delete from shops"]
)
def test_a_table_that_is_not_in_use_yet_passes_but_not_one_that_is_emptied(later):
    db = sqlite3.connect("shop.db", isolation_level=None)
    db.executescript(
        """create table shops (id integer primary key); insert into shops values (1), (2);
        create table notes (id integer primary key, size real, words text, at timestamp);"""
    )
    project, _ = init("shop.db")
    assert project.check().passed
    db.execute(later)
    db.close()
    assert project.check().passed == later.startswith("insert")


def test_a_file_in_utf_16_is_read_by_its_mark():
    Path("shops.csv").write_text("id,city\n1,Zürich\n2,Київ\n", encoding="utf-16")
    project, _ = init(".")
    assert project.check().passed
    assert project["shops"].metric("distinct", "city") == 2
    assert project.config.tables["shops"].reading["encoding"] == "utf-16"

"""Contracts in ODCS 3: exports, and contracts as other people write them."""

import json
import re
import uuid

import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from contract_helpers import exported
from test_rule_kinds import EXAMPLES, positive

import dqlab
from dqlab import Suite, rules
from dqlab.cli import main
from dqlab.pipelines import steps
from dqlab.validation.checks import KINDS
from dqlab.validation.contracts import patterns
from dqlab.validation.rule import make

HEAD = "apiVersion: v3.1.0\nkind: DataContract\nid: shop\nversion: 1.0.0\nstatus: active\n"
SHOP = f"""{HEAD}schema:
  - name: customers
    id: c_1
    physicalName: CUST
    properties:
      - {{name: id, id: c_id, physicalName: cust_id, logicalType: integer, primaryKey: true}}
  - name: orders
    properties:
      - {{name: line, primaryKey: true, primaryKeyPosition: 2}}
      - {{name: order, primaryKey: true, primaryKeyPosition: 1}}
      - name: customer
        relationships: [{{to: schema/c_1/properties/c_id}}]
      - {{name: placed, physicalName: at, logicalType: timestamp}}
      - {{name: remark}}
slaProperties:
  - {{property: latency, value: 26, unit: hours, element: orders.placed}}
"""


def of_column(fields):
    return Suite.from_yaml(f"{HEAD}schema: [{{name: t, properties: [{{name: x, {fields}}}]}}]")


def example_of(kind):
    dqlab.define_rule(positive)
    return EXAMPLES[kind][0] if kind in EXAMPLES else make(kind, KINDS[kind].example)


@pytest.mark.parametrize("options", [{}, {"name": "Mine: #1"}, {"severity": "warning"}])
def test_a_round_trip_keeps_every_kind_of_rule(options):
    every = [example_of(kind).replace(**options) for kind in KINDS]
    assert len(exported(Suite(every))["schema"]) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_and_each_alone(kind):
    assert exported(Suite(example_of(kind)))["kind"] == "DataContract"


def test_what_the_standard_can_say_needs_no_custom_entry():
    suite = Suite(
        [
            rules.has_type("id", "integer"),
            rules.primary_key("id"),
            rules.between("price", 0, 5, inclusive="right"),
            rules.not_null("price", max_share=0.07),
            rules.matches("code", "A|B+"),
            rules.length("code", 1, 3),
            rules.not_null("code"),
            rules.one_of("code", ["A", "007", "NO"], max_count=2, severity="warning"),
            rules.foreign_key("id", "customers", references="key"),
            rules.unique("code", "price"),
            rules.row_count(10, 20),
            rules.between("at", "2024-01-01"),
            rules.freshness("at", "26h"),
        ]
    )
    plain = exported(suite)
    [table] = plain["schema"]
    key, price, code, _ = table["properties"]
    assert "custom" not in {entry.get("type") for entry in table["quality"]}
    assert (key["logicalType"], key["primaryKey"]) == ("integer", True)
    assert key["relationships"] == [{"to": "customers.key"}]
    assert price["logicalTypeOptions"] == {"exclusiveMinimum": 0, "maximum": 5}
    assert (price["quality"][0]["mustBeLessOrEqualTo"], price["quality"][0]["unit"]) == (7, "percent")
    assert code["logicalTypeOptions"] == {"pattern": "^(?:A|B+)$", "minLength": 1, "maxLength": 3}
    assert code["quality"][0]["arguments"] == {"validValues": ["A", "007", "NO"]}
    assert table["quality"][1]["mustBeBetween"] == [9.5, 20.5]
    assert plain["slaProperties"] == [
        {"property": "freshness", "value": 26, "unit": "h", "element": "orders.at"}
    ]


def test_awkward_rules_come_back_as_they_were():
    suite = Suite(
        [
            *(
                rules.not_null(label)
                for label in (7, ("a", "b"), "a b.c", "${HOME}", "007", "true", "A", "a")
            ),
            *(rules.between("a", *ends) for ends in ((0, 5), (1, 4), (None, float("inf")), ("1h", "2h"))),
            *(rules.matches("a", pattern) for pattern in ("(?i)x", r"\d\$", "^a$", "(?:a)")),
            rules.row_count(low=1),
            rules.row_count(high=9),
            rules.one_of("A", [True, 1, "1", "1e3", "", "null", pd.Timestamp("2024-01-01")]),
            rules.unique("A", "a"),
            rules.primary_key("A"),
            rules.primary_key("a", across_batches="once accepted"),
            rules.not_null("a", where="A > 1"),
            rules.not_null("a", severity="warning"),
            rules.foreign_key(["A", "a"], "other table"),
        ]
    )
    assert exported(suite, "my orders")["schema"][0]["name"] == "my orders"


def test_suggestions_come_back_and_their_evidence_stays_out():
    frame = pd.DataFrame({"id": range(400), "shop": ["n", "s"] * 200, "price": [1.5, 2.5, 4, 9] * 100})
    suite = frame.assign(at=pd.date_range("2024-01-01", periods=400, freq="h")).dq.suggest()
    types = {one["name"]: one["logicalType"] for one in exported(suite)["schema"][0]["properties"]}
    assert (types["shop"], types["price"], types["at"]) == ("string", "number", "timestamp")
    assert not any(rule.evidence in suite.to_odcs("t").text for rule in suite if rule.evidence)


def test_an_edit_of_an_exported_contract_counts():
    text = Suite(rules.between("a", 0, 5)).to_odcs("t").text
    assert rules.between("a", 0, 9) in Suite.from_yaml(text.replace("maximum: 5", "maximum: 9"))
    assert rules.has_type("a", "integer") in Suite.from_yaml(text.replace("Type: number", "Type: integer"))


def test_what_cannot_be_exported_is_listed():
    dqlab.define_rule(lambda x, api_key: x > 0, name="known")
    unnamed = rules.satisfies(lambda a: a > 0, "a")
    secret = make("satisfies", {"function": "known", "columns": ["a"], "arguments": {"api_key": "hunter2"}})
    export = Suite([unnamed, secret.replace(name="Known"), rules.not_null("a")]).to_odcs("t")
    assert export.to_frame()["carried"].tolist() == [False, False, True]
    assert export.text.count("# Not carried") == 2
    assert "hunter2" not in Suite(secret).to_odcs("t").text


@pytest.mark.parametrize(
    ("fields", "good", "bad"),
    [
        ("logicalType: date", ["2024-01-02", None], ["soon"]),
        ("logicalType: date", [pd.Timestamp("2024-01-02").date()], [5]),
        ("logicalType: integer, required: true", [1.0, 2], [1, None]),
        ("unique: true", [1, None, None], [1, 1]),
        ("enum: [{value: NO}, {value: 007}]", ["NO", "007"], ["7"]),
        ("logicalType: string, enum: [{value: 1}]", ["1"], ["2"]),
        ("logicalTypeOptions: {minimum: 0, exclusiveMinimum: true}", [0.1], [0]),
        ("logicalTypeOptions: {minimum: 0, exclusiveMinimum: false}", [0], [-1]),
        ("logicalTypeOptions: {minimum: 0, exclusiveMinimum: 1, exclusiveMaximum: 3}", [2], [1]),
        ("logicalType: date, logicalTypeOptions: {maximum: 2024-01-31}", ["2024-01-31"], ["2024-02-01"]),
        ("logicalTypeOptions: {pattern: '@'}", ["a\n@b"], ["ab"]),
        ("logicalTypeOptions: {multipleOf: 5, format: u8}", [0, 255], [260]),
        ("logicalTypeOptions: {multipleOf: 0.01}", [0, 0.07, -19.99, 123456789.11], [0.075]),
        ("logicalTypeOptions: {format: email}", ["a.b+c@example.org"], ["a.example.org"]),
        ("logicalTypeOptions: {format: ipv4}", ["127.0.0.255"], ["127.0.0.256"]),
        ("logicalType: string, logicalTypeOptions: {format: uuid}", [str(uuid.UUID(int=10))], ["10"]),
        ("quality: [{metric: nullValues, mustBeLessThan: 2}]", [1, None], [1, None, None]),
        ("quality: [{metric: nullValues, mustBeLessThan: 50, unit: percent}]", [1, 1, None], [1, None]),
        ("quality: [{metric: nullValues, mustBeLessOrEqualTo: 50, unit: percent}]", [1, None], [None]),
        ("quality: [{metric: nullValues, mustBeBetween: [1, 2]}]", [1, None], [1]),
        ("quality: [{metric: missingValues, arguments: {missingValues: ['', N/A]}, mustBe: 0}]", ["a"], [""]),
        ("quality: [{metric: missingValues, arguments: {missingValues: [null, N/A]}}]", [1, 2], [1, None]),
        (
            "quality: [{metric: invalidValues, arguments: {validValues: [a]}, "
            "mustBeLessThan: 30, unit: percent}]",
            ["b", None, None, "a"],
            ["b", None, "a"],
        ),
        (
            r"quality: [{metric: invalidValues, arguments: {pattern: '^\d$'}, "
            "mustBeLessThan: 50, unit: percent}]",
            [1, 2, 33],
            ["1", "33"],
        ),
        ("quality: [{rule: validValues, validValues: [kg]}]", ["kg", None], ["lb"]),
        ("quality: [{rule: duplicateCount, mustBeLessThan: 2, unit: rows}]", [1, 1], [1, 1, 1]),
        ("quality: [{metric: rowCount, mustBeGreaterThan: 1, mustBeLessThan: 3}]", [1, 2], [1, 2, 3]),
        ("quality: [{metric: rowCount, mustBe: 2, mustNotBe: null, query: null}]", [1, 2], [1]),
        (
            "quality: [{type: custom, engine: dqlab, implementation: '{rule: unique, columns: [x]}'}]",
            [1],
            [1, 1],
        ),
    ],
)
def test_another_writers_fields_judge_as_the_standard_says(fields, good, bad):
    suite = of_column(fields)
    assert not [note for note in suite.notes if note.startswith("Not carried")]
    assert suite.validate(pd.DataFrame({"x": good})).passed
    assert "failed" in set(suite.validate(pd.DataFrame({"x": bad})).to_frame()["status"])


@pytest.mark.parametrize(
    "searched",
    ["a", "^a", "a$", "^a$", "^a|b$", "^(a|b)$", r"a\$", "^(?:a)(?:b)$", "[|$]", "^$", r"\u0061.", ""],
)
def test_a_pattern_finds_what_a_search_finds(searched):
    values = ["a", "b", "ab", "ba", "a$", "xax", "|", "x\na", "a\nx", ""]
    report = Suite(rules.matches("x", patterns.widened(searched))).validate(pd.DataFrame({"x": values}))
    assert report.split()[0]["x"].tolist() == [value for value in values if re.search(searched, value)]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("requird: true", "requird of x"),
        ("logicalType: time", "no type for time"),
        ("logicalTypeOptions: {format: hostname}", "format of x"),
        ("logicalTypeOptions: {pattern: '(?=a)'}", "look-ahead"),
        ("logicalType: array, items: {logicalType: string}", "items of x"),
        ("quality: [{type: sql, query: SELECT 1, mustBe: 1}]", "no SQL"),
        ("quality: [{type: text, description: Fine}]", "prose"),
        ("quality: [{type: custom, engine: soda, implementation: x}]", "engine soda"),
        ("quality: [{metric: nulls, mustBe: 0}]", "no metric 'nulls'"),
        ("quality: [{metric: nullValues, mustBeLess: 5}]", "takes no mustBeLess"),
        ("quality: [{metric: duplicateValues, mustBe: 3}]", "cannot ask for some"),
        ("quality: [{metric: rowCount, mustNotBeBetween: [1, 2]}]", "outside of a range"),
        ("enum: [{value: '${HOME}'}]", "variable"),
        ("relationships: [{to: 'other.yaml#/schema/a/properties/b'}]", "another contract"),
    ],
)
def test_what_cannot_be_checked_is_listed_with_its_line(fields, words):
    with pytest.warns(UserWarning, match="1 demand that dqlab does not check"):
        [note] = of_column(fields).notes
    assert words in note
    assert "line 6" in note


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEAD, "has no table"),
        (HEAD.replace("v3.1.0", "v2.2.0"), "line 1: This is apiVersion v2.2.0"),
        ("dataContractSpecification: 1.1.0\nmodels: {}", "no contract in ODCS 3"),
        (f"{HEAD}schema: [{{name: t, properties: 5}}]", "line 6: properties must be a list"),
        (f"{HEAD}schema: [{{name: t, properties: [{{name: x, required: maybe}}]}}]", "line 6: required"),
        (f"{HEAD}schema: [{{name: t, properties: [{{required: true}}]}}]", "line 6: 'name:' is missing"),
        (f"{HEAD}schema: [", "not valid YAML"),
        (SHOP, "the tables customers and orders"),
    ],
)
def test_a_bad_contract_gets_a_clear_error(text, words):
    with pytest.raises(dqlab.Error, match=words):
        Suite.from_yaml(text)


def test_a_table_is_chosen_by_name_and_its_references_are_followed(tmp_path):
    (path := tmp_path / "shop.yaml").write_text(SHOP)
    orders = Suite.from_odcs(path, "orders")
    assert list(orders) == [
        rules.foreign_key("customer", "customers", references="cust_id"),
        rules.has_type("at", "timestamp", parse=True),
        rules.primary_key("order", "line"),
        rules.freshness("at", "26h"),
        rules.schema(["remark"]),
    ]
    assert Suite.load(f"{path}#orders") == Suite.load(path, table="orders") == orders
    assert Suite.from_odcs(path, "CUST")[-1] == rules.primary_key("cust_id")
    with pytest.raises(dqlab.Error, match="order"):
        Suite.from_odcs(path, "order")
    with pytest.raises(dqlab.Error):
        orders.save(path)
    assert path.read_text() == SHOP


def test_a_contract_in_json_and_a_mild_severity(tmp_path):
    entry = {"metric": "rowCount", "mustNotBe": 0, "severity": "info"}
    contract = {"apiVersion": "v3.0.2", "schema": [{"name": "t", "quality": [entry]}]}
    (path := tmp_path / "t.json").write_text(json.dumps(contract))
    assert list(Suite.load(path, table="any")) == [rules.row_count(low=1, severity="warning")]


def test_a_contract_goes_where_a_rule_file_goes(tmp_path):
    (tmp_path / "shop.yaml").write_text(SHOP)
    (data := tmp_path / "customers.csv").write_text("cust_id\n1\n1\n2\n")
    contract = f"{tmp_path}/shop.yaml#customers"
    assert CliRunner().invoke(main, ["check", str(data), "--rules", contract]).exit_code == 1
    job = dqlab.Pipeline([steps.validate(contract)]).run(data, output=tmp_path / "out", progress=False)
    assert job.rows["quarantined"] == 1


def test_a_project_takes_each_tables_rules_and_keys_from_one_contract(tmp_path):
    (tmp_path / "shop.yaml").write_text(SHOP)
    tables = "{orders: {rules: shop.yaml}, customers: {rules: shop.yaml}}"
    (tmp_path / "dqlab.yaml").write_text(f"version: 1\ntables: {tables}\n")
    project, now = dqlab.Project.load(tmp_path), pd.Timestamp("2026-01-05")
    assert project.check("customers", pd.DataFrame({"cust_id": [1, 2]}), now=now).passed
    orders = pd.DataFrame({"order": 1, "line": [1, 2], "customer": [2, 3], "at": now, "remark": ""})
    assert not project.check("orders", orders, now=now).passed
    assert project.results().query("status == 'failed'")["rule"].tolist() == [
        "customer must be in customers.cust_id"
    ]


def test_a_table_gets_one_row_count_whose_ends_no_tool_can_mistake(tmp_path):
    suite = dqlab.Suite([rules.row_count(low=10, high=99), rules.row_count(low=1)])
    (path := tmp_path / "c.yaml").write_text(text := suite.to_odcs("t").text)
    entries = [one for one in yaml.safe_load(text)["schema"][0]["quality"] if "metric" in one]
    assert entries == [{"metric": "rowCount", "mustBeBetween": [9.5, 99.5], "severity": "error"}]
    assert (text.count("engine: dqlab"), list(dqlab.Suite.load(path))) == (1, list(suite))

"""The oracle for an exported contract is the standard's own JSON Schema."""

import json
import warnings
from pathlib import Path

import jsonschema
import open_data_contract_standard
from ruamel.yaml import YAML

from dqlab import Suite

SCHEMA = json.loads((Path(open_data_contract_standard.__file__).parent / "schema.json").read_text("utf-8"))
STANDARD = jsonschema.Draft201909Validator(SCHEMA)


def exported(suite, table="orders"):
    """The contract as plain data, once it is known to be valid and to give the same rules back."""
    export = suite.to_odcs(table)
    plain = YAML(typ="safe", pure=True).load(export.text)
    STANDARD.validate(plain)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        back = Suite.from_yaml(export.text)
    assert not export.skipped
    assert [rule.fingerprint for rule in back] == [rule.fingerprint for rule in suite]
    assert back == suite
    return plain

"""A config is checked against its models, and each error is told in plain words at its line."""

from typing import Annotated

import pytest
from pydantic import Field

import dqlab
from dqlab.common import arguments
from dqlab.common.config import ConfigFile, ListFile
from dqlab.common.config_schema import ConfigModel, Several, Text, Value, checked, loaded

FILE = ConfigFile("shop", "shops", 1, "It lists shops.")


class Shop(ConfigModel):
    code: str = Field(examples=["a1"])
    tills: int = 1
    share: Annotated[float, checked(arguments.share)] = 1.0
    tags: Several[Text] = ()
    extra: Value = None


class Shops(ConfigModel):
    version: Value
    shops: list[Shop]


def shops(lines):
    with loaded(FILE, Shops, f"version: 1\nshops:\n{lines}", "shops.yaml") as config:
        return config.shops


def test_the_type_of_a_field_decides_what_a_word_means():
    (shop,) = shops("- code: 1.10\n  tills: '3'\n  tags: true\n  extra: {1: 1.10, '1': [NO, 007, ~]}")
    assert (shop.code, shop.tills, shop.tags) == ("1.10", 3, ("true",))
    assert type(shop.code) is str
    assert shop.extra == {1: 1.1, "1": ["NO", "007", None]}
    assert shop.section.line_of("tags") == 5


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("- code: a\n  tils: 2", "line 4: There is no key of shops named 'tils'. Did you mean 'tills'?"),
        ("- code: a\n- tills: 2", "line 4: 'code:' is missing. Add a line such as 'code: a1'."),
        ("- code: a\n  tills: many", "line 4: tills must be a whole number, not 'many'."),
        ("- code: a\n  share: 2", "line 4: share must be a share from 0 to 1"),
        ("- code: a\n  tags:\n  - b\n  - ''", "line 6: This is empty."),
        ("- code: a\n  tags:", "line 4: tags has no value."),
        ("- code: a\n  extra: null", "line 4: extra has no value."),
        ("- code: [a]", "line 3: Text is expected here"),
        ("- code: a\n- b", "line 4: shops must be indented lines"),
        ("  code: a", "line 2: shops must be a list"),
    ],
)
def test_an_error_is_told_at_its_line(lines, message):
    with pytest.raises(dqlab.Error) as caught:
        shops(lines)
    assert str(caught.value).startswith(f"shops.yaml, {message}")


def test_a_list_file_reads_texts_and_cells():
    file = ListFile("shop", "shops", 1, "- code: a", lambda entry: entry.fields(["code"], ["values"]))
    text = "version: 1\nshops:\n- code: 1.10\n  values: [1.10, a]\n"
    assert file.from_yaml(text, "text") == [{"code": "1.10", "values": [1.1, "a"]}]
    with pytest.raises(dqlab.Error, match="line 4: 1e3 may be text or a number"):
        file.from_yaml(text.replace(", a]", ", 1e3]"), "text")

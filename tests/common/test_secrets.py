"""Passwords and tokens are taken out of text and plain data, and nothing else is."""

from urllib.parse import quote

import pytest

from dqlab.common.secrets import redact, scrub, secrets_in, split_url


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        *(("postgresql://etl:{}@db:5432/shop", s) for s in ("hunter2", "a/b?c#d", "p@ss", "two words", "9x")),
        ("redis://:{}@cache/0", "hunter2"),
        ("https://{}@example.org/a.git", "ghp_abc"),
        ("https://example.org/a.csv?day=3&access_token={}&page=2", "abc.def"),
        ("https://example.org/a?key={}", "AIza123"),
        ("https://example.org/a?X-Amz-Signature={}", "0f0f"),
        ("https://hooks.slack.com/services/{}", "T0/B0/xyz"),
        ("mssql+pyodbc:///?odbc_connect={}", quote("UID=etl;PWD=hunter2")),
        ("host=db password={} dbname=shop", "hunter2"),
        ("host=db password = '{}' dbname=shop", "two words"),
        ("Server=db;Pwd={};Uid=etl", "two words"),
        ("Server=db;PWD={{{}}};Uid=etl", "a;b"),
        ("AccountName=a;AccountKey={};Suffix=b", "abc+/=="),
        ("jdbc:oracle:thin:scott/{}@db", "tiger"),
        ("etl:{}@tcp(db)/shop", "hunter2"),
        ('{{"user": "etl", "password": "{}"}}', "hunter2"),
        ("Authorization: Bearer {}", "abc.def.ghi"),
        ("could not reach postgresql://etl:{}@db/shop, so write to ann@example.org", "hunter2"),
    ],
)
def test_a_secret_in_text_is_masked_and_the_rest_stays(template, secret):
    assert redact(template.format(secret)) == template.format("***")
    assert secrets_in(template.format(secret)) == (secret,)


@pytest.mark.parametrize(
    "name", ["password", "PGPASSWORD", "db_pwd", "clientSecret", "token", "key", "X-Api-Key", "Authorization"]
)
def test_an_option_that_is_named_as_a_secret_is_masked_at_any_depth(name):
    given = {"hosts": [{"name": "db", name: "hunter2"}], "pair": (name, "hunter2")}
    assert redact(given) == {"hosts": [{"name": "db", name: "***"}], "pair": (name, "***")}
    assert given["hosts"][0][name] == "hunter2"


@pytest.mark.parametrize(
    "value",
    [
        "https://example.org:8080/a@b.csv?day=3",
        "mailto://mail:25?to=ann@example.org",
        "postgresql://etl@db/shop",
        "postgresql://etl:${PASSWORD}@db/shop",
        "abfs://box@account/a.csv",
        "select * from t where key=5 and token == other",
        "/data/key=5/part.csv",
        {
            "sort_key": "id",
            "password_column": "pw",
            "max_tokens": 5,
            "key": "id",
            "auth": True,
            "monkey": "a",
        },
    ],
)
def test_what_holds_no_secret_stays(value):
    assert redact(value, public=["id"]) == value
    assert secrets_in(value, public=["id"]) == ()


def test_a_message_loses_a_known_secret_in_any_spelling():
    secrets = secrets_in(
        {"url": "postgresql://etl:p%40ss%20word@db", "auth": ("ann", "x1"), "password": 4711}
    )
    said = "bad 'p@ss word' or p%40ss+word; x1 and 4711, but not x12"
    assert scrub(said, secrets) == "bad '***' or ***; *** and ***, but not x12"


def test_a_url_is_named_without_its_login_and_query():
    name, secrets = split_url("https://ann:pw@example.org/a.csv?t=abcdefg")
    assert name == "https://example.org/a.csv"
    assert scrub("pw and abcdefg refused", secrets) == "*** and *** refused"
    assert split_url("/data/a?b=c.csv") == ("/data/a?b=c.csv", ())

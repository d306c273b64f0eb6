"""feeds.yaml."""

import re
import shutil
from pathlib import Path

import pytest

import dqlab
from dqlab.feeds.landing import config
from dqlab.feeds.landing.definition import ContentSample

SAMPLE = Path(__file__).parents[1] / "samples" / "feeds-v1.yaml"


def test_the_sample_opens_from_anywhere_and_without_its_secrets(tmp_path, monkeypatch):
    (home := tmp_path.resolve() / "etc").mkdir()
    shutil.copy(SAMPLE, home)
    monkeypatch.chdir(tmp_path)
    found = config.load("etc/feeds-v1.yaml")
    assert (found.landing, found.state) == (home / "incoming", home / "state")
    assert (found.every, found.settle, found.ignore) == (60e6, 30e6, ("archive", "*.md5"))
    feeds = {feed.name: feed for feed in found.definition.feeds}
    assert feeds["ledger"].patterns == ("ledger_{time:%Y-%m-%d}.csv", "LEDGER{time:%d%b%y}.CSV")
    assert feeds["orders"].contents == ContentSample(("amount",), ("sku",), 0.5, ("store",), "utf-8", 50)
    assert found.definition.file_monitor().intervals == ("1h", "1D")
    contents = found.definition.content_monitor()
    assert (contents.intervals, contents.histories) == (("3h",), ("7D", "28D"))
    assert [notice.severity for notice in found.notify] == ["warning", "critical"]
    assert [path.name for path in home.iterdir()] == [SAMPLE.name]


def test_a_port_before_an_address_is_no_password(tmp_path):
    url = "mailto://relay:2525?from=dq@example.org&to=ops@example.org"
    (path := tmp_path / "feeds.yaml").write_text(f"{SAMPLE.read_text()}  - {url}\n")
    assert config.load(path).notify[-1].url == url


@pytest.mark.parametrize(
    "url",
    [
        "mailto://ops@example.org",
        "mailto://relay:${PORT}?to=ops@example.org",
        "tgram://${BOT}:${TOKEN}/@channel",
        "ntfys://example.org/alerts?auth=token&token=${TOKEN}",
    ],
)
def test_a_name_or_a_placeholder_is_no_password(tmp_path, url):
    (path := tmp_path / "feeds.yaml").write_text(f"{SAMPLE.read_text()}  - {url}\n")
    assert config.load(path).notify[-1].url == url


@pytest.mark.parametrize(
    ("options", "line", "words"),
    [
        ("transforms: {nme: log}\n  values: [name]", 5, "nme"),
        ("transforms: {name: text}\n  values: [nme]", 6, "no field 'nme'"),
        ("intervals: 5h\n  histories: 36h\n  model: guess", 7, "guess"),
        ("model: guess\n  sensitivity: high", 6, "sensitivity"),
        ("intervals:\n    - 1h\n    - 7min\n    - 1D", 7, "7min"),
    ],
)
def test_the_line_and_the_message_are_about_one_option(tmp_path, options, line, words):
    (path := tmp_path / "feeds.yaml").write_text(
        f"version: 1\nlanding: in\nfeeds: {{a: a*}}\nmonitor:\n  {options}\n"
    )
    with pytest.raises(dqlab.Error, match=f"line {line}: .*{words}"):
        config.load(path)


def test_quotes_around_numbers_change_nothing(tmp_path):
    (path := tmp_path / "feeds.yaml").write_text(plain := SAMPLE.read_text())
    expected = config.load(path)
    quoted, places = re.subn(r": ([\d.]+)(?=[,\n])", r': "\1"', plain)
    path.write_text(f"# Note:\xa0a comment may hold anything.\n{quoted}", encoding="utf-8")
    assert (places, config.load(path)) == (7, expected)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("version: 1", "version: 2", "Upgrade dqlab"),
        ("landing: incoming", "landnig: incoming", "Did you mean 'landing'"),
        ("landing: incoming", "landing:", "no value"),
        ("landing: incoming", "landing: s3://bucket", "plain path"),
        ("state: state", "state: incoming/../incoming/state", "only read"),
        ("every: 1min", "every: 60", "not a length of time"),
        ("every: 1min", "every: 1MS", "months"),
        ("settle: 30s", "settle:\xa030s", "no-break space"),
        ("  ledger:", "\xa0\xa0ledger:", "no-break space"),
        ("settle: 30s", "\tsettle: 30s", "not valid YAML"),
        ("  clicks: c", "  unmatched: c", "match nothing"),
        ("  ledger:", "  clicks:", "given twice"),
        ("clicks/{time:%Y/%m/%d}/{time:%H%M}-*.json.gz", "{store}", "needs quotes"),
        ("clicks/{time:%Y/%m/%d}/{time:%H%M}-*.json.gz", "{store}.csv", "quotes"),
        ("clicks/{time:%Y/%m/%d}/{time:%H%M}-*.json.gz", "*.csv", "quotes"),
        ("clicks: clicks/{time:%Y/%m/%d}/", "clicks: c", "lacks a year"),
        ("clicks: clicks/", "clicks: /clicks/", "inside the landing folder"),
        ("%d%b%y}", "%d%q%y}", "no time code '%q'"),
        ("%d%b%y}", "%d%b%y", "stray {"),
        ("%d%b%y}", "%d%b%y}[z-a]", "backwards"),
        ("{time:%d%b%y}", "{time:yyyyMMdd}", "no known form"),
        ("_{store}.csv", "_{size}.csv", "cannot name a field"),
        ("_{store}.csv", "_{store}.{csv,tsv}", "several patterns"),
        ("%H%M}_", "%H%m}_", "Minutes are %M"),
        ("orders_{time:%Y%m%d_%H%M}_{store}.csv", "ledger_{time:%Y-%m-%d}.csv", "'ledger' has this pattern"),
        ("America/New_York", "America/NewYork", "Did you mean"),
        ("text: [sku]", "text: [amount]", "both numbers and text"),
        ("rate: 0.5", "rate: 50", "a share from 0 to 1"),
        ("panel: [store]", "panel: [shop]", "no field 'shop'"),
        ("utf-8", "utf-9", "no encoding"),
        ("largest_mb: 50", "largest_mb: 50MB", "megabytes above 0"),
        ("Europe/London", "Europe/Londres", "Londres"),
        ("[1h, 1D]", "[1h, 7min]", "intervals"),
        ("[7D, 28D]", "[7D, soon]", "histories"),
        ("sensitivity: 1.0", "sensitivity: high", "sensitivity"),
        ("sensitivity: 1.0", "by: [store]", "no key of monitor named 'by'"),
        ("sensitivity: 1.0", "values: [size, shop]", "no field 'shop'"),
        ("group: orders", "group: order", "Did you mean 'orders'"),
        ("spread: 1", "spread: -1", "priors"),
        ("{amount: log}", "{amount: cube}", "cube"),
        ("redis://:${REDIS_PASSWORD}@cache.example.org:6379/0", "out.sqlite", "Leave it out"),
        ("redis://", "kafka://", "redis://"),
        ("${REDIS_PASSWORD}", "hunter2", "environment"),
        ("${MAIL_PASSWORD}", "hunter2", "environment"),
        ("ops:${MAIL_PASSWORD}", "ops@example.org:hunter2", "environment"),
        ("ops:${MAIL_PASSWORD}@example.org", "example.org?user=ops&pass=hunter2", "environment"),
        ("severity: critical", "severity: fatal", "no severity"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, old, new, words):
    text = SAMPLE.read_text()
    (path := tmp_path / "feeds.yaml").write_text(text.replace(old, new, 1), encoding="utf-8")
    line = text[: text.index(old)].count("\n") + 1
    with pytest.raises(dqlab.Error) as refusal:
        config.load(path)
    assert str(refusal.value).startswith(f"{path}, line {line}: ")
    assert words in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_the_state_stays_out_of_the_landing_folder_by_default_and_through_links(tmp_path):
    path = tmp_path / "feeds.yaml"
    (tmp_path / "link").symlink_to(tmp_path / "in")
    for lines in ("landing: .", "state: link/state\nlanding: in"):
        path.write_text(f"version: 1\n{lines}\nfeeds: {{2024: a*}}")
        with pytest.raises(dqlab.Error, match="line 2: The state would be in the landing folder"):
            config.load(path)

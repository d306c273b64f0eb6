"""feeds.yaml. Whatever is wrong in it is told with its line."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ruamel.yaml.nodes import MappingNode

from dqlab.common import arguments, errors, secrets
from dqlab.common.config_file import MappingFile
from dqlab.common.config_section import ConfigSection, at, items
from dqlab.common.types import FilePath
from dqlab.common.yaml_text import ConfigError
from dqlab.feeds.delivery import settings
from dqlab.feeds.landing.definition import (
    CONTENT_OPTIONS,
    FILE_OPTIONS,
    UNMATCHED,
    ContentSample,
    Feed,
    FeedsDefinition,
)
from dqlab.feeds.landing.patterns import Pattern
from dqlab.summaries.windows import Width
from dqlab.table import times

VERSION = 1
_KEYS = ("landing", "state", "every", "settle", "keep", "ignore", "monitor", "contents")
_DELIVERY_KEYS = ("broker", "keep_mb", "notify")
_SAMPLE_KEYS = ("numbers", "text", "rate", "panel", "encoding", "largest_mb")
_EXAMPLE = "orders_{time:%Y%m%d_%H%M}_*.csv"
_FALSE_SPACE = re.compile(r"(?m)^([ -]*|[^#'\"\n]*[:,] *)\xa0")
_NUMBERS = ("rate", "largest_mb", "keep_mb", "sensitivity", "expected", "spread")
_LAYOUT = f"The file needs 'version: 1', 'landing: FOLDER', and 'feeds:' above 'orders: {_EXAMPLE}'."
_FILE = MappingFile("feeds", "feeds", VERSION, _LAYOUT, (*_KEYS, *_DELIVERY_KEYS))


@dataclass(frozen=True)
class Config:
    """Lengths of time are microseconds. `span` is how much history is replayed and kept."""

    definition: FeedsDefinition
    landing: Path
    state: Path
    every: int
    settle: int
    span: int
    ignore: Sequence[str]
    broker: str | None
    keep_mb: float
    notify: Sequence[settings.Notice]

    @property
    def published(self) -> Path:
        return self.state / "published.sqlite"


def load(path: FilePath) -> Config:
    text, file = _FILE.read(path), _FILE.path(path)
    # It comes with text pasted from a web page, looks like a space, and is none to YAML.
    if found := _FALSE_SPACE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise errors.BadValue(f"{file}, line {line}: It has a no-break space. Type a plain one.")
    with _FILE.parsed(text, file) as top:
        return _config(top, file.absolute())


def _config(top: ConfigSection, file: Path) -> Config:
    def place(text: str) -> Path:
        if "://" in text or not text.isprintable() or "${" in text:
            raise errors.BadValue(
                "This must be the plain path of a folder on this machine, or a mounted one."
            )
        return Path(os.path.realpath(file.parent / os.path.expanduser(text)))

    top.require("landing", "/data/incoming")
    landing = top.text("landing", place, file.parent)
    state = top.text("state", place, Path(os.path.realpath(file.with_suffix(".state"))))
    broker = top.text("broker", lambda text: _without_secret(settings.broker(text)), None)
    if state.is_relative_to(landing):
        raise ConfigError(
            top.keys.get("state", top.keys["landing"]),
            "The state would be in the landing folder, which is only read. Set 'state:' elsewhere.",
        )
    notify = []
    for node in items(top.values["notify"]) if "notify" in top else ():
        with at(node):
            notify.append(settings.notice(top.document.value(node)))
            _without_secret(notify[-1].url)
    return Config(
        _definition(top),
        landing,
        state,
        every=top.get("every", _length, 10 * 10**6),
        settle=top.get("settle", _length, 30 * 10**6),
        span=top.get("keep", _length, 112 * times.DAY),
        ignore=top.texts("ignore"),
        broker=broker,
        keep_mb=top.get("keep_mb", _megabytes, settings.KEEP_MB),
        notify=tuple(notify),
    )


def _without_secret(url: str) -> str:
    if secrets.has_password(url):
        raise errors.BadValue(
            "A password does not belong in this file. Write ${NAME} in its place, "
            "and set NAME in the environment."
        )
    return url


def _length(given: object, name: str) -> int:
    if name == "settle" and str(given) in ("0", "0s"):
        return 0
    if not (micros := Width.parse(given, name).micros):
        raise errors.BadValue(f"{name} cannot be in months or years. Use a length like '5min' or '30D'.")
    return micros


def _definition(top: ConfigSection) -> FeedsDefinition:
    listed = top.section("feeds")
    if not listed.keys:
        raise ConfigError(listed.node, f"There are no feeds. Add one, such as 'orders: {_EXAMPLE}'.")
    owners: dict[str, str] = {}
    columns: dict[str, str] = {}
    with at(top.keys["feeds"]):
        definition = FeedsDefinition([_feed(listed, name, owners, columns) for name in listed.keys])
        definition.content_monitor()
    if "monitor" in top:
        section = top.section("monitor", FILE_OPTIONS)
        options = _options(section, lambda given: replace(definition, options=given).file_monitor())
        definition = replace(definition, options=options)
        _check_priors(section, [*listed.keys, UNMATCHED])
    if "contents" in top:
        if not definition.samples:
            raise ConfigError(
                top.keys["contents"], "No feed has 'contents:', so these options would do nothing."
            )
        section = top.section("contents", CONTENT_OPTIONS)
        options = _options(
            section, lambda given: replace(definition, content_options=given).content_monitor()
        )
        definition = replace(definition, content_options=options)
        _check_priors(section, list(definition.samples))
    return definition


def _options(section: ConfigSection, build: Callable[[dict[str, object]], object]) -> dict[str, object]:
    """In the order of Monitor's parameters, in which an option follows those that it depends on."""
    nodes = {name: section.values[name] for name in FILE_OPTIONS if name in section}
    options = {name: _unquoted(section.document.value(node), name) for name, node in nodes.items()}
    section.check_together(options, build)
    return {name: options[name] for name in section.keys}


def _unquoted(value: object, key: str) -> object:
    """Templates put quotes around every value. Where only a number can be meant, they change nothing."""
    if isinstance(value, dict):
        return {name: _unquoted(item, name) if key == "priors" else item for name, item in value.items()}
    if isinstance(value, list):
        return [_unquoted(item, key) for item in value]
    if key in _NUMBERS and isinstance(value, str):
        with contextlib.suppress(ValueError):
            return int(value) if value.isdecimal() else float(value)
    return value


def _check_priors(section: ConfigSection, feeds: list[str]) -> None:
    """A misspelt name would make a feed of its own, which is always silent."""
    for node in items(section.values["priors"]) if "priors" in section else ():
        prior = section.document.value(node)
        if isinstance(prior, dict) and prior.get("group") not in (None, *feeds):
            raise ConfigError(node, str(errors.unknown("feed", prior["group"], feeds)))


def _feed(listed: ConfigSection, name: str, owners: dict[str, str], columns: dict[str, str]) -> Feed:
    def claim(text: str) -> None:
        if owners.setdefault(Pattern(text).regex, name) != name:
            raise errors.BadValue(
                f"{owners[Pattern(text).regex]!r} has this pattern, and would take every file."
            )

    node = listed.values[name]
    with at(listed.keys[name]):
        if not isinstance(node, MappingNode):
            return Feed(name, listed.texts(name, claim))
        if node.flow_style and node.value and not node.value[0][1].value:
            raise ConfigError(node, "A pattern that starts with { needs quotes around it.")
        own = listed.section(name, ("pattern", "tz", "contents"))
        own.require("pattern", _EXAMPLE)
        feed = Feed(name, own.texts("pattern", claim), own.text("tz", times.zone_name, None))
        if "contents" not in own:
            return feed
        section = own.section("contents", _SAMPLE_KEYS)
        return replace(feed, contents=_sample(section, feed, columns))


def _sample(section: ConfigSection, feed: Feed, columns: dict[str, str]) -> ContentSample:
    def claim(kind: str, column: str) -> None:
        if columns.setdefault(column, kind) != kind:
            raise errors.BadValue(f"{column!r} is under both numbers and text. In all feeds it must be one.")

    def check_field(name: str) -> None:
        fields = [f for f in feed.compiled[0].fields if all(f in other.fields for other in feed.compiled)]
        if name not in fields:
            raise errors.unknown("field", name, fields)

    numbers, text = (section.texts(kind, functools.partial(claim, kind)) for kind in ("numbers", "text"))
    if not numbers and not text:
        raise ConfigError(
            section.node, "Name the columns to watch, as in 'numbers: [amount]' or 'text: [code]'."
        )
    return ContentSample(
        numbers,
        text,
        rate=section.get("rate", _rate, ContentSample.rate),
        panel=section.texts("panel", check_field),
        encoding=section.text("encoding", _encoding, ContentSample.encoding),
        largest_mb=section.get("largest_mb", _megabytes, ContentSample.largest_mb),
    )


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise errors.BadValue(f"There is no encoding {name!r}. Use one like utf-8 or cp1252.") from None
    return name


def _rate(given: object, name: str) -> float:
    return arguments.share(_unquoted(given, name), name, zero=False)


def _megabytes(given: object, name: str) -> float:
    return float(arguments.positive(_unquoted(given, name), name, "megabytes"))

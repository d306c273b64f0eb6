"""feeds.yaml. Whatever is wrong in it is told with its line."""

import functools
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node

from dqlab.common import errors
from dqlab.common.config_file import ConfigFile
from dqlab.common.yaml_text import ConfigError, Document
from dqlab.feeds.delivery import settings
from dqlab.feeds.landing import sampling
from dqlab.feeds.landing.definition import (
    CONTENT_OPTIONS,
    FILE_OPTIONS,
    UNMATCHED,
    ContentSample,
    Feed,
    FeedsDefinition,
)
from dqlab.feeds.landing.patterns import Pattern
from dqlab.feeds.landing.sections import ConfigSection, at, items
from dqlab.summaries.windows import Width
from dqlab.table import times

VERSION = 1
_KEYS = ("version", "landing", "state", "every", "settle", "keep", "ignore", "feeds", "monitor", "contents")
_DELIVERY_KEYS = ("broker", "keep_mb", "notify")
_SAMPLE_KEYS = ("numbers", "text", "rate", "panel", "encoding", "largest_mb")
_EXAMPLE = "orders_{time:%Y%m%d_%H%M}_*.csv"
_FALSE_SPACE = re.compile(r"(?m)^([ -]*|[^#'\"\n]*[:,] *)\xa0")
# A port before "?to=ops@example.org" only looks like one.
_PASSWORD = re.compile(
    r"(?i)://[^/:?\[]*:(?!\$\{\w+\}[@?]|\d+\?\w+=)[^/@]+@|[?&](pass|password|token|secret)=(?!\$\{)"
)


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


class _File(ConfigFile[Config]):
    """Read like a rule file, with the whole document as its one entry."""

    def from_yaml(self, text: str, source: str) -> list[Config]:
        # It comes with text pasted from a web page, looks like a space, and is none to YAML.
        if found := _FALSE_SPACE.search(text):
            line = text.count("\n", 0, found.start()) + 1
            raise errors.BadValue(f"{source}, line {line}: It has a no-break space. Type a plain one.")
        return super().from_yaml(text, source)

    def _listed(self, document: Document) -> list[Node]:
        if not isinstance(root := document.root, MappingNode):
            raise ConfigError(root or 1, self._layout)
        if "version" in (entries := document.entries(root)):
            self._check_version(document.value(entries["version"][1]), entries["version"][0])
        return [root]

    @property
    def _layout(self) -> str:
        return f"The file needs 'version: 1', 'landing: FOLDER', and 'feeds:' above 'orders: {_EXAMPLE}'."


def load(path: Any) -> Config:
    def read(document: Document, root: Node) -> Config:
        top = ConfigSection(document, root, "the file", (*_KEYS, *_DELIVERY_KEYS))
        return _config(top, Path(os.path.expanduser(path)).absolute())

    return _File("feeds", "feeds", VERSION, _EXAMPLE, read).load(path)[0]


def _config(top: ConfigSection, file: Path) -> Config:
    def place(text: str) -> Path:
        if "://" in text or not text.isprintable() or "${" in text:
            raise errors.BadValue(
                "This must be the plain path of a folder on this machine, or a mounted one."
            )
        return Path(os.path.realpath(file.parent / os.path.expanduser(text)))

    top.need("version", "1")
    top.need("landing", "/data/incoming")
    landing = top.get("landing", place, text=True)
    state = top.get("state", place, text=True) or Path(os.path.realpath(file.with_suffix(".state")))
    broker = top.get("broker", lambda text: _without_secret(settings.broker(text)), text=True)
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
        every=top.get("every", functools.partial(_length, "every"), 10 * 10**6),
        settle=top.get("settle", functools.partial(_length, "settle"), 30 * 10**6),
        span=top.get("keep", functools.partial(_length, "keep"), 112 * times.DAY),
        ignore=top.texts("ignore"),
        broker=broker,
        keep_mb=top.get("keep_mb", settings.keep_mb, settings.KEEP_MB),
        notify=tuple(notify),
    )


def _without_secret(url: str) -> str:
    if _PASSWORD.search(url):
        raise errors.BadValue(
            "A password does not belong in this file. Write ${NAME} in its place, "
            "and set NAME in the environment."
        )
    return url


def _length(name: str, given: Any) -> int:
    if name == "settle" and str(given) in ("0", "0s"):
        return 0
    if not (micros := Width.parse(given, name).micros):
        raise errors.BadValue(f"{name} cannot be in months or years. Use a length like '5min' or '30D'.")
    return micros


def _definition(top: ConfigSection) -> FeedsDefinition:
    listed = ConfigSection(top.document, top.need("feeds", f"{{orders: '{_EXAMPLE}'}}"), "feeds")
    if not listed.keys:
        raise ConfigError(listed.node, f"There are no feeds. Add one, such as 'orders: {_EXAMPLE}'.")
    owners: dict[str, str] = {}
    columns: dict[str, str] = {}
    with at(top.keys["feeds"]):
        definition = FeedsDefinition([_feed(listed, name, owners, columns) for name in listed.keys])
        definition.content_monitor()
    if "monitor" in top:
        section = ConfigSection(top.document, top.values["monitor"], "monitor", FILE_OPTIONS)
        options = section.options(lambda given: replace(definition, options=given).file_monitor())
        definition = replace(definition, options=options)
        _check_priors(section, [*listed.keys, UNMATCHED])
    if "contents" in top:
        if not definition.samples:
            raise ConfigError(
                top.keys["contents"], "No feed has 'contents:', so these options would do nothing."
            )
        section = ConfigSection(top.document, top.values["contents"], "contents", CONTENT_OPTIONS)
        options = section.options(lambda given: replace(definition, content_options=given).content_monitor())
        definition = replace(definition, content_options=options)
        _check_priors(section, list(definition.samples))
    return definition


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
        own = ConfigSection(listed.document, node, name, ("pattern", "tz", "contents"))
        own.need("pattern", _EXAMPLE)
        feed = Feed(name, own.texts("pattern", claim), own.get("tz", times.zone_name, text=True))
        if "contents" not in own:
            return feed
        section = ConfigSection(own.document, own.values["contents"], "contents", _SAMPLE_KEYS)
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
        rate=section.get("rate", lambda given: sampling.share(given, "rate"), ContentSample.rate),
        panel=section.texts("panel", check_field),
        encoding=section.get("encoding", _encoding, ContentSample.encoding, text=True),
        largest_mb=section.get("largest_mb", _megabytes, ContentSample.largest_mb),
    )


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise errors.BadValue(f"There is no encoding {name!r}. Use one like utf-8 or cp1252.") from None
    return name


def _megabytes(given: Any) -> float:
    if type(given) not in (int, float) or not 0 < given < math.inf:
        raise errors.BadValue(f"largest_mb must be a number above 0, not {given!r}.")
    return float(given)

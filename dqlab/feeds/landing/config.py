"""feeds.yaml. Whatever is wrong in it is told with its line. Import it only to load one."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from dqlab.common import arguments, errors, secrets
from dqlab.common.config import ConfigFile
from dqlab.common.config_schema import ConfigModel, Mapped, Several, Text, checked, checked_text, loaded
from dqlab.common.types import FilePath
from dqlab.common.yaml_text import NO_VALUE, ConfigError, Items, Section, Tree, value_of
from dqlab.feeds.delivery import addresses
from dqlab.feeds.landing.definition import (
    CONTENT_OPTIONS,
    FILE_OPTIONS,
    UNMATCHED,
    ContentSample,
    Feed,
    FeedsDefinition,
)
from dqlab.feeds.landing.patterns import NamePattern
from dqlab.summaries.windows import Width
from dqlab.table import times

VERSION = 1
_EXAMPLE = "orders_{time:%Y%m%d_%H%M}_*.csv"
_FALSE_SPACE = re.compile(r"(?m)^([ -]*|[^#'\"\n]*[:,] *)\xa0")
_NUMBERS = ("rate", "largest_mb", "keep_mb", "sensitivity", "expected", "spread")
_LAYOUT = f"The file needs 'version: 1', 'landing: FOLDER', and 'feeds:' above 'orders: {_EXAMPLE}'."
_FILE = ConfigFile("feeds", "feeds", VERSION, _LAYOUT)


def _folder(text: str) -> Path:
    if "://" in text or not text.isprintable() or "${" in text:
        raise errors.BadValue("This must be the plain path of a folder on this machine, or a mounted one.")
    return Path(os.path.expanduser(text))


def _without_secret(url: str) -> str:
    if secrets.has_password(url):
        raise errors.BadValue(
            "A password does not belong in this file. Write ${NAME} in its place, "
            "and set NAME in the environment."
        )
    return url


def _notice(given: object, _name: str) -> addresses.Notice:
    _without_secret((notice := addresses.notice(given)).url)
    return notice


def _length(given: object, name: str) -> int:
    if name == "settle" and str(given) in ("0", "0s"):
        return 0
    if not (micros := Width.parse(given, name).micros):
        raise errors.BadValue(f"{name} cannot be in months or years. Use a length like '5min' or '30D'.")
    return micros


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise errors.BadValue(f"There is no encoding {name!r}. Use one like utf-8 or cp1252.") from None
    return name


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


_Microseconds = Annotated[int, checked(_length)]
_Rate = Annotated[float, checked(lambda v, name: arguments.share(_unquoted(v, name), name, zero=False))]
_Megabytes = Annotated[
    float, checked(lambda v, name: float(arguments.positive(_unquoted(v, name), name, "megabytes")))
]


class ContentsConfig(ConfigModel):
    numbers: Several[Text] = ()
    text: Several[Text] = ()
    rate: _Rate = ContentSample.rate
    panel: Several[Text] = ()
    encoding: Annotated[str, checked_text(_encoding)] = ContentSample.encoding
    largest_mb: _Megabytes = ContentSample.largest_mb

    def sample(self, feed: Feed, kinds: dict[str, str]) -> ContentSample:
        """`kinds` has the columns of the feeds so far, and gains these."""
        for kind, columns in (("numbers", self.numbers), ("text", self.text)):
            for at, column in enumerate(columns):
                if kinds.setdefault(column, kind) != kind:
                    clash = f"{column!r} is under both numbers and text. In all feeds it must be one."
                    raise self.section.error(clash, kind, at)
        if not self.numbers and not self.text:
            raise self.section.error(
                "Name the columns to watch, as in 'numbers: [amount]' or 'text: [code]'."
            )
        fields = [f for f in feed.compiled[0].fields if all(f in other.fields for other in feed.compiled)]
        for at, name in enumerate(self.panel):
            if name not in fields:
                raise self.section.error(errors.unknown("field", name, fields), "panel", at)
        numbers, text, panel = (tuple(dict.fromkeys(own)) for own in (self.numbers, self.text, self.panel))
        return ContentSample(numbers, text, self.rate, panel, self.encoding, self.largest_mb)


class FeedConfig(ConfigModel, title="a feed"):
    pattern: Several[Annotated[str, checked_text(lambda text: NamePattern(text).text)]] = Field(
        examples=[_EXAMPLE]
    )
    tz: Annotated[str | None, checked_text(times.zone_name)] = None
    contents: ContentsConfig | None = None

    @classmethod
    def expanded(cls, given: Tree) -> Tree:
        if given is None:
            raise errors.BadValue(f"This feed {NO_VALUE}")
        if not isinstance(given, Section):
            return Section.of("pattern", given)
        # To YAML, {store} is a mapping whose one key has no value.
        if len(given) == len(given.blank) == 1 and given.blank[0] not in cls.model_fields:
            raise errors.BadValue("A pattern that starts with { needs quotes around it.")
        return given


class Config(ConfigModel):
    """`keep` is how much history is replayed and kept. `load` makes the folders absolute."""

    version: int
    landing: Annotated[Path, checked_text(_folder)] = Field(examples=["/data/incoming"])
    state: Annotated[Path, checked_text(_folder)] = Path()
    every: _Microseconds = 10 * 10**6
    settle: _Microseconds = 30 * 10**6
    keep: _Microseconds = 112 * times.DAY
    ignore: Several[Text] = ()
    monitor: Mapped | None = None
    contents: Mapped | None = None
    broker: Annotated[str | None, checked_text(lambda text: _without_secret(addresses.broker(text)))] = None
    keep_mb: _Megabytes = addresses.KEEP_MB
    notify: Several[Annotated[addresses.Notice, checked(_notice)]] = ()
    feeds: dict[str, FeedConfig]

    @property
    def published(self) -> Path:
        return self.state / "published.sqlite"

    @functools.cached_property
    def definition(self) -> FeedsDefinition:
        with self.section.at("feeds"):
            if not self.feeds:
                raise errors.BadValue(f"There are no feeds. Add one, such as 'orders: {_EXAMPLE}'.")
            found = FeedsDefinition(list(self._feeds()))
            found.content_monitor()
        if self.monitor is not None:
            self.monitor.check_keys("key of monitor named", FILE_OPTIONS)
            options = _options(self.monitor, lambda given: replace(found, options=given).file_monitor())
            found = replace(found, options=options)
            _check_priors(self.monitor, [*self.feeds, UNMATCHED])
        if self.contents is not None:
            if not found.samples:
                raise self.section.error(
                    "No feed has 'contents:', so these options would do nothing.", "contents"
                )
            self.contents.check_keys("key of contents named", CONTENT_OPTIONS)
            options = _options(
                self.contents, lambda given: replace(found, content_options=given).content_monitor()
            )
            found = replace(found, content_options=options)
            _check_priors(self.contents, list(found.samples))
        return found

    def _feeds(self) -> Iterator[Feed]:
        owners: dict[str, str] = {}
        kinds: dict[str, str] = {}
        for name, own in self.feeds.items():
            with self.section.at("feeds", name):
                feed = Feed(name, tuple(dict.fromkeys(own.pattern)), own.tz)
            for at, pattern in enumerate(feed.compiled):
                if (owner := owners.setdefault(pattern.regex, name)) != name:
                    raise own.section.error(
                        f"{owner!r} has this pattern, and would take every file.", "pattern", at
                    )
            yield replace(feed, contents=own.contents.sample(feed, kinds)) if own.contents else feed


def load(path: FilePath) -> Config:
    text, file = _FILE.read(path), _FILE.path(path)
    # It comes with text pasted from a web page, looks like a space, and is none to YAML.
    if found := _FALSE_SPACE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise errors.BadValue(f"{file}, line {line}: It has a no-break space. Type a plain one.")
    with loaded(_FILE, Config, text, file) as config:
        key = "state" if "state" in config.section else "landing"
        landing = Path(os.path.realpath(file.parent / config.landing))
        state = Path(
            os.path.realpath(file.parent / config.state if key == "state" else file.with_suffix(".state"))
        )
        if state.is_relative_to(landing):
            raise config.section.error(
                "The state would be in the landing folder, which is only read. Set 'state:' elsewhere.", key
            )
        return config.model_copy(update={"landing": landing, "state": state, "definition": config.definition})


def _options(section: Section, build: Callable[[dict[str, object]], object]) -> dict[str, object]:
    """Blames the option, or its item, from which on `build` fails. Each may depend on those before it."""
    options = {name: _unquoted(value_of(value), name) for name, value in section.items()}
    prefixes: list[tuple[int, dict[str, object]]] = []
    earlier: dict[str, object] = {}
    for name in filter(options.__contains__, FILE_OPTIONS):
        if isinstance(value := options[name], list) and value:
            prefixes += [
                (section.line_of(name, at), earlier | {name: value[: at + 1]}) for at in range(len(value))
            ]
        else:
            prefixes.append((section.line_of(name), earlier | {name: value}))
        earlier[name] = value
    blamed = None
    for line, prefix in reversed(prefixes):
        try:
            build(prefix)
            break
        except errors.Error as error:
            blamed = ConfigError(line, str(error))
    if blamed:
        raise blamed
    return options


def _check_priors(section: Section, feeds: Sequence[str]) -> None:
    """A misspelt name would make a feed of its own, which is always silent."""
    priors = section.get("priors")
    for at, prior in enumerate(map(value_of, priors if isinstance(priors, Items) else [priors])):
        if isinstance(prior, dict) and prior.get("group") not in (None, *feeds):
            raise section.error(errors.unknown("feed", prior["group"], feeds), "priors", at)

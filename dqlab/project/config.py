"""dqlab.yaml. Whatever is wrong in it is told with its line. Import it only to load one."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, PlainValidator

from dqlab.baselines.calendar import WEEKDAYS
from dqlab.common import addresses, arguments, errors, secrets
from dqlab.common.config import ConfigFile
from dqlab.common.config_schema import ConfigModel, Mapped, Several, Text, checked, checked_text, loaded
from dqlab.common.types import FilePath
from dqlab.common.yaml_text import NO_VALUE, Section, Tree, value_of
from dqlab.io import options
from dqlab.summaries.windows import Width
from dqlab.table import times

NAME, VERSION = "dqlab.yaml", 1
_EXAMPLE = "orders: {source: orders/*.parquet, rules: orders.yaml}"
FILE = ConfigFile(
    "project", "tables", VERSION, f"The file needs 'version: 1', and 'tables:' above '{_EXAMPLE}'."
)
_OF_FILES, _OF_DATABASES = ("source", "read", "settle"), ("connection", "table")


def _without_secret(url: str) -> str:
    if secrets.has_password(url):
        raise errors.BadValue(
            "A password does not belong in this file. Write ${NAME} in its place, "
            "and set NAME in the environment."
        )
    return url


def _url(example: str) -> PlainValidator:
    def check(url: str) -> str:
        if not (addresses.scheme(url) or url.startswith("${")):
            raise errors.BadValue(
                f"This must be a URL such as {example}, or ${{NAME}} for one in the environment."
            )
        return _without_secret(url)

    return checked_text(check)


_Length = Annotated[Width | None, checked(Width.parse)]


class TableConfig(ConfigModel, title="a table"):
    """With neither a `source` nor a `connection`, its loads are the frames that are passed to `check`."""

    source: Annotated[str | None, checked_text(_without_secret)] = Field(None, repr=False)
    connection: Annotated[str | None, _url("sqlite:///shop.db")] = Field(None, repr=False)
    table: Text | None = None
    time: Text | None = None
    tz: Annotated[str | None, checked_text(times.zone_name)] = None
    window: _Length = None
    rules: Text | None = None
    max_age: _Length = None
    days_off: Several[Annotated[str, checked(arguments.choice(*WEEKDAYS))]] = ()
    snapshot: Annotated[bool | None, checked(arguments.flag)] = None
    history: Annotated[str, checked(arguments.choice("error", "warning", "ignore"))] = "error"
    settle: _Length = None
    read: Mapped | None = None

    @classmethod
    def expanded(cls, given: Tree) -> Tree:
        if given is None:
            raise errors.BadValue(f"This table {NO_VALUE}")
        return given if isinstance(given, Section) else Section.of("source", given)

    @property
    def reading(self) -> dict[str, object]:
        """The options of `dqlab.read`."""
        return {name: value_of(value) for name, value in (self.read or {}).items()}

    def check(self) -> None:
        unfit, needed = (_OF_FILES, "source") if self.source is None else (_OF_DATABASES, "connection")
        if self.source is not None and self.connection is not None:
            raise self.section.error("A table has a source or a connection, not both.", "connection")
        if self.table is not None and self.connection is None:
            unfit, needed = _OF_DATABASES, "connection"
        for key in filter(self.section.__contains__, unfit):
            raise self.section.error(f"'{key}:' is only for a table that has a '{needed}:'.", key)
        if self.days_off and self.max_age is None:
            raise self.section.error("'days_off:' is only for a table that has a 'max_age:'.", "days_off")
        if set(self.days_off) == set(WEEKDAYS):
            raise self.section.error("Every day is a day off, so no load would ever be missed.", "days_off")
        if self.read is not None:
            self.read.check_keys("reading option", [one for one in options.OPTIONS if one != "connection"])
            for name, value in self.reading.items():
                with self.read.at(name):
                    options.checked({name: value})


class ProjectConfig(ConfigModel):
    version: int
    tables: dict[str, TableConfig]
    notify: Several[Annotated[str, _url("mailtos://ops:${MAIL_PASSWORD}@example.org")]] = Field(
        (), repr=False
    )
    # How long results are kept: a year, and the same month of the year before.
    keep: Annotated[Width, checked(Width.parse)] = Width.parse("400D")


def located(path: FilePath) -> Path:
    """The absolute path of a config, from its own or its folder's."""
    file = FILE.path(path).absolute()
    return file / NAME if file.is_dir() else file


def load(file: Path) -> ProjectConfig:
    return parsed(FILE.read(file), file)


def parsed(text: str, file: Path) -> ProjectConfig:
    with loaded(FILE, ProjectConfig, text, file) as config:
        if not config.tables:
            raise config.section.error(f"There are no tables. Add one, such as '{_EXAMPLE}'.", "tables")
        for table in config.tables.values():
            table.check()
        return config

"""`dq.options`: the options as a user reads them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from dqlab.common import display
from dqlab.state.options import AUTO, Labels, Options
from dqlab.state.watching import OutlierRule, WatchedMetric
from dqlab.table.labels import INDEX


@dataclass(frozen=True)
class Settings:
    """The options of a `DataQuality`, as `dq.options` gives them.

    Once there are rows, `time`, `window` and `tz` are those in effect, whether given or chosen.

    Examples
    --------
    >>> frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=3), "x": [1, 2, 3]})
    >>> options = dqlab.DataQuality(frame, window="1D").options
    >>> options.time, options.window
    ('at', '1D')
    """

    time: Hashable
    window: str | None
    window_rows: int | None
    tz: str | None
    by: tuple[Hashable, ...]
    key: tuple[Hashable, ...]
    keep_rows: int | None
    keep_for: str | None
    keep_windows: int | None
    max_pairs: int
    summaries: tuple[str, ...]
    meanings: Mapping[Hashable, str] = field(hash=False)
    structure: str
    watch: tuple[WatchedMetric, ...]
    outliers: Mapping[Hashable, OutlierRule] = field(hash=False)
    _sentence: str = field(repr=False)
    _automatic: frozenset[str] = field(repr=False, compare=False)

    def describe(self) -> str:
        """The windows and groups, in a sentence."""
        return self._sentence

    def is_automatic(self, name: str) -> bool:
        """Tell whether an option was left at "auto".

        Parameters
        ----------
        name
            "time", "window" or "structure". No other option is ever automatic.

        Examples
        --------
        >>> dqlab.DataQuality(window="1D").options.is_automatic("window")
        False
        """
        return name in self._automatic


def settings_of(options: Options) -> Settings:
    given, layout = options.given(), options.layout
    given |= {"meanings": dict(options.meanings), "outliers": dict(options.outliers)}
    given |= {"by": Labels(options.by), "key": Labels(options.key)}
    if layout:
        given |= {
            "time": layout.time and layout.time.label,
            "window": layout.width and str(layout.width),
            "tz": layout.zone,
        }
    automatic = frozenset(name for name in ("time", "window", "structure") if getattr(options, name) == AUTO)
    return Settings(**given, _sentence=describe(options), _automatic=automatic)


def describe(options: Options) -> str:
    layout = options.layout
    if layout is None:
        return "Windows are chosen when the first rows arrive."
    words = "No time column, so windows are " + ("ranges of rows" if options.shows_ranges else "batches")
    if layout.rows:
        words = f"Windows of {display.count(layout.rows, 'row')}"
    if layout.time is not None:
        chosen = [name for name in ("time", "window") if getattr(options, name) == AUTO]
        source = "the index" if layout.time == INDEX else str(layout.time)
        words = f"Windows of {layout.width} by {source}" + (f", in {layout.zone}" if layout.zone else "")
        words += f" ({' and '.join(chosen)} chosen automatically)" if chosen else ""
    if layout.by:
        words += f"; groups by {display.listing(list(map(str, layout.by)))}"
    return display.printable(words + ".")

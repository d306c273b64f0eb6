"""The Jinja environment that makes all HTML of the views. It escapes every value that is not `Markup`."""

import base64
import logging
import re
from collections.abc import Callable, Iterator
from functools import cached_property

import jinja2
import pandas as pd
from jinja2.ext import Extension
from jinja2.lexer import TOKEN_DATA, Token, TokenStream
from markupsafe import Markup

from dqlab.common import display, errors
from dqlab.views import wording

log = logging.getLogger(__name__)


class _JoinLines(Extension):
    """Drops a template's line breaks and indentation, which would show as gaps between inline elements.

    A break inside literal text, as in a wrapped sentence or between attributes, becomes a space.
    """

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == TOKEN_DATA:
                text = re.sub(r"(?<=[^>\s])\n\s*(?=[^<\s])", " ", token.value)
                yield token._replace(value=re.sub(r"\n\s*", "", text))
            else:
                yield token


ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("dqlab.views", ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    extensions=[_JoinLines],
    auto_reload=False,
    optimized=False,  # Folding constants costs more on the way to a first paint than it ever saves.
)


class Macros:
    """The macros of one template, as functions that return `Markup`. It is compiled on first use.

    `path` starts at dqlab/views, and `names` are constants and functions that the macros can use.

    >>> ui.note("1 < 2")
    Markup('<p class="dq-note">1 &lt; 2</p>')
    """

    def __init__(self, path: str, **names: object) -> None:
        self._path = path
        self._names = names

    @cached_property
    def _module(self) -> jinja2.environment.TemplateModule:
        return ENVIRONMENT.get_template(self._path).make_module(self._names)

    def __getattr__(self, name: str) -> Callable[..., Markup]:
        if name.startswith("_"):  # Tools that look for a special method must not cause a compilation.
            raise AttributeError(name)
        macro: Callable[..., Markup] = getattr(self._module, name)
        return macro


def _nearest(sizes: list[float], value: float) -> int:
    # An infinite value is at no finite distance from its own stop.
    return sizes.index(value if value in sizes else min(sizes, key=lambda size: abs(size - value)))


ui = Macros("ui.html", reason=errors.reason)
controls = Macros("controls.html", nearest=_nearest)


def failure(error: Exception) -> Markup:
    """What stands in for a part that could not be read. Lacking rows or cancelling is no fault."""
    if isinstance(error, errors.RowsUnavailable | errors.Stopped):
        return ui.empty(str(error))
    if isinstance(error, errors.DatabaseProblem):
        return ui.unreachable(str(error))
    log.debug("A part of the explorer failed", exc_info=error)
    return ui.broken(f"{type(error).__name__}: {error}")


def guarded(caller: Callable[[], Markup]) -> Markup:
    """One part of a view, which fails alone. In a template: `{% call guarded() %}`."""
    try:
        return caller()
    except Exception as error:
        return failure(error)


def _rows(frame: pd.DataFrame) -> Iterator[tuple[object, ...]]:
    # Going through a Series, and not its array, would lengthen a float32's 0.1 to 0.10000000149.
    return zip(*(column.array for _, column in frame.items()), strict=True)


def _image(svg: str) -> str:
    """The source of an <img>, because JupyterLab and GitHub strip inline SVG from a saved output."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


ENVIRONMENT.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
ENVIRONMENT.globals.update(ui=ui, controls=controls, failure=failure, guarded=guarded, zip=zip)
ENVIRONMENT.tests.update(missing=lambda value: pd.api.types.is_scalar(value) and pd.isna(value))
ENVIRONMENT.filters.update(
    number=display.number,
    percent=display.percent,
    counted=display.count,
    cell=display.cell,
    exact=display.exact,
    quoted=display.quoted,
    printable=display.printable,
    listing=display.listing,
    plain=wording.plain,
    duration=wording.duration,
    size=wording.size,
    thousands="{:,}".format,
    agree=lambda amount, one, many: one if amount == 1 else many,
    rows=_rows,
    image=_image,
)

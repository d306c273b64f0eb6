"""The template of the Feeds view, for both its first picture and its live page."""

from dqlab.views import theme
from dqlab.views.feeds import words
from dqlab.views.feeds.reading import STRIP_DAYS, STRIP_STEPS, paths
from dqlab.views.templates import Macros

HTML = Macros(
    "feeds/feeds.html",
    paths=paths,
    STRIP_DAYS=STRIP_DAYS,
    STRIP_STEPS=STRIP_STEPS,
    words=words,
    asset=theme.asset,
)

"""The template of the Job view, for both its first picture and its live page."""

from pathlib import PurePath

from dqlab.views import theme
from dqlab.views.job import comparison, reading
from dqlab.views.templates import Macros

HTML = Macros(
    "job/job.html",
    reading=reading,
    comparison=comparison,
    PurePath=PurePath,
    asset=theme.asset,
    DATA=theme.DATA,
)

"""The way from a job to its view."""

from typing import Any

from dqlab.common import display, errors


class ShownJob(display.Shown):
    _view = "job:JobExplorer"

    def explore(self, *, against: "ShownJob | None" = None) -> Any:
        """The Job view, for a notebook.

        Parameters
        ----------
        against
            Another job to compare this one with.
        """
        if against is not None and not isinstance(against, ShownJob):
            raise errors.BadType(
                f"against takes a Job, not {type(against).__name__}. Open one with Job.load or Catalogue.get."
            )
        return self._shown(against)

    def widget(self, *, against: "ShownJob | None" = None) -> Any:
        """The Job view as an ipywidget.

        Parameters
        ----------
        against
            Another job to compare this one with.
        """
        return self.explore(against=against)._widget()

"""The list of steps: undo and redo, the data before or after them, their code, and running them again."""

from functools import partial

from dqlab.quality.steps.code import name_of
from dqlab.views import applied
from dqlab.views.component import Action, Component, rendered, template
from dqlab.views.review import REVIEW, REVIEW_STYLES
from dqlab.views.workspace import Workspace

HTML = template("steps", review=REVIEW, name_of=name_of)


class StepList(Component):
    """It shows nothing while there are no steps."""

    NAME = "steps"
    PARTS = ("list", "status", "code")
    STYLES = REVIEW_STYLES

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.scheduler)
        self._workspace, self._steps = workspace, workspace.steps
        self._worker = self.worker(self.refresh, self.refresh)
        self._shows_code = False
        self._unsubscribe = self._steps.subscribe(lambda _: self.scheduler.call(self.refresh))

    def close(self) -> None:
        self._unsubscribe()
        super().close()

    def refresh(self) -> None:
        workspace, steps = self._workspace, self._steps
        workspace.follow_steps()
        offered = applied.offered_to(workspace.original)
        drawn: dict[str, str] = {"status": REVIEW.work(self._worker)}
        if steps.done or steps.undone or offered:
            drawn |= rendered(HTML, ["list"], workspace, offered, self._worker.job is None)
        if self._shows_code and steps.done:
            drawn["parcel"] = steps.code
            drawn["code"] = REVIEW.copied("the code", drawn["parcel"])
        # An undo that was aimed at another list, as it may be with two explorers, is dropped.
        self.show(drawn, positions=(list(map(id, steps.done)), len(steps.undone)))

    def answer(self, action: Action) -> None:
        self._worker.failure = None
        try:
            self._act(action.name, action.value)
        except Exception as error:
            self._worker.failure = error
        self.refresh()

    def _act(self, name: str, value: str) -> None:
        workspace, steps = self._workspace, self._steps
        match name:
            case "cancel":
                self._worker.cancel()
            case "show":
                workspace.shows_before = value == "before"
            case "copy" | "dismiss":
                self._shows_code = name == "copy"
            case _ if self._worker.job is not None:
                pass  # A click that was on its way when the buttons were disabled.
            case "undo":
                steps.undo()
            case "redo":
                steps.redo()
            case "discard":
                steps.discard()
            case "again":
                wanted = list(steps) or applied.offered_to(workspace.original)
                work = partial(steps.new_draft().then_all, wanted)
                self._worker.start("Applying the steps", applied.quietly(work), workspace.commit)

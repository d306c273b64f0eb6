"""A clock that only the tracked functions move, so that no test of the scheduler sleeps."""

from collections import Counter

import pandas as pd

from dqlab import DataQuality
from dqlab.refresh.runs import Clock

ROW = pd.DataFrame({"x": [1]})


class Rig:
    def __init__(self, budget=None, policy="value"):
        self.seconds, self.step, self.spent, self.ran = 0.0, 0, [], Counter()
        self.dq = DataQuality(pd.DataFrame({"x": range(1000)}))
        self.dq._tracker.scheduler.clock = Clock(*[lambda: self.seconds] * 3)
        self._terms = budget, policy

    def track(self, name, cost, growth=0.01, importance=None):
        """Its value grows by the share `growth` with each step."""

        def metric(_values):
            self.seconds += cost(self.step) if callable(cost) else cost
            self.ran[name] += 1
            return (1 + growth) ** self.step

        metric.__name__ = name
        self.dq.track(metric, "x", importance=importance)
        return self

    def start(self):
        """Every cost is learned before the budget applies."""
        self.dq.refresh()
        self.dq.budget, self.dq.policy = self._terms
        self.ran.clear()
        return self

    def advance(self):
        """A step adds a row."""
        self.step += 1
        self.dq.append(ROW)
        refresh = self.dq.refresh()
        self.spent.append(refresh.seconds)
        return refresh

    def run(self, steps):
        for _ in range(steps):
            self.advance()
        return self

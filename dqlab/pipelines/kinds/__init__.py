"""The kinds of step. A subclass of `base.Step` in a file here is a step of `dqlab.pipelines.steps`."""

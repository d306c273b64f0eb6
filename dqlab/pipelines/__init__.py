"""Jobs over streams of Arrow batches, which leave a dataset and a manifest. Start at `dqlab.Pipeline`."""

from dqlab.pipelines import steps
from dqlab.pipelines.catalogue import Catalogue
from dqlab.pipelines.job import Job
from dqlab.pipelines.kinds.function import define_step

__all__ = ["Catalogue", "Job", "define_step", "steps"]

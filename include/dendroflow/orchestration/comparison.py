"""The task of each algorithm in the comparison's DAG."""

import math
from typing import Any, cast

from airflow.sdk import Context

from dendroflow.orchestration.operators import DendroflowStageOperator, run_folder
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig
from dendroflow.spark.settings import is_local

_BYTES_A_ROW = 100  # The JVM's objects around a vector, its norm and its cost.


class DendroflowSweepOperator(DendroflowStageOperator):
    """Runs the algorithm that the task is named after, if the run asks for it."""

    def __init__(self, *, task_id: str, **kwargs: Any) -> None:
        super().__init__(
            task_id=task_id,
            job="comparison_sweep",
            arguments=[task_id],
            settings=ComparisonConfig,
            **kwargs,
        )

    def execute(self, context: Context) -> None:
        config = cast(ComparisonConfig, self.configure(context))
        if self.task_id not in config.algorithms:
            # Not a skip, which would pass on to the last task and hide a sibling's failure.
            self.log.info("%s is not among this run's algorithms", self.task_id)
            return
        datasets = run_folder(context).datasets()
        rows = max(each.rows * (8 * len(each.columns) + _BYTES_A_ROW) for each in datasets)
        # Spark caches in 60% of the heap, and a timed sweep holds the rows in two forms.
        heap = f"{math.ceil(config.budget_gigabytes + 2 * rows / 1e9)}g"
        if is_local(self.target().master):
            self.conf = {"spark.driver.memory": heap} | (self.conf or {})
        super().execute(context)

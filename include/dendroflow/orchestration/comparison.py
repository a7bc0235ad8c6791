"""The tasks of the comparison's DAG."""

import math
from typing import Any

from airflow.sdk import Context

from dendroflow.orchestration.operators import (
    DendroflowReportOperator,
    DendroflowStageOperator,
    run_folder,
)
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig, SweepConfig
from dendroflow.pipelines.experiment.sweeps import (
    COMPARISON,
    ITERATIONS,
    as_csv,
    cells,
    read_inputs,
)
from dendroflow.spark.settings import is_local

_BYTES_A_ROW = 100  # The JVM's objects around a vector, its norm and its cost.


class DendroflowSweepOperator(DendroflowStageOperator):
    """Runs the algorithm that the task is named after, if the run asks for it."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(job="comparison_sweep", settings=ComparisonConfig, **kwargs)

    def configure(self, context: Context) -> SweepConfig:
        values = super().configure(context).model_dump()
        return SweepConfig.parse(values | {"algorithm": self.task_id})

    def execute(self, context: Context) -> None:
        config = self.configure(context)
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


class DendroflowComparisonReportOperator(DendroflowReportOperator):
    """Writes the CSV files and the report, from whatever fits have ended."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(page="experiment.comparison_report", **kwargs)

    def execute(self, context: Context) -> str:
        folder = run_folder(context)
        config = ComparisonConfig.parse(folder.result("prepare").config)
        pairs = [(name, source) for source in read_inputs(folder) for name in config.algorithms]
        over_k = [cells(folder, *pair, config.over_k()) for pair in pairs]
        over_limits = [cells(folder, *pair, config.over_limits(pair[0])) for pair in pairs]
        for name, groups in {COMPARISON: over_k, ITERATIONS: over_limits}.items():
            folder.write_text(name, as_csv([cell for group in groups for cell in group]))
        return super().execute(context)

"""### How do MLlib's clustering algorithms compare?

Fits k-means, bisecting k-means, a Gaussian mixture and our AHC at each k, on generated data or on
the files in `data`, and sets their training time and cohesion beside those of Harifi et al.

Each fit has a budget. One that fails or is skipped is recorded as such, and a retry goes on from
the finished ones. The `report` task returns the address of the run's HTML report.
"""

from dendroflow.home import shipped
from dendroflow.orchestration.comparison import DendroflowSweepOperator
from dendroflow.orchestration.operators import DendroflowReportOperator, DendroflowStageOperator
from dendroflow.orchestration.wiring import dendroflow_dag, finish
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig, algorithm_names

with dendroflow_dag(
    "mllib_comparison",
    ComparisonConfig.load(shipped("include/configs/mllib_comparison.yaml")),
    basic=["data", "download", "algorithms", "ks", "timed"],
    description="Training time and cohesion of MLlib's clustering algorithms and of AHC",
    doc_md=__doc__,
    schedule="0 3 * * *",
    max_active_tasks=1,  # Jobs that Airflow ran side by side would spoil each other's timings.
) as dag:
    prepare = DendroflowStageOperator(
        task_id="prepare", job="comparison_prepare", settings=ComparisonConfig
    )
    sweeps = [DendroflowSweepOperator(task_id=name) for name in algorithm_names()]
    report = DendroflowReportOperator(
        task_id="report",
        page="experiment.comparison_report",
        trigger_rule="all_done_min_one_success",
    )

    prepare >> sweeps >> report
    finish(report, *sweeps)
    # The report shows what a failed job left, but the run has still failed.
    sweeps >> dag.get_task("succeeded")

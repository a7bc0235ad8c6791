"""### Which validity index finds the true number of clusters?

Generates labelled data sets, or reads them from the folder `data`. Clusters each one with exact
agglomerative clustering (AHC) and with MLlib's bisecting k-means, lets each index choose k, and
counts how often it chooses the true one.

The `report` task returns the address of the run's HTML report. Timings and hits go to the table
`dendroflow_report`. The seed is the run's date, so nights are replicates and a rerun is identical.
"""

from dendroflow.home import shipped
from dendroflow.orchestration.operators import DendroflowReportOperator, DendroflowStageOperator
from dendroflow.orchestration.wiring import dendroflow_dag, finish
from dendroflow.pipelines.experiment.study_settings import StudyConfig, fit_stages

# The word "Airflow" must stay in this file, or Airflow does not look for a DAG in it.
with dendroflow_dag(
    "index_study",
    StudyConfig.load(shipped("include/configs/index_study.yaml")),
    basic=["data", "true_ks", "dimensions", "points_per_cluster", "k_min", "k_max", "linkage"],
    description="How often each validity index finds the true number of clusters",
    doc_md=__doc__,
    schedule="0 2 * * *",
):
    generate = DendroflowStageOperator(task_id="generate")
    fits = [
        DendroflowStageOperator(task_id=stage)
        if stage in ("ahc", "mllib")
        else DendroflowStageOperator(task_id=stage, job="study_fit", arguments=[stage])
        for stage in fit_stages()
    ]
    evaluate = DendroflowStageOperator(task_id="evaluate")
    report = DendroflowReportOperator(task_id="report")

    generate >> fits >> evaluate >> report
    finish(report, *fits)

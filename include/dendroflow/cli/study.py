"""`dendroflow study`."""

from argparse import Namespace

from dendroflow.cli.following import run_dag
from dendroflow.cli.settings import from_options
from dendroflow.home import shipped
from dendroflow.pipelines.experiment.labelled import read_labelled
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.reporting.summary import hit_table
from dendroflow.sources.files import find_tables
from dendroflow.storage.runs import HITS, REPORT


def run(options: Namespace) -> int:
    file = options.config or shipped("include/configs/index_study.yaml")
    ks = {"k_min": options.k[0], "k_max": options.k[-1]} if options.k else {}
    config = from_options(StudyConfig, options, file, **ks)
    # Refuse bad tables now, not after Airflow and Spark have started.
    for path in find_tables(config.data).values() if config.data else ():
        read_labelled(path, config.noise_label)

    study = run_dag("index_study", config, options.out, [HITS, REPORT])
    if study.folder.exists(REPORT):
        print(f"\n{hit_table(study.folder.result('evaluate').hits)}\n")
        print(f"Report: {options.out.resolve() / REPORT}")
    return 0 if study.succeeded else 1

"""`dendroflow study`."""

from argparse import ArgumentParser, Namespace

from dendroflow.cli.options import add_out_and_config, described_by, numbers, read_settings, span
from dendroflow.home import shipped
from dendroflow.pipelines.experiment.study_settings import StudyConfig


def add_options(parser: ArgumentParser) -> None:
    add = described_by(StudyConfig, parser.add_argument)
    add("--data", metavar="DIR")
    add_out_and_config(parser)
    add("--k", type=span, metavar="A..B", help="The values of k to try. Default: 3..9.")
    add("--dimensions", type=numbers, metavar="LIST")
    add("--linkage")
    add("--metric")
    add("--seed", type=int, metavar="N")
    add("--checkpoint-every", type=int, metavar="MERGES")
    group = parser.add_argument_group("your own tables (with --data)")
    add = described_by(StudyConfig, group.add_argument)
    whole = "Use each table whole, not its first 1..20 columns."
    add("--unprojected", dest="project", action="store_false", default=None, help=whole)
    add("--noise-label", metavar="LABEL")
    group = parser.add_argument_group("generated data (without --data)")
    add = described_by(StudyConfig, group.add_argument)
    add("--true-ks", type=numbers, metavar="LIST")
    add("--points-per-cluster", type=int, metavar="N")
    add("--sigma", type=float, metavar="X")
    add("--size-ratio", type=float, metavar="X")
    add("--noise-columns", type=int, metavar="N")


def run(options: Namespace) -> int:
    from dendroflow.cli.dag_run import run_dag
    from dendroflow.pipelines.experiment.labelled import read_labelled
    from dendroflow.reporting.summary import hit_table
    from dendroflow.sources.files import find_tables
    from dendroflow.storage.runs import HITS, RunFolder

    def summary(folder: RunFolder) -> str:
        return hit_table(folder.result("evaluate").hits)

    ks = {"k_min": options.k[0], "k_max": options.k[-1]} if options.k else {}
    config = read_settings(StudyConfig, options, shipped("include/configs/index_study.yaml"), **ks)
    # Refuse bad tables now, not after Airflow and Spark have started.
    for path in find_tables(config.data).values() if config.data else ():
        read_labelled(path, config.noise_label)
    return run_dag("index_study", config, options.out, [HITS], summary)

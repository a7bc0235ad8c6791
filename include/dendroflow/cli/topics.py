"""`dendroflow topics`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from dendroflow.cli.options import add_out_and_config, described_by, numbers, read_settings
from dendroflow.pipelines.topics.settings import LdaConfig


def add_options(parser: ArgumentParser) -> None:
    add = described_by(LdaConfig, parser.add_argument)
    add("documents", metavar="PATH")
    add("--column")
    add("--id", metavar="COLUMN")
    add("--k", dest="ks", type=numbers, metavar="LIST")
    add("--encoding")
    add_out_and_config(parser)


def run(options: Namespace) -> int:
    from dendroflow.cli.dag_run import run_single_job

    config, files = read_settings(LdaConfig, options), ["topics.parquet", "documents.parquet"]
    return run_single_job("lda_topics", config, options.out, files, _summary)


def _summary(found: dict[str, Any]) -> Iterator[str]:
    for topic, (size, words) in enumerate(zip(found["sizes"], found["top_words"], strict=True)):
        yield f"{topic:>3}  {size:>7,} documents  {' '.join(words)}"
    yield from found["notes"]

"""`dendroflow topics`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from dendroflow.cli.single_fit import run_algorithm
from dendroflow.pipelines.topics.settings import LdaConfig


def run(options: Namespace) -> int:
    files = ["topics.parquet", "documents.parquet"]
    return run_algorithm("lda_topics", LdaConfig, options, files, _summary)


def _summary(found: dict[str, Any]) -> Iterator[str]:
    for topic, (size, words) in enumerate(zip(found["sizes"], found["top_words"], strict=True)):
        yield f"{topic:>3}  {size:>7,} documents  {' '.join(words)}"
    yield from found["notes"]

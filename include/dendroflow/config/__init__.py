"""Validated settings, shared by the DAGs' Params, the commands' options and the jobs."""

from dendroflow.config.study import StudyConfig

# Users' copies of the study's DAG file import it from here.
__all__ = ["StudyConfig"]

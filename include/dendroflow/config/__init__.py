"""Validated settings, shared by the DAGs' Params, the commands' options and the jobs."""

"""Writes a run's report. A report is a module of this package with `render(folder, run_id)`."""

from importlib import import_module

from dendroflow.storage.runs import REPORT, RunFolder


def write_report(module: str, folder: RunFolder, run_id: str) -> str:
    """Returns its URI. The module is given by name, since a DAG must parse without it."""
    folder.write_text(REPORT, import_module(f"{__package__}.{module}").render(folder, run_id))
    return folder.uri(REPORT)

"""Marks each data set as an algorithm finishes it, so that a retry skips it."""

import logging
from typing import Any

from dendroflow.settings import Settings
from dendroflow.storage.records import DataSet, Fit, Record
from dendroflow.storage.runs import RunFolder

log = logging.getLogger(__name__)


class _Mark(Record):
    fit: Fit
    config: dict[str, Any]


def checkpoint_folder(algorithm: str, dataset: str) -> str:
    """Where an unfinished fit keeps its state."""
    return f"checkpoints/{algorithm}/{dataset}"


class FinishedFits:
    def __init__(self, folder: RunFolder, algorithm: str, config: Settings) -> None:
        self._folder, self._algorithm = folder, algorithm
        self._config = config.model_dump(mode="json", exclude={"checkpoint_every"})

    def pending(self) -> list[DataSet]:
        """The data sets that have no fit under these settings."""
        datasets = self._folder.datasets()
        pending = [dataset for dataset in datasets if self._read(dataset) is None]
        for dataset in pending:
            # A mark under other settings must not vouch for the files that will replace its own.
            self._folder.remove(self._name(dataset.name))
        log.info("%s: %d of %d data sets to fit", self._algorithm, len(pending), len(datasets))
        return pending

    def add(self, fit: Fit) -> None:
        """Call once the fit's output is stored. Safe in a Spark task."""
        mark = _Mark(fit=fit, config=self._config)
        self._folder.write_text(self._name(fit.dataset), mark.model_dump_json())
        self._folder.remove(checkpoint_folder(self._algorithm, fit.dataset))

    def fits(self) -> list[Fit]:
        return [fit for dataset in self._folder.datasets() if (fit := self._read(dataset))]

    def _read(self, dataset: DataSet) -> Fit | None:
        if not self._folder.exists(self._name(dataset.name)):
            return None
        mark = _Mark.model_validate_json(self._folder.read_text(self._name(dataset.name)))
        return mark.fit if mark.config == self._config else None

    def _name(self, dataset: str) -> str:
        return f"fits/{self._algorithm}/{dataset}.json"

"""The tree engine's checkpoints as one .npz file."""

import logging
import zipfile
from collections.abc import Mapping

import numpy as np

from dendroflow.storage.folder import Folder

log = logging.getLogger(__name__)


class CheckpointFile:
    """Keeps the latest checkpoint in the subfolder `name`.

    Arrays are streamed both ways, so a checkpoint never stands in memory twice. The engine puts
    its format version and the input's fingerprint among them.

    Example:
        >>> import numpy as np
        >>> from dendroflow.storage.folder import Folder
        >>> CheckpointFile(Folder("work"), "tree").save({"merges": np.arange(3)})
        >>> CheckpointFile(Folder("work"), "tree").load()
        {'merges': array([0, 1, 2])}
    """

    def __init__(self, folder: Folder, name: str) -> None:
        self._folder = folder
        self._file = f"{name}/checkpoint.npz"

    def load(self) -> dict[str, np.ndarray] | None:
        """The saved arrays, or None if there are none or they fail the archive's checksums."""
        if not self._folder.exists(self._file):
            return None
        try:
            with self._folder.open(self._file) as file, np.load(file, allow_pickle=False) as saved:
                return dict(saved)
        except (zipfile.BadZipFile, EOFError, ValueError) as error:
            log.warning("Ignoring the torn checkpoint %s: %s", self._folder.uri(self._file), error)
            return None

    def save(self, arrays: Mapping[str, np.ndarray]) -> None:
        with self._folder.create(self._file) as file:
            np.savez(file, allow_pickle=False, **arrays)

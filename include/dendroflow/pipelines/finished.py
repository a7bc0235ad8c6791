"""Skips finished work: a retry goes on from the record that an earlier try stored."""

from typing import Any, TypeVar

from dendroflow.storage.folder import Folder
from dendroflow.storage.records import Record


class WorkRecord(Record):
    config: dict[str, Any]
    """The settings under which the work was done."""


Work = TypeVar("Work", bound=WorkRecord)


def earlier_work(
    folder: Folder, name: str, kind: type[Work], config: dict[str, Any]
) -> Work | None:
    """The record in the file `name`, if there is one under these settings."""
    if not folder.exists(name):
        return None
    record = kind.model_validate_json(folder.read_text(name))
    if record.config == config:
        return record
    # It must not vouch for the files that will replace its own.
    folder.remove(name)
    return None

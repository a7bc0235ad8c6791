"""Finds an Iceberg table's metadata: in a named file, in its folder or through a catalog."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any, NoReturn

from pyiceberg.catalog import load_catalog
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.exceptions import ServerError, ServiceUnavailableError
from pyiceberg.io import PY_IO_IMPL, FileIO
from pyiceberg.io.fsspec import FsspecInputFile
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable
from sqlalchemy.exc import OperationalError

from dendroflow.errors import InputError
from dendroflow.sources.files import File, file_of_table, locate
from dendroflow.sources.lakes import ICEBERG_CATALOG, ICEBERG_METADATA
from dendroflow.sources.listing import StorageError, entries
from dendroflow.storage.table_versions import TableVersion

log = logging.getLogger(__name__)

_TRANSIENT = (OSError, OperationalError, ServerError, ServiceUnavailableError)
_SURE_WAYS = f"Give the path of its metadata file, or {ICEBERG_CATALOG}CATALOG/NAMESPACE.TABLE"


class FsspecIO(FileIO):
    """Opens files as every source does. PyIceberg's own would obey the table's properties."""

    folder: File | None = None
    """The table's, unless a catalog vouches for it."""

    def file(self, location: str) -> File:
        return file_of_table(self.folder, location) if self.folder else locate(location)

    def new_input(self, location: str) -> FsspecInputFile:
        fs, path = self.file(location)
        return FsspecInputFile(path, fs)

    def new_output(self, location: Any) -> NoReturn:
        raise PermissionError(f"A source is only read: {location}")

    delete = new_output


@contextmanager
def iceberg_errors(location: str) -> Iterator[None]:
    """PyIceberg and its catalogs have no common class of errors."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        is_transient = isinstance(error, _TRANSIENT) and not isinstance(error, FileNotFoundError)
        reason = re.sub(r"://\S*@", "://", " ".join(str(error).split()))[:400]
        fault = StorageError if is_transient else InputError
        raise fault(f"The Iceberg table {location} cannot be read: {reason}") from None


def load_table(
    location: str, recorded: TableVersion | None
) -> tuple[StaticTable, FsspecIO, TableVersion]:
    """The table as it is now, or as it was when a version was `recorded`."""
    io, is_committed = FsspecIO(), True
    if location.startswith(ICEBERG_CATALOG):
        uri = recorded.metadata_file if recorded else _from_catalog(location)
    elif (named := locate(location)).is_folder():
        io.folder = named
        if recorded:
            uri, is_committed = recorded.metadata_file, recorded.is_committed
        else:
            uri, is_committed = _newest(named, io)
    else:
        above = PurePosixPath(named.path).parent
        io.folder = File(named.fs, str(above.parent if above.name == "metadata" else above))
        uri = named.fs.unstrip_protocol(named.path)
    metadata = FromInputFile.table_metadata(io.new_input(uri))
    version = TableVersion(
        format="iceberg",
        table_id=str(metadata.table_uuid),
        version=metadata.current_snapshot_id or 0,
        metadata_file=uri,
        is_committed=is_committed,
    )
    return StaticTable(("source",), metadata, uri, io, NoopCatalog("source")), io, version


def _from_catalog(location: str) -> str:
    catalog, _, name = location.removeprefix(ICEBERG_CATALOG).partition("/")
    own_io = {PY_IO_IMPL: f"{__name__}.{FsspecIO.__name__}"}
    return load_catalog(catalog, **own_io).load_table(name.replace("/", ".")).metadata_location


def _newest(folder: File, io: FsspecIO) -> tuple[str, bool]:
    """The metadata file with the highest number, and whether that is sure to be committed.

    v3.metadata.json is committed by getting that name, 00003-….metadata.json only in a catalog.
    """
    numbered: dict[int, list[str]] = {}
    for each in entries(folder.fs, f"{folder.path}/metadata", lambda name: True):
        if found := ICEBERG_METADATA.fullmatch(each.name):
            uri = folder.fs.unstrip_protocol(each.path)
            numbered.setdefault(int(found["own"] or found["listed"]), []).append(uri)
    newest, *rivals = numbered[max(numbered)]
    if rivals:
        raise InputError(f"only its catalog knows which newest metadata file counts. {_SURE_WAYS}")
    if is_committed := PurePosixPath(newest).name.startswith("v"):
        return newest, is_committed
    ends = {newest, *numbered[min(numbered)]}
    if len({FromInputFile.table_metadata(io.new_input(each)).table_uuid for each in ends}) > 1:
        raise InputError(f"its folder has held several tables. {_SURE_WAYS}")
    log.warning(
        "Reading %s, the newest metadata file. Only the table's catalog knows whether it was "
        "committed. To be sure: %s",
        newest,
        _SURE_WAYS,
    )
    return newest, is_committed

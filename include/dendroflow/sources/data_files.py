"""The tables that a form can offer."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

import fsspec

from dendroflow.errors import InputError
from dendroflow.home import ANYWHERE, base_folder, data_folders
from dendroflow.sources import FORMATS, TABLE_FORMATS
from dendroflow.sources.lakes import ICEBERG_CATALOG, table_format
from dendroflow.sources.listing import ListedPath, entries, is_hidden

MOST_FILES = 300
_MOST_FOLDERS = 100
_LOGS = ("_delta_log", "metadata")


def data_files(*, local_only: bool = False) -> list[ListedPath]:
    """The first files of each data folder, by the paths that a form takes."""
    folders = [each for each in data_folders() if each != ANYWHERE] or [base_folder()]
    return [
        file._replace(path=short_path(file.path))
        for folder in folders
        if not (local_only and "://" in folder) and not folder.startswith(ICEBERG_CATALOG)
        for file in islice(files_below(folder), MOST_FILES)
    ]


def short_path(path: str) -> str:
    """As a form takes it: relative, if it lies in the first data folder."""
    return path.removeprefix(f"{base_folder().rstrip('/')}/")


def is_table_file(name: str) -> bool:
    """Whether a reader knows its suffix, also under that of a compression."""
    known = {suffix for each in FORMATS.values() for suffix in each.suffixes.split()} | {".zip"}
    return not known.isdisjoint(PurePosixPath(name.lower()).suffixes[-2:])


def files_below(folder: str) -> Iterator[ListedPath]:
    """The nearest first. It gives up on a lake of many folders, and skips what it cannot list."""
    fs, root = fsspec.url_to_fs(folder, use_listings_cache=False)
    waiting = deque([root])
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            return
        with suppress(InputError, OSError):
            listed = entries(fs, inner := waiting.popleft(), _is_shown)
            has_log = any(each.name in _LOGS for each in listed)
            if has_log and table_format(fs, inner) in TABLE_FORMATS:
                yield ListedPath(folder.rstrip("/") + inner.removeprefix(root), is_folder=True)
                continue
            for each in listed:
                if each.is_folder and not each.is_link:
                    waiting.append(each.path)
                elif not each.is_folder and is_table_file(each.name):
                    yield each._replace(path=folder.rstrip("/") + each.path.removeprefix(root))


def _is_shown(name: str) -> bool:
    return name in _LOGS or not is_hidden(name)

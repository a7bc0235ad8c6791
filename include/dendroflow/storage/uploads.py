"""Tables that people upload in the browser. Forms may read them, as they do the data folders."""

import os
import re
import uuid
from shutil import copyfileobj
from typing import IO

from dendroflow.errors import InputError
from dendroflow.home import home, inside_data_folders
from dendroflow.storage.folder import Folder

_LIMIT = "DENDROFLOW_UPLOAD_MB"


def uploads_uri() -> str:
    """Beside the runs, which every worker reaches. The data folders may be read-only."""
    runs = os.environ.get("DENDROFLOW_RUNS", "").removeprefix("file://")
    return f"{runs.rstrip('/')}/uploads.data" if runs else str(home() / "uploads")


def upload_megabytes() -> int:
    """The most that one upload may have. 0 turns uploads off."""
    if not (limit := os.environ.get(_LIMIT) or "200").isdecimal():
        raise InputError(f"{_LIMIT} must be a whole number, not {limit!r}")
    return int(limit)


def store_upload(name: str, content: IO[bytes]) -> str:
    """Store a file in a folder of its own, so that it replaces none, and return its path."""
    stem, dot, suffixes = re.split(r"[/\\]", name)[-1].lstrip("._~").partition(".")
    plain = re.sub(r"[^\w.-]+", "-", f"{stem[:40]}{dot}{suffixes[-20:]}").lstrip("._-")
    path = f"{uuid.uuid4().hex[:12]}/{plain or 'table'}"
    with Folder(uploads_uri()).create(path) as file:
        copyfileobj(content, file)
    return f"{uploads_uri()}/{path}"


def is_upload(path: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(uploads_uri())}/[0-9a-f]{{12}}/\w[\w.-]*", path))


def open_to_forms(path: str) -> str:
    """`path`, made absolute, if it is an upload or lies in the data folders."""
    return path if is_upload(path) else inside_data_folders(path)

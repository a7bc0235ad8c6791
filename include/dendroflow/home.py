"""Where Dendroflow keeps its state, what a form may read, and where the shipped files are."""

import glob
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dendroflow.errors import InputError

ANYWHERE = "*"
"""As DENDROFLOW_DATA, lifts the limit: whoever runs a command may read all their own files."""
# A step up, also as a URI or a Hadoop glob may spell it, and fsspec's chain to another file system.
_DETOUR = re.compile(r"(^|[/{,])(\\?\.|%2e){2}($|[/},])|::|\0", re.IGNORECASE)


def home() -> Path:
    return Path(os.environ.get("DENDROFLOW_HOME") or "~/.dendroflow").expanduser().resolve()


def make_private_folder(folder: Path) -> None:
    """Create what is missing of `folder`, closed to other users. One that exists stays as it is.

    The exception is the home, which is closed whoever made it. Below a folder with the setgid bit,
    the usual mark of one that a group shares, the group keeps its rights.
    """
    folder = folder.resolve()
    for each in reversed([each for each in (folder, *folder.parents) if not each.is_dir()]):
        each.mkdir(mode=_allowed(each.parent), exist_ok=True)
    if folder.is_relative_to(home()):
        _restrict(home(), _allowed(home()))


def ensure_private(file: Path) -> None:
    """Create `file` and its folders if they are missing, and close it to other users."""
    make_private_folder(file.parent)
    allowed = _allowed(file.parent)
    # An existing file is not opened, since closing it would drop this process's SQLite locks.
    with suppress(FileExistsError):
        file.touch(mode=allowed & 0o666, exist_ok=False)
    _restrict(file, allowed)


def _allowed(folder: Path) -> int:
    return 0o770 if folder.stat().st_mode & stat.S_ISGID else 0o700


def _restrict(path: Path, allowed: int) -> None:
    found = path.stat()
    excess = found.st_mode & 0o777 & ~allowed
    # A sticky folder, such as /tmp, is everyone's.
    if excess and found.st_uid == os.geteuid() and not found.st_mode & stat.S_ISVTX:
        with suppress(PermissionError):  # Some mounts, such as SMB's, have fixed modes.
            path.chmod(stat.S_IMODE(found.st_mode) & ~excess)


def runs_uri() -> str:
    """The parent of all run folders: a local path, or a URI that every worker can reach."""
    return os.environ.get("DENDROFLOW_RUNS") or str(home() / "runs")


def example_uri() -> str:
    """Where one task writes the example table for the next, which may be on another worker."""
    runs = os.environ.get("DENDROFLOW_RUNS")
    return f"{runs.rstrip('/')}/example.data" if runs else str(home() / "example")


def reporting_url() -> str:
    return os.environ.get("DENDROFLOW_REPORTING_URL") or f"sqlite:///{home() / 'reporting.db'}"


def config_folder() -> Path:
    """The user's own YAML files, each a nightly table. It may not exist."""
    return Path(os.environ.get("DENDROFLOW_CONFIGS") or home() / "configs").expanduser().resolve()


def data_folders() -> list[str]:
    """The folders and URIs that a trigger form may read from."""
    listed = os.environ.get("DENDROFLOW_DATA", "")
    named = [each.strip().removeprefix("file://") for each in listed.split(",")]
    return [
        each if "://" in each or each == ANYWHERE else str(Path(each).expanduser().resolve())
        for each in filter(None, named)
    ] or [str(home() / "data")]


def base_folder() -> str:
    """Where the relative paths of forms and YAML files start: the first data folder."""
    return next((each for each in data_folders() if each != ANYWHERE), str(home() / "data"))


def inside_data_folders(path: str) -> str:
    """`path`, a file, folder, glob or URI from a form, if it stays inside the data folders.

    A relative path comes back absolute.
    """
    folders = data_folders()
    if ANYWHERE in folders:
        return path
    path = absolute(path, base_folder())
    if _DETOUR.search(path) or not any(_holds(folder, path) for folder in folders):
        raise InputError(
            f"{path} is outside the data folders ({', '.join(folders)}). Move the data there, "
            "or add its folder to DENDROFLOW_DATA"
        )
    for each in () if "://" in path else _reached(path):
        if not any(_holds(folder, each) for folder in folders):
            raise InputError(f"{each} is a link that leads out of the data folders")
    return path


def absolute(path: str, base: str) -> str:
    """`path`, or the same taken from `base` if it is relative. Either may be a URI."""
    path = os.path.expanduser(path.removeprefix("file://"))  # noqa: PTH111
    if "://" in path or path.startswith("/"):
        return path
    return f"{absolute(base, str(Path.cwd())).rstrip('/')}/{path}"


def _holds(folder: str, path: str) -> bool:
    if "://" in folder or "://" in path:
        return "://" in folder and f"{path}/".startswith(f"{folder.rstrip('/')}/")
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _reached(pattern: str) -> Iterator[str]:
    """What `pattern` matches, and the links below that, also those inside linked folders.

    `**` counts as all that lies below it: expanding it would go round a loop of links.
    """
    start = re.sub(r"[^/]*\*\*.*", "", pattern, flags=re.DOTALL)
    waiting = [pattern, start, *glob.glob(start, include_hidden=True)]  # noqa: PTH207
    listed = set()
    while waiting:
        yield (path := waiting.pop())
        if (real := os.path.realpath(path)) not in listed:
            listed.add(real)
            # What cannot be listed cannot be read either, as the reader will say.
            with suppress(OSError), os.scandir(path) as entries:
                waiting += [each.path for each in entries if each.is_symlink() or each.is_dir()]


def shipped(path: str) -> Path:
    """A path such as "jobs/ahc.py", inside the wheel or else in the checkout."""
    package = Path(__file__).parent
    in_wheel = package / "shipped"
    return (in_wheel if in_wheel.is_dir() else package.parents[1]) / path

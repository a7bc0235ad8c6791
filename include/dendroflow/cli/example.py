"""`dendroflow example`."""

import filecmp
from argparse import ArgumentParser, Namespace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from dendroflow.cli.options import count
from dendroflow.errors import InputError


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--nights", type=count, metavar="N", default=14, help="Default: 14.")
    add("--out", type=Path, metavar="DIR", default="example", help="Default: example.")


def run(options: Namespace) -> int:
    from dendroflow.sources.drifting import FIRST_NIGHT, write_night
    from dendroflow.storage.folder import Folder

    # No marker lists these files, since readers would then skip their folder.
    out = options.out.resolve()
    with TemporaryDirectory() as scratch:
        made = Folder(scratch)
        for night in range(options.nights):
            write_night(made, FIRST_NIGHT + timedelta(night))
        for file in (out / name for name in made.names()):
            if file.exists() and not filecmp.cmp(file, Path(scratch, file.name), shallow=False):
                raise InputError(f"{file} is not the example's, and would be lost: change --out")
        out.mkdir(parents=True, exist_ok=True)
        for name in made.names():
            made.copy(name, Folder(out))
            print(out / name)
    return 0

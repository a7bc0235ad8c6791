"""`dendroflow example`."""

from argparse import Namespace
from datetime import timedelta

from dendroflow.data.drifting import FIRST_NIGHT, write_night
from dendroflow.storage.folder import Folder


def run(options: Namespace) -> int:
    for night in range(options.nights):
        print(write_night(Folder(options.out.resolve()), FIRST_NIGHT + timedelta(night)))
    return 0

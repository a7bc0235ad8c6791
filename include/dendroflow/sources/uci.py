"""The UCI data sets of Harifi et al.: known by their file's name, and prepared alike."""

import re
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from dendroflow.errors import InputError
from dendroflow.home import home, make_private_folder
from dendroflow.storage.folder import Folder

_WAIT_SECONDS = 60
_MOST_BYTES = 100_000_000


class KnownSet(NamedTuple):
    title: str
    file: str
    pattern: str
    """Matches the start of a local copy's name."""
    rows: int
    cells: int
    """In a row, with the label, which comes last."""
    url: str
    sha256: str
    words: tuple[int, ...] = ()
    """The columns that hold no numbers, counting from 0."""


# The first three are the copies, and the checksums, that scikit-learn's loaders use.
KNOWN = {
    "kddcup_10_percent": KnownSet(
        "KDD Cup 99, 10%",
        "kddcup.data_10_percent.gz",
        r"kddcup.*10.percent",
        494_021,
        42,
        "https://ndownloader.figshare.com/files/5976042",
        "8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
        (1, 2, 3),
    ),
    "kddcup": KnownSet(
        "KDD Cup 99, full",
        "kddcup.data.gz",
        r"kddcup",
        4_898_431,
        42,
        "https://ndownloader.figshare.com/files/5976045",
        "3b6c942aa0356c0ca35b7b595a26c89d343652c9db428893e7494f837b274292",
        (1, 2, 3),
    ),
    "covtype": KnownSet(
        "Forest Cover Type",
        "covtype.data.gz",
        r"covtype",
        581_012,
        55,
        "https://ndownloader.figshare.com/files/5976039",
        "614360d0257557dd1792834a85a1cdebfadc3c4f30b011d56afee7ffb5b15771",
    ),
    "ad": KnownSet(
        "Internet Advertisements",
        "ad.data",
        r"ad\b",
        3_279,
        1_559,
        "https://archive.ics.uci.edu/ml/machine-learning-databases/internet_ads/ad.data",
        "4841bab145e0b2df2bc17893ecd9d62f8fbeac2c389b41ca59d77da682c0c4eb",
    ),
}


def known_as(file_name: str) -> str | None:
    """The set that a file of this name would hold."""
    matches = (name for name, each in KNOWN.items() if re.match(each.pattern, file_name.lower()))
    return next(matches, None)


def downloaded(known: KnownSet) -> Path:
    """The set's file, fetched unless a sound copy is already there."""
    import pooch  # Late, since DAG files import this module.

    make_private_folder(folder := home() / "downloads")
    try:
        return Path(pooch.retrieve(known.url, known.sha256, known.file, folder, downloader=_fetch))
    except (OSError, HTTPException) as error:
        # Not an InputError, since a retry may succeed.
        raise OSError(f"{known.url} gave no {known.file} ({error}): give a local copy") from None
    except ValueError as error:
        raise InputError(f"{known.url} has the wrong SHA-256: {error}") from None


def _fetch(url: str, target: str, _: object) -> None:
    """pooch's own downloader has no size limit, and leaves a file that a group cannot share."""
    with urlopen(url, timeout=_WAIT_SECONDS) as response:
        content = response.read(_MOST_BYTES)
        if len(content) < _MOST_BYTES and response.length:
            raise IncompleteRead(content, response.length)
    with Folder(Path(target).parent).create(Path(target).name) as file:
        file.write(content)

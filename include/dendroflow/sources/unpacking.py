"""A stored file's bytes, unpacked. Faults of the storage are told from those of the content."""

import errno
import io
import lzma
import zlib
from bz2 import BZ2File
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from gzip import GzipFile
from pathlib import PurePosixPath
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from fsspec import AbstractFileSystem

from dendroflow.errors import InputError
from dendroflow.sources.listing import is_hidden, storage_errors

# Past this size, a file may unpack to only so many times its own. Real tables reach about 100.
FREE_BYTES = 250_000_000
MAX_RATIO = 250
_BUFFER = 2**16
_CORRUPT = (EOFError, zlib.error, lzma.LZMAError, BadZipFile, pa.ArrowException)


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = ZipFile(file)
    names = [
        each.filename
        for each in archive.infolist()
        if not each.is_dir() and not any(map(is_hidden, PurePosixPath(each.filename).parts))
    ]
    if len(names) != 1:
        raise InputError(f"it holds {len(names):,} files, and must hold one. Unpack it")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # A password, or a method that Python lacks.
        raise InputError(str(error)) from None


PACKINGS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: GzipFile(fileobj=file),
    ".bz2": BZ2File,
    ".xz": lzma.LZMAFile,
    ".lzma": lzma.LZMAFile,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
    ".lz4": lambda file: pa.CompressedInputStream(file, "lz4"),
    ".zip": _only_member,
}


@contextmanager
def opened(fs: AbstractFileSystem, path: str, packing: str | None = None) -> Iterator[IO[bytes]]:
    """The file's content. It is seekable unless it is packed."""
    with storage_errors(fs, path):
        file = fs.open(path, "rb")
    stored = _Stored(file)
    try:
        with file, io.BufferedReader(stored, _BUFFER) as content:
            if packing is None:
                yield content
                return
            with decoding():
                decoder = PACKINGS[packing](content)
            with decoder:
                yield io.BufferedReader(_Unpacked(decoder, stored), _BUFFER)
    except Exception:
        if stored.failure is None:
            raise
        # Decoders report a failed read as a corrupt file.
        with storage_errors(fs, path):
            raise stored.failure from None


@contextmanager
def decoding() -> Iterator[None]:
    """gzip, bzip2 and Arrow raise an OSError without a number for corrupt content."""
    try:
        yield
    except MemoryError:
        raise
    except _CORRUPT as error:
        raise InputError(str(error)) from None
    except OSError as error:
        if error.errno not in (None, errno.EINVAL):  # A corrupt offset makes a seek invalid.
            raise
        raise InputError(str(error)) from None


def check_unpacked_size(unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_RATIO * packed):
        raise InputError(
            f"it unpacks to over {FREE_BYTES // 10**6} MB and over {MAX_RATIO} times its size, "
            "which is the limit. If it is sound, save it unpacked or as Parquet"
        )


class _Stored(io.RawIOBase):
    """Counts the bytes that were read, and remembers a failure to read them."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.count = file, 0
        self.failure: Exception | None = None

    def readinto(self, buffer: Any) -> int:
        try:
            content = self.file.read(len(buffer))
        except Exception as error:
            self.failure = error
            raise
        memoryview(buffer).cast("B")[: len(content)] = content
        self.count += len(content)
        return len(content)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.file.seek(offset, whence)

    def tell(self) -> int:
        return self.file.tell()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class _Unpacked(io.RawIOBase):
    """A decoder's output, which stops at the limit."""

    def __init__(self, decoder: IO[bytes], stored: _Stored) -> None:
        self.decoder, self.stored, self.count = decoder, stored, 0

    def readinto(self, buffer: Any) -> int:
        with decoding():
            content = self.decoder.read(len(buffer))
        self.count += len(content)
        check_unpacked_size(self.count, self.stored.count)
        buffer[: len(content)] = content
        return len(content)

    def readable(self) -> bool:
        return True

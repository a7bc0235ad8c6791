"""A file format and a URI scheme that the package does not have."""

import pyarrow as pa
from fsspec.implementations.memory import MemoryFileSystem


def arrow_blocks(file, options):
    with file.open() as stream:
        yield pa.ipc.open_file(stream).read_all()


class PluggedFileSystem(MemoryFileSystem):
    protocol = "plugged"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("plugged://"))

"""`dendroflow export`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from dendroflow.cli.chosen_result import add_result, chosen_result
from dendroflow.errors import InputError


def add_options(parser: ArgumentParser) -> None:
    add_result(parser)
    add = parser.add_argument
    add("cluster", type=int, metavar="ID", help="The ID of a cluster, on any level.")
    add("--out", type=Path, metavar="FILE", help="A new .csv or .parquet. Default: print as CSV.")


def run(options: Namespace) -> int:
    from dendroflow.publishing.export import cluster_rows, write_csv
    from dendroflow.storage.arrays import write_tables
    from dendroflow.storage.folder import Folder

    out = options.out
    if out and out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out: {out} must end in .csv or .parquet")
    if out and (out.exists() or out.is_symlink()):
        raise InputError(f"{out} exists, and would be lost. Move it, or name another file")
    result = chosen_result(options)
    blocks = cluster_rows(result, options.cluster)
    if not out:
        write_csv(sys.stdout.buffer, blocks)
        return 0
    if out.suffix.lower() == ".parquet":
        write_tables(Folder(out.parent), out.name, blocks, use_dictionary=True)
    else:
        with Folder(out.parent).create(out.name) as file:
            write_csv(file, blocks)
    print(f"Wrote {result.manifest.every_cluster[options.cluster].rows:,} rows to {out.resolve()}")
    return 0

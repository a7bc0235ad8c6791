"""The `dendroflow` command. A subcommand's module loads only when it runs, so --help is quick."""

import argparse
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules

from dendroflow import __version__
from dendroflow.cli import options
from dendroflow.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(argv)
    if find_spec("airflow") is None:
        sys.exit("dendroflow: the command needs the extra `service`: pip install '.[service]'")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from sqlalchemy.exc import OperationalError  # Too slow for --help.

    try:
        return import_module(f"dendroflow.cli.{given.command}").run(given)
    except (InputError, OSError) as error:
        print(f"dendroflow: {error}", file=sys.stderr)
        return 2
    except OperationalError as error:
        reason = str(error.orig).partition("\n")[0]
        print(f"dendroflow: the reporting database is out of reach: {reason}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("dendroflow: interrupted", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dendroflow", description="Cluster tables, and say how many clusters they hold."
    )
    parser.add_argument("--version", action="version", version=f"dendroflow {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for module in iter_modules(options.__path__):
        command = import_module(f"{options.__name__}.{module.name}")
        about = command.ABOUT
        command.add_to(commands.add_parser(module.name, help=about, description=about))
    return parser

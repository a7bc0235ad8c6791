"""The `dendroflow` command. A subcommand is the module of its name, with `add_options` and `run`.

To keep --help quick, only the chosen module loads, and it imports its pipeline inside `run`.
"""

import argparse
import atexit
import gc
import os
import select
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from dendroflow import __version__
from dendroflow.errors import InputError
from dendroflow.extras import advice, naming_extras

COMMANDS = {
    "assign": "label new rows with a saved model, without a refit",
    "cluster": "cluster one table, and write its labels and a report",
    "compare": "run the mllib_comparison DAG: time and cohesion of MLlib's algorithms and AHC",
    "current": "print the folder of a table's current result",
    "example": "write the drifting example table, a CSV file a night from 2025-01-01",
    "explain": "say why one row is in its cluster, and where it was on earlier nights",
    "export": "write one cluster's rows with all the columns of their source",
    "graph": "run the power_iteration DAG: cluster a graph, or a table by its nearest neighbours",
    "history": "list a table's results by date, and check their files",
    "install": "add the DAGs and the plugin to an Airflow of your own",
    "rename": "name a cluster in the current result and all later ones, without a run",
    "report": "print timings and hits from the reporting table",
    "stream": "run the streaming_kmeans DAG: move the centres by a folder's new files, and stop",
    "study": "run the index_study DAG: which validity index finds the true number of clusters?",
    "topics": "run the lda_topics DAG: find the topics of some documents",
    "up": "start Airflow's scheduler and web UI on loopback, until Ctrl-C",
    "withdraw": "take a date's result back, and tell its readers; nothing is deleted",
}
_ON_AIRFLOW = {"compare", "graph", "install", "stream", "study", "topics", "up"}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        _collect_garbage_seldom()
    options = _parse(sys.argv[1:] if argv is None else argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from sqlalchemy.exc import OperationalError

    try:
        with naming_extras():
            code = options.action(options)
        sys.stdout.flush()
        return code
    except (InputError, OSError) as error:
        if isinstance(error, BrokenPipeError) and _reader_has_left():
            # Python flushes again at exit, and would complain there.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 128 + signal.SIGPIPE
        print(f"dendroflow: {error}", file=sys.stderr)
        return 2
    except OperationalError as error:
        reason = str(error.orig).partition("\n")[0]
        print(f"dendroflow: the reporting database is out of reach: {reason}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("dendroflow: interrupted", file=sys.stderr)
        return 130


def _collect_garbage_seldom() -> None:
    """Imports make many objects that last, which Python would scan again and again, and at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _reader_has_left() -> bool:
    """As `head` does when it has enough. A socket that breaks is an error all the same."""
    output = select.poll()
    output.register(1, select.POLLERR | select.POLLHUP)
    return bool(output.poll(0))


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="dendroflow", description="Cluster tables, and say how many clusters they hold."
    )
    parser.add_argument("--version", action="version", version=f"dendroflow {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, about in COMMANDS.items():
        commands.add_parser(name, help=about, description=about)
    if argv and argv[0] in COMMANDS:
        if argv[0] in _ON_AIRFLOW and find_spec("airflow") is None:
            sys.exit(f"dendroflow: the command {advice('service')}")
        module, chosen = import_module(f"{__name__}.{argv[0]}"), commands.choices[argv[0]]
        module.add_options(chosen)
        chosen.set_defaults(action=module.run)
    return parser.parse_args(argv)

"""`dendroflow up`."""

import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial

from dendroflow.cli.options import count
from dendroflow.home import config_folder, data_folders, home
from dendroflow.orchestration.server import USER, ComponentFailed, Server

_say = partial(print, flush=True)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=port, default=8080, help="The UI's port. Default: 8080.")


def port(text: str) -> int:
    if count(text) > 65535:
        raise ArgumentTypeError(f"{text} is above 65535")
    return int(text)


def run(options: Namespace) -> int:
    server = Server(options.port)
    # A shell starts a background job with SIGINT ignored, and nohup does so with SIGHUP.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    _say(f"Starting Airflow. Logs: {server.logs}")
    try:
        with server.running():
            _welcome(server)
            for name in server.restart_failed():
                _say(f"The {name} stopped, and was started again. See {server.log(name)}")
    except ComponentFailed as error:
        print(f"dendroflow: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        _say("\nStopped. Unfinished runs go on at the next start.")
    return 0


def _welcome(server: Server) -> None:
    for folder in (config_folder(), home() / "data"):
        if folder.parent == home():
            folder.mkdir(exist_ok=True)
    # Output that is not a terminal's ends up in logs, which others may read.
    password = f"{server.password()}  " if sys.stdout.isatty() else ""
    _say(
        f"\nDendroflow is up at {server.url}\n"
        f"  User            {USER}\n"
        f"  Password        {password}in {server.passwords}\n"
        f"  Nightly tables  YAML files in {config_folder()}\n"
        f"  Data for forms  {', '.join(data_folders())}\n"
        "Ctrl-C stops it."
    )

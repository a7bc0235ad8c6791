"""`dendroflow install`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dendroflow.errors import InputError
from dendroflow.home import shipped

_NEXT = """\
Restart Airflow, create the connection, and unpause the DAGs that you want:
  airflow connections add dendroflow_spark --conn-type spark --conn-host spark://HOST:7077"""


def add_options(parser: ArgumentParser) -> None:
    about = "The folder that holds Airflow's dags/ and plugins/, such as $AIRFLOW_HOME."
    parser.add_argument("folder", type=Path, help=about)


def run(options: Namespace) -> int:
    from dendroflow.publishing.outputs import check_replaceable, replace_files
    from dendroflow.storage.folder import Folder

    folder = options.folder.expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if folder == shipped("").resolve():
        raise InputError(f"{folder} already holds Dendroflow's own DAGs and plugin")
    # A folder of their own keeps the DAGs' files from replacing the user's.
    targets = {"dags": folder / "dags/dendroflow_dags", "plugins": folder / "plugins"}
    names = {kind: sorted(file.name for file in shipped(kind).glob("*.py")) for kind in targets}
    for kind, target in targets.items():
        check_replaceable(target, names[kind])
    for kind, target in targets.items():
        # Not private: Airflow may run as another user.
        target.mkdir(parents=True, exist_ok=True)
        earlier = [file.name for file in target.glob("*.py")]
        replace_files(Folder(shipped(kind)), names[kind], target, outdated=earlier)
        print(*(target / name for name in names[kind]), sep="\n")
    print(_NEXT)
    return 0

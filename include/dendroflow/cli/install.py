"""`dendroflow install`."""

import shutil
from argparse import Namespace

from dendroflow.errors import InputError
from dendroflow.home import shipped

_NEXT = """\
Restart Airflow, create the connection, and unpause the DAGs that you want:
  airflow connections add dendroflow_spark --conn-type spark --conn-host spark://HOST:7077"""


def run(options: Namespace) -> int:
    folder = options.folder.expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if folder == shipped("").resolve():
        raise InputError(f"{folder} already holds Dendroflow's own DAGs and plugin")
    # A folder of their own keeps the DAGs' files from replacing the user's.
    for source, target in [("dags", "dags/dendroflow_dags"), ("plugins", "plugins")]:
        (folder / target).mkdir(parents=True, exist_ok=True)
        for file in sorted(shipped(source).glob("*.py")):
            print(shutil.copyfile(file, folder / target / file.name))
    print(_NEXT)
    return 0

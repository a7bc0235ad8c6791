import subprocess
import sys

import psutil

from tests.support import is_alive, kill_tree, wait_for

# A server whose child leaves its process group, ignores SIGTERM, and is orphaned.
SERVER = """
import os, signal, sys, time
if not os.fork():
    if not os.fork():
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print(os.getpid(), flush=True)
        time.sleep(300)
    sys.exit()
time.sleep(300)
"""
PARENT = """
import os, pathlib, sys, time
from dendroflow.orchestration.supervisor import SupervisedProcess
command = [sys.executable, "-c", sys.argv[1]]
server = SupervisedProcess(command, os.environ, pathlib.Path(sys.argv[2]))
time.sleep(300)
"""


def test_a_killed_parent_leaves_nothing(tmp_path):
    log = tmp_path / "log"
    log.touch()
    parent = subprocess.Popen([sys.executable, "-c", PARENT, SERVER, log])
    try:
        orphan = psutil.Process(int(wait_for(log.read_text, 60, "the server")))
        family = [orphan, *psutil.Process(parent.pid).children(recursive=True)]
        parent.kill()
        wait_for(lambda: not any(map(is_alive, family)), 60, "all of them to end")
    finally:
        kill_tree(parent)

"""A program that publishes a run in a process of its own. Its arguments: kill|race RUN."""

import os
import signal
import sys
from functools import cache
from itertools import count

import sqlalchemy as sa

from dendroflow.home import home
from dendroflow.pipelines.table import draft, publish
from tests.pipelines.table.support import blank_page, no_rules


def die_at(step):
    """SIGKILL this process at the given one of its renames, writes to the database and commits."""
    steps = count()

    def tick(*_):
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def on_statement(connection, cursor, statement, *_):
        if statement.startswith(("INSERT", "UPDATE", "DELETE")):
            tick()

    sys.addaudithook(lambda event, _: tick() if event == "os.rename" else None)
    sa.event.listen(sa.Engine, "after_cursor_execute", on_statement)
    # A retry after the commit has fewer steps, so this last kill comes once whatever the count.
    if not (mark := home() / "killed").exists():
        publish.prune = lambda *_: mark.touch() or os.kill(os.getpid(), signal.SIGKILL)


def kill(run_id):
    """Try again and again, each time dying one step later. The test looks between the tries."""
    for step in count():
        if not (child := os.fork()):
            die_at(step)
            publish.publish("dag", run_id)
            os._exit(0)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print({0: "finished", -signal.SIGKILL: "killed"}.get(code, "failed"), flush=True)
        input()
        if code != -signal.SIGKILL:
            return


def race(run_id):
    @cache
    def wait():
        print("ready", flush=True)
        sys.stdin.read()

    commit = publish.commit
    publish.commit = lambda *arguments: wait() or commit(*arguments)
    publish.publish("dag", run_id)


if __name__ == "__main__":
    draft.render, draft.rules_of_run = blank_page, no_rules
    {"kill": kill, "race": race}[sys.argv[1]](sys.argv[2])

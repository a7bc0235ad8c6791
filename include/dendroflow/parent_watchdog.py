"""Ends a process together with the one that started it."""

import os
import threading
import time

import psutil


def exit_with(ancestor: int) -> None:
    """Exit as soon as the process `ancestor` is no longer above this one.

    Killing an Airflow task reaches at most Spark's JVM. A Python driver that is busy outside a
    Spark call would run on beside its retry. The death of any process between the two breaks the
    chain of parents, so one check covers the task and the JVM.
    """

    def watch() -> None:
        try:
            while any(parent.pid == ancestor for parent in psutil.Process().parents()):
                time.sleep(0.5)
        finally:
            os._exit(1)

    threading.Thread(target=watch, name="parent_watchdog", daemon=True).start()

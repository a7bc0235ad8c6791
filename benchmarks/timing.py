"""Clocks and memory gauges for the benchmarks."""

import os
import statistics
import sys
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil

# The name alone would leave Numba the host's features.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+bmi,+bmi2,+fma,+popcnt,+lzcnt",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def rerun_without_avx512():
    """Starts this command anew, since the libraries choose their code when they are imported."""
    if not AVX2.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | AVX2)


def timed(function, budget=4.0, most=9):
    """The median seconds of as many calls as start within the budget, and the last result."""
    seconds = []
    while len(seconds) < most and sum(seconds) < budget:
        started = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), result


@contextmanager
def peak_memory(chosen=lambda process: True):
    """Samples the resident bytes of this process plus its chosen descendants, into `.bytes`."""
    peak, done, me = SimpleNamespace(bytes=0), threading.Event(), psutil.Process()

    def watch():
        while not done.wait(0.05):
            with suppress(psutil.Error):
                family = [me, *filter(chosen, me.children(recursive=True))]
                peak.bytes = max(peak.bytes, sum(each.memory_info().rss for each in family))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def own_peak_bytes():
    """The kernel's record of this process's greatest resident size, on Linux."""
    with open("/proc/self/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))

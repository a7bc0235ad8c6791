"""PySpark's daemon for the tests' shared session, which saves 0.1 s in each of its tiny tasks.

Jobs that the tests submit run under the plain one.
"""

import gc
import sys

if __name__ == "__main__":
    # Before each task a worker lists every archive on its path again. PySpark is installed too.
    sys.path[:] = [each for each in sys.path if not each.endswith((".zip", ".jar"))]
    sys.path_importer_cache.clear()

    from pyspark.daemon import manager

    def freeze_survivors(phase, about):
        """After each task it collects garbage, and would visit all of Numba's objects again."""
        if (phase, about["generation"]) == ("stop", 2):
            gc.freeze()

    gc.callbacks.append(freeze_survivors)
    manager()

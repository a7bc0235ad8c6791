"""PySpark's daemon for the tests' shared session, which saves 0.1 s in each of its tiny tasks.

Jobs that the tests submit run under the plain one.
"""

import gc

if __name__ == "__main__":
    from pyspark.daemon import manager

    def freeze_survivors(phase, about):
        """After each task it collects garbage, and would visit all of Numba's objects again."""
        if (phase, about["generation"]) == ("stop", 2):
            gc.freeze()

    gc.callbacks.append(freeze_survivors)
    manager()

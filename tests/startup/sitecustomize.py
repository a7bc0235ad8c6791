"""Shortens the start and the end of each Python process that a test starts."""

import atexit
import gc
import sys

gc.set_threshold(20_000)
atexit.register(gc.freeze)  # The last collection would visit every object of every library.

# Spark puts its own archives first, which hold no bytecode. The same PySpark is installed.
_SPARKS_OWN = "pyspark.zip", "py4j-", "spark-core_"
sys.path[:] = [each for each in sys.path if not each.split("/")[-1].startswith(_SPARKS_OWN)]

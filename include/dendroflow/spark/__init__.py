"""The numeric core on a Spark cluster."""

from importlib.metadata import distributions
from pathlib import Path

import pyspark

# Both packages write the pyspark/ folder, and pip cannot be told to keep their versions equal.
_PATH = [str(Path(pyspark.__file__).parents[1])]
for _full in distributions(name="pyspark", path=_PATH):
    for _client in distributions(name="pyspark-client", path=_PATH):
        if _client.version != _full.version:
            raise ImportError(
                f"pyspark {_full.version} and pyspark-client {_client.version} overwrite each "
                "other's files. Uninstall both, then install both at your Spark cluster's version"
            )

"""The numeric core on a Spark cluster."""

from importlib.metadata import distributions

# Both packages write the pyspark/ folder, and pip cannot be told to keep their versions equal.
for _client in distributions(name="pyspark-client"):
    for _full in distributions(name="pyspark", path=[str(_client.locate_file(""))]):
        if _client.version != _full.version:
            raise ImportError(
                f"pyspark {_full.version} and pyspark-client {_client.version} overwrite each "
                "other's files. Uninstall both, then install both at your Spark cluster's version"
            )

"""The spark-submit entry point of a table's prepare stage."""

from dendroflow.pipelines.table import small_table

if __name__ == "__main__":
    small_table.main()

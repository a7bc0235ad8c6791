"""A job that loads the classes that most jobs do, for tests/class_archive.py."""

from pyspark.sql import SparkSession

if __name__ == "__main__":
    with SparkSession.builder.getOrCreate() as spark:
        spark.sparkContext.parallelize([1]).distinct().collect()
        spark.range(2).groupBy("id").count().toArrow()

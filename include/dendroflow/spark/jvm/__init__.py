"""Every call into Spark's JVM, which is no public API. benchmarks/jvm_calls.py justifies each."""

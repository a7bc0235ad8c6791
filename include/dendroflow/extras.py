"""Which extra brings a package that a plain install lacks."""

from collections.abc import Iterator
from contextlib import contextmanager

from dendroflow.errors import InputError

_PACKAGES = {
    "delta": ("deltalake",),
    "iceberg": ("pyiceberg",),
    "postgres": ("adbc_driver_manager", "adbc_driver_postgresql", "psycopg"),
    "service": ("airflow", "fastapi", "matplotlib", "pooch", "psutil", "py4j", "pyspark"),
    "text": ("huggingface_hub", "onnxruntime", "tokenizers"),
}


def advice(extra: str) -> str:
    return f"needs the extra `{extra}`: pip install '.[{extra}]'"


@contextmanager
def naming_extras() -> Iterator[None]:
    """Turns the failed import of an extra's package into an error that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        for extra, packages in _PACKAGES.items():
            if package in packages:
                raise InputError(f"This uses {package}, and so {advice(extra)}") from None
        raise

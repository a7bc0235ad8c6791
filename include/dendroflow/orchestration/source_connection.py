"""Hands a query's database to its job through the environment, which no log or `ps` shows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, urlencode

from airflow.sdk import BaseHook, Connection
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException
from airflow.sdk.log import mask_secret

from dendroflow.sources.settings import SOURCE_URL, Source

# The connection's extras that libpq knows. It refuses any other.
_LIBPQ_EXTRAS = ("sslmode", "sslcert", "sslkey", "sslrootcert", "sslcrl", "options")
_CONNECT_SECONDS = 30


@contextmanager
def source_connection(source: Source) -> Iterator[None]:
    """While this is open, a spark-submit in client mode inherits the source's database URL."""
    if not source.connection:
        yield
        return
    before = os.environ.pop(SOURCE_URL, None)
    try:
        os.environ[SOURCE_URL] = _url(_connection(source.connection))
        yield
    finally:
        os.environ.pop(SOURCE_URL, None)
        if before is not None:
            os.environ[SOURCE_URL] = before


def _connection(name: str) -> Connection:
    try:
        connection = BaseHook.get_connection(name)
    except AirflowNotFoundException:
        raise AirflowFailException(f"source.connection: there is no connection {name}") from None
    if connection.conn_type not in ("postgres", "postgresql"):
        raise AirflowFailException(
            f"source.connection: {name} is of type {connection.conn_type}, not postgres"
        )
    return connection


def _url(connection: Connection) -> str:
    extras = connection.extra_dejson
    settings = {
        "host": connection.host,
        "port": connection.port,
        "dbname": connection.schema,
        "user": connection.login,
        "password": connection.password,
        "connect_timeout": extras.get("connect_timeout", _CONNECT_SECONDS),
    } | {name: extras.get(name) for name in _LIBPQ_EXTRAS}
    if connection.password:
        mask_secret(quote(connection.password, safe=""))
    given = {name: value for name, value in settings.items() if value}
    return f"postgresql://?{urlencode(given, quote_via=quote)}"

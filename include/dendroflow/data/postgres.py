"""A PostgreSQL query's rows."""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

import pyarrow as pa
from adbc_driver_postgresql import dbapi

from dendroflow.config.source import SOURCE_URL
from dendroflow.data.blocks import plain, tables_of
from dendroflow.data.header import check_names
from dendroflow.errors import InputError

# The server's word on the query itself. Any other failure may be over by the retry.
# Errors among the streamed rows carry no SQLSTATE.
_QUERY_FAULT = re.compile(r" ERROR: (?!canceling|deadlock)")


def query_blocks(query: str) -> Iterator[pa.Table]:
    """Streams the result, in a read-only transaction on the database that the environment names."""
    url = os.environ.get(SOURCE_URL, "")
    if not url.startswith(("postgresql://", "postgres://")):
        raise InputError(
            "A query needs a database: name an Airflow connection in source.connection, or set "
            f"{SOURCE_URL} to postgresql://user:password@host/database"
        )
    try:
        with dbapi.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            # As a subquery, the text cannot go on to a second statement.
            cursor.execute(f"SELECT * FROM (\n{query.strip().rstrip(';')}\n) AS source")
            for block in map(plain, tables_of(cursor.fetch_record_batch())):
                check_names(block.column_names)
                yield block
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        reason = _without_password(" ".join(str(error).split()), url)
        fault = InputError if _QUERY_FAULT.search(reason) else ConnectionError
        raise fault(f"The query failed: {reason}") from None


def _without_password(message: str, url: str) -> str:
    """libpq quotes a URL that it cannot parse, or the piece that it stumbled on."""
    written = re.findall(r"://[^:/@]*:(.*)@|[?&](?:ssl)?password=([^&]*)", url)
    secrets = {text for pair in written for each in pair for text in (each, unquote(each))}
    pieces = {piece for secret in secrets for piece in re.split(r"[@/?:]", secret) if piece[2:]}
    for secret in sorted(filter(None, secrets | pieces), key=len, reverse=True):
        message = message.replace(secret, "***")
    return message

"""Looks up a destination's Airflow connection, inside the task that writes to it."""

from airflow.sdk.exceptions import AirflowFailException
from pydantic import SecretStr

from dendroflow.orchestration.source_connection import _connection, _url
from dendroflow.warehouse.settings import Destination


def with_url(destination: Destination) -> Destination:
    """The same destination, with its connection's URL in place of the ID."""
    if not destination.connection:
        return destination
    try:
        url = SecretStr(_url(_connection(destination.connection)))
    except AirflowFailException as error:
        raise AirflowFailException(str(error).replace("source.", "destination.", 1)) from None
    return destination.model_copy(update={"url": url, "connection": None})

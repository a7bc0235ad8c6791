"""A table's settings as the fields of a form."""

from typing import Any

from pydantic import Field

from dendroflow.errors import InputError
from dendroflow.pipelines.table.settings import Rules, Switches, TableConfig
from dendroflow.settings import Settings
from dendroflow.storage.selection import Request

FORM_CONNECTIONS = "dendroflow_"
"""A form may query only through connections whose IDs begin with this."""


class _SourceFields(Settings):
    path: str | None = Field(
        None, description="A file, folder or glob in the data folders. {date} is the run's date."
    )
    table: str | None = Field(None, description="Or a table in Spark's catalog.")
    query: str | None = Field(None, description="Or a PostgreSQL query.")
    connection: str | None = Field(
        None, description=f"The query's Airflow connection. Its ID begins with {FORM_CONNECTIONS}"
    )
    id: str | None = Field(
        None, description="The column that names each row. Empty: one that looks like an ID."
    )
    name: str | None = Field(
        None, description="Runs with one name share a history. Empty: those of one source."
    )


class TableForm(Switches, Rules, _SourceFields):
    """`TableConfig` as a trigger form, which holds the nested settings as JSON."""

    format: dict[str, Any] = Field({}, description="A file's sheet, header, delimiter, encoding.")
    preparation: dict[str, Any] = Field({}, description='Overrides, such as {"ignore": ["age"]}.')
    names: dict[str, Any] = Field({}, description='Names by cluster ID, such as {"0": "Regulars"}.')
    gates: dict[str, Any] = Field({}, description='Limits, such as {"missing_jump": 0.3}.')
    tree: dict[str, Any] = Field({}, description='For algorithm ahc, such as {"linkage": "ward"}.')

    def as_config(self) -> TableConfig:
        if self.connection and not self.connection.startswith(FORM_CONNECTIONS):
            raise InputError(f"connection: a form may use only those named {FORM_CONNECTIONS}…")
        places = {key: getattr(self, key) or None for key in ("path", "table", "query")}
        source = self.format | places | {"connection": self.connection or None}
        shared = self.model_dump(include={*TableConfig.model_fields} - {*Request.model_fields})
        return TableConfig.parse(shared | {"source": source, "id": self.id or None})

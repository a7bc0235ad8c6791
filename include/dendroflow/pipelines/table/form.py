"""A table's settings as the fields of a form."""

import datetime
from typing import Any

from pydantic import Field, field_validator

from dendroflow.errors import InputError
from dendroflow.home import absolute, base_folder
from dendroflow.pipelines.table.settings import Rules, Switches, TableConfig
from dendroflow.settings import Settings, Some
from dendroflow.sources.settings import ReadOptions, dated
from dendroflow.storage.selection import SelectionRequest

NO_PATH = "-"
"""For Airflow's form, which requires a path, when the source is a catalog table or a query."""
K_FIELD = {"pattern": r"^ *(auto|\d+ *(\.\. *\d+)?) *$", "minimum": 1}
"""What lets Airflow refuse a `k` before a run starts."""
FORM_CONNECTIONS = "dendroflow_"
"""A form may query only through connections whose IDs begin with this."""


class _SourceFields(Settings):
    path: str | None = Field(
        None, description="A file, folder or glob in the data folders. {date} is the run's date."
    )
    table: str | None = Field(
        None, description=f"Or a table in Spark's catalog, with {NO_PATH} as the path."
    )
    query: str | None = Field(
        None, description=f"Or a PostgreSQL query, with {NO_PATH} as the path."
    )
    connection: str | None = Field(
        None, description=f"The query's Airflow connection. Its ID begins with {FORM_CONNECTIONS}"
    )
    filter: str | None = Field(None, description=ReadOptions.model_fields["filter"].description)
    id: str | None = Field(
        None, description="The column that names each row. Empty: one that looks like an ID."
    )
    name: str | None = Field(
        None, description="Runs with one name share a history. Empty: those of one source."
    )


class _RunFields(Switches):
    date: datetime.date | None = Field(
        None, description="The date that the result is for. Empty: the run's own."
    )


class NightForm(_RunFields):
    """The trigger form of a nightly table."""

    k: str | int | None = Field(
        None, description="A number or range of clusters from now on, in place of the file's."
    )

    @field_validator("k")
    @classmethod
    def _check_k(cls, k: str | int | None) -> str | int | None:
        try:
            return None if k is None else Rules.parse({"k": k}).k
        except InputError as error:
            raise ValueError(str(error).removeprefix("k: ")) from None


class TableForm(_RunFields, Rules, _SourceFields):
    """`TableConfig` as a form. Nested settings are typed as `key: value` lines, or as JSON."""

    outcome: Some[str] = Field(
        [], description="Columns to keep out of the clustering, and to measure in each cluster."
    )
    text: Some[str] = Field([], description="Columns of text to cluster by their meaning.")
    format: dict[str, Any] = Field(
        {}, description="A file's sheet, header, delimiter or encoding. For example, sheet: May"
    )
    preparation: dict[str, Any] = Field(
        {}, description="Overrides for columns, one a line. For example, ignore: [age, zip]"
    )
    names: dict[str, Any] = Field(
        {}, description="Names by cluster ID, one a line. For example, 0: Regulars"
    )
    gates: dict[str, Any] = Field(
        {}, description="Limits, one a line. For example, missing_jump: 0.3"
    )
    tree: dict[str, Any] = Field({}, description="For algorithm ahc. For example, linkage: ward")

    @classmethod
    def values_of(cls, result_settings: dict[str, Any]) -> dict[str, Any]:
        """The fields that repeat a result's settings, where they differ from the defaults."""
        shared = {*cls.model_fields} & {*TableConfig.model_fields} & {*result_settings}
        config = TableConfig.parse({key: result_settings[key] for key in (*shared, "source")})
        values = config.model_dump(mode="json", exclude_defaults=True, exclude={"level", "split"})
        source = values.pop("source")
        keys = {*source} & {*ReadOptions.model_fields} - {"filter"}
        reading = {key: source.pop(key) for key in keys}
        if text := values.get("preparation", {}).pop("text", None):
            values["text"] = text
        return values | source | ({"format": reading} if reading else {})

    def as_absolute_config(self) -> TableConfig:
        """Its path is spelled as results record it, so that it finds the source's history."""
        if dated(self.path or "", datetime.date.max).startswith("/"):
            return self.as_config()
        return self.as_config().with_paths(lambda path: absolute(path, base_folder()))

    def as_config(self) -> TableConfig:
        if self.connection and not self.connection.startswith(FORM_CONNECTIONS):
            raise InputError(f"connection: a form may use only those named {FORM_CONNECTIONS}…")
        places = {key: getattr(self, key) or None for key in ("path", "table", "query")}
        places["path"] = None if self.path == NO_PATH else places["path"]
        source = self.format | places | {"connection": self.connection or None}
        source |= {"filter": self.filter} if self.filter else {}
        shared = self.model_dump(
            include={*TableConfig.model_fields} - {*SelectionRequest.model_fields}
        )
        return TableConfig.parse(
            shared | {"source": source, "id": self.id or None, "text": self.text}
        )

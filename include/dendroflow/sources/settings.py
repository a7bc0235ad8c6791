"""Where a table's rows come from."""

import codecs
import re
from datetime import date
from operator import not_
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from dendroflow.errors import InputError
from dendroflow.settings import DataPath, Settings
from dendroflow.sources import DATABASES
from dendroflow.sources.filters import Condition, parse_filter

# The environment variable that holds the URL of a query's database.
SOURCE_URL = "DENDROFLOW_SOURCE_URL"
_PLACES = ("path", *DATABASES)
# Spark also takes parquet.`/a/path` and IDENTIFIER(…) for a table's name.
_NAME_PART = r"(\w+|`[^`/\\:]+`)"
_TABLE_NAME = re.compile(rf"{_NAME_PART}(\.{_NAME_PART})*")
_DATE = re.compile(r"\{date(?::([^{}]+))?\}")


class ReadOptions(Settings):
    """Which rows to read, and overrides for what the readers detect in a file."""

    sheet: str | None = Field(
        default=None, description="A workbook's sheet. Empty: the one with a table."
    )
    header: bool | None = Field(
        default=None,
        description="Whether the first row names the columns. Empty: judged by its cells.",
    )
    delimiter: str | None = Field(
        default=None,
        min_length=1,
        max_length=1,
        description="What separates cells. Empty: sniffed.",
    )
    comment: str | None = Field(
        default=None, min_length=1, max_length=1, description="What starts a comment, such as #."
    )
    encoding: str = Field(
        default="utf-8", description="A text file's encoding, such as cp1252 or utf-16."
    )
    # Results are matched by their settings, so those that 0.2.0 lacked are dumped only if given.
    filter: str | None = Field(
        default=None,
        max_length=10_000,
        exclude_if=not_,
        description="Which rows to read, such as day = '{date}'. It skips files where it can.",
    )
    version: int | None = Field(
        default=None,
        ge=0,
        exclude_if=lambda version: version is None,
        description="A Delta table's version, or an Iceberg snapshot's ID. Empty: the current.",
    )

    @property
    def condition(self) -> Condition | None:
        return parse_filter(self.filter) if self.filter else None

    @field_validator("filter")
    @classmethod
    def _check_filter(cls, text: str | None) -> str | None:
        if not (text := (text or "").strip()):
            return None
        try:
            parse_filter(dated(text, date.max))
        except InputError as error:
            raise ValueError(str(error).removeprefix("filter: ")) from None
        return text

    @field_validator("sheet", mode="before")
    @classmethod
    def _sheet_as_text(cls, sheet: Any) -> Any:
        return str(sheet) if isinstance(sheet, int) else sheet

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"{encoding!r} is no known encoding") from None


class Source(ReadOptions):
    """Files, a catalog table or a query. `{date}` and `{date:%Y%m%d}` stand for the run's date."""

    path: DataPath | None = Field(default=None, description="A file, a folder of files, or a glob.")
    table: str | None = Field(default=None, description="A table or view in Spark's catalog.")
    query: str | None = Field(default=None, description="A PostgreSQL query.")
    connection: str | None = Field(
        default=None, description="The Airflow connection for the query."
    )

    @model_validator(mode="before")
    @classmethod
    def _text_is_a_path(cls, values: Any) -> Any:
        return {"path": values} if isinstance(values, str) else values

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if sum(bool(getattr(self, place)) for place in _PLACES) != 1:
            raise ValueError("give exactly one of path, table and query")
        if self.connection and not self.query:
            raise ValueError("a connection needs a query")
        if self.filter and self.query:
            raise ValueError("a query takes no filter: use its WHERE")
        if self.version is not None and not self.path:
            raise ValueError("a version needs the path of a Delta or Iceberg table")
        if self.connection and "://" in self.connection:
            raise ValueError("connection is the ID of an Airflow connection, not a URL")
        if self.table and not _TABLE_NAME.fullmatch(dated(self.table, date.max).strip()):
            raise ValueError(
                f"table: {self.table} is not a name such as sales.customers. Give files as a path"
            )
        return self

    def for_day(self, day: date) -> Self:
        given = {
            key: dated(text, day) for key in (*_PLACES, "filter") if (text := getattr(self, key))
        }
        return self.model_copy(update=given)


def dated(text: str, day: date) -> str:
    return _DATE.sub(lambda found: day.strftime(found[1] or "%Y-%m-%d"), text)

"""Where a table's labels go."""

import hashlib
import re
from typing import Any, Self

from pydantic import (
    ConfigDict,
    Field,
    SecretStr,
    field_serializer,
    field_validator,
    model_validator,
)

from dendroflow.settings import DataPath, Settings

# The environment variable that stands in for an Airflow connection in a command.
DESTINATION_URL = "DENDROFLOW_DESTINATION_URL"
_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://")
_CONNECTION = r"[\w.-]+"
# PostgreSQL cuts a name at 63 bytes, and ours end in up to 8 more letters.
_PREFIX_LETTERS = 55


class Destination(Settings):
    """PostgreSQL, a DuckDB file or a Delta table. With none, it is a DuckDB file in the home."""

    model_config = ConfigDict(
        hide_input_in_errors=True, serialize_by_alias=True, validate_by_name=True
    )

    url: SecretStr | None = Field(default=None, description="postgresql://user@host/database")
    connection: str | None = Field(default=None, description="Or an Airflow connection's ID.")
    path: DataPath | None = Field(default=None, description="Or a DuckDB file.")
    delta: DataPath | None = Field(default=None, description="Or a Delta table's folder or URI.")
    schema_name: str | None = Field(
        default=None, alias="schema", min_length=1, description="Empty: the database's default."
    )
    prefix: str | None = Field(
        default=None,
        pattern=rf"^[a-z_][a-z0-9_]{{0,{_PREFIX_LETTERS - 1}}}$",
        description="What the names of its tables begin with. Empty: the table's name.",
    )

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if given is True or given == "duckdb":
            return {}
        if not isinstance(given, str):
            return given
        if given.startswith("delta:"):
            return {"delta": re.sub(r"^delta:(///)?", "", given)}
        if given.rstrip("/").endswith(".delta") or re.match(
            r"s3://(?!.*\.(duckdb|ddb|db)$)", given
        ):
            return {"delta": given}
        if given.startswith("duckdb://"):
            return {"path": given.removeprefix("duckdb://").removeprefix("/") or None}
        if "://" in given:
            return {"url": given}
        if given.endswith((".duckdb", ".ddb", ".db")):
            return {"path": given}
        return {"connection": given}

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: SecretStr | None) -> SecretStr | None:
        return url and SecretStr(checked_url(url.get_secret_value()))

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        if sum(map(bool, (self.url, self.connection, self.path, self.delta))) > 1:
            raise ValueError("give only one of url, connection, path and delta")
        if self.delta is not None and (not self.delta or re.match(r"\w+://[^/]*:.*@", self.delta)):
            raise ValueError("delta is a folder or a URI, with no password in it")
        if self.delta and (self.schema_name or self.prefix):
            raise ValueError("a Delta table takes neither schema nor prefix")
        if self.connection is not None and not re.fullmatch(_CONNECTION, self.connection):
            raise ValueError(
                "give a postgresql:// URL, a .duckdb file, delta:FOLDER or a connection's ID"
            )
        if self.path and "://" in self.path:
            raise ValueError("a DuckDB file must be on a local or mounted disk")
        return self

    @field_serializer("url", when_used="json-unless-none")
    def _stored_url(self, url: SecretStr) -> str:
        """Whatever is stored or shown is JSON, and so holds no password."""
        text = re.sub(r"(?<=[?&])(ssl)?password=[^&]*&?", "", url.get_secret_value())
        return re.sub(r"(://[^:/?]*):.*@", r"\1@", text).rstrip("?&")

    def prefix_for(self, table: str) -> str:
        """A name that needs no quotes. An unnamed table's is that of its source."""
        plain = re.sub(r"^(?=\d)|-", "_", table.partition(".")[0].lower())
        if len(plain) > _PREFIX_LETTERS:
            plain = (
                f"{plain[: _PREFIX_LETTERS - 9]}_{hashlib.sha256(table.encode()).hexdigest()[:8]}"
            )
        return self.prefix or plain


def checked_url(url: str) -> str:
    """As libpq takes it: without the driver that SQLAlchemy's URLs name."""
    if not (scheme := _POSTGRES.match(url)):
        raise ValueError(
            "a destination's URL begins with postgresql://, duckdb://, s3:// or delta:"
        )
    return f"postgresql://{url[scheme.end() :]}"

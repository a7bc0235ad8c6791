"""The settings of LDA."""

from datetime import date
from typing import Self

from pydantic import Field

from dendroflow.errors import InputError
from dendroflow.settings import FEW_KS, DataPath, Ks, Settings, Some


class LdaConfig(Settings):
    documents: DataPath | None = Field(
        None, description="A folder or zip archive of text files, or a table with a text column."
    )
    column: str | None = Field(None, description="The table's text. Empty: its wordiest column.")
    id: str | None = Field(None, description="The table's column of IDs. Empty: row numbers.")
    encoding: str = Field("utf-8", description="The encoding of the text.")
    ks: Ks = Field(FEW_KS, min_length=1, description="Numbers of topics. Coherence picks one.")
    iterations: int = Field(10, ge=1, le=1000, description="Passes over the documents.")
    vocabulary: int = Field(10_000, ge=10, le=200_000, description="The most words to keep.")
    stop_words: Some[str] = Field([], description="Words to leave out, besides common English.")
    seed: int = Field(1, ge=0, lt=2**32, description="Seeds MLlib and the starting topics.")

    def for_day(self, day: date) -> Self:
        if not self.documents:
            raise InputError("documents: give a folder, a zip archive or a table")
        return self

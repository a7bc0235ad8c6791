"""The settings of a table that is clustered night after night."""

import hashlib
import re
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeInt, field_validator

from dendroflow.core.algorithms import Use, algorithms_for
from dendroflow.errors import InputError
from dendroflow.home import absolute, base_folder, config_folder
from dendroflow.pipelines.table.gates.settings import Gates
from dendroflow.preparation.settings import TableInput
from dendroflow.settings import Settings
from dendroflow.spark.tree_settings import TreeConfig
from dendroflow.storage.selection import LevelChoice, Selection, SelectionRequest
from dendroflow.storage.table_names import MAX_NAME_LENGTH, checked_name
from dendroflow.warehouse.settings import Destination

EXAMPLE = "drifting_example"
MAX_K = 200
AUTO, USUAL_KS = "auto", "2..20"


def _algorithms() -> list[str]:
    return ["auto", *algorithms_for(Use.TABLE)]


class Rules(Settings):
    """The single values, which a file and a form spell alike."""

    k: str | int = Field(
        AUTO,
        description="The numbers of clusters to try. One number pins k. "
        "auto: 2..20, and 2..200 for vectors and text.",
    )
    level: LevelChoice | None = Field(
        None,
        description="The level to publish, from 1 (the coarsest), or recommended. It lasts.",
        json_schema_extra={"anyOf": [{"type": each} for each in ("string", "integer", "null")]},
    )
    split: list[NonNegativeInt] | None = Field(
        None, description="The IDs of clusters to publish in parts. It lasts."
    )
    min_share: float = Field(
        0.02, ge=0, lt=0.5, description="Where k starts above 2: the least share of a segment."
    )
    max_share: float = Field(
        0.6, gt=0, le=1, description="Where k starts above 2: the greatest share of a segment."
    )
    margin: float = Field(
        1.0, ge=0, description="How clear, in standard errors, the case for other clusters must be."
    )
    algorithm: str = Field(
        "auto",
        description="What fits the clusters once k is chosen. auto: the best candidate.",
        json_schema_extra=lambda schema: schema.update(enum=[*_algorithms()]),
    )
    mllib: bool | None = Field(
        None, description="Whether MLlib's fits are candidates too. Empty: from a million rows."
    )
    refit: Literal["nightly", "on_drift"] = Field(
        "nightly", description="on_drift: label rows with the saved model until the table drifts."
    )
    drift_limit: float = Field(
        0.02, ge=0, le=1, description="The share of rows in new places that counts as drift."
    )
    sample: int = Field(8000, ge=MAX_K, le=50_000, description="How many rows k is judged on.")
    seed: int = Field(0, ge=0, lt=2**31, description="Seeds the sample and the fits.")
    keep_working_days: int = Field(7, ge=1, description="How long a run's working files stay.")
    keep_results: int | None = Field(
        None, ge=2, description="How many published results stay. Empty: all of them."
    )

    @field_validator("k", mode="before")
    @classmethod
    def _check_k(cls, k: Any) -> str:
        if k is None or str(k).strip() == AUTO:
            return AUTO
        found = re.fullmatch(r"(\d{1,5})(?:\.\.(\d{1,5}))?", str(k).replace(" ", ""))
        low, high = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
        if not 1 <= low <= high <= MAX_K:
            raise ValueError(f"{k!r} is not a number or a range such as 2..20, up to {MAX_K}")
        return str(low) if low == high else f"{low}..{high}"

    @field_validator("algorithm")
    @classmethod
    def _check_algorithm(cls, name: str) -> str:
        if name not in _algorithms():
            raise ValueError(f"{name!r} is not one of {', '.join(_algorithms())}")
        return name


class Switches(Settings):
    """What one run may do differently."""

    accept: bool = Field(
        False, description="Publish even if the table differs much from the last result's."
    )
    afresh: bool = Field(
        False, description="Choose the clusters with no regard for the last ones. IDs carry over."
    )
    level: LevelChoice | None = Field(
        None,
        description="The level to publish from now on: 1 (the coarsest) to 3, or recommended.",
        json_schema_extra={"anyOf": [{"type": each} for each in ("string", "integer", "null")]},
    )
    split: list[NonNegativeInt] | None = Field(
        None, description="The IDs of clusters whose parts to publish from now on."
    )


class TableConfig(TableInput, Rules):
    """A nightly table's YAML file."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    schedule: str | None = "0 3 * * *"
    level: LevelChoice | None = None
    split: list[NonNegativeInt] | None = None
    names: dict[NonNegativeInt, Annotated[str, Field(max_length=MAX_NAME_LENGTH)]] = Field({})
    gates: Gates = Gates.parse({})
    tree: TreeConfig = TreeConfig.parse({})
    destination: Destination | None = None
    keep_rows: NonNegativeInt = 2

    @classmethod
    def of_file(cls, file: Path, data: str | None = None) -> Self:
        """A relative path starts in `data`, or else where a form's does."""
        return cls.load(file).with_paths(lambda path: absolute(path, data or base_folder()))

    def own_name(self) -> str:
        """The name that a source's history takes, if this run without a name is its first."""
        named = self.model_copy(update={"k": USUAL_KS}) if self.k == AUTO else self
        settings = named.model_dump_json(include={"source", "id", "preparation", "k", "algorithm"})
        place = PurePosixPath(self.source.path or self.source.table or "query").name
        stem = re.sub(r"[^A-Za-z0-9_-]+", "-", place.partition(".")[0]).strip("-_")[:40]
        return f"{stem or 'table'}.{hashlib.sha256(settings.encode()).hexdigest()[:12]}"


class TableOverrides(TableConfig):
    """A YAML file that goes with a command's FILE, and so needs no source."""

    source: dict[str, Any] | str = ""  # type: ignore[assignment]


class Night(TableConfig, Switches):
    """One run of a table, as its stages see it."""

    destination: Destination | None = Field(None, exclude=True)
    """It may hold a password, so no job, record or result gets it."""
    name: str
    is_named: bool
    """A named table has a result for each date. Of an unnamed one, each run follows the last."""
    day: date
    baseline: str | None = None
    """The folder of the result that this one follows."""
    selection: Selection = Selection()
    """`level` and `split` as they stand, after every earlier change and `requested`."""
    requested: SelectionRequest = SelectionRequest()
    """What this run is the first to ask for."""
    has_vectors: bool = Field(False, exclude=True)
    """Whether the rule for vectors applies. Only the prepared columns can tell."""

    @property
    def ks(self) -> range:
        auto = f"2..{MAX_K}" if self.has_vectors else USUAL_KS
        ends = (auto if self.k == AUTO else str(self.k)).split("..")
        return range(int(ends[0]), int(ends[-1]) + 1)

    @property
    def title(self) -> str:
        """The name without the hash that an unnamed table's has."""
        return self.name.partition(".")[0]

    def result_settings(self) -> dict[str, Any]:
        """The settings that the result depends on."""
        idle = {"day", "baseline", "accept", "schedule", "keep_working_days", "keep_results"}
        return self.model_dump(mode="json", exclude=idle | {"keep_rows", "requested"})


def table_files() -> list[Path]:
    """The files of the nightly tables. A table is named after its file."""
    files = config_folder().glob("[!.]*")
    return sorted(file for file in files if file.suffix.lower() in (".yaml", ".yml"))


def free_name(name: str) -> str:
    """`name`, unless a run under it would replace a nightly table's result."""
    if name in (EXAMPLE, *(file.stem for file in table_files())):
        raise InputError(f"name: {name} is a nightly table. Run that, or choose another name")
    return checked_name(name)

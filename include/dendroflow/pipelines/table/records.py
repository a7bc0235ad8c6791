"""What a night's stages leave for each other in the run's folder."""

from typing import Self

from dendroflow.pipelines.table.settings import Night
from dendroflow.publishing.model.reference import Reference
from dendroflow.publishing.model.table_model import load_parts, save_parts
from dendroflow.storage.folder import Folder
from dendroflow.storage.records import Record
from dendroflow.storage.runs import RunFolder

_ADMISSION, _REFERENCE = "admission.json", "reference.npz"


class InputCheck(Record):
    """How tonight's table stands to the result that it follows."""

    is_another_table: bool = False
    """An unnamed table's source holds something else now, so its history starts again."""
    is_gated: bool = False
    drift: float | None = None
    """Empty unless the earlier model can read tonight's rows."""
    has_drifted: bool = True
    keeps_scales: bool = False

    def write(self, folder: Folder) -> None:
        folder.write_text(_ADMISSION, self.model_dump_json(indent=1))

    @classmethod
    def read(cls, folder: Folder) -> Self:
        return cls.model_validate_json(folder.read_text(_ADMISSION))


def write_reference(folder: Folder, reference: Reference) -> None:
    save_parts(folder, _REFERENCE, {"reference": reference})


def read_reference(folder: Folder) -> Reference:
    return load_parts(folder, _REFERENCE)["reference"]


def night_of(folder: RunFolder) -> Night:
    """The settings that the run began with, whatever has become of their file since."""
    return Night.parse(folder.result("prepare").config)


def fit_folder(folder: Folder) -> Folder:
    """Holds the model and the findings while the clusters have no IDs yet."""
    return Folder(folder.uri("fit"))

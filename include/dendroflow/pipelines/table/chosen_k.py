"""A `k` that was chosen for a nightly table in a run's form. It lasts until the file's changes."""

from contextlib import suppress

from dendroflow.pipelines.table.settings import TableConfig
from dendroflow.publishing.results import table_folder
from dendroflow.storage.records import Record

_FILE = ".chosen_k.json"


class ChosenK(Record):
    k: str
    in_place_of: str


def keep_k(table: str, config: TableConfig, k: str) -> None:
    chosen = ChosenK(k=k, in_place_of=str(config.k))
    table_folder(table).write_text(_FILE, chosen.model_dump_json(indent=1))


def with_chosen_k(table: str, config: TableConfig) -> TableConfig:
    with suppress(FileNotFoundError):
        chosen = ChosenK.model_validate_json(table_folder(table).read_text(_FILE))
        if chosen.in_place_of == config.k:
            return config.model_copy(update={"k": chosen.k})
        table_folder(table).remove(_FILE)
    return config

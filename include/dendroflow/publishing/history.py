"""A table's history: its results, what each was built on, and its clusters' IDs and names."""

from datetime import date, datetime
from typing import Literal, Self

from pydantic import Field

from dendroflow.publishing.results import Manifest, PublishedTree, Result, table_folder
from dendroflow.storage.records import Record
from dendroflow.storage.selection import Selection, SelectionRequest
from dendroflow.storage.table_names import is_given_name, settings_digest_of, source_of

State = Literal["published", "outdated", "replaced", "withdrawn"]
"""An outdated result stands, but was built on one that has been withdrawn or replaced."""


class HistoryEntry(PublishedTree):
    """One result. It repeats what later nights need of the manifest, which may get damaged."""

    number: int
    day: date
    folder: str
    """Its name in the table's folder, so that both can be moved, or else its URI."""
    published_at: datetime
    dag_id: str = ""
    run_id: str = ""
    state: State = "published"
    original: int = 0
    """The number of the result that this is a renamed copy of, or else its own."""
    built_on: int | None = None
    """The `original` of the result that it followed."""
    drift: float | None = None
    stale_since: date | None = None
    fingerprint: str = ""
    content_hash: str = ""
    id_column: str | None = None
    source: str = ""
    settings_digest: str = ""
    starts_again: bool = False

    @classmethod
    def of(cls, manifest: Manifest, folder: str, number: int) -> Self:
        shared = manifest.model_dump(include=set(cls.model_fields))
        return cls.model_validate(
            shared
            | {"number": number, "original": number, "folder": folder, "built_on": None}
            | {"published_at": manifest.written_at}
            | {"drift": manifest.changes and manifest.changes.drift}
            | {
                "source": source_of(manifest.config),
                "settings_digest": settings_digest_of(manifest.config),
            }
        )

    @property
    def stands(self) -> bool:
        return self.state in ("published", "outdated")


class History(Record):
    table: str
    revision: int = 0
    """Counts the changes, so that a run can tell whether another came first."""
    last_number: int = 0
    next_cluster: int = 0
    names: dict[int, str] = Field(default={})
    configured_names: dict[int, str] = Field(default={})
    """Those of the last run's settings. While they stay the same, they do not undo a rename."""
    selection: Selection = Selection()
    configured_selection: SelectionRequest = SelectionRequest()
    """As `configured_names`."""
    entries: list[HistoryEntry] = Field(default=[])

    @property
    def is_named(self) -> bool:
        """A named table has a result a date. Of an unnamed one, each run follows the last."""
        return is_given_name(self.table)

    @property
    def standing(self) -> list[HistoryEntry]:
        """In the order in which they follow one another."""
        found = [each for each in self.entries if each.stands]
        return sorted(found, key=lambda each: each.day) if self.is_named else found

    @property
    def current(self) -> HistoryEntry | None:
        return next(reversed(self.standing), None)

    @property
    def outdated_days(self) -> list[date]:
        return [each.day for each in self.standing if each.state == "outdated"]

    @property
    def since_start(self) -> list[HistoryEntry]:
        """Without those of another table that an unnamed one's source held before."""
        start = max((each.original for each in self.entries if each.starts_again), default=0)
        return [each for each in self.entries if each.number >= start]

    def state_of(self, entry: HistoryEntry) -> State:
        """Its own, or that of its last renamed copy."""
        return [each.state for each in self.entries if each.original == entry.original][-1]

    def on(self, day: date) -> HistoryEntry | None:
        return next((each for each in reversed(self.standing) if each.day == day), None)

    def predecessors(self, day: date) -> list[HistoryEntry]:
        """The results that a run for this date could follow, the nearest first."""
        if self.is_named:
            return [each for each in reversed(self.standing) if each.day < day]
        return [each for each in reversed(self.standing) if each.state == "published"]

    def result(self, entry: HistoryEntry) -> Result:
        is_elsewhere = "://" in entry.folder
        return Result(entry.folder if is_elsewhere else table_folder(self.table).uri(entry.folder))

    def find(self, folder: str | None) -> HistoryEntry | None:
        """The entry of a folder's name or URI."""
        name = (folder or "").rpartition("/")[2]
        return next((each for each in self.entries if each.folder.rpartition("/")[2] == name), None)

    def names_with(self, configured: dict[int, str]) -> dict[int, str]:
        return self.names | dict(configured.items() - self.configured_names.items())

    def selection_with(self, configured: SelectionRequest) -> tuple[Selection, SelectionRequest]:
        """The selection less the splits that have left the settings, and what is new in them."""
        before = self.configured_selection
        gone = {*(before.split or [])} - {*(configured.split or [])}
        left = [each for each in self.selection.split if each not in gone]
        added = [each for each in configured.split or [] if each not in (before.split or [])]
        if configured.split == [] != before.split:
            left = []
        level = configured.level if configured.level != before.level else None
        is_dropped = before.level == self.selection.level and not configured.level
        selection = Selection(
            level="recommended" if is_dropped else self.selection.level, split=left
        )
        return selection, SelectionRequest(level=level, split=added or None)

    def add(self, manifest: Manifest, folder: str, number: int | None = None) -> HistoryEntry:
        """Record a result, and mark those that it replaces or outdates."""
        entry = HistoryEntry.of(manifest, folder, number or self.last_number + 1)
        if source := self.find(manifest.copy_of):
            entry.original, entry.built_on = source.original, source.built_on
            entry.state, source.state = source.state, "replaced"
        else:
            self._follow(entry, manifest)
        self.entries.append(entry)
        self.last_number = entry.number
        used = (id_ + 1 for id_ in entry.every_cluster)
        self.next_cluster = max(self.next_cluster, manifest.next_cluster, *used)
        return entry

    def withdraw(self, entry: HistoryEntry) -> None:
        self._retire(entry, "withdrawn")

    def _follow(self, entry: HistoryEntry, manifest: Manifest) -> None:
        if base := self.find(manifest.built_on):
            entry.built_on = base.original
            if self.state_of(base) != "published" and not manifest.config.get("afresh"):
                entry.state = "outdated"
        for each in self.standing:
            is_rerun = each.day == entry.day and (self.is_named or each.state == "outdated")
            if is_rerun or manifest.starts_again:
                self._retire(each, "replaced")
        if manifest.starts_again:
            self.names, self.configured_names = {}, {}
        configured = {int(id_): name for id_, name in manifest.config["names"].items()}
        self.names, self.configured_names = self.names_with(configured), configured
        self.selection = manifest.selection
        self.configured_selection = SelectionRequest(
            level=manifest.config.get("level"), split=manifest.config.get("split")
        )

    def _retire(self, entry: HistoryEntry, state: State) -> None:
        entry.state, affected = state, {entry.original}
        for each in self.entries:  # A result comes after the one that it was built on.
            if each.built_on in affected:
                affected.add(each.original)
                each.state = "outdated" if each.stands else each.state

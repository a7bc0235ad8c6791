"""A result's files, streamed."""

from fastapi import APIRouter, Response

from dendroflow.publishing.results import LABELS, PROBABILITIES, REJECTS, Manifest
from dendroflow.publishing.rules.records import RULES_SQL
from dendroflow.publishing.stored_tables import bytes_of
from dendroflow.web.csv_stream import csv_chunks
from dendroflow.web.requests import CurrentViewer, Name
from dendroflow.web.responses import Refusal, download
from dendroflow.web.tables import find_table

# The stored file that each download is made from.
_SOURCES = {
    "labels.csv": LABELS,
    LABELS: LABELS,
    "rejects.csv": REJECTS,
    RULES_SQL: RULES_SQL,
    PROBABILITIES: PROBABILITIES,
}

routes = APIRouter()


def offered(manifest: Manifest) -> list[str]:
    return [name for name, source in _SOURCES.items() if source in manifest.files]


@routes.get("/download")
def result_file(
    viewer: CurrentViewer, name: Name, file: Name, number: int | None = None
) -> Response:
    table = find_table(viewer, name)
    result = table.result(viewer, number)
    if file not in offered(manifest := result.manifest):
        raise Refusal(404, f"This result offers {', '.join(offered(manifest))}.")
    result.check()  # Once it has begun, a download cannot say that it is damaged.
    saved_as, source = f"{table.title}-{manifest.day}-{file}", _SOURCES[file]
    if file == source:
        return download(bytes_of(result, file), saved_as, "application/octet-stream")
    names = {each.id: each.name for each in manifest.clusters} if source == LABELS else None
    return download(csv_chunks(result, result.files_of(source), names), saved_as, "text/csv")

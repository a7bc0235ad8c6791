import pytest

from dendroflow.errors import InputError
from dendroflow.warehouse.settings import Destination


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("duckdb", {}),
        (True, {}),
        ("out/segments.duckdb", {"path": "out/segments.duckdb"}),
        ("duckdb:////srv/segments", {"path": "/srv/segments"}),
        ("warehouse", {"connection": "warehouse"}),
        ({"connection": "dw", "schema": "crm"}, {"connection": "dw", "schema": "crm"}),
        ("postgresql+psycopg://me@db:5432/dw", {"url": "postgresql://me@db:5432/dw"}),
        ("delta:labels", {"delta": "labels"}),
        ("delta:////data/labels", {"delta": "/data/labels"}),
        ("labels.delta", {"delta": "labels.delta"}),
        ("postgres://me:s3cret@db/dw", {"url": "postgresql://me@db/dw"}),
        ("postgres://me:s3@cr/e?t@db/dw", {"url": "postgresql://me@db/dw"}),
        ("postgres://me@corp:s3cret@db/dw", {"url": "postgresql://me@corp@db/dw"}),
        ("postgres://db/dw?password=s3cret&user=me", {"url": "postgresql://db/dw?user=me"}),
        ("postgres://db:1/dw?password=s3@cret", {"url": "postgresql://db:1/dw"}),
    ],
)
def test_what_is_stored_or_shown_has_no_password(given, stored):
    destination = Destination.parse(given)
    assert destination.model_dump(mode="json", exclude_none=True) == stored
    assert "s3" not in f"{destination!r} {destination.model_dump()}"
    assert destination.with_paths(str) == destination


@pytest.mark.parametrize(
    "given",
    [
        "mysql://me:s3cret@db/dw",
        "s3://me:s3cret@lake/labels",
        {"delta": "labels", "prefix": "t"},
        "host=db password=s3cret",
        {"connection": "postgresql://me:s3cret@db/dw"},
        {"url": "postgresql://me:s3cret@db/dw", "path": "a.duckdb"},
        {"path": "gs://bucket/a.duckdb"},
        {"prefix": "a; drop"},
    ],
)
def test_a_bad_destination_is_refused_without_being_quoted(given):
    with pytest.raises(InputError) as refused:
        Destination.parse(given)
    assert "s3cret" not in str(refused.value)


def test_prefixes_need_no_quotes_and_fit_postgresql():
    prefix = Destination().prefix_for
    assert [prefix("EU-shops"), prefix("2024.0123456789ab")] == ["eu_shops", "_2024"]
    assert len({prefix("a" * 80), prefix("a" * 79)}) == 2 and len(prefix("a" * 80)) <= 55

import pytest

from dendroflow.core.trees import plan


@pytest.fixture
def short_lists(monkeypatch):
    """Sends small inputs down the path of large ones: many passes, each with short lists."""
    monkeypatch.setattr(plan, "FEWEST_FOR_LISTS", 6)
    monkeypatch.setattr(plan, "MOST_FOR_MATRIX", 6)
    monkeypatch.setattr(plan, "SHORTEST_LIST", 3)
    monkeypatch.setattr(plan, "spans_on_matrix", lambda _: False)
    monkeypatch.setattr(plan, "suits_plain_centres", lambda *_: False)


@pytest.fixture(params=["as planned", "short lists"])
def either_path(request):
    if request.param == "short lists":
        request.getfixturevalue("short_lists")

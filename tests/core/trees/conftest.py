import pytest

from dendroflow.core.trees import parallel_chains, plan


@pytest.fixture
def short_lists(monkeypatch):
    """Sends small inputs down the path of large ones: many passes, each with short lists."""
    monkeypatch.setattr(plan, "FEWEST_FOR_LISTS", 6)
    monkeypatch.setattr(plan, "MOST_FOR_MATRIX", 6)
    monkeypatch.setattr(plan, "SHORTEST_LIST", 3)
    monkeypatch.setattr(plan, "spans_on_matrix", lambda _: False)
    monkeypatch.setattr(plan, "suits_plain_centres", lambda *_: False)


@pytest.fixture
def all_pairs(short_lists, monkeypatch):
    """Sends them down the path of wide ones, which no k-d tree can prune, and onto threads."""
    monkeypatch.setattr(plan, "_is_narrow", lambda *_: False)
    monkeypatch.setattr(plan, "FEWEST_ENTRIES_FOR_THREADS", 0)
    monkeypatch.setattr(parallel_chains, "CHAINS", 64)
    monkeypatch.setattr(parallel_chains, "FEWEST_CHAINS", 4)
    monkeypatch.setattr(plan, "_is_worth_all_pairs", lambda *_: True)
    monkeypatch.setattr(plan, "trial_pairs", lambda *_: 1e5)
    monkeypatch.setattr(plan, "affordable_length", lambda *_: 0)


@pytest.fixture(params=["as planned", "short lists", "all pairs"])
def either_path(request):
    if request.param != "as planned":
        request.getfixturevalue(request.param.replace(" ", "_"))

"""Each public name has an example in its docstring, and the example is true."""

import doctest
from pkgutil import resolve_name

import pytest

PUBLIC = [
    "dendroflow:Clusterer",
    "dendroflow:choose_k",
    "dendroflow:cut",
    "dendroflow:linkage",
    "dendroflow:score",
    "dendroflow.core.indexes:best_partition",
    "dendroflow.core.indexes:linear_indexes",
    "dendroflow.core.runner:Threads",
    "dendroflow.core.trees:Checkpoints",
]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs_as_shown(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = resolve_name(name)
    # An example may take nothing for granted but the name that it shows.
    names = {public.__name__: public}
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed

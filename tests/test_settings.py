from datetime import date
from typing import get_args

import pytest

from dendroflow.core.metrics import METRICS, metric_name
from dendroflow.core.trees.methods import METHODS, method_name
from dendroflow.errors import InputError
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.settings import DataPath, Settings
from dendroflow.spark.tree_settings import Linkage, Metric


def test_every_method_is_on_offer_and_every_metric_on_offer_exists():
    assert {method_name(name) for name in get_args(Linkage)} == set(METHODS)
    assert {metric_name(name) for name in get_args(Metric)} <= set(METRICS)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"sigma": 0}, "sigma: Input should be greater than 0"),
        ({"sigma": float("nan")}, "sigma"),
        ({"sigmas": 1}, "sigmas: Extra inputs"),
        ({"linkage": "mean"}, "linkage: Input should be 'single'"),
        ({"linkage": "ward", "metric": "cosine"}, "ward needs metric euclidean"),
        ({"k_min": 6, "k_max": 4}, r"k_min \(6\) is above k_max \(4\)"),
        ({"stop_at": 4}, "leaves no cut at k_min"),
        ({"true_ks": [3, 12]}, r"true_ks \[12\] lie outside k = 3..9"),
        ({"true_ks": []}, "true_ks"),
        ({"dimensions": [0]}, "dimensions"),
        ({"points_per_cluster": 10**12}, "points_per_cluster gives over"),
        ({"dimensions": list(range(1, 5000))}, "over 10,000 data sets"),
    ],
)
def test_a_bad_setting_is_named(values, message):
    with pytest.raises(InputError, match=message):
        StudyConfig.parse(values)


def test_the_seed_is_the_date_unless_it_or_the_data_is_given():
    day = date(2031, 4, 5)
    assert StudyConfig().for_day(day).seed == 20310405
    assert StudyConfig(seed=0).for_day(day).seed == 0
    assert StudyConfig(data="tables").for_day(day).seed == 1
    assert StudyConfig(data="").for_day(day).seed == 20310405


@pytest.mark.parametrize("text", ["k_max: many", "[1, 2]", "a: [", None])
def test_a_bad_file_is_named(tmp_path, text):
    path = tmp_path / "study.yaml"
    if text:
        path.write_text(text)
    with pytest.raises(InputError, match=r"study\.yaml"):
        StudyConfig.load(path)


def test_every_path_is_found_and_changed_however_deep_it_lies():
    class Inner(Settings):
        files: list[DataPath]

    class Outer(Settings):
        name: str
        inner: Inner
        folder: DataPath | None = None

    given = Outer.parse({"name": "a", "inner": {"files": ["a", "b"]}})
    assert given.paths() == ["a", "b"]
    assert given.with_paths(str.upper) == Outer(name="a", inner=Inner(files=["A", "B"]))
    with pytest.raises(InputError, match=r"inner\.files: "):
        Outer.parse({"name": "a", "inner": {"files": [1]}})

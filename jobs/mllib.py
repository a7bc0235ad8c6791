"""The spark-submit entry point of the mllib stage."""

from functools import partial

from dendroflow.pipelines import harness
from dendroflow.pipelines.experiment import study_fit
from dendroflow.pipelines.experiment.study_settings import StudyConfig

if __name__ == "__main__":
    harness.main("mllib", partial(study_fit.run, "mllib"), StudyConfig)

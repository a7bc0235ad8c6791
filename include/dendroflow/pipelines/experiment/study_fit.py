"""The study's stage of one algorithm."""

from dendroflow.core.algorithms import Use, algorithms_for
from dendroflow.pipelines.experiment.fitting import fit_datasets
from dendroflow.pipelines.experiment.partitions import Experiment
from dendroflow.pipelines.experiment.study_settings import StudyConfig, fit_stages
from dendroflow.storage.records import Outcome
from dendroflow.storage.runs import RunFolder


def run(stage: str, config: StudyConfig, folder: RunFolder) -> Outcome:
    algorithm = fit_stages()[stage]
    experiment = Experiment(
        algorithm,
        algorithms_for(Use.STUDY)[algorithm],
        folder,
        config.model_dump(mode="json", exclude={"checkpoint_every"}),
        config.ks,
        config.seed or 0,
        tree=config,
        stop_at=config.stop_at,
        checkpoint_every=config.checkpoint_every,
    )
    return Outcome(fits=fit_datasets(experiment))

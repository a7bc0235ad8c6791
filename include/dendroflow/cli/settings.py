"""Builds a DAG's settings from a command's options."""

from argparse import Namespace
from pathlib import Path
from typing import Any, TypeVar

import yaml

from dendroflow.errors import InputError
from dendroflow.settings import Settings

Config = TypeVar("Config", bound=Settings)


def from_options(model: type[Config], options: Namespace, file: Path | None, **more: Any) -> Config:
    """The options that share a setting's name, over a YAML file. Each path must exist."""
    try:
        values = dict((yaml.safe_load(file.read_bytes()) if file else None) or {})
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"{file}: {error}") from None
    given = {key: value for key, value in vars(options).items() if key in model.model_fields}
    values |= {key: value for key, value in (given | more).items() if value is not None}
    return model.parse(values).with_paths(_existing)


def _existing(text: str) -> str:
    # Refused now, not after Airflow and Spark have started.
    if not (path := Path(text).expanduser().absolute()).exists():
        raise InputError(f"{text} does not exist")
    return str(path)

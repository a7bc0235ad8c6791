"""What the commands' options share: the kinds of value, and their link to the settings."""

import re
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import yaml

from dendroflow.errors import InputError
from dendroflow.preparation.settings import TableInput
from dendroflow.settings import Settings
from dendroflow.warehouse.settings import Destination

Config = TypeVar("Config", bound=Settings)


def span(text: str) -> range:
    match = re.fullmatch(r"(\d{1,5})(?:\.\.(\d{1,5}))?", text.strip())
    if not match or not (values := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise ArgumentTypeError(f"{text!r} is not a number or a range such as 3..9")
    return values


def numbers(text: str) -> list[int]:
    return [number for part in text.split(",") for number in span(part)]


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)


def add_out_and_config(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR", default="out", help="For the results. Default: out.")
    add("--config", type=Path, metavar="FILE", help="YAML settings, which the options override.")


def add_aggregate(add: Callable[..., Action]) -> None:
    described_by(TableInput, add)("--aggregate", metavar="SQL")


def add_destination(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--destination",
        type=_destination,
        metavar="URL|FILE",
        help="Where the labels are loaded: a postgresql:// URL, a .duckdb file, duckdb for one "
        "in the home, or delta:FOLDER. Default: that of the table's YAML file.",
    )


def _destination(text: str) -> Destination:
    try:
        return Destination.parse(text)  # type: ignore[arg-type]
    except InputError as error:  # For a ValueError, argparse would print the URL's password.
        raise ArgumentTypeError(str(error)) from None


def described_by(model: type[Settings], add: Callable[..., Action]) -> Callable[..., None]:
    """`add`, for options named after a setting of `model`, which supplies their help."""
    schemas = model.model_json_schema()["properties"]

    def add_setting(flag: str, **arguments: Any) -> None:
        option = add(flag, **arguments)
        option.help = option.help or _help(schemas[option.dest])

    return add_setting


def _help(schema: dict[str, Any]) -> str:
    # What a form's empty field means is what a missing option means.
    text = re.sub(r"\b(Empty|None):", "Default:", schema["description"])
    if choices := schema.get("enum"):
        text += f" One of {', '.join(choices)}."
    default = schema.get("default")
    if default not in (None, []) and not isinstance(default, bool):
        listed = default if isinstance(default, list) else [default]
        text += f" Default: {','.join(map(str, listed))}."
    return text.replace("%", "%%")


def read_settings(
    model: type[Config], options: Namespace, shipped_file: Path | None = None, **more: Any
) -> Config:
    """The options that share a setting's name, over --config. Each path must exist."""
    file = options.config or shipped_file
    try:
        values = dict((yaml.safe_load(file.read_bytes()) if file else None) or {})
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"{file}: {error}") from None
    given = {key: value for key, value in vars(options).items() if key in model.model_fields}
    values |= {key: value for key, value in (given | more).items() if value is not None}
    return model.parse(values).with_paths(_existing)


def _existing(text: str) -> str:
    # Refused now, not after Airflow and Spark have started.
    if "://" not in (path := place_of(text)) and not Path(path).exists():
        raise InputError(f"{text} does not exist")
    return path


def place_of(text: str) -> str:
    """A path, glob or URI, as any working directory would find it."""
    return text if "://" in text else str(Path(text).expanduser().absolute())

"""What a table is known by: its name, and digests of its source and settings."""

import hashlib
import json
import re
from typing import Any

from dendroflow.errors import InputError

MAX_NAME_LENGTH = 100
_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}"


def source_of(result_settings: dict[str, Any]) -> str:
    """A digest of where a run's rows come from, however they are spelled there."""
    source, keys = result_settings["source"], ["path", "table", "query", "connection", "sheet"]
    return _digest(source, *keys, *(["filter"] if source.get("filter") else []))


def settings_digest_of(result_settings: dict[str, Any]) -> str:
    """A digest of the settings that say which clusters are sought."""
    chosen = {key: value for key, value in result_settings["preparation"].items() if value}
    chosen |= {"outcome": names} if (names := result_settings.get("outcome")) else {}
    return _digest(
        result_settings | {"preparation": chosen}, "preparation", "k", "algorithm", "tree"
    )


def _digest(values: dict[str, Any], *keys: str) -> str:
    text = json.dumps([values.get(key) for key in keys], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def is_given_name(name: str) -> bool:
    return bool(re.fullmatch(_NAME, name))


def is_table_name(name: str) -> bool:
    """Whether it could be given to a table, or come from its source."""
    return bool(re.fullmatch(rf"{_NAME}(\.[0-9a-f]{{12}})?", name))


def checked_name(name: str) -> str:
    if not is_given_name(name):
        raise InputError(f"name: {name!r} must be up to 80 plain letters, digits, - and _")
    return name

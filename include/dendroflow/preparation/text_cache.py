"""Keeps each text's vector under a hash of the text and its model, so that it is computed once.

The cache holds no text. It is closed to other users, and forgets what has not been asked for.
"""

import hashlib
import logging
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from functools import cache
from threading import Lock

import numpy as np

from dendroflow.home import ensure_private, home
from dendroflow.preparation import text_models
from dendroflow.preparation.plan import TextModel

log = logging.getLogger(__name__)

FILE = "text-vectors-1.db"
"""Another layout gets another number."""
MOST_BYTES, MOST_BYTES_IN_MEMORY = 8 * 10**9, 2 * 10**8
_TEXTS_AT_ONCE = 2000
_SCHEMA = """
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, expires INTEGER, vector BLOB);
    CREATE INDEX IF NOT EXISTS by_expiry ON vectors (expires);
"""
_USED_BYTES = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_LOCK = Lock()


def vectors_of(texts: list[str], model: TextModel, days: int) -> np.ndarray:
    """In half precision. They stay on disk for so many days after their last use, or in memory."""
    parts = (texts[at : at + _TEXTS_AT_ONCE] for at in range(0, len(texts), _TEXTS_AT_ONCE))
    packed = b"".join(vector for part in parts for vector in _packed(part, model, days))
    return np.frombuffer(packed, "<f2").reshape(len(texts), -1)


def _packed(texts: list[str], model: TextModel, days: int) -> list[bytes]:
    salt = f"{model.sha256} {model.pooling} "
    keys = [hashlib.sha256((salt + text).encode()).digest()[:16] for text in texts]
    found = _exchange(keys, {}, days)
    if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
        log.info("Embedding %d new texts with %s", len(new), model.name)
        vectors = text_models.encode(model, list(new.values())).astype("<f2")
        computed = dict(zip(new, map(np.ndarray.tobytes, vectors), strict=True))
        _exchange([], computed, days)
        found |= computed
    return [found[key] for key in keys]


def _exchange(wanted: list[bytes], new: dict[bytes, bytes], days: int) -> dict[bytes, bytes]:
    """Stores the `new` vectors, and gives those of the `wanted` that are there."""
    with _LOCK:
        if days:
            try:
                ensure_private(file := home() / FILE)
                with closing(sqlite3.connect(file, timeout=60)) as database:
                    return _exchange_in(database, wanted, new, days, MOST_BYTES)
            except (sqlite3.Error, OSError) as error:
                _warn_once(f"Vectors are not kept, since {home() / FILE} is unusable: {error}")
        return _exchange_in(_in_memory(os.getpid()), wanted, new, 1, MOST_BYTES_IN_MEMORY)


def _exchange_in(
    database: sqlite3.Connection,
    wanted: list[bytes],
    new: dict[bytes, bytes],
    days: int,
    most_bytes: int,
) -> dict[bytes, bytes]:
    today, listed = _today(), f"key IN ({','.join('?' * len(wanted))})"
    database.executescript(_SCHEMA)
    with database:
        database.execute("DELETE FROM vectors WHERE expires < ?", [today])
        if new and database.execute(_USED_BYTES).fetchone()[0] > most_bytes:
            oldest = "SELECT key FROM vectors ORDER BY expires LIMIT ?"
            database.execute(f"DELETE FROM vectors WHERE key IN ({oldest})", [2 * len(new)])
        rows = [(key, today + days, vector) for key, vector in new.items()]
        database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)
        renewal = f"UPDATE vectors SET expires = ?1 WHERE expires < ?1 AND {listed}"
        database.execute(renewal, [today + days, *wanted])
        return dict(database.execute(f"SELECT key, vector FROM vectors WHERE {listed}", wanted))


def _today() -> int:
    return datetime.now(UTC).toordinal()


@cache
def _in_memory(process: int) -> sqlite3.Connection:
    """A forked process must not use its parent's."""
    return sqlite3.connect(":memory:", check_same_thread=False)


@cache
def _warn_once(message: str) -> None:
    log.warning(message)

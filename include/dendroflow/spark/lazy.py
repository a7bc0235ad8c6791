"""Lazy proxies for Spark's objects, so that work which needs no JVM starts none."""

from collections.abc import Callable
from functools import cache
from typing import Any


class Lazy:
    """Makes the real object when something is asked of it that is not among the `known`."""

    def __init__(self, make: Callable[[], Any], **known: Any) -> None:
        self._make = cache(make)
        vars(self).update(known)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._make(), name)

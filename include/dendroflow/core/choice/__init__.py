"""The choice of algorithm and k. `rule` states it; docs/how-it-works/choosing-k.md says why."""

from dendroflow.core.choice.choosing import Choice, choose_k

__all__ = ["Choice", "choose_k"]

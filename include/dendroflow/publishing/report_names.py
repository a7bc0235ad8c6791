"""Puts other cluster names into a finished report, whose rows are no longer at hand."""

import re
from collections.abc import Mapping

from markupsafe import escape

# As the macro `label` writes it. Users' text is escaped, so none of it can match.
_LABEL = re.compile(r'(<span class="label"><i [^>]*></i>)(?:Cluster (\d+)|[^<]* \((\d+)\))</span>')


def with_names(page: str, names: Mapping[int, str]) -> str:
    def relabelled(found: re.Match[str]) -> str:
        id_ = int(found[2] or found[3])
        text = f"{escape(names[id_])} ({id_})" if names.get(id_) else f"Cluster {id_}"
        return f"{found[1]}{text}</span>"

    return _LABEL.sub(relabelled, page)

"""The report of streaming k-means."""

from functools import partial

from dendroflow.pipelines.fit_report import render_fit

render = partial(render_fit, __package__)

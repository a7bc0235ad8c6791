"""Random sequences of all that can happen to a table, held to a model of what readers may see."""

import os
import shutil
import tempfile
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from dendroflow.errors import InputError
from dendroflow.pipelines.table.publish import publish
from dendroflow.pipelines.table.repair import rename, withdraw
from dendroflow.pipelines.table.republish import publish_level
from dendroflow.publishing import current, registry
from tests.pipelines.table.support import (
    day,
    groups,
    labels,
    planned,
    until_publishing,
    whole,
)

SIZES = {"a": 50, "b": 45, "c": 40, "d": 35, "e": 30}
PRESENT = st.sets(st.sampled_from("bcde"), min_size=1).map(lambda others: ["a", *sorted(others)])
KILLS = st.none() | st.integers(0, 24)
FIRST = 20


def names(result):
    return {id_: each.name for id_, each in result.manifest.every_cluster.items()}


@contextmanager
def killed_at(step, home):
    """Leave the home as it was at the given write, which is what a kill there would leave.

    test_publishing.py sends real signals, but needs a process for each.
    """
    steps, frozen = count(), home.with_name("frozen")

    def tick():
        if next(steps) == step:
            shutil.copytree(home, frozen)

    def on_statement(connection, cursor, statement, *_):
        if statement.startswith(("INSERT", "UPDATE", "DELETE")):
            tick()

    def ticking(function):
        return lambda *arguments, **more: (function(*arguments, **more), tick())[0]

    sa.event.listen(sa.Engine, "after_cursor_execute", on_statement)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "rename", ticking(os.rename))
        patch.setattr(shutil, "rmtree", ticking(shutil.rmtree))
        try:
            yield
        finally:
            sa.event.remove(sa.Engine, "after_cursor_execute", on_statement)
    if frozen.exists():
        shutil.rmtree(home)
        frozen.rename(home)


class Table(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=self.scratch))
        self.home = self.folder / "home"
        os.environ["DENDROFLOW_HOME"] = str(self.home)
        self.days, self.meanings, self.names, self.runs = set(), {}, {}, count()

    def happen(self, action, kill, days):
        """`days` stand once `action` is done. If it is killed, so may those before it."""
        with killed_at(kill, self.home):
            action()
        allowed = [days] if kill is None else [self.days, days]
        with suppress(InputError):  # A reader comes before any writer has looked at the table.
            assert whole(current("t")) in [day(max(each)) for each in allowed if each]
        standing = {(each.day - day(0)).days for each in registry.load("t").standing}
        self.days = standing
        return standing in allowed

    def publish(self, number, present, kill, keep=None):
        table, run_id = groups(**{name: SIZES[name] for name in present}), str(next(self.runs))
        (folder := self.folder / run_id).mkdir()  # A run that is killed leaves the last input.
        night = planned(folder, table, number, accept=True, keep_results=keep, k="2..5")
        until_publishing(night, run_id)
        days = self.days | {number}
        is_as_expected = self.happen(lambda: publish("dag", run_id), kill, days)
        if keep and not is_as_expected:
            assert {*sorted(days)[-keep:], number} <= self.days <= days
        else:
            assert is_as_expected

    @initialize(present=PRESENT, kill=KILLS)
    def start(self, present, kill):
        self.publish(FIRST, present, kill)

    @rule(present=PRESENT, kill=KILLS, gap=st.integers(1, 2))
    def run(self, present, kill, gap):
        self.publish(max(self.days, default=FIRST) + gap, present, kill)

    @rule(present=PRESENT, kill=KILLS)
    def run_and_prune(self, present, kill):
        self.publish(max(self.days, default=FIRST) + 1, present, kill, keep=2)

    @precondition(lambda self: self.days)
    @rule(present=PRESENT, kill=KILLS, data=st.data())
    def rerun(self, present, kill, data):
        self.publish(data.draw(st.sampled_from(sorted(self.days))), present, kill)

    @precondition(lambda self: self.days)
    @rule(present=PRESENT, kill=KILLS, back=st.integers(1, 4))
    def backfill(self, present, kill, back):
        self.publish(max(self.days) - back, present, kill)

    @precondition(lambda self: self.days)
    @rule(kill=st.none() | st.integers(0, 5), data=st.data())
    def withdraw(self, kill, data):
        number = data.draw(st.sampled_from(sorted(self.days)))
        assert self.happen(lambda: withdraw("t", day(number)), kill, self.days - {number})

    @precondition(lambda self: self.days)
    @rule(kill=KILLS, data=st.data())
    def rename(self, kill, data):
        id_, name = data.draw(st.sampled_from(sorted(names(current("t"))))), str(next(self.runs))
        assert self.happen(lambda: rename("t", id_, name), kill, self.days)
        assert kill is not None or names(current("t"))[id_] == name
        self.names[name] = id_

    @precondition(lambda self: self.days)
    @rule(data=st.data())
    def choose_level(self, data):
        before = current("t").manifest
        is_sound = registry.load("t").current.state == "published"
        level = data.draw(st.integers(1, len(before.levels))) if is_sound else 1
        after = publish_level("t", level).manifest
        assert (after.day, after.published_level) == (before.day, level)
        assert not is_sound or after.every_cluster.keys() == before.every_cluster.keys()

    @invariant()
    def current_is_whole_and_the_latest_date_that_stands(self):
        if self.days:
            assert whole(current("t")) == day(max(self.days))
        else:
            with pytest.raises(InputError, match="no published result"):
                current("t")

    @invariant()
    def no_id_or_name_has_two_meanings(self):
        history = registry.load("t")
        for result in map(history.result, history.entries):
            for level in result.manifest.levels:
                found = labels(result, f"level_{level.level}")
                for id_, members in found.groupby(found):
                    counts = members.index.str[0].value_counts()
                    now = set(counts.index[counts > len(members) / 8])
                    first = self.meanings.setdefault(id_, now)
                    # A cluster of several groups may gain and lose some. A single one stays itself.
                    assert now == first if min(len(now), len(first)) == 1 else now & first
            assert all(self.names[name] == id_ for id_, name in names(result).items() if name)


@pytest.mark.usefixtures("blank_reports")
def test_any_sequence_keeps_current_whole_and_each_id_to_one_group(tmp_path):
    Table.scratch = tmp_path
    effort = settings(
        max_examples=int(os.environ.get("SEQUENCES", 6)),
        stateful_step_count=12,
        derandomize=True,
        phases=[Phase.generate],  # Shrinking would take many minutes.
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Table, settings=effort)

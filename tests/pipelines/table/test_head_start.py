from dendroflow.pipelines.table import head_start


def test_a_cleared_task_does_its_own_work_and_so_do_those_after_it(folder):
    for task in ("cluster", "publish"):
        head_start.leave(folder, task, {"by": task})
    assert head_start.take(folder, "cluster") == {"by": "cluster"}
    assert head_start.take(folder, "cluster") is None
    assert head_start.take(folder, "publish") is None
